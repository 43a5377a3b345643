"""Which stores and categories the audits refute.

Each has running log-odds that its error is BAD_ERRORS times what is allowed, which never fall below 0 (a
CUSUM test). It is refuted when they pass a limit, and has earned its way back when they are 0 again.
"""

import math

import numpy as np

from stream_topcat.categoriser.trust.evidence import Checks
from stream_topcat.jit import kernel
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Floats, Integers, Mask, Records

RECORD = np.dtype(
    [
        ("audits", "i4"),
        ("right", "i4"),
        ("recent_audits", "i4"),  # since it was last refuted
        ("recent_errors", "i4"),
        ("odds", "f8"),
        ("refuted", "?"),
    ]
)


def steps(allowed: float) -> tuple[float, float]:
    """What a wrong answer adds to the log-odds, and what a right one takes away."""
    bad = min(p.BAD_ERRORS * allowed, (1 + allowed) / 2)
    return math.log(bad / allowed), math.log((1 - allowed) / (1 - bad))


def records(owners: Integers, right: Mask, limits: Floats, allowed: float) -> Records:
    """A record for each limit, from audits in their order."""
    found = np.zeros(len(limits), RECORD)
    _run(owners.astype(np.int64), right.copy(), limits.astype(np.float64), *steps(allowed), found)
    return found


@kernel
def _run(owners: Integers, right: Mask, limits: Floats, up: float, down: float, found: Records) -> None:
    for i, owner in enumerate(owners):
        if owner < 0:
            continue
        record = found[owner]
        record.audits, record.right = record.audits + 1, record.right + right[i]
        record.recent_audits, record.recent_errors = (
            record.recent_audits + 1,
            record.recent_errors + (not right[i]),
        )
        record.odds = min(max(record.odds + (-down if right[i] else up), 0.0), p.WAY_BACK_ODDS)
        if record.odds >= limits[owner] and not record.refuted:
            record.odds, record.refuted = p.WAY_BACK_ODDS, True
        if record.refuted and not right[i]:
            record.recent_audits = record.recent_errors = 0
        record.refuted &= record.odds > 0


def blame(trials: Checks, store_limits: Floats, categories: int, allowed: float) -> tuple[Records, Records]:
    """The records of the stores and of the categories. One mistake counts against only one of the two.

    A store is excused if its mistakes lie in refuted categories, and its other answers are seen to be good.
    """
    category_limits = np.full(categories, p.REFUTING_ODDS["category"])

    def of_stores(some: Checks) -> Records:
        return records(some["store"], some["right"], store_limits, allowed)

    def of_categories(some: Checks) -> Records:
        return records(some["category"], some["right"], category_limits, allowed)

    stores, everywhere = of_stores(trials), of_categories(trials)
    if not everywhere["refuted"].any():
        return stores, everywhere
    others = of_stores(trials[~np.append(everywhere["refuted"], False)[trials["category"]]])
    good = (others["audits"] >= p.EXCUSING_AUDITS) & (others["right"] >= (1 - 2 * allowed) * others["audits"])
    excused = good & ~others["refuted"]
    stores[excused] = others[excused]
    blamed = of_categories(trials[~stores["refuted"][trials["store"]]])
    blamed[["audits", "right"]] = everywhere[["audits", "right"]]  # people are shown all of a category's
    return stores, blamed
