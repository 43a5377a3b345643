"""A category's name as an input of the combiner: "Dog Food" says something beyond its labels."""

from collections.abc import Sequence

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import uncompiled
from stream_topcat.model.arithmetic import Integers, Records
from stream_topcat.model.features import tables as t
from stream_topcat.model.features.extraction import Extractor, list_features
from stream_topcat.model.scoring.evidence import mark_of
from stream_topcat.records import Offer

# In the order of the combiner's inputs: whether the part is of the parents, its tables, and its room.
_PARTS = (
    (False, (t.PREFIX,), 6),
    (False, (t.WORD, t.OPENING, t.CLOSING, t.CLAUSE, t.BIGRAM, t.GRAM), 34),
    (True, (t.PREFIX, t.BIGRAM), 8),
)


def mark_names(
    extractor: Extractor, columns: Records, numbers: Integers, paths: Sequence[Sequence[str]]
) -> None:
    """Store in each of these columns the features of its path, which is given in parts."""
    leaves = list_features(extractor, OfferColumns.of([Offer(parts[-1]) for parts in paths]))
    parents = list_features(extractor, OfferColumns.of([Offer(" ".join(parts[-2::-1])) for parts in paths]))
    ends = np.zeros(len(numbers), np.int64)
    for part, (of_parents, wanted, most) in enumerate(_PARTS):
        owners, keys, tables = parents if of_parents else leaves
        owners, keys = owners[chosen := np.isin(tables, wanted)], keys[chosen]
        places = np.arange(len(owners)) - np.searchsorted(owners, owners)
        owners, keys, places = owners[kept := places < most], keys[kept], places[kept]
        columns["name"][numbers[owners], ends[owners] + places] = uncompiled(mark_of)(keys)
        ends += np.bincount(owners, minlength=len(numbers))
        columns["name_ends"][numbers, part] = ends
