"""Answers as columns: a sheet has a row for each offer, which the stages fill in turn."""

import numpy as np

from stream_topcat.categoriser.holds import Hold
from stream_topcat.jit import subroutine
from stream_topcat.model.arithmetic import Mask, Record, Records

SUGGESTIONS = 5
OPEN, EDITOR, AUTO, REVIEW = range(4)

SHEET = np.dtype(
    [
        ("title_key", "u8"),  # a hash of its store and title, as labels compare them
        ("own_key", "u8"),  # and of those with its id
        ("store_key", "u8"),
        ("categories", "i4", (SUGGESTIONS,)),  # numbers in the taxonomy, best first, padded with -1
        ("probabilities", "f4", (SUGGESTIONS,)),
        ("ancestor_confidence", "f4"),
        ("stays_auto", "f4"),  # the confidence from which a published `auto` answer may stay so
        ("lot", "f4"),  # a fixed hash of its store and id, from 0 to 1; the lowest are audited
        ("label", "i4"),  # the ledger row of the label that decided it, or -1
        ("rule", "i4"),  # the number of the rule that decided it or holds it, or -1
        ("store", "i4"),  # its number in the ledger, or -1
        ("lapsed", "i4"),  # as the ledger has it, if its label's category has been split since; else 0
        ("ancestor_depth", "u1"),  # how many parts of the best path are sure although the leaf is not
        ("status", "u1"),
        ("hold", "u1"),  # an index of HOLDS
        ("verdict", "u1"),  # an index of VERDICTS
        ("own", "?"),  # whether an editor decided this very offer
    ],
    align=True,
)
type Sheet = Records


def blank_sheet(offers: int) -> Sheet:
    """For one offer, `np.zeros` takes three times as long."""
    return np.ndarray(offers, SHEET, bytearray(offers * SHEET.itemsize))


@subroutine
def settle(row: Record, category: int, verdict: int, label: int, rule: int) -> None:
    """Give a row the answer of a label or a rule."""
    row.categories[0], row.probabilities[0] = category, 1
    row.status, row.verdict, row.label, row.rule = EDITOR, verdict, label, rule


def hold(sheet: Sheet, rows: Mask, why: Hold) -> None:
    """Send these rows to review. Their categories stay, as suggestions."""
    for name, value in (
        ("status", REVIEW),
        ("hold", why.code),
        ("label", -1),
        ("verdict", 0),
        ("stays_auto", np.inf),
    ):
        sheet[name][rows] = value
    sheet["probabilities"][rows & (sheet["categories"][:, 0] < 0)] = 0
