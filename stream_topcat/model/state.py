"""The arrays that kernels read and write. Counts, steps and masses are in forward weights: see `decay`."""

import math
from typing import NamedTuple

import numpy as np

from stream_topcat.model.machine import Array

# The count tables, those of the title first. The combiner reads the ones before PRIOR.
(
    WORD, FIRST, SECOND, THIRD, OPENING, CLOSING, CLAUSE, BIGRAM, PAIR, PREFIX, GRAM, SHAPE,
    STORE, PRICE, STORE_PRICE, BRAND, STORE_CATEGORY,
    PRIOR, TITLE,
) = range(19)  # fmt: skip
TABLES = TITLE + 1

MAX_WORDS = 96
MAX_CHARS = 512
MAX_FEATURES = MAX_CHARS + 7 * MAX_WORDS + 32
CANDIDATES = 8
RIVALS = 2
NAME_FEATURES = 48
MARKS = 1 << 15
NAME_PARTS = 3
FOUNDERS = 25
STATISTICS = 4
INPUTS = STATISTICS * PRIOR + 16
HIDDEN = 16

ROW_SIZES = 17
VACANCIES = 512

SLOT = np.dtype([("key", "u8"), ("start", "u4"), ("length", "u2"), ("size", "u2"), ("total", "f4")])
CELL = np.dtype([("column", "u2"), ("count", "f4"), ("step", "f4")])

COLUMN = np.dtype(
    [
        ("mass", "f8"),
        ("title_mass", "f8"),  # of the labels that were the first of their title
        ("priced_mass", "f8"),
        ("price_sum", "f8"),
        ("price_squares", "f8"),
        ("newest_weight", "f4"),
        ("labels", "i4"),  # those that name this category, wherever they are counted
        ("changes", "i4"),  # grows whenever a label is counted here or taken out
        ("founders", "i4"),  # counts the first FOUNDERS labels
        ("first_row", "i4"),
        ("founded_row", "i4"),  # the ledger rows of the first and last of those
        ("last_row", "i4"),
        ("host", "i4"),  # the column that counts this category's labels: its own, unless it is an heir
        ("parent", "i4"),
        ("open", "?"),  # whether it may be a candidate
        ("name_ends", "u1", (NAME_PARTS,)),
        ("name", "u2", (NAME_FEATURES,)),  # the marks of the name's features, part after part
    ],
    align=True,
)
"""A category's column of the tables, at the category's number."""

METER = np.dtype(
    [
        ("features", "i8"),
        ("cells", "i8"),  # the end of the used part of `cells`
        ("mass", "f8"),
        ("weight", "f8"),  # the forward weight of a label given now
        ("unit", "f8"),  # the weight that reads as one label
        ("time", "i8"),
        ("strays", "i8"),  # labels in a row whose time was far from it
        ("vacant", "i8", (ROW_SIZES,)),  # for each size, how many of `vacancies` are waiting
        ("vacancies", "i8", (ROW_SIZES, VACANCIES)),  # the starts of rows that were left behind
        ("examples", "i8"),  # ever offered to the combiner's store
    ]
)

RECIPE = np.dtype(
    [
        ("paper", "?"),
        ("alpha", "i8"),
        ("half_life_ms", "f8"),
        ("tables", "u1", (TABLES,)),  # which are counted
        ("evidence", "u1", (TABLES,)),  # which the paper's formula reads
    ],
    align=True,
)


class State(NamedTuple):
    """`recipe` and `meter` hold one record each."""

    recipe: Array
    meter: Array
    folding: Array
    slots: Array
    cells: Array
    columns: Array
    weights: Array


FEATURE = np.dtype(
    [
        ("key", "u8"),
        ("table", "u4"),
        ("start", "u4"),
        ("length", "u4"),
        ("total", "f4"),
        ("gain", "f4"),
        ("idf", "f4"),
    ],
    align=True,
)
WORD_READ = np.dtype([("key", "u8"), ("prefix", "u8"), ("kind", "i4"), ("pause", "?")], align=True)
TALLY = np.dtype([("vote", "f4"), ("score", "f4"), ("place", "i4")])


class Work(NamedTuple):
    """Scratch space for one offer. `tallies` and `marks` are left zeroed for the next."""

    symbols: Array
    words: Array
    features: Array
    tallies: Array
    touched: Array
    hits: Array
    marks: Array
    sizes: Array
    candidates: Array
    scores: Array
    inputs: Array
    hidden: Array
    priors: Array
    probabilities: Array


def new_work(columns: int) -> Work:
    return Work(
        symbols=np.zeros(MAX_CHARS + 8, np.int64),
        words=np.zeros(MAX_WORDS, WORD_READ),
        features=np.zeros(MAX_FEATURES, FEATURE),
        tallies=np.zeros(columns, TALLY),
        touched=np.zeros(columns + 1, np.uint32),
        hits=np.zeros(CANDIDATES + 1, np.uint32),
        marks=np.zeros(MARKS, np.uint8),
        sizes=np.zeros(TABLES, np.float32),
        candidates=np.zeros(CANDIDATES, np.int32),
        scores=np.zeros(CANDIDATES, np.float32),
        inputs=np.zeros((CANDIDATES, INPUTS), np.float32),
        hidden=np.zeros((CANDIDATES, HIDDEN), np.float32),
        priors=np.zeros(CANDIDATES, np.float32),
        probabilities=np.zeros(CANDIDATES, np.float32),
    )


def grown(array: Array, length: int) -> Array:
    """The array itself if it is long enough, else a copy padded with zeros to a power of two."""
    if len(array) >= length:
        return array
    larger = np.zeros((1 << math.ceil(math.log2(length)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
