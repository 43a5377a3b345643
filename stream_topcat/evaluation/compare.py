"""Training and scoring a system on folds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_topcat.errors import TopcatError
from stream_topcat.evaluation import metrics
from stream_topcat.evaluation.labelled import Fold, Labelled
from stream_topcat.evaluation.systems import Choice
from stream_topcat.evaluation.systems.base import CHUNK, Guesses, Progress, System


@dataclass(frozen=True)
class Scored:
    """One system's answers to offers that it had not seen."""

    system: str
    truth: list[str]
    guesses: Guesses
    probabilities: bool
    """Whether the confidences claim to be probabilities, so that calibration applies."""

    @property
    def right(self) -> NDArray[np.bool_]:
        return metrics.hits(self.truth, self.guesses.categories)

    def summary(self, target: float) -> dict[str, Any]:
        """None stands for a figure that does not apply to the system."""
        (predicted, confidences, auto), right = self.guesses, self.right
        return {
            "system": self.system,
            "micro_f1": metrics.micro_f1(self.truth, predicted),
            "macro_f1": metrics.macro_f1(self.truth, predicted),
            "weighted_f1": metrics.weighted_f1(self.truth, predicted),
            "accuracy_by_level": metrics.accuracy_by_level(self.truth, predicted),
            "target_precision": target,
            "coverage": metrics.coverage(confidences, right, target) if confidences else None,
            "auto_share": metrics.share(auto) if auto else None,
            "auto_precision": metrics.share(right[auto]) if auto else None,
            "calibration_error": metrics.expected_calibration_error(confidences, right)
            if confidences and self.probabilities
            else None,
            "offers": len(self.truth),
        }


@dataclass(frozen=True)
class Result(Scored):
    settings: dict[str, float]
    folds: int
    train_seconds: float
    predict_seconds: float
    """CPU time, over all folds."""

    def summary(self, target: float) -> dict[str, Any]:
        return super().summary(target) | {
            "folds": self.folds,
            "train_seconds": self.train_seconds / self.folds,
            "predict_microseconds": 1e6 * self.predict_seconds / len(self.truth),
            "settings": self.settings,
        }


def progress_total(folds: Sequence[Fold]) -> int:
    """How far `evaluate` advances its progress."""
    return sum(len(fold.train) + len(fold.test) for fold in folds)


def evaluate(
    choice: Choice, data: Labelled, folds: Sequence[Fold], progress: Progress = lambda _: None
) -> Result:
    """The folds' answers are pooled before they are scored."""
    truth: list[str] = []
    parts: list[Guesses] = []
    training = predicting = 0.0
    for fold in folds:
        train, test = data.take(fold.train), data.take(fold.test)
        if len(set(train.categories)) < 2:
            raise TopcatError("the training rows hold a single category, so there is nothing to choose")
        system: System = choice.build()
        started = time.process_time()
        system.fit(train.offers, train.categories, progress)
        trained = time.process_time()
        for start in range(0, len(test), CHUNK):
            parts.append(system.predict(test.offers[start : start + CHUNK]))
            progress(len(parts[-1].categories))
        training += trained - started
        predicting += time.process_time() - trained
        truth += test.categories
    pooled: list[Any] = [
        [v for part in field for v in part or ()] or None for field in zip(*parts, strict=True)
    ]
    scored = (choice.name, truth, Guesses(*pooled), system.gives_probabilities)
    return Result(*scored, choice.settings, len(folds), training, predicting)
