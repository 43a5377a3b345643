"""Splits. The old category's counts stay as evidence for the family, and its heirs divide the probability.

Decay alone would not follow a split, because old counts outvote new labels for months.

Probability flows from the tables' columns through *nodes*. A node is a category's number, or stands for a
family that is still to be divided. A family whose heirs have all been merged again divides nothing.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.scoring.shortlists import Shortlists
from stream_topcat.model.splits.divider import Divider

FIRST_FAMILY_NODE = 1 << 30


class Family(NamedTuple):
    """Categories by number. A merge that involves a family is a family with one heir."""

    source: int
    heirs: Sequence[int]
    hosted: Sequence[int]
    """The heirs that have no counts apart from the source's: the new ones, and the source if it lives on."""
    since: int
    """The first ledger row after the split."""


class Division(NamedTuple):
    """How to pass on the probability of the `pooled` nodes to the heirs' nodes."""

    pooled: Sequence[int]
    heirs: Sequence[int]
    divider: Divider
    dependent: Sequence[int]
    """The categories whose answers rest on the divider."""

    def least_confidence(self, young: float) -> float:
        """For `auto`. The bar was measured before the split, so young heirs must reach `young` too.

        An heir may be all but empty, so it holds the others back only until they have labels to spare.
        """
        labels = max(self.divider.sizes.min(), self.divider.sizes.mean() / 5)
        return math.inf if labels < p.SETTLING_LABELS else young if labels < p.GROWN_LABELS else 0


class Flow(NamedTuple):
    """Where probability goes, given all the families so far."""

    entries: dict[int, int]
    """The first node of each column that is not its own."""
    family_nodes: list[int]
    heirs: dict[int, dict[int, list[int]]]
    """For each family that still divides, oldest first: its heirs, grouped by the node that they lead to."""

    @classmethod
    def of(cls, families: Sequence[Family]) -> Flow:
        flow = cls({}, [0] * len(families), {})
        for number, family in reversed(list(enumerate(families))):
            groups = defaultdict(list)
            for heir in family.heirs:
                groups[flow.entries.get(heir, heir)].append(heir)
            if len(groups) > 1:
                flow.heirs[number] = groups
            node = FIRST_FAMILY_NODE + number if len(groups) > 1 else next(iter(groups))
            flow.entries[family.source] = flow.family_nodes[number] = node
        return flow._replace(heirs=dict(reversed(flow.heirs.items())))


def _descendants(categories: Sequence[int], later: Sequence[Family]) -> list[int]:
    """The categories, and those that later splits have carved out of them."""
    found = set(categories)
    for family in later:
        if family.source in found:
            found.update(family.hosted)
    return sorted(found)


def announced(
    trainer: Trainer,
    families: Sequence[Family],
    number: int,
    groups: dict[int, list[int]],
    names: Sequence[str],
) -> Division:
    book, family, labelled = trainer.book, families[number], []
    for heirs in groups.values():
        rows = book.rows_of(_descendants(heirs, families[number + 1 :]))
        older = 0 if set(heirs) <= set(family.hosted) else p.OLDER_LABELS
        labelled.append(rows[max(int(np.searchsorted(rows, family.since)) - older, 0) :])
    old = book.rows_of([family.source])
    divider = Divider(
        trainer, labelled, [names[heirs[0]] for heirs in groups.values()], old[old < family.since]
    )
    return Division([FIRST_FAMILY_NODE + number], list(groups), divider, family.hosted)


@kernel
def redirect(nodes: Integers, lists: Shortlists) -> None:
    """Replace each column with its node, and join candidates that have become one."""
    for found in lists:
        for place in range(p.CANDIDATES):
            if 0 <= found.categories[place] < len(nodes):
                found.categories[place] = nodes[found.categories[place]]
                for earlier in range(place):
                    if found.categories[earlier] == found.categories[place]:
                        found.probabilities[earlier] += found.probabilities[place]
                        found.categories[place], found.probabilities[place] = -1, 0
                        break


def divide(division: Division, offers: OfferColumns, lists: Shortlists) -> None:
    """Replace the pooled nodes with the heirs, in place."""
    pooled = (lists["categories"][:, :, None] == division.pooled).any(axis=2)
    rows = np.flatnonzero(pooled.any(axis=1))
    if not len(rows):
        return
    categories, probabilities, pooled = lists["categories"][rows], lists["probabilities"][rows], pooled[rows]
    pool = (probabilities * pooled).sum(axis=1)
    if len(division.pooled) > 1:
        total = 1 + (p.POOLED_ODDS - 1) * pool
        pool, probabilities = p.POOLED_ODDS * pool / total, probabilities / total[:, None]
    shares = np.full((len(rows), len(division.heirs)), 1 / len(division.heirs))
    if (likely := pool > p.NEGLIGIBLE).any():
        shares[likely] = division.divider.shares(offers.take(rows[likely]))
    is_heir = categories[:, :, None] == division.heirs
    inherited = pool[:, None] * shares + ((probabilities * ~pooled)[:, :, None] * is_heir).sum(axis=1)
    gone = pooled | is_heir.any(axis=2)
    categories[gone], probabilities[gone] = -1, 0
    categories = np.hstack([np.broadcast_to(division.heirs, inherited.shape), categories])
    probabilities = np.hstack([np.minimum(inherited, 1), probabilities])
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, : pooled.shape[1]]
    lists["categories"][rows] = np.take_along_axis(categories, best, axis=1)
    lists["probabilities"][rows] = np.take_along_axis(probabilities, best, axis=1)
