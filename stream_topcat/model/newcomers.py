"""Splits that nobody announced: a new category whose labels keep overturning one old category.

The finding is a function of the ledger and changes no count, so retracting the labels undoes it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from stream_topcat.model.divider import LATEST, Divider
from stream_topcat.model.heirs import Division
from stream_topcat.model.machine import Array
from stream_topcat.model.memory import Memory
from stream_topcat.model.state import FOUNDERS, WORD

_LEAST_LABELS = 5
_LEAST_OLD_LABELS = 10
_CHANCE = 1e-6
_OVERTURNING = 0.4
_ALIKE = 0.7


def newcomers(columns: Array) -> Array:
    """The columns, oldest first, whose first labels came too late and too close together to be chance."""
    numbers = np.flatnonzero(columns["founders"] >= _LEAST_LABELS)
    first, last = columns["first_row"][numbers], columns["founded_row"][numbers]
    burst = ((last - first + 1) / (last + 1)) ** (columns["founders"][numbers] - 1) < _CHANCE
    numbers = numbers[burst][np.argsort(first[burst])]
    return numbers[columns["open"][numbers] & (columns["labels"][numbers] >= _LEAST_LABELS)]


def rows_in(memory: Memory, column: int) -> Array:
    return memory.rows_of(np.flatnonzero(memory.state.columns["host"] == column))


def claims(memory: Memory) -> dict[int, list[int]]:
    """For each old column, the newcomers whose first labels mostly overturned it."""
    columns, origins = memory.state.columns, dict[int, int]()
    for newcomer in newcomers(columns).tolist():
        rows = memory.rows_of([newcomer])[:FOUNDERS]
        votes: Counter[int] = Counter()
        for rival, n in Counter(memory.labels["overturned"][rows].tolist()).items():
            if rival in origins and (memory.rows_of([rival]) < rows[0]).sum() <= 2 * FOUNDERS:
                votes[origins[rival]] += n  # a fellow heir stands for their common origin
            elif rival >= 0 and columns["first_row"][rival] < rows[0]:
                votes[rival] += n
        for origin, n in votes.most_common(1):
            if n >= _OVERTURNING * len(rows) and columns["open"][origin]:
                origins[newcomer] = origin
    found = defaultdict(list)
    for newcomer, origin in origins.items():
        found[origin].append(newcomer)
    return found


def _alike(memory: Memory, titles: Array, others: Array) -> bool:
    """Whether the titles' words are nearly as common among `others` as the words of `others` themselves."""
    owners, keys, tables = memory.features(memory.ledger.texts.take(np.append(others, titles)))
    owners, keys = np.unique([owners[tables == WORD].astype(np.uint64), keys[tables == WORD]], axis=1)
    _, words = np.unique(keys, return_inverse=True)
    is_other = owners < len(others)
    known = np.bincount(words, is_other)[words] > is_other  # no title vouches for its own words
    return bool(known[~is_other].sum() * is_other.sum() > _ALIKE * known[is_other].sum() * (~is_other).sum())


def unannounced(
    memory: Memory, origin: int, claimants: Sequence[int], names: Sequence[str]
) -> Division | None:
    """A split, if the newcomers look like the old labels and the labels given since account for all of those.

    A category that is really new fails the first test, and one that only takes a niche fails the second.
    """
    own = rows_in(memory, origin)
    since = min(memory.state.columns["first_row"][claimants])
    old = own[own < since][-LATEST:]
    if len(old) < _LEAST_OLD_LABELS:
        return None
    labelled = {heir: rows_in(memory, heir) for heir in claimants}
    labelled = {heir: rows for heir, rows in labelled.items() if _alike(memory, rows[:FOUNDERS], old)}
    labelled[origin] = own[own >= since]
    founders = [rows[:FOUNDERS] for rows in labelled.values() if len(rows) >= _LEAST_LABELS]
    if len(founders) < 2 or not _alike(memory, old, np.concatenate(founders)):
        return None
    divider = Divider(memory, list(labelled.values()), [names[heir] for heir in labelled], old)
    return Division(list(labelled), list(labelled), divider, list(labelled))
