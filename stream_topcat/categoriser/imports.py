"""What an import adds: its rows are compared with the labels that stand, and the others are shuffled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OFFER_ID, OfferColumns
from stream_topcat.model.arithmetic import Integers, Keys, Mask, Rows
from stream_topcat.model.labels import ledger
from stream_topcat.model.labels.book import offer_hashes
from stream_topcat.model.labels.sources import IMPORT
from stream_topcat.model.shuffle import shuffled
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import Offer
from stream_topcat.taxonomy import tidy_path

_ROW = np.dtype(
    [
        ("title_key", "u8"),
        ("own_key", "u8"),
        ("content", "u8"),  # a hash of the offer as it is written and of its category
        ("category", "i8"),
        ("standing", "i8"),  # the ledger row of the newest import for it, or -1
        ("has_id", "?"),
    ]
)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class ImportCounts(NamedTuple):
    """They add up to the rows that were given."""

    new: int
    changed: int
    unchanged: int
    superseded: int
    """A later row is for the same offer, or repeats this one."""


class ImportPlan:
    """`add` the rows in the file's order, with categories that the taxonomy admits.

    It keeps only their hashes.
    """

    def __init__(self, model: TopCat) -> None:
        self._model, self._book = model, model.book
        self._parts = [np.zeros(0, _ROW)]
        self._numbers: dict[str, int] = {}
        self._new: dict[str, int] = {}

    @property
    def new_categories(self) -> int:
        return len(self._new)

    def add(self, offers: Sequence[Offer], categories: Sequence[str]) -> None:
        columns, rows = OfferColumns.of(offers), np.zeros(len(offers), _ROW)
        standing = np.empty(len(offers), np.int64)
        ledger.find_imports(self._book.ledger, columns, standing)
        rows["title_key"], rows["own_key"], _ = offer_hashes(columns)
        rows["category"], rows["standing"] = list(map(self._number, categories)), standing
        rows["content"] = _contents(columns, rows["category"])
        rows["has_id"] = np.diff(columns.spans[:, OFFER_ID])[:, 0] > 0
        self._parts.append(rows)

    def finish(self) -> tuple[Rows, ImportCounts]:
        """The rows to write, in order. Of the rows for one product, the later is still written later."""
        rows = np.concatenate(self._parts)
        kept = _is_last(np.where(rows["has_id"], rows["own_key"], rows["content"]))
        unchanged = kept & self._unchanged(rows, kept)
        order = shuffled(len(rows))
        order = order[(kept & ~unchanged)[order]]
        products = rows["title_key"][order]
        order[np.argsort(products, kind="stable")] = order[np.lexsort((order, products))]
        changed = int((rows["standing"][order] >= 0).sum())
        return order, ImportCounts(len(order) - changed, changed, int(unchanged.sum()), int((~kept).sum()))

    def _unchanged(self, rows: np.ndarray, kept: Mask) -> Mask:
        """Imports with no offer id do not replace each other, so any that says the same will do.

        But the last row for a product must then still be what decides it.
        """
        labels = self._book.labels
        live = np.flatnonzero((labels["source"] == IMPORT) & ~labels["retracted"] & (labels["lapsed"] == 0))
        if not len(live):
            return np.zeros(len(rows), np.bool_)
        categories, contents = np.full(len(labels) + 1, -1), np.zeros(len(labels) + 1, np.uint64)
        categories[live] = np.append(self._model.tree.successors, -1)[labels["category"][live]]
        contents[live] = _contents(self._book.ledger.texts.take(live), categories[live])
        known, last = np.isin(rows["content"], contents), _is_last(rows["title_key"])
        unsettled = ~rows["has_id"] & np.isin(rows["title_key"], rows["title_key"][kept & ~known])
        decides = ~last | (categories[rows["standing"]] == rows["category"]) & ~unsettled
        return np.where(rows["has_id"], contents[rows["standing"]] == rows["content"], known & decides)

    def _number(self, name: str) -> int:
        if name not in self._numbers:
            known, count = self._model.taxonomy.find(name), len(self._model.taxonomy.categories)
            self._numbers[name] = (
                known.number if known else self._new.setdefault(tidy_path(name), count + len(self._new))
            )
        return self._numbers[name]


def _contents(offers: OfferColumns, categories: Integers) -> Keys:
    contents = np.empty(len(categories), np.uint64)
    ledger.hash_contents(offers, contents)
    return contents + categories.astype(np.uint64) * _GOLDEN


def _is_last(keys: Keys) -> Mask:
    last = np.zeros(len(keys), np.bool_)
    last[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
    return last
