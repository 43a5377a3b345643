"""The last stage: what editors forbid. It applies to everything but an offer's own decision."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from stream_topcat.categoriser.holds import Hold
from stream_topcat.categoriser.sheet import AUTO, Sheet, hold
from stream_topcat.categoriser.stage import APPLIED, Applied, Reach, Stage, taken_back
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model.labels.book import offer_hashes, store_hashes
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import (
    MAX_FIELD_CHARS,
    AutoSwitch,
    NotThisCategory,
    Offer,
    Outcome,
    Retraction,
    StorePause,
    check_offer,
)


class Switches(Stage):
    """The switch for all `auto` answers, and the paused stores."""

    kinds = (AutoSwitch, StorePause)

    def __init__(self) -> None:
        self.auto_enabled = True
        self.paused: dict[str, int] = {}
        """Each store's key."""

    def check(self, entry: AutoSwitch | StorePause) -> None:
        if isinstance(entry, StorePause) and len(entry.store) > MAX_FIELD_CHARS:
            raise Refused(f"store is longer than {MAX_FIELD_CHARS:,} characters")

    def apply(self, entry: AutoSwitch | StorePause, action: str) -> Outcome:
        if isinstance(entry, AutoSwitch):
            self.auto_enabled = entry.enabled
        elif entry.paused:
            self.paused[entry.store] = store_hashes([entry.store])[0]
        else:
            self.paused.pop(entry.store, None)
        return APPLIED

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if not self.auto_enabled:
            hold(sheet, sheet["status"] == AUTO, Hold.AUTO_OFF)
            sheet["ancestor_depth"], sheet["ancestor_confidence"], sheet["stays_auto"] = 0, 0, np.inf
        if self.paused:
            paused = (
                np.isin(sheet["store_key"], np.array(list(self.paused.values()), np.uint64)) & ~sheet["own"]
            )
            hold(sheet, paused, Hold.STORE_PAUSED)
            for name, nothing in (("ancestor_depth", 0), ("ancestor_confidence", 0), ("rule", -1)):
                sheet[name][paused] = nothing

    def dump(self) -> Any:
        return {"auto_enabled": self.auto_enabled, "paused": list(self.paused)}

    def restore(self, data: Any) -> None:
        self.auto_enabled = data["auto_enabled"]
        self.paused = dict(zip(data["paused"], store_hashes(data["paused"]), strict=True))


class GivenVeto(NamedTuple):
    """A "not this category", as an action gave it."""

    veto: NotThisCategory
    editor: str
    time: int


class _Kept(NamedTuple):
    veto: NotThisCategory
    """With the category's id."""
    editor: str
    time: int
    action: str


class RuledOut(Stage):
    """The pairs of an offer and a category that editors have ruled out."""

    kinds = (GivenVeto,)

    def __init__(self, model: TopCat) -> None:
        self._taxonomy = model.taxonomy
        self._by_offer: dict[int, list[_Kept]] = {}
        self._keys: np.ndarray | None = None

    def check(self, entry: GivenVeto) -> None:
        check_offer(entry.veto.offer)
        self._taxonomy.live(entry.veto.category)

    def apply(self, entry: GivenVeto, action: str) -> Outcome:
        offer, category = entry.veto
        self._keep([_Kept(NotThisCategory(offer, self._taxonomy.live(category).id), *entry[1:], action)])
        return APPLIED

    def retract(self, retraction: Retraction) -> Outcome | None:
        left, removed = defaultdict[int, list[_Kept]](list), list[_Kept]()
        for key, kept in self._by_offer.items():
            for one in kept:
                gone = taken_back(retraction, [one.action], one.editor, one.time)
                (removed if gone else left[key]).append(one)
        self._by_offer, self._keys = dict(left), None
        return Outcome(True, removed=tuple(one.veto for one in removed)) if removed else None

    def reach(self, applied: Applied) -> Reach:
        vetoes = [entry.veto for entry, _ in applied if isinstance(entry, GivenVeto)]
        vetoes += [
            item for _, outcome in applied for item in outcome.removed if isinstance(item, NotThisCategory)
        ]
        return Reach([veto.offer for veto in vetoes])

    def categories(self, own_key: int) -> dict[str, int]:
        """The ids and numbers, after any merges, that are ruled out for an offer."""
        found = (self._taxonomy.find(kept.veto.category) for kept in self._by_offer.get(own_key, ()))
        return {category.id: category.number for category in found if category}

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if not self._by_offer:
            return
        if self._keys is None:
            self._keys = np.sort(np.fromiter(self._by_offer, np.uint64))
        nearest = self._keys.take(np.searchsorted(self._keys, sheet["own_key"]), mode="clip")
        overruled = np.zeros(len(sheet), np.bool_)
        for at in np.flatnonzero((nearest == sheet["own_key"]) & ~sheet["own"]).tolist():
            row = sheet[at]
            allowed = ~np.isin(row["categories"], list(self.categories(int(row["own_key"])).values()))
            for name, padding in (("categories", -1), ("probabilities", 0)):
                row[name] = np.append(row[name][allowed], [padding] * int((~allowed).sum()))
            if not allowed[0]:
                overruled[at], row["ancestor_depth"], row["ancestor_confidence"], row["rule"] = True, 0, 0, -1
        hold(sheet, overruled, Hold.NOT_THIS_CATEGORY)

    def dump(self) -> Any:
        return [one for kept in self._by_offer.values() for one in kept]

    def restore(self, data: Any) -> None:
        self._keep(
            [_Kept(NotThisCategory(Offer(*offer), category), *rest) for (offer, category), *rest in data]
        )

    def _keep(self, new: list[_Kept]) -> None:
        keys = offer_hashes(OfferColumns.of([kept.veto.offer for kept in new]))[1]
        for key, kept in zip(keys.tolist(), new, strict=True):
            self._by_offer.setdefault(key, []).append(kept)
        self._keys = None
