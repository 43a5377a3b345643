"""The ledger's arrays. A label has the same row in `entries`, `texts` and `labels`."""

from typing import NamedTuple

import numpy as np

from stream_topcat.columns import TEXT_FIELDS, OfferColumns
from stream_topcat.model.arithmetic import Integers, Records
from stream_topcat.model.parameters import RIVALS
from stream_topcat.records import Status, Verdict

VERDICTS = (Verdict.CATEGORY, Verdict.NOT_A_PRODUCT, Verdict.CATEGORY_MISSING)
AUDITED = (None, Status.EDITOR, Status.AUTO, Status.REVIEW)
LABEL_ID = TEXT_FIELDS
"""The ledger's texts have one more field than an offer."""

ENTRY = np.dtype(
    [
        ("time", "<i8"),
        ("category", "<i4"),  # as it was written; this and the next three are places in a list of names
        ("editor", "<i4"),
        ("action", "<i4"),
        ("audited_category", "<i4"),
        ("audited_confidence", "<f4"),
        ("audited_status", "u1"),  # an index of AUDITED
        ("source", "u1"),  # an index of SOURCES
        ("verdict", "u1"),  # an index of VERDICTS
    ]
)
"""A label as the log gave it. Model files keep these for good, so a change here is a new format."""

SAME_OFFER, SAME_TITLE, SAME_BRAND, SAME_CATEGORY = range(4)
RETIRED = -1

LABEL = np.dtype(
    [
        ("category", "i4"),  # its number when it was given; -1 unless the verdict is a category
        ("column", "i4"),  # where it is counted
        ("store", "i4"),
        ("earlier", "i4", (4,)),  # the next row of each chain, or -1
        ("replaced", "i4"),  # the row that it put out of force, or -1
        ("lapsed", "i4"),  # RETIRED, or 1 + the number of the split that ended its category, or 0
        ("clock", "f4"),  # the forward weight of its time
        ("share", "f4"),  # of that weight, which a large action lowers
        ("weight", "f4"),  # what the tables hold of it
        ("rivals", "i4", (RIVALS,)),
        ("steps", "f4", (RIVALS,)),
        ("turn", "i4"),  # its place in the order of teaching
        ("confidence", "f4"),  # of the model's answer just before it was taught; 0 if there was none
        ("strangeness", "f4"),
        ("said", "i4"),  # that answer's column
        ("audited_category", "i4"),  # of the answer that an audit checked, or -1
        ("overturned", "i4"),  # the likeliest column but its own
        ("novelty", "u1"),  # of its words in its column, in 255ths, as `familiarity` gives them
        ("typicality", "u1"),
        ("agreement", "i1"),  # 1 if another store filed its store's category alike, -1 if not, else 0
        ("source", "u1"),
        ("right", "?"),
        ("knew_store_category", "?"),  # whether that answer had the store's category as evidence
        ("store_labels", "u1"),  # how many its store had before it, at most 255
        ("store_agreed", "?"),  # whether other stores' categories were evidence for its store then
        ("audit_passed", "?"),  # whether the answer that an audit checked had its category
        ("sampled", "?"),  # false for the excess of a category that imports overfill
        ("arrived_in_force", "?"),  # or has come into force since, before it was taught again
        ("in_force", "?"),
        ("counted", "?"),  # follows `in_force` once the tables have caught up
        ("repeats_title", "?"),
        ("retracted", "?"),
    ]
)
"""What follows from a label's place in the log."""
type Labels = Records

LINK = np.dtype([("key", "u8"), ("row", "i4")])

_ARRIVALS = [
    ("imports", "i4"),  # ever given
    ("stretch", "i4"),  # the last stretch of imports that had one
    ("stretch_imports", "i4"),
]
CATEGORY = np.dtype(
    [
        *_ARRIVALS,
        ("labels", "i4"),  # those in force that name it, wherever they are counted
        ("mentions", "i4"),  # those that name it and are not retracted
        ("host", "i4"),  # the column that counts its labels: its own, unless it is an heir
        ("changes", "i4"),  # as a column: grows whenever one of its labels comes into force or goes out
        ("founders", "i4"),  # counts its first FOUNDERS labels
        ("first_row", "i4"),
        ("founded_row", "i4"),  # the rows of the first and last of those
        ("newest_weight", "f4"),
        ("endings", "i4"),  # how often it, or the one that it had been merged into, was split or retired
    ]
)
STORE = np.dtype(
    [
        *_ARRIVALS,
        ("first_row", "i4"),
        ("labels", "i4"),  # those in force
        ("standing_imports", "i4"),  # those that are not retracted
        ("agreements", "i4"),
        ("disagreements", "i4"),
    ]
)

HEAD = np.dtype(
    [
        ("links", "i8"),
        ("stores", "i8"),
        ("branded", "i8"),  # labels that state a brand
        ("half_life_ms", "f8"),
        ("weight", "f8"),  # the forward weight of a label given now
        ("time", "i8"),
        ("strays", "i8"),  # labels in a row whose time was far from it
        ("imports", "i8"),
        ("stretch", "i8"),
        ("stretch_imports", "i8"),
        (
            "skew",
            "f8",
            (2,),
        ),  # the log-odds that this stretch differs from the rest, by category and by store
        ("fair_rows", "i8"),  # the rows before the first stretch that differed
        (
            "shuffled_rows",
            "i8",
        ),  # the rows whose imports must be taught in a new order; 0 while none differed
    ]
)


class Ledger(NamedTuple):
    head: Records
    """One record."""
    entries: Records
    texts: OfferColumns
    labels: Labels
    links: Records
    """A hash table from label ids and chains' keys to the newest row, and from stores to their numbers."""
    categories: Records
    stores: Records
    cases: Integers
