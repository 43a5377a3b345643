"""The stored labels most likely to be wrong, each judged by a model that has not seen its title."""

from collections.abc import Iterator
from typing import NamedTuple

from stream_topcat.categoriser import Model
from stream_topcat.evaluation.labelled import FOLDS, Labelled, title_folds
from stream_topcat.evaluation.systems.base import Progress
from stream_topcat.records import Alternative, Answer, Offer


class Suspect(NamedTuple):
    offer: Offer
    stored: Alternative
    suggested: Alternative

    @property
    def doubt(self) -> float:
        """From 0 to 1. A label that keeps even a little probability is more often ambiguous than wrong."""
        return self.suggested.probability / (1 + 10 * self.stored.probability)


def progress_total(data: Labelled) -> int:
    """How far `find_suspects` advances its progress."""
    return FOLDS * len(data)


def find_suspects(data: Labelled, progress: Progress = lambda _: None) -> list[Suspect]:
    """Every label that its judge disagrees with, the most doubtful first."""
    suspects = [
        Suspect(offer, _stored(answer, path), Alternative(answer.path, answer.path, answer.confidence))
        for offer, path, answer in _judged(data, progress)
        if answer.path and answer.path != path
    ]
    return sorted(suspects, key=lambda suspect: -suspect.doubt)


def _judged(data: Labelled, progress: Progress) -> Iterator[tuple[Offer, str, Answer]]:
    for fold in title_folds(data):
        known, unseen, judge = data.take(fold.train), data.take(fold.test), Model()
        judge.learn(known.offers, known.categories, progress=progress)
        yield from zip(unseen.offers, unseen.categories, judge.guess(unseen.offers), strict=True)
        progress(len(unseen))


def _stored(answer: Answer, path: str) -> Alternative:
    return next((other for other in answer.alternatives if other.path == path), Alternative(path, path, 0.0))
