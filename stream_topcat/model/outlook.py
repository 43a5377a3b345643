"""What predicting needs beyond the tables. It all follows from the labels, and is worked out on demand."""

import math

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model.heirs import Division, divide
from stream_topcat.model.routing import Rules, Scores, route
from stream_topcat.model.scoring import Shortlists, shortlists
from stream_topcat.model.threshold import FairSample
from stream_topcat.model.tree import Tree


class Outlook:
    def __init__(self, tree: Tree, target: float) -> None:
        self._tree, self._target = tree, target
        self._divisions: list[Division] = []
        self._counts, self._bars = np.zeros(0, np.int64), np.zeros(0)
        self.forget()

    def forget(self) -> None:
        """Call after a retraction, which changes labels that were read already."""
        self._sample, self._threshold, self._sampled = FairSample(), math.inf, -1
        self._seen = -1, -1

    @property
    def threshold(self) -> float:
        memory = self._tree.memory
        if self._sampled != memory.rows and self._sample.catch_up(memory.labels):
            self._threshold = self._sample.threshold(memory.labels, self._target)
        self._sampled = memory.rows
        return self._threshold

    def audits(self) -> tuple[float, int, int]:
        return self.threshold, *self._sample.audits(self._tree.memory.labels)

    def shortlists(self, offers: OfferColumns) -> Shortlists:
        self._refresh()
        lists = shortlists(self._tree.memory.state, self._tree.memory.work, offers)
        for division in self._divisions:
            divide(division, offers, lists)
        return lists

    def route(self, lists: Shortlists, enabled: bool) -> Scores:
        rules = Rules(self._tree.lineages, self._counts, self._bars, self.threshold, self._target, enabled)
        return route(rules, lists)

    def _refresh(self) -> None:
        tree = self._tree
        if self._seen == (now := (tree.memory.rows, tree.taxonomy.revision)):
            return
        self._divisions = tree.divisions()
        self._counts, self._bars = tree.label_counts(), np.zeros(len(tree.lineages))
        for division in self._divisions:
            np.maximum.at(
                self._bars, np.array(division.dependent, np.int64), division.least_confidence(self._target)
            )
        self._seen = now
