"""Splits. The old category's counts stay as evidence for the family, and its heirs divide the probability.

Decay alone would not follow a split, because old counts outvote new labels for months.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model.divider import Divider
from stream_topcat.model.memory import Memory
from stream_topcat.model.scoring import Shortlists

_OLDER_LABELS = 25
"""An heir that existed before the split lends this many of its earlier labels."""
_SETTLING_LABELS = 5
_GROWN_LABELS = 100
_POOLED_ODDS = 1.6
_NEGLIGIBLE = 0.01


class Family(NamedTuple):
    """Categories by number. A merge that involves a family is a family with one heir."""

    source: int
    heirs: Sequence[int]
    hosted: Sequence[int]
    """The heirs that have no counts apart from the source's: the new ones, and the source if it lives on."""
    since: int
    """The first ledger row after the split."""


class Division(NamedTuple):
    """How to pass on the probability of the `pooled` categories."""

    pooled: Sequence[int]
    heirs: Sequence[int]
    divider: Divider | None
    dependent: Sequence[int] = ()
    """The heirs whose answers rest on the divider."""

    def least_confidence(self, target: float) -> float:
        """For `auto`. The threshold was measured before the split, so young heirs must be surer than that.

        An heir may be all but empty, so it holds the others back only until they have labels to spare.
        """
        if self.divider is None:
            return 0
        labels = max(self.divider.sizes.min(), self.divider.sizes.mean() / 5)
        return math.inf if labels < _SETTLING_LABELS else 2 * target - 1 if labels < _GROWN_LABELS else 0


def descendants(category: int, later: Sequence[Family]) -> list[int]:
    """The category, and those that later splits have carved out of it."""
    found = {category}
    for family in later:
        if family.source in found:
            found.update(family.hosted)
    return sorted(found)


def announced(memory: Memory, family: Family, later: Sequence[Family], names: Sequence[str]) -> Division:
    if len(family.heirs) == 1:
        return Division([family.source], family.heirs, None)
    labelled = []
    for heir in family.heirs:
        rows = memory.rows_of(descendants(heir, later))
        older = 0 if heir in family.hosted else _OLDER_LABELS
        labelled.append(rows[max(int(np.searchsorted(rows, family.since)) - older, 0) :])
    old = memory.rows_of([family.source])
    divider = Divider(memory, labelled, [names[heir] for heir in family.heirs], old[old < family.since])
    return Division([family.source], family.heirs, divider, family.hosted)


def divide(division: Division, offers: OfferColumns, lists: Shortlists) -> None:
    """Replace the pooled categories with the heirs, in place."""
    pooled = (lists.categories[:, :, None] == division.pooled).any(axis=2)
    rows = np.flatnonzero(pooled.any(axis=1))
    if not len(rows):
        return
    categories, probabilities, pooled = lists.categories[rows], lists.probabilities[rows], pooled[rows]
    pool = (probabilities * pooled).sum(axis=1)
    if len(division.pooled) > 1:
        # The members were corrected against each other before the split was seen, which lowered their sum.
        total = 1 + (_POOLED_ODDS - 1) * pool
        pool, probabilities = _POOLED_ODDS * pool / total, probabilities / total[:, None]
    shares = np.full((len(rows), len(division.heirs)), 1 / len(division.heirs))
    if division.divider and (likely := pool > _NEGLIGIBLE).any():
        shares[likely] = division.divider.shares(offers.take(rows[likely]))
    is_heir = categories[:, :, None] == division.heirs
    inherited = pool[:, None] * shares + ((probabilities * ~pooled)[:, :, None] * is_heir).sum(axis=1)
    gone = pooled | is_heir.any(axis=2)
    categories[gone], probabilities[gone] = -1, 0
    categories = np.hstack([np.broadcast_to(division.heirs, inherited.shape), categories])
    probabilities = np.hstack([np.minimum(inherited, 1), probabilities])
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, : pooled.shape[1]]
    lists.categories[rows] = np.take_along_axis(categories, best, axis=1)
    lists.probabilities[rows] = np.take_along_axis(probabilities, best, axis=1)
