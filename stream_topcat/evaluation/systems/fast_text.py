"""fastText's supervised classifier."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fasttext
import numpy as np

from stream_topcat.errors import TopcatError
from stream_topcat.evaluation.systems.base import Matrix, Numbers, Peer, Progress, tokens
from stream_topcat.records import Offer

LABEL = "__label__"
LEAST_UPDATES = 100_000
"""A small file gets more epochs, or the vectors hardly leave their random start."""


def train(trainer: Callable[..., Any], lines: Iterable[str], **settings: Any) -> Any:
    """Run one of fastText's trainers, which read only files. More threads would make runs differ."""
    with tempfile.TemporaryDirectory(prefix="topcat-fasttext-") as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return trainer(str(path), thread=1, verbose=0, **settings)


@dataclass
class FastText(Peer):
    """Softmax over the mean vector of words and word n-grams."""

    rate: float = 1.0
    epochs: int = 25
    dimensions: int = 64
    ngrams: int = 2
    gives_probabilities = True

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        lines = (f"{LABEL}{n} {' '.join(tokens(offer))}" for offer, n in zip(offers, labels, strict=True))
        try:
            self.model = train(
                fasttext.train_supervised,
                lines,
                lr=self.rate,
                epoch=max(self.epochs, LEAST_UPDATES // len(offers)),
                dim=self.dimensions,
                wordNgrams=self.ngrams,
                bucket=min(2_000_000, 50 * len(offers)),
            )
        except RuntimeError as error:
            raise TopcatError(f"fastText failed ({error}); try a lower rate: fasttext:rate=0.2") from None
        progress(len(offers))

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        found, probabilities = self.model.predict([" ".join(tokens(offer)) for offer in offers])
        best = np.array([int(label.removeprefix(LABEL)) for (label,) in found])
        return best, np.concatenate(probabilities).clip(max=1)
