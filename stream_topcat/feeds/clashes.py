"""Finds the rows that have an earlier row's id, in memory that does not grow with the file."""

import contextlib
import heapq
import itertools
from array import array
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

_BUCKETS = 256
_SPILL_AT = 1024
"""Numbers in one bucket, two for each row."""
_SHOWN = 5


class Clashes(NamedTuple):
    rows: int = 0
    first: tuple[tuple[int, int], ...] = ()
    """The first few of these rows' lines, each with the earlier line."""


class Ids:
    """Hashes of the ids, dealt into buckets that spill to a temporary file and are compared one at a time."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._buckets = [array("q") for _ in range(_BUCKETS)]
        self._spills = [array("q") for _ in range(_BUCKETS)]
        self._file: IO[bytes] | None = None

    def add(self, stores: Sequence[str], ids: Sequence[str], lines: Sequence[int]) -> None:
        """An empty id is none."""
        buckets, keys = self._buckets, map(hash, zip(stores, ids, strict=True))
        for key, line in itertools.compress(zip(keys, lines, strict=True), ids):
            bucket = buckets[key % _BUCKETS]
            bucket.append(key)
            bucket.append(line)
            if len(bucket) == _SPILL_AT:
                self._spill(key % _BUCKETS)

    def clashes(self) -> Clashes:
        count, first = 0, list[tuple[int, int]]()
        for number in range(_BUCKETS):
            earliest: dict[int, int] = {}
            for block in self._blocks(number):
                lines = block[1::2]
                earlier = list(map(earliest.setdefault, block[::2], lines, strict=True))
                if earlier != lines.tolist():
                    pairs = [pair for pair in zip(lines, earlier, strict=True) if pair[0] != pair[1]]
                    count, first = count + len(pairs), heapq.nsmallest(_SHOWN, first + pairs)
        return Clashes(count, tuple(first))

    def _spill(self, number: int) -> None:
        if self._file is None:
            import tempfile

            self._file = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._spills[number].append(self._file.tell())
        self._buckets[number].tofile(self._file)
        self._buckets[number] = array("q")

    def _blocks(self, number: int) -> Iterator[array[int]]:
        for start in self._spills[number]:
            assert self._file
            self._file.seek(start)
            block = array("q")
            block.fromfile(self._file, _SPILL_AT)
            yield block
        yield self._buckets[number]
