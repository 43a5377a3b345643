"""From score columns to `Answer` records."""

import gc
from collections.abc import Iterator, Sequence

from stream_topcat.model.routing import REASONS, Scores
from stream_topcat.records import Alternative, Answer, Status
from stream_topcat.taxonomy import SEPARATOR, Category

_ROUTES = [(Status.REVIEW if reason else Status.AUTO, reason) for reason in REASONS]


def answers(scores: Scores, categories: Sequence[Category]) -> list[Answer]:
    """The records hold no cycles, and collecting while they pile up would double their cost."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return list(_records(scores, categories))
    finally:
        if collecting:
            gc.enable()


def _records(scores: Scores, categories: Sequence[Category]) -> Iterator[Answer]:
    new = tuple.__new__  # a third of the cost of a named tuple's own constructor
    for numbers, chances, code, depth, sure in zip(*[column.tolist() for column in scores], strict=True):
        others, place = [], 0
        for number in numbers[1:]:
            if number >= 0:
                other, place = categories[number], place + 1
                others.append(new(Alternative, (other[0], other[1], chances[place])))
        id_, path = categories[numbers[0]][:2] if numbers[0] >= 0 else (None, None)
        ancestor = SEPARATOR.join(path.split(SEPARATOR)[:depth]) if depth and path else None
        status, reason = _ROUTES[code]
        yield new(Answer, (id_, path, chances[0], status, reason, tuple(others), ancestor, sure or None))
