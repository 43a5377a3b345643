"""Splits that nobody announced: a new category whose labels keep overturning one old category.

The finding is a function of the ledger and changes no count, so retracting the labels undoes it.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Records, Rows
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.labels.sources import IMPORT
from stream_topcat.model.splits.divider import Divider
from stream_topcat.model.splits.families import Division
from stream_topcat.model.splits.likeness import drawn_from

_REMEMBERED = 16_384


def _newcomers(columns: Records) -> list[int]:
    """The columns, oldest first, whose first labels came too late and too close together to be chance."""
    numbers = np.flatnonzero(columns["founders"] >= p.LEAST_FOUNDERS)
    first, last = columns["first_row"][numbers], columns["founded_row"][numbers]
    burst = ((last - first + 1) / (last + 1)) ** (columns["founders"][numbers] - 1) < p.BURST_CHANCE
    numbers = numbers[burst][np.argsort(first[burst])]
    return numbers[columns["labels"][numbers] >= p.LEAST_FOUNDERS].tolist()


class SplitFinder:
    """It remembers its sums, since a second import can bring thousands of newcomers."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._book = trainer, trainer.book
        self._overturned = functools.lru_cache(_REMEMBERED)(self._count_overturned)
        self._alike = functools.lru_cache(_REMEMBERED)(self._compare)

    def claims(self) -> dict[int, list[int]]:
        """For each old column, the newcomers whose first labels mostly overturned it."""
        columns, origins, found = self._book.ledger.categories, dict[int, int](), defaultdict(list)
        if not (newcomers := _newcomers(columns)):
            return {}
        first, founded, founders, changes = (
            columns[name].tolist() for name in ("first_row", "founded_row", "founders", "changes")
        )
        is_open, shuffled_rows = self._trainer.counts.columns["open"].tolist(), self._trainer.shuffled_rows
        for newcomer in filter(is_open.__getitem__, newcomers):
            overturned, votes = self._overturned(newcomer, changes[newcomer], shuffled_rows), Counter[int]()
            for rival, n in overturned.items():
                if rival in origins and (
                    founders[rival] < p.FOUNDERS or founded[rival] > first[newcomer] - 2 * p.FOUNDERS
                ):
                    votes[origins[rival]] += n  # a fellow heir stands for their common origin
                elif rival >= 0 and first[rival] < first[newcomer]:
                    votes[rival] += n
            for origin, n in votes.most_common(1):
                if n >= p.OVERTURNING * overturned.total() and is_open[origin]:
                    origins[newcomer] = origin
                    found[origin].append(newcomer)
        return found

    def division(self, origin: int, claimants: Sequence[int], names: Sequence[str]) -> Division | None:
        """A split, if the newcomers look like the old labels and the labels given since account for those.

        A category that is really new fails the first test, and one that only takes a niche fails the second.
        """
        own = self._rows_in(origin)
        since = min(self._book.ledger.categories["first_row"][claimants])
        old = own[own < since][-p.DIVIDER_LABELS :]
        if len(old) < p.LEAST_OLD_LABELS or self._both_in_sorted_imports(old, since):
            return None
        labelled = {heir: self._rows_in(heir) for heir in claimants}
        labelled = {
            h: rows
            for h, rows in labelled.items()
            if self._alike(rows[: p.COMPARED_TITLES].tobytes(), old.tobytes())
        }
        labelled[origin] = own[own >= since]
        founders = [rows[: p.COMPARED_TITLES] for rows in labelled.values() if len(rows) >= p.LEAST_FOUNDERS]
        if len(founders) < 2 or not self._alike(old.tobytes(), np.concatenate(founders).tobytes()):
            return None
        divider = Divider(self._trainer, list(labelled.values()), [names[heir] for heir in labelled], old)
        return Division(list(labelled), list(labelled), divider, list(labelled))

    def _both_in_sorted_imports(self, old: Rows, since: int) -> bool:
        """There every category comes late and in a burst, beside its nearest sibling."""
        labels, head = self._book.labels, self._book.head
        if not head["shuffled_rows"] or labels["source"][since] != IMPORT:
            return False
        fair = labels["column"][: head["fair_rows"]]
        return bool(old[0] >= len(fair) or (fair == labels["column"][old[0]]).mean() > 0.5)

    def _rows_in(self, column: int) -> Rows:
        return self._book.rows_of(np.flatnonzero(self._book.ledger.categories["host"] == column))

    def _count_overturned(self, newcomer: int, _changes: int, _shuffled_rows: int) -> Counter[int]:
        return Counter(self._book.labels["overturned"][self._book.rows_of([newcomer])[: p.FOUNDERS]].tolist())

    def _compare(self, titles: bytes, others: bytes) -> bool:
        return drawn_from(self._trainer, np.frombuffer(titles, np.int64), np.frombuffer(others, np.int64))
