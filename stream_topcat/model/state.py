"""The arrays that kernels read and write. Counts, steps and masses are in forward weights: see `decay`."""

import math
import os
from typing import NamedTuple

import numpy as np

from stream_topcat.model.machine import Array

# The count tables. The combiner reads those before PRIOR.
(
    WORD, FIRST, SECOND, THIRD, OPENING, CLOSING, BIGRAM, PAIR, PREFIX, GRAM, SHAPE,
    STORE, PRICE, STORE_PRICE, BRAND, STORE_CATEGORY,
    PRIOR, TITLE,
) = range(18)  # fmt: skip
TABLES = TITLE + 1

MAX_WORDS = 96
MAX_CHARS = 512
MAX_FEATURES = MAX_CHARS + 8 * MAX_WORDS
CANDIDATES = int(os.environ.get("CANDS", 8))
RIVALS = 2
NAME_WORDS = 12
FOUNDERS = 25
STATISTICS = 5
INPUTS = STATISTICS * PRIOR + 16
HIDDEN = int(os.environ.get("HID", 32))

SLOT = np.dtype([("key", "u8"), ("start", "u4"), ("length", "u2"), ("room", "u2"), ("total", "f4")])
CELL = np.dtype([("column", "u4"), ("count", "f4"), ("step", "f4")])

COLUMN = np.dtype(
    [
        ("mass", "f8"),
        ("priced_mass", "f8"),
        ("price_sum", "f8"),
        ("price_squares", "f8"),
        ("newest_weight", "f4"),
        ("labels", "i4"),  # those that name this category, wherever they are counted
        ("changes", "i4"),  # grows whenever `labels` changes
        ("founders", "i4"),  # counts the first FOUNDERS labels
        ("first_row", "i4"),
        ("founded_row", "i4"),  # the ledger rows of the first and last of those
        ("host", "i4"),  # the column that counts this category's labels: its own, unless it is an heir
        ("parent", "i4"),
        ("open", "?"),  # whether it may be a candidate
        ("leaf_words", "u1"),
        ("path_words", "u1"),
        ("name", "u8", (NAME_WORDS,)),  # word prefixes, those of the leaf first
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
        ("time", "i8"),
        ("examples", "i8"),  # ever offered to the combiner's store
    ]
)

RECIPE = np.dtype(
    [
        ("paper", "?"),
        ("alpha", "i8"),
        ("half_life_ms", "f8"),
        ("tables", "u1", (TABLES,)),
        ("evidence", "u1", (TABLES,)),
        ("k", "f4", (32,)),
        ("tw", "f4", (TABLES,)),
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
    [("key", "u8"), ("table", "u4"), ("start", "u4"), ("length", "u4"), ("total", "f4"), ("gain", "f4")],
    align=True,
)
WORD_READ = np.dtype([("key", "u8"), ("prefix", "u8"), ("shape", "u8"), ("kinds", "i8")])
TALLY = np.dtype([("vote", "f4"), ("score", "f4"), ("place", "i4")])


class Work(NamedTuple):
    """Scratch space for one offer. Every step leaves `tallies` zeroed for the next offer."""

    symbols: Array
    words: Array
    features: Array
    tallies: Array
    touched: Array
    hits: Array
    candidates: Array
    scores: Array
    inputs: Array
    hidden: Array
    probabilities: Array


def new_work(columns: int) -> Work:
    return Work(
        symbols=np.zeros(MAX_CHARS + 8, np.int64),
        words=np.zeros(MAX_WORDS, WORD_READ),
        features=np.zeros(MAX_FEATURES, FEATURE),
        tallies=np.zeros(columns, TALLY),
        touched=np.zeros(columns + 1, np.uint32),
        hits=np.zeros(CANDIDATES + 1, np.uint32),
        candidates=np.zeros(CANDIDATES, np.int32),
        scores=np.zeros(CANDIDATES, np.float32),
        inputs=np.zeros((CANDIDATES, INPUTS), np.float32),
        hidden=np.zeros((CANDIDATES, HIDDEN), np.float32),
        probabilities=np.zeros(CANDIDATES, np.float32),
    )


def grown(array: Array, length: int) -> Array:
    """The array itself if it is long enough, else a copy padded with zeros to a power of two."""
    if len(array) >= length:
        return array
    larger = np.zeros((1 << math.ceil(math.log2(length)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
