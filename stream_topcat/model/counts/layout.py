"""The arrays of the count tables. Counts, steps and masses are in forward weights: see `decay`."""

from typing import NamedTuple

import numpy as np

from stream_topcat.model.arithmetic import Floats, Records

NAME_FEATURES, NAME_PARTS = 48, 3
ROOM = np.array([1, *(cells << doublings for doublings in range(16) for cells in (2, 3))])
"""The cells that a row of each size has room for."""
SHARED = ROW_SIZES = len(ROOM)
"""As a slot's size, the first says that other slots may point at the same cells."""
VACANCIES = 512

SLOT = np.dtype([("key", "u8"), ("start", "u4"), ("length", "u2"), ("size", "u2"), ("total", "f4")])
"""A feature, and where its row of cells is."""
CELL = np.dtype([("column", "u4"), ("count", "f4"), ("step", "f4")])
type Cells = Records

COLUMN = np.dtype(
    [
        ("mass", "f8"),
        ("title_mass", "f8"),  # of the labels that were the first of their title
        ("priced_mass", "f8"),
        ("price_sum", "f8"),
        ("price_squares", "f8"),
        ("novelty_sum", "f8"),  # this and the next are over the labels in `title_mass`
        ("typicality_sum", "f8"),
        ("parent", "i4"),
        ("open", "?"),  # whether it may be a candidate
        ("name_ends", "u1", (NAME_PARTS,)),
        ("name", "u2", (NAME_FEATURES,)),  # the marks of the name's features, part after part
    ],
    align=True,
)
"""A category's column of the tables, at the category's number."""
COLUMN_SUMS = [name for name in COLUMN.names or () if COLUMN[name] == np.float64]

TOTALS = np.dtype(
    [
        ("features", "i8"),
        ("cells", "i8"),  # the end of the used part of `cells`
        ("mass", "f8"),
        ("weight", "f8"),  # the forward weight of a label taught now
        ("unit", "f8"),  # the weight that reads as one label
        ("vacant", "i8", (ROW_SIZES,)),  # for each size, how many of `vacancies` are waiting
        ("vacancies", "i8", (ROW_SIZES, VACANCIES)),  # the starts of rows that were left behind
        ("turns", "i8"),  # labels taught
        ("examples", "i8"),  # ever offered to the combiner's store
        ("quick_confidence", "f8"),  # from which the quick pass settles an offer
        ("plain_prices", "?"),  # whether columns sum prices, and not their logarithms
    ],
    align=True,
)


class Counts(NamedTuple):
    totals: Records
    """One record."""
    slots: Records
    cells: Cells
    columns: Records
    weights: Floats
    """The combiner's, for the quick pass and for the full one."""
    strangeness: Floats
    """The weights of its signs."""
