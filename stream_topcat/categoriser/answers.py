"""From a sheet to `Answer` records."""

import gc
from collections.abc import Sequence

from stream_topcat.categoriser.holds import HOLDS
from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.model.labels.layout import VERDICTS
from stream_topcat.records import Alternative, Answer, Status
from stream_topcat.taxonomy import SEPARATOR, Category

STATUSES = (None, Status.EDITOR, Status.AUTO, Status.REVIEW)
REASONS = [hold and hold.reason for hold in HOLDS]
"""By the codes of holds."""
_COLUMNS = "categories", "probabilities", "status", "hold", "ancestor_depth", "ancestor_confidence", "verdict"


def answers(sheet: Sheet, categories: Sequence[Category], deciders: Sequence[str]) -> list[Answer]:
    """The records hold no cycles, and collecting while they pile up would double their cost."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _records(sheet, categories, deciders)
    finally:
        if collecting:
            gc.enable()


def _records(sheet: Sheet, categories: Sequence[Category], deciders: Sequence[str]) -> list[Answer]:
    new, found = tuple.__new__, []  # a third of the cost of a named tuple's own constructor
    columns = [sheet[name].tolist() for name in _COLUMNS]
    for numbers, chances, status, hold, depth, sure, verdict, decider in zip(*columns, deciders, strict=True):
        others, place = [], 0
        for number in numbers[1:]:
            if number >= 0:
                other, place = categories[number], place + 1
                others.append(new(Alternative, (other[0], other[1], chances[place])))
        id_, path = categories[numbers[0]][:2] if numbers[0] >= 0 else (None, None)
        ancestor = SEPARATOR.join(path.split(SEPARATOR)[:depth]) if depth and path else None
        routed = STATUSES[status], REASONS[hold]
        found.append(
            new(
                Answer,
                (
                    id_,
                    path,
                    chances[0],
                    *routed,
                    tuple(others),
                    ancestor,
                    sure or None,
                    VERDICTS[verdict],
                    decider,
                ),
            )
        )
    return found
