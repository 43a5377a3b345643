"""A category's name is evidence too: "Dog Food" says something before any label does."""

from collections.abc import Sequence

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model import state as t
from stream_topcat.model.evidence import mark_of
from stream_topcat.model.machine import Array
from stream_topcat.model.memory import Memory
from stream_topcat.records import Offer

# In the order of the combiner's inputs: whether the part is of the parents, its tables, and its room.
_PARTS = (
    (False, (t.PREFIX,), 6),
    (False, (t.WORD, t.OPENING, t.CLOSING, t.CLAUSE, t.BIGRAM, t.GRAM), 34),
    (True, (t.PREFIX, t.BIGRAM), 8),
)


def name_columns(memory: Memory, numbers: Array, paths: Sequence[Sequence[str]]) -> None:
    """Store the features of each path, which is given in parts."""
    leaves = memory.features(OfferColumns.of([Offer(parts[-1]) for parts in paths]))
    parents = memory.features(OfferColumns.of([Offer(" ".join(parts[-2::-1])) for parts in paths]))
    columns, ends = memory.state.columns, np.zeros(len(numbers), np.int64)
    for part, (of_parents, wanted, most) in enumerate(_PARTS):
        owners, keys, tables = parents if of_parents else leaves
        owners, keys = owners[chosen := np.isin(tables, wanted)], keys[chosen]
        places = np.arange(len(owners)) - np.searchsorted(owners, owners)
        owners, keys, places = owners[kept := places < most], keys[kept], places[kept]
        columns["name"][numbers[owners], ends[owners] + places] = mark_of.py_func(keys)  # type: ignore[attr-defined]
        ends += np.bincount(owners, minlength=len(numbers))
        columns["name_ends"][numbers, part] = ends
