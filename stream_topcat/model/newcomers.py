"""Splits that nobody announced: a new category whose labels keep overturning one old category.

The finding is a function of the ledger and changes no count, so retracting the labels undoes it.
"""

import functools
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
_COMPARED = 200
_ALIKE = 0.7
_COMMON, _MISSING = 0.25, 0.015
_REMEMBERED = 16_384


def _newcomers(columns: Array) -> list[int]:
    """The columns, oldest first, whose first labels came too late and too close together to be chance."""
    numbers = np.flatnonzero(columns["founders"] >= _LEAST_LABELS)
    first, last = columns["first_row"][numbers], columns["founded_row"][numbers]
    burst = ((last - first + 1) / (last + 1)) ** (columns["founders"][numbers] - 1) < _CHANCE
    numbers = numbers[burst][np.argsort(first[burst])]
    return numbers[columns["open"][numbers] & (columns["labels"][numbers] >= _LEAST_LABELS)].tolist()


class Watch:
    """It remembers its sums, since a second import can bring thousands of newcomers."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._overturned = functools.lru_cache(_REMEMBERED)(self._count_overturned)
        self._alike = functools.lru_cache(_REMEMBERED)(self._compare)

    def claims(self) -> dict[int, list[int]]:
        """For each old column, the newcomers whose first labels mostly overturned it."""
        columns, origins, found = self._memory.state.columns, dict[int, int](), defaultdict(list)
        if not (newcomers := _newcomers(columns)):
            return {}
        first, founded, founders, changes, is_open = (
            columns[name].tolist() for name in ("first_row", "founded_row", "founders", "changes", "open")
        )
        for newcomer in newcomers:
            overturned, votes = self._overturned(newcomer, changes[newcomer]), Counter[int]()
            for rival, n in overturned.items():
                if rival in origins and (
                    founders[rival] < FOUNDERS or founded[rival] > first[newcomer] - 2 * FOUNDERS
                ):
                    votes[origins[rival]] += n  # a fellow heir stands for their common origin
                elif rival >= 0 and first[rival] < first[newcomer]:
                    votes[rival] += n
            for origin, n in votes.most_common(1):
                if n >= _OVERTURNING * overturned.total() and is_open[origin]:
                    origins[newcomer] = origin
                    found[origin].append(newcomer)
        return found

    def division(self, origin: int, claimants: Sequence[int], names: Sequence[str]) -> Division | None:
        """A split, if the newcomers look like the old labels and the labels given since account for those.

        A category that is really new fails the first test, and one that only takes a niche fails the second.
        """
        own = self._rows_in(origin)
        since = min(self._memory.state.columns["first_row"][claimants])
        old = own[own < since][-LATEST:]
        if len(old) < _LEAST_OLD_LABELS:
            return None
        labelled = {heir: self._rows_in(heir) for heir in claimants}
        labelled = {
            h: rows for h, rows in labelled.items() if self._alike(rows[:_COMPARED].tobytes(), old.tobytes())
        }
        labelled[origin] = own[own >= since]
        founders = [rows[:_COMPARED] for rows in labelled.values() if len(rows) >= _LEAST_LABELS]
        if len(founders) < 2 or not self._alike(old.tobytes(), np.concatenate(founders).tobytes()):
            return None
        divider = Divider(self._memory, list(labelled.values()), [names[heir] for heir in labelled], old)
        return Division(list(labelled), list(labelled), divider, list(labelled))

    def _rows_in(self, column: int) -> Array:
        return self._memory.rows_of(np.flatnonzero(self._memory.state.columns["host"] == column))

    def _count_overturned(self, newcomer: int, _changes: int) -> Counter[int]:
        return Counter(
            self._memory.labels["overturned"][self._memory.rows_of([newcomer])[:FOUNDERS]].tolist()
        )

    def _compare(self, titles: bytes, others: bytes) -> bool:
        """Whether these rows could be drawn from `others`.

        Their words must be nearly as well known there as its own, and none of their common words missing.
        """
        rows = np.frombuffer(others + titles, np.int64)
        owners, keys, tables = self._memory.features(self._memory.ledger.texts.take(rows))
        _, words = np.unique(keys[tables == WORD], return_inverse=True)
        words, owners = np.divmod(np.unique(words * len(rows) + owners[tables == WORD]), len(rows))
        is_other = owners < len(others) // rows.itemsize
        there, here = np.bincount(words, is_other), np.bincount(words, ~is_other)
        rates_there, rates_here = there * rows.itemsize / len(others), here * rows.itemsize / len(titles)
        if ((here >= _LEAST_LABELS) & (rates_here >= _COMMON) & (rates_there < _MISSING * rates_here)).any():
            return False
        known = there[words] > is_other  # no title vouches for its own words
        return bool(known[~is_other].sum() * there.sum() > _ALIKE * known[is_other].sum() * here.sum())
