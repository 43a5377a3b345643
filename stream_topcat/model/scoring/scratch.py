"""Room for scoring one offer at a time."""

from typing import NamedTuple

import numpy as np

from stream_topcat.model.arithmetic import Bytes, Floats, Integers, Records
from stream_topcat.model.features.tables import PRIOR, TABLES
from stream_topcat.model.parameters import CANDIDATES, HIDDEN

STATISTICS = 4
INPUTS = STATISTICS * PRIOR + 16
"""Of the combiner, for each candidate: some statistics of each table, and some that belong to none."""
MARKS = 1 << 15

_TALLY = np.dtype([("vote", "f4"), ("score", "f4"), ("touched", "i4")])
"""A column's evidence."""
_SUMS = np.dtype(
    [("touched", "i4"), ("features", "i4"), ("squares", "f4"), ("score_scale", "f4"), ("vote_scale", "f4")]
)


class Scratch(NamedTuple):
    """What is summed into, down to `marks`, is left blank for the next offer."""

    sums: Records
    """One record, about all the evidence so far."""
    tallies: Records
    touched: Integers
    """The columns that have evidence."""
    statistics: Floats
    """By table and statistic, with a place for each candidate."""
    marks: Bytes
    """The idf of each of the offer's features, at a short hash of its key."""
    sizes: Floats
    """How many features the offer has in each table."""
    candidates: Integers
    """Columns, best first. The rest have a row for each."""
    merits: Floats
    inputs: Floats
    hidden: Floats
    priors: Floats
    probabilities: Floats

    @classmethod
    def of(cls, columns: int) -> Scratch:
        return cls(
            sums=np.zeros(1, _SUMS),
            tallies=np.zeros(columns, _TALLY),
            touched=np.zeros(columns + 1, np.uint32),
            statistics=np.zeros((PRIOR, STATISTICS, CANDIDATES), np.float32),
            marks=np.zeros(MARKS, np.uint8),
            sizes=np.zeros(TABLES, np.float32),
            candidates=np.zeros(CANDIDATES, np.int32),
            merits=np.zeros(CANDIDATES, np.float32),
            inputs=np.zeros((CANDIDATES, INPUTS), np.float32),
            hidden=np.zeros((CANDIDATES, HIDDEN), np.float32),
            priors=np.zeros(CANDIDATES, np.float32),
            probabilities=np.zeros(CANDIDATES, np.float32),
        )
