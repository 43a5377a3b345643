"""From score columns to `Answer` records."""

from collections.abc import Iterator, Sequence

from stream_topcat.model.routing import REASONS, Scores
from stream_topcat.records import Alternative, Answer, Status
from stream_topcat.taxonomy import SEPARATOR, Category

_ROUTES = [(Status.REVIEW if reason else Status.AUTO, reason) for reason in REASONS]


def answers(scores: Scores, categories: Sequence[Category]) -> Iterator[Answer]:
    new = tuple.__new__  # a third of the cost of a named tuple's own constructor
    for numbers, chances, reason, depth, sure in zip(*[column.tolist() for column in scores], strict=True):
        ranked = [
            new(Alternative, (categories[number].id, categories[number].path, chance))
            for number, chance in zip(numbers, chances)  # noqa: B905
            if number >= 0
        ]
        best = ranked[0] if ranked else (None, None, 0.0)
        ancestor = (SEPARATOR.join(ranked[0].path.split(SEPARATOR)[:depth]), sure) if depth else (None, None)
        yield new(Answer, (*best, *_ROUTES[reason], tuple(ranked[1:]), *ancestor))
