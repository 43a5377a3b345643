"""From score columns to `Answer` records. Built field by field, as a loop over offers would cost more than scoring."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from stream_topcat.model.routing import REASONS, Scores
from stream_topcat.records import Alternative, Answer, Status
from stream_topcat.taxonomy import SEPARATOR, Category

_REASONS = np.array(REASONS, object)
_STATUSES = np.array([Status.REVIEW if reason else Status.AUTO for reason in REASONS], object)


class Namer:
    def __init__(self, categories: Sequence[Category]) -> None:
        # The last entry answers for -1.
        self._ids = np.array([*(category.id for category in categories), None], object)
        self._paths = np.array([*(category.path for category in categories), None], object)

    def answers(self, scores: Scores) -> list[Answer]:
        best, others, new = scores.categories[:, 0], scores.categories[:, 1:], tuple.__new__
        listed = others >= 0
        runners_up, chances = others[listed], scores.probabilities[:, 1:][listed]
        fields = self._ids[runners_up].tolist(), self._paths[runners_up].tolist(), chances.tolist()
        alternatives = tuple(map(new, repeat(Alternative), zip(*fields, strict=True)))
        ends = listed.sum(axis=1).cumsum().tolist()
        paths = self._paths[best].tolist()
        ancestors: list[str | None] = [None] * len(paths)
        confidences: list[float | None] = [None] * len(paths)
        sure = scores.ancestor_depths.nonzero()[0]
        for offer, depth, confidence in zip(
            sure.tolist(),
            scores.ancestor_depths[sure].tolist(),
            scores.ancestor_confidences[sure].tolist(),
            strict=True,
        ):
            ancestors[offer], confidences[offer] = (
                SEPARATOR.join(paths[offer].split(SEPARATOR)[:depth]),
                confidence,
            )
        rows = zip(
            self._ids[best].tolist(),
            paths,
            scores.probabilities[:, 0].tolist(),
            _STATUSES[scores.reasons].tolist(),
            _REASONS[scores.reasons].tolist(),
            map(alternatives.__getitem__, map(slice, [0, *ends], ends)),
            ancestors,
            confidences,
            strict=True,
        )
        return list(map(new, repeat(Answer), rows))
