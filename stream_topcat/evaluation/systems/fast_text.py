"""fastText's supervised classifier."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import fasttext
import numpy as np

from stream_topcat.errors import TopcatError
from stream_topcat.evaluation.systems.base import Matrix, Numbers, Peer, Progress, tokens
from stream_topcat.records import Offer

LABEL = "__label__"
LEAST_UPDATES = 100_000
"""A small file gets more epochs, or the vectors hardly leave their random start."""


@dataclass
class FastText(Peer):
    """Softmax over the mean vector of words and word n-grams."""

    rate: float = 1.0
    epochs: int = 25
    dimensions: int = 64
    ngrams: int = 2
    gives_probabilities = True

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        lines = (f"{LABEL}{n} {' '.join(tokens(offer))}\n" for offer, n in zip(offers, labels, strict=True))
        with tempfile.TemporaryDirectory(prefix="topcat-fasttext-") as folder:
            path = Path(folder, "train.txt")
            path.write_text("".join(lines), "utf-8")
            try:
                self.model = fasttext.train_supervised(
                    str(path),
                    lr=self.rate,
                    epoch=max(self.epochs, LEAST_UPDATES // len(offers)),
                    dim=self.dimensions,
                    wordNgrams=self.ngrams,
                    bucket=min(2_000_000, 50 * len(offers)),
                    thread=1,  # more would make the result differ from run to run
                    verbose=0,
                )
            except RuntimeError as error:
                raise TopcatError(f"fastText failed ({error}); try a lower rate: fasttext:rate=0.2") from None
        progress(len(offers))

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        found, probabilities = self.model.predict([" ".join(tokens(offer)) for offer in offers])
        best = np.array([int(label.removeprefix(LABEL)) for (label,) in found])
        return best, np.concatenate(probabilities).clip(max=1)
