"""The least confidence for `auto`, from labels that are a fair sample of traffic: imports, then audits.

Review labels all lie below the threshold, so they say nothing about precision above it.
"""

import math

import numpy as np

from stream_topcat.model.ledger import AUDIT, AUDITED, IMPORT
from stream_topcat.model.machine import Array
from stream_topcat.records import Status

FLOOR = 0.5
_LATEST = {IMPORT: 20_000, AUDIT: 2_000}
_IMPORTS_WORTH = 500
"""All imports together weigh as much as this many audits, so that audits take over."""
_LEAST_ANSWERS = 30


class FairSample:
    """The ledger rows of the latest imports and audits that the model had answered."""

    def __init__(self) -> None:
        self._rows = {source: np.zeros(0, np.int64) for source in _LATEST}
        self._read = 0

    def catch_up(self, labels: Array) -> bool:
        """Returns whether any of the labels that are new since the last call belongs to the sample."""
        new, changed = labels[self._read :], False
        for source, most in _LATEST.items():
            rows = np.flatnonzero((new["source"] == source) & (new["confidence"] > 0) & ~new["retracted"])
            if len(rows):
                self._rows[source], changed = np.append(self._rows[source], rows + self._read)[-most:], True
        self._read = len(labels)
        return changed

    def audits(self, labels: Array) -> tuple[int, int]:
        """How many of the sample's audits checked an `auto` answer, and how many found it right."""
        audits = labels[self._rows[AUDIT]]
        right = audits["right"][audits["audited"] == AUDITED.index(Status.AUTO)]
        return len(right), int(right.sum())

    def threshold(self, labels: Array, target: float) -> float:
        """The lowest at which precision, less half a standard error, meets the target; else infinity."""
        imports, audits = self._rows[IMPORT], self._rows[AUDIT]
        imports = imports[
            max(min(len(imports) // 3, len(imports) - 200), 0) :
        ]  # the first met a younger model
        rows = np.concatenate([imports, audits])
        weights = np.ones(len(rows))
        weights[: len(imports)] = min(1, _IMPORTS_WORTH / max(len(imports), 1))
        order = np.argsort(-labels["confidence"][rows], kind="stable")
        confidences, right, weights = (
            labels["confidence"][rows[order]],
            labels["right"][rows[order]],
            weights[order],
        )
        total = weights.cumsum()
        precision, size = (weights * right).cumsum() / total, total**2 / (weights**2).cumsum()
        met = (precision - target >= 0.5 * np.sqrt(target * (1 - target) / size)) & (size >= _LEAST_ANSWERS)
        met[:-1] &= confidences[1:] < confidences[:-1]
        return max(float(confidences[met].min()), FLOOR) if met.any() else math.inf
