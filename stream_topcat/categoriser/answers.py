"""From a sheet to `Answer` records."""

import gc
import struct
from collections.abc import Callable, Sequence

from stream_topcat.categoriser.holds import HOLDS
from stream_topcat.categoriser.sheet import EDITOR, SHEET, Sheet
from stream_topcat.model.labels.layout import VERDICTS
from stream_topcat.records import Alternative, Answer, Status
from stream_topcat.taxonomy import SEPARATOR, Category

STATUSES = (None, Status.EDITOR, Status.AUTO, Status.REVIEW)
REASONS = [hold and hold.reason for hold in HOLDS]
"""By the codes of holds."""
_NO_CATEGORY = None, None, None, None, None
_FIELDS = (
    "categories", "probabilities", "ancestor_confidence", "label", "rule", "ancestor_depth", "status", "hold",
    "verdict",
)  # fmt: skip


def _row_format() -> struct.Struct:
    """Reads those fields of a row as one flat tuple, in the sheet's order."""
    codes, end = "=", 0
    for name in _FIELDS:
        field, start = SHEET.fields[name][:2]  # type: ignore[index]
        codes += f"{start - end}x{field.itemsize // field.base.itemsize}{field.base.char}"
        end = start + field.itemsize
    return struct.Struct(f"{codes}{SHEET.itemsize - end}x")


_rows = _row_format().iter_unpack


def answers(sheet: Sheet, categories: Sequence[Category], decider: Callable[[int, int], str]) -> list[Answer]:
    """The records hold no cycles, and collecting while they pile up would double their cost."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _records(sheet, categories, decider)
    finally:
        if collecting:
            gc.enable()


def _records(
    sheet: Sheet, categories: Sequence[Category], decider: Callable[[int, int], str]
) -> list[Answer]:
    """Written out, as this loop is a fifth of what `predict` costs."""
    new, found = tuple.__new__, []  # a third of the cost of a named tuple's own constructor
    for a, b, c, d, e, pa, pb, pc, pd, pe, sure, label, rule, depth, status, hold, verdict in _rows(
        sheet.tobytes()
    ):
        others: tuple[Alternative, ...] = ()
        if b >= 0:
            others = (new(Alternative, ((it := categories[b])[0], it[1], pb)),)
        if c >= 0:
            others += (new(Alternative, ((it := categories[c])[0], it[1], pc)),)
        if d >= 0:
            others += (new(Alternative, ((it := categories[d])[0], it[1], pd)),)
        if e >= 0:
            others += (new(Alternative, ((it := categories[e])[0], it[1], pe)),)
        id_, path, _, _, _ = categories[a] if a >= 0 else _NO_CATEGORY
        ancestor = SEPARATOR.join(path.split(SEPARATOR)[:depth]) if depth and path else None
        by = decider(label, rule) if status == EDITOR else ""
        answer = (
            id_,
            path,
            pa,
            STATUSES[status],
            REASONS[hold],
            others,
            ancestor,
            sure or None,
            VERDICTS[verdict],
            by,
        )
        found.append(new(Answer, answer))
    return found
