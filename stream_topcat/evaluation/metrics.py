"""Scores of predicted categories against true ones. A prediction of None is a wrong one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_topcat.taxonomy import SEPARATOR

type Truth = Sequence[str]
type Predicted = Sequence[str | None]
type Floats = NDArray[np.float64]


class CalibrationBin(NamedTuple):
    confidence: float
    accuracy: float
    offers: int


class Confusion(NamedTuple):
    true: str
    predicted: str | None
    offers: int
    share: float
    """Of the true category's offers."""


def hits(truth: Truth, predicted: Predicted) -> NDArray[np.bool_]:
    return np.array([t == p for t, p in zip(truth, predicted, strict=True)], np.bool_)


def share(flags: ArrayLike) -> float | None:
    """The share that is true, or None of nothing."""
    return float(np.asarray(flags).mean()) if np.size(flags) else None


def micro_f1(truth: Truth, predicted: Predicted) -> float:
    """With one category an offer, this is accuracy."""
    return float(hits(truth, predicted).mean())


def macro_f1(truth: Truth, predicted: Predicted) -> float:
    """The TopCat paper's: the harmonic mean of macro-precision and macro-recall, not the mean of F1s."""
    precision, recall, _ = _by_category(truth, predicted)
    return float(_harmonic_mean(precision.mean(), recall.mean()))


def weighted_f1(truth: Truth, predicted: Predicted) -> float:
    """The mean of the categories' F1, weighted by their true offers."""
    precision, recall, support = _by_category(truth, predicted)
    return float(np.average(_harmonic_mean(precision, recall), weights=support))


def accuracy_by_level(truth: Truth, predicted: Predicted) -> list[float]:
    """For each depth of the true paths, the share of all offers whose path is right down to it."""
    pairs = Counter(zip(truth, predicted, strict=True))
    paths = [(t.split(SEPARATOR), (p or "").split(SEPARATOR), n) for (t, p), n in pairs.items()]
    levels = range(1, max(len(t) for t, _, _ in paths) + 1)
    return [sum(n for t, p, n in paths if t[:level] == p[:level]) / len(truth) for level in levels]


def precision_coverage(confidences: ArrayLike, right: ArrayLike) -> tuple[Floats, Floats]:
    """Coverage and precision at each threshold, strictest first. Equal confidences are never parted."""
    _, ranks, sizes = np.unique(-np.asarray(confidences, np.float64), return_inverse=True, return_counts=True)
    answered = sizes.cumsum()
    return answered / len(ranks), np.bincount(ranks, np.asarray(right, np.float64)).cumsum() / answered


def coverage(confidences: ArrayLike, right: ArrayLike, target: float) -> float:
    """The largest share of offers that a threshold, chosen in hindsight, answers at the target precision."""
    covered, precision = precision_coverage(confidences, right)
    return float(covered[precision >= target].max(initial=0))


def calibration(confidences: ArrayLike, right: ArrayLike, bins: int = 10) -> list[CalibrationBin]:
    """Mean confidence and accuracy in bins of equal width. Empty bins are left out."""
    stated, correct = np.asarray(confidences, np.float64), np.asarray(right, np.float64)
    places = np.clip((stated * bins).astype(np.int64), 0, bins - 1)
    members = (places == place for place in np.unique(places))
    return [CalibrationBin(float(stated[m].mean()), float(correct[m].mean()), int(m.sum())) for m in members]


def expected_calibration_error(confidences: ArrayLike, right: ArrayLike, bins: int = 10) -> float:
    """The gap between confidence and accuracy in each bin, averaged over offers."""
    found = calibration(confidences, right, bins)
    return sum(abs(b.confidence - b.accuracy) * b.offers for b in found) / sum(b.offers for b in found)


def worst_confusions(truth: Truth, predicted: Predicted, most: int = 15) -> list[Confusion]:
    sizes = Counter(truth)
    wrong = Counter((t, p) for t, p in zip(truth, predicted, strict=True) if t != p)
    return [Confusion(t, p, n, n / sizes[t]) for (t, p), n in wrong.most_common(most)]


def _by_category(truth: Truth, predicted: Predicted) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and true offers of each category that has any. Never predicted is precision 0."""
    sizes, claims = Counter(truth), Counter(predicted)
    found = Counter(t for t, p in zip(truth, predicted, strict=True) if t == p)
    right, claimed, support = np.array([(found[c], claims[c], n) for c, n in sizes.items()], np.float64).T
    return right / np.maximum(claimed, 1), right / support, support


def _harmonic_mean(a: Floats | float, b: Floats | float) -> Floats:
    return 2 * a * b / np.where(a + b > 0, a + b, 1)
