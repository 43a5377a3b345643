"""Decay by forward weights: a new label weighs 2^(t / half-life), so old counts need no update.

Readers divide by the unit, a typical weight among the labels held (Σw² / Σw), and not by the present weight.
So new labels outvote old ones, but a model that gets few labels does not come to doubt what it knows.
When the present weight reaches 2, everything is halved, which floats do exactly.
"""

import math

import numpy as np

from stream_topcat.model.counts.layout import COLUMN_SUMS, Counts
from stream_topcat.model.counts.rows import scaled
from stream_topcat.model.labels.book import LabelBook
from stream_topcat.model.parameters import IDLE_WEIGHT


def halved(counts: Counts, book: LabelBook) -> Counts:
    """Halve every weight, but spare the counts of an idle category: easy ones get no review labels."""
    columns, newest, labels = counts.columns, book.ledger.categories["newest_weight"], book.labels
    factors = np.where(columns["open"] & (newest < IDLE_WEIGHT), 1, 0.5).astype(np.float32)
    counts = scaled(counts, factors)
    for sums in (newest, *(columns[name] for name in COLUMN_SUMS)):
        sums *= factors
    for name in ("weight", "clock"):
        labels[name] *= factors[labels["column"]] if len(factors) else 0.5
    labels["steps"] *= 0.5
    counts.totals["mass"] = math.fsum(columns["mass"])
    for halving in (counts.totals["weight"], counts.totals["unit"], book.ledger.head["weight"]):
        halving *= 0.5
    return counts
