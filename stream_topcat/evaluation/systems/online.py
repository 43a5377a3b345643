"""Vowpal Wabbit as an online peer, with as much of `Model`'s interface as a replay uses."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from stream_topcat.evaluation.systems.base import tokens_and_pairs
from stream_topcat.evaluation.systems.wabbit import Wabbit, examples
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Answer, Event, Label, Offer, Status

FEATURES = 2**17 - 1
RATE = 8.0
FAIR_SAMPLE = 2_000


class OnlineWabbit:
    """One-against-all, one update a label. Like the model, it takes its threshold from imports and audits.

    It must be told every category in advance, and has no use for an announced split.
    """

    def __init__(self, categories: Sequence[str], target_precision: float) -> None:
        self.names = sorted(set(categories))
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.target = target_precision
        self.hasher = HashingVectorizer(
            analyzer=tokens_and_pairs, n_features=FEATURES, norm=None, alternate_sign=False
        )
        self.wabbit = Wabbit(False, len(self.names), FEATURES, RATE)
        self.fair: deque[tuple[float, bool]] = deque(maxlen=FAIR_SAMPLE)
        self.threshold = math.inf

    def learn(self, offers: Sequence[Offer], categories: Sequence[str], time: int = 0) -> None:
        labels = [Label(offers[i], categories[i]) for i in shuffled(len(offers))]
        cut = len(labels) - min(FAIR_SAMPLE, len(labels) // 5)
        self.apply(labels[:cut])
        answers = self.predict([label.offer for label in labels[cut:]])
        self.fair += (
            (a.confidence, a.path == b.category) for a, b in zip(answers, labels[cut:], strict=True)
        )
        self.apply(labels[cut:])

    def apply(self, events: Sequence[Event]) -> None:
        if not (labels := [event for event in events if isinstance(event, Label)]):
            return
        for label, example in zip(
            labels, examples(self.hasher.transform(b.offer for b in labels)), strict=True
        ):
            self.wabbit.learn(example, self.numbers[label.category])
            if label.audited:
                self.fair.append((label.audited.confidence, label.audited.category == label.category))
        ranked = sorted(self.fair, key=lambda answer: -answer[0])
        precision = np.cumsum([right for _, right in ranked]) / np.arange(1, len(ranked) + 1)
        self.threshold = min(
            (ranked[i][0] for i in np.flatnonzero(precision >= self.target)), default=math.inf
        )

    def predict(self, offers: Sequence[Offer]) -> list[Answer]:
        if not offers:
            return []
        best, confidences = self.wabbit.predict(self.hasher.transform(offers))
        assert confidences is not None
        return [
            Answer(self.names[n], self.names[n], p, Status.AUTO if p >= self.threshold else Status.REVIEW)
            for n, p in zip(best, confidences.tolist(), strict=True)
        ]
