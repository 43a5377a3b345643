"""The latest value of each key, in order of key, for more keys than fit in memory."""

import heapq
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from msgspec import msgpack

from stream_topcat.stream.admin.spool import Spool

type Pair = tuple[bytes, bytes | None]

_RUN_KEYS = 150_000
_PAGE_PAIRS = 256
_PAGES = msgpack.Decoder(list[tuple[bytes, bytes | None]])
_KEY = operator.itemgetter(0)


class PairSpool(Spool):
    """Keys and values on disk, in the order in which they were added."""

    def add(self, pairs: Iterable[Pair]) -> range:
        """Returns the pages that hold them."""
        first = len(self)
        for page in itertools.batched(pairs, _PAGE_PAIRS, strict=False):
            self.append(msgpack.encode(page))
        return range(first, len(self))

    def pairs(self, pages: range | None = None) -> Iterator[Pair]:
        taken = self.take(range(len(self)) if pages is None else pages)
        return itertools.chain.from_iterable(map(_PAGES.decode, taken))


class SortedTable:
    """Sorts `run_keys` at a time on to disk, and merges those runs as it is read. None deletes a key."""

    def __init__(self, run_keys: int = _RUN_KEYS) -> None:
        self._run_keys, self._spool = run_keys, PairSpool()
        self._runs: list[range] = []
        self._newest: dict[bytes, bytes | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.__exit__()

    def update(self, pairs: Sequence[Pair]) -> None:
        self._newest.update(pairs)
        if len(self._newest) >= self._run_keys:
            self._runs.append(self._spool.add(self._sorted_newest()))
            self._newest = {}

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        last = None
        runs = [self._sorted_newest(), *map(self._spool.pairs, reversed(self._runs))]
        for key, value in heapq.merge(*runs, key=_KEY):  # of equal keys, that of the newest run comes first
            if key != last and value is not None:
                yield key, value
            last = key

    def _sorted_newest(self) -> Iterator[Pair]:
        keys = sorted(self._newest)
        return zip(keys, map(self._newest.__getitem__, keys), strict=True)


class Lookup:
    """Finds keys in a table, as long as they are asked for in rising order."""

    def __init__(self, table: SortedTable) -> None:
        self._pairs = iter(table)
        self._next = next(self._pairs, None)

    def get(self, key: bytes) -> bytes | None:
        while self._next and self._next[0] < key:
            self._next = next(self._pairs, None)
        return self._next[1] if self._next and self._next[0] == key else None
