"""The product's own model, with its combiner or with the paper's formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from stream_topcat.categoriser import Model, PaperFormula
from stream_topcat.evaluation.systems.base import Guesses, Progress
from stream_topcat.records import Answer, Offer, Status


def guesses(answers: Sequence[Answer]) -> Guesses:
    return Guesses(
        [answer.path for answer in answers],
        [answer.confidence for answer in answers],
        [answer.status is Status.AUTO for answer in answers],
    )


class _OnModel:
    def __post_init__(self) -> None:
        # Loading the kernels is not learning, so it happens here, before the clock starts.
        self.fit([Offer("a"), Offer("b")], ["a", "b"], lambda _: None)
        self.predict([Offer("a")])

    def _empty(self) -> Model:
        raise NotImplementedError

    def fit(self, offers: Sequence[Offer], categories: Sequence[str], progress: Progress) -> None:
        self.model = self._empty()
        self.model.learn(offers, categories, progress=progress)

    def predict(self, offers: Sequence[Offer]) -> Guesses:
        return guesses(self.model.guess(offers))


@dataclass
class Topcat(_OnModel):
    target: float = 0.95
    gives_probabilities: ClassVar[bool] = True

    def _empty(self) -> Model:
        return Model(self.target)


@dataclass
class TopcatPaper(_OnModel):
    without: frozenset[str]
    alpha: int = 2
    target: float = 0.95
    gives_probabilities: ClassVar[bool] = False

    def _empty(self) -> Model:
        return Model(self.target, formula=PaperFormula(self.alpha, self.without))
