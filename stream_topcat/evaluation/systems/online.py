"""Vowpal Wabbit as an online peer, with as much of `Model`'s interface as a replay uses."""

import math
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from stream_topcat.evaluation.systems.base import tokens_and_pairs
from stream_topcat.evaluation.systems.wabbit import Wabbit
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Answer, Event, Label, Offer, Reason, Status, TaxonomyChange

FEATURES = 2**17 - 1
RATE = 8.0
FAIR_SAMPLE = 2_000
HEIR_LABELS = 50


class OnlineWabbit:
    """One-against-all, one update a label. Like the model, it takes its threshold from imports and audits.

    It must be told every category in advance. After an announced split, the offers that it files under the
    heirs go to review until the heirs have had `HEIR_LABELS` each on average.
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
        self.owed: Counter[str] = Counter()
        self.families: dict[str, str] = {}

    def learn(self, offers: Sequence[Offer], categories: Sequence[str], time: int = 0) -> None:
        labels = [Label(offers[i], categories[i]) for i in shuffled(len(offers))]
        cut = len(labels) - min(FAIR_SAMPLE, len(labels) // 5)
        self._teach(labels[:cut])
        for label, answer in zip(labels[cut:], self.guess([b.offer for b in labels[cut:]]), strict=True):
            self.fair.append((answer.confidence, answer.path == label.category))
        self._teach(labels[cut:])

    def apply(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, TaxonomyChange):
                self.families |= {heir.path: event.category for heir in event.entries}
                self.owed[event.category] = HEIR_LABELS * len(event.entries)
            elif isinstance(event, Label):
                self.owed[self.families.get(event.category, "")] -= 1
                if event.audited:
                    self.fair.append((event.audited.confidence, event.audited.category == event.category))
        self._teach([event for event in events if isinstance(event, Label)])

    def guess(self, offers: Sequence[Offer]) -> list[Answer]:
        if not offers:
            return []
        best, confidences = self.wabbit.predict(self.hasher.transform(offers))
        assert confidences is not None
        return [self._answer(self.names[n], p) for n, p in zip(best, confidences.tolist(), strict=True)]

    def _answer(self, path: str, confidence: float) -> Answer:
        if self.owed[self.families.get(path, "")] > 0:
            return Answer(path, path, confidence, Status.REVIEW, Reason.SPLIT)
        return Answer(path, path, confidence, Status.AUTO if confidence >= self.threshold else Status.REVIEW)

    def _teach(self, labels: list[Label]) -> None:
        if labels:
            rows = self.hasher.transform(label.offer for label in labels)
            self.wabbit.learn(rows, [self.numbers[label.category] for label in labels])
        ranked = sorted(self.fair, key=lambda answer: -answer[0])
        precision = np.cumsum([right for _, right in ranked]) / np.arange(1, len(ranked) + 1)
        enough = np.flatnonzero(precision >= self.target)
        self.threshold = ranked[enough[-1]][0] if len(enough) else math.inf
