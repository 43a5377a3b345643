"""Vowpal Wabbit's two multiclass learners, on numbered features so that no title reaches its text format."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from vowpalwabbit import Workspace

from stream_topcat.evaluation.systems.base import Matrix, Numbers, highest

MAX_BITS = 26
"""A gigabyte of weights. Past it, features share weights."""


def _examples(rows: Matrix) -> Iterator[str]:
    """Each row in Vowpal Wabbit's format, without a label."""
    rows = sparse.csr_matrix(rows)
    for start, end in pairwise(rows.indptr):
        cells = zip(rows.indices[start:end].tolist(), rows.data[start:end].tolist(), strict=True)
        yield "| " + " ".join([f"{feature}:{value:.4g}" for feature, value in cells])


class Wabbit:
    """One-against-all, or an error-correcting tournament, which gives no score."""

    def __init__(self, tournament: bool, categories: int, features: int, rate: float) -> None:
        self.tournament = tournament
        self.workspace = Workspace(
            **{"ect": categories} if tournament else {"oaa": categories, "probabilities": True},
            loss_function="logistic",
            learning_rate=rate,
            bit_precision=min(MAX_BITS, max(18, features.bit_length() + categories.bit_length())),
            quiet=True,
        )

    def learn(self, rows: Matrix, labels: list[int]) -> None:
        for example, label in zip(_examples(rows), labels, strict=True):
            self.workspace.learn(f"{label + 1} {example}")

    def predict(self, rows: Matrix) -> tuple[Numbers, Matrix | None]:
        found = np.array([self.workspace.predict(example) for example in _examples(rows)])
        return (found - 1, None) if self.tournament else highest(found)
