"""The least confidence for `auto`, from labels that are a fair sample of traffic: imports, then audits.

Review labels all lie below the threshold, so they say nothing about precision above it.
"""

import math

import numpy as np

from stream_topcat.model.ledger import AUDIT, AUDITED, IMPORT
from stream_topcat.model.machine import Array
from stream_topcat.records import Status

FLOOR = 0.5
_LATEST = {IMPORT: 26_000, AUDIT: 2_000}
_FEW_IMPORTS = 200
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
        """The lowest that meets the target on the sample and that the audits do not refute, else infinity.

        The earlier half of the imports met a younger model and is left out. The rest gives way to audits.
        """
        imports, audits = self._rows[IMPORT], self._rows[AUDIT]
        wanted = max(len(imports) // 2, min(len(imports), _FEW_IMPORTS))
        wanted = int(wanted * (1 - len(audits) / _LATEST[AUDIT]))
        sample = labels[np.append(imports[len(imports) - wanted :], audits)]
        sample = sample[np.argsort(-sample["confidence"], kind="stable")]
        confidences, everything = sample["confidence"], np.ones(len(sample))
        met = _standard_errors_above(target, sample["right"], everything) >= 0.5
        met &= _standard_errors_above(target, sample["right"], sample["source"] == AUDIT) >= -2.5
        met[: _LEAST_ANSWERS - 1] = False
        met[:-1] &= confidences[1:] < confidences[:-1]
        if not met.any():
            return math.inf
        # If the whole sample passes, its least confidence says only that it was easy, not where errors begin.
        return max(min(float(confidences[met].min()), 2 * target - 1 if met[-1] else 1), FLOOR)


def _standard_errors_above(target: float, right: Array, chosen: Array) -> Array:
    """For each start of the sample, how far the precision of its chosen answers lies above the target."""
    answers = chosen.cumsum()
    return ((right * chosen).cumsum() - target * answers) / np.sqrt(target * (1 - target) * answers.clip(10))
