"""Which offers a replay's editors are asked to audit. Offers are rows of the labelled file."""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.categoriser.trust.audit_draw import AuditDraw
from stream_topcat.columns import OfferColumns
from stream_topcat.model.arithmetic import Mask
from stream_topcat.records import Offer


class Auditor(Protocol):
    def draw(self, arrived: list[int]) -> list[int]:
        """The offers whose audits open today. They may have arrived earlier."""

    def close(self, labelled: list[int]) -> None: ...


class BaseRate:
    """A fixed share of all offers, for a peer."""

    def __init__(self, audited: Mask) -> None:
        self._audited = audited

    def draw(self, arrived: list[int]) -> list[int]:
        return [row for row in arrived if self._audited[row]]

    def close(self, labelled: list[int]) -> None:
        pass


class AsReplica:
    """The base rate, and more wherever the model's trust lacks evidence."""

    def __init__(self, model: Model, rate: float, offers: Callable[[Iterable[int]], list[Offer]]) -> None:
        self._categoriser, self._rate, self._offers = model.categoriser, rate, offers
        self._draw = AuditDraw(model.categoriser.model, model.categoriser.trust, rate)
        self._labelled: set[int] = set()

    def draw(self, arrived: list[int]) -> list[int]:
        sheet = self._sheet(arrived)
        at_base_rate = sheet["lot"] < self._rate
        self._show(arrived, sheet, at_base_rate)
        more = [row for row in self._draw.draw() if row not in self._labelled]
        self._show(more, self._sheet(more), np.ones(len(more), np.bool_))
        return [*np.array(arrived, int)[at_base_rate].tolist(), *more]

    def close(self, labelled: list[int]) -> None:
        self._labelled.update(labelled)
        none = np.zeros(len(labelled), np.bool_)
        self._draw.see(np.array(labelled, object), self._sheet(labelled), none, none, ~none)

    def _sheet(self, rows: list[int]) -> Sheet:
        return self._categoriser.guess(OfferColumns.of(self._offers(rows)))

    def _show(self, rows: list[int], sheet: Sheet, audited: Mask) -> None:
        self._draw.see(np.array(rows, object), sheet, np.ones_like(audited), audited, audited)
