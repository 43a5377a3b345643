"""One partition's offers and their states, in RocksDB: a cache of that partition of the predictions topic.

An offer's row is under its key, which is UTF-8. Everything else starts with a byte that UTF-8 never has:
the bookmark, the states that were in memory when it was closed, and one index entry for each live offer, made
of its lane, its title's hash and its key.
"""

import functools
import json
import random
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import compress
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rocksdict
import structlog

from stream_topcat.errors import TopcatError
from stream_topcat.stream.replica.columnar.offers import Offers, parse
from stream_topcat.stream.replica.decide import DELETED, OFFER_STATE, Mask, OfferStates, is_live, is_waiting
from stream_topcat.stream.replica.held_states import HeldStates
from stream_topcat.stream.replica.state_folder import make_private_folder

log = structlog.get_logger()

FORMAT = 4
"""Rises when rows, or the hashes in them, change their meaning. A cache of another format is rebuilt."""

_BOOKMARK, _HELD, _SETTLED, _WAITING = b"\xfc", b"\xfc\0", b"\xfd", b"\xfe"
_ENTRY = np.dtype([("lane", "S1"), ("title", "<u8")])
_NEVER_SEEN = bytes(OFFER_STATE.itemsize)
_NO_TIME = b"\0"
_MEMTABLE_BYTES, _ALL_MEMTABLES_BYTES, _CACHE_BYTES = 16 << 20, 192 << 20, 64 << 20


class Damaged(Exception):
    """The offer cache's files are corrupt or gone. It has been emptied."""


class Bookmark(NamedTuple):
    """What the rows reflect: this predictions topic, up to this offset, as it was at this time."""

    topic_id: str = ""
    offset: int = 0
    time: int = 0
    format: int = FORMAT


class Span(NamedTuple):
    """The database keys from `start` up to `end`. An offer's key follows the first `skip` bytes of each."""

    start: bytes
    end: bytes
    skip: int


ALL_OFFERS = Span(b"", _BOOKMARK, 0)
WAITING_OFFERS = Span(_WAITING, b"\xff", _ENTRY.itemsize)


def with_title(title: int) -> Iterator[Span]:
    for lane in (_WAITING, _SETTLED):
        start = lane + title.to_bytes(8, "little")
        yield Span(start, start + b"\xff", _ENTRY.itemsize)


class OfferCache:
    """Changes are staged. `states` and `load` see them at once; `commit` stores them with a bookmark."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._open()
        except Exception as error:  # rocksdict has no exception types of its own
            log.warning("rebuilding a damaged offer cache", folder=str(folder), reason=str(error))
            self.wipe()

    def close(self) -> None:
        with suppress(Exception), closing(self._db):  # what it fails to flush is replayed from the topics
            self.discard()
            self._db[_HELD] = self._held.dump()

    def wipe(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            self._open()
        except Exception as error:
            raise TopcatError(f"cannot create the offer cache {self._folder}: {error}") from None

    def states(self, offers: Offers) -> OfferStates:
        states, held = self._held.get(offers)
        if not held.all():
            states[~held] = _heads(self._rows(offers.take(~held).keys.tolist()))
        return states

    def load(self, keys: Sequence[bytes]) -> tuple[Offers, OfferStates]:
        """The stored offers among these keys, deleted ones included."""
        rows = [row for row in self._rows(keys) if row]
        offers = parse(rows, skip=OFFER_STATE.itemsize)
        states, held = self._held.get(offers)
        states[~held] = _heads(compress(rows, (~held).tolist()))
        offers.facts["time"], offers.facts["deleted"] = states["time"], states["status"] == DELETED
        offers.clocks[:] = states["clocks"]
        return offers, states

    def scan(self, span: Span, limit: int) -> tuple[list[bytes], Span | None]:
        """The keys of up to `limit` committed offers, and what is left of the span."""
        with self._guarded():
            found = _keys_between(self._db.iter(), span.start, span.end, limit + 1)
        left = span._replace(start=found.pop()) if len(found) > limit else None
        return [key[span.skip :] for key in found], left

    def stage(self, offers: Offers, before: OfferStates, after: OfferStates) -> None:
        self._hold(offers, before, after)
        self._write(offers, before, after)

    def note_resent(self, offers: Offers, before: OfferStates, after: OfferStates) -> None:
        """Stage newer clocks. If there is room, they stay in memory until the cache is closed."""
        if (left := ~self._hold(offers, before, after)).any():
            self._write(offers.take(left), before[left], after[left])

    def _hold(self, offers: Offers, before: OfferStates, after: OfferStates) -> Mask:
        self._undo.append((offers, before))
        return self._held.put(offers, after)

    def _write(self, offers: Offers, before: OfferStates, after: OfferStates) -> None:
        keys = offers.keys.tolist()
        rows = [state + body + _NO_TIME for state, body in zip(_packed(after), offers.bodies, strict=True)]
        self._staged.update(zip(keys, rows, strict=True))
        deque(map(self._batch.put, keys, rows, strict=True), 0)
        same = (before["title"] == after["title"]) & (is_waiting(before) == is_waiting(after))
        moved = ~(same & is_live(before) & is_live(after))
        for entry in _entries(offers, before, moved):
            self._batch.delete(entry)
        for entry in _entries(offers, after, moved):
            self._batch.put(entry, b"")

    def forget(self, offers: Offers, before: OfferStates) -> None:
        """Drop the rows of deleted offers."""
        self._hold(offers, before, np.zeros_like(before))
        for key in offers.keys:
            self._staged[key] = None
            self._batch.delete(key)

    def commit(self, bookmark: Bookmark) -> None:
        self._batch.put(_BOOKMARK, json.dumps(bookmark).encode())
        with self._guarded():
            self._db.write(self._batch)
        self.bookmark = bookmark
        self._begin()

    def discard(self) -> None:
        for offers, before in reversed(self._undo):
            self._held.put(offers, before)
        self._begin()

    def _begin(self) -> None:
        self._undo: list[tuple[Offers, OfferStates]] = []
        self._batch = rocksdict.WriteBatch(raw_mode=True)
        self._staged: dict[bytes, bytes | None] = {}

    def _open(self) -> None:
        self._held = HeldStates()
        self._begin()
        make_private_folder(self._folder)
        self._db = rocksdict.Rdict(str(self._folder), _options())
        # Partitions fill at one rate. With equal buffers they would all compact at once, and hold offers up.
        self._db.set_options({"write_buffer_size": str(int(_MEMTABLE_BYTES * random.uniform(0.7, 1.3)))})
        writing: Any = rocksdict.WriteOptions()
        writing.disable_wal = True  # a crash takes rows and bookmark back together; the topic has the rest
        self._db.set_write_options(writing)
        saved = self._db.get(_BOOKMARK)
        self.bookmark = Bookmark(*json.loads(saved)) if saved else Bookmark()
        if self.bookmark.format == FORMAT and (dumped := self._db.get(_HELD)):
            self._held = HeldStates(dumped)
            del self._db[_HELD]

    def _rows(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._guarded():
            rows = self._db.get(list(keys)) or []
        return list(map(self._staged.get, keys, rows, strict=True)) if self._staged else rows

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if "Corruption" not in str(error) and "No such file" not in str(error):
                raise TopcatError(f"cannot use the offer cache {self._folder}: {error}") from None
            self.wipe()
            raise Damaged(f"{self._folder}: {error}") from None


def _keys_between(cursor: rocksdict.RdictIter, start: bytes, end: bytes, limit: int) -> list[bytes]:
    keys: list[bytes] = []
    try:
        cursor.seek(start)
        while len(keys) < limit and cursor.valid() and (key := cursor.key()) < end:
            keys.append(key)
            cursor.next()
        cursor.status()
    finally:
        del cursor  # a traceback would keep it, and with it the database, open
    return keys


def _heads(rows: Iterable[bytes | None]) -> OfferStates:
    heads = [row[: OFFER_STATE.itemsize] if row else _NEVER_SEEN for row in rows]
    return np.frombuffer(b"".join(heads), OFFER_STATE)


def _packed(records: np.ndarray) -> list[bytes]:
    return np.ascontiguousarray(records).view(f"V{records.itemsize}").tolist()


def _entries(offers: Offers, states: OfferStates, rows: Mask) -> Iterator[bytes]:
    rows = rows & is_live(states)
    heads = np.empty(rows.sum(), _ENTRY)
    heads["lane"], heads["title"] = (
        np.where(is_waiting(states)[rows], _WAITING, _SETTLED),
        states["title"][rows],
    )
    return map(add, _packed(heads), offers.keys[rows], strict=True)


@functools.cache
def _options() -> rocksdict.Options:
    """Shared by all offer caches, and with it the limits on memory."""
    table = rocksdict.BlockBasedOptions()
    table.set_bloom_filter(10, False)
    table.set_block_cache(rocksdict.Cache(_CACHE_BYTES))
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.none())
    options.set_write_buffer_size(_MEMTABLE_BYTES)
    options.set_write_buffer_manager(rocksdict.WriteBufferManager(_ALL_MEMTABLES_BYTES, False))
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_allow_concurrent_memtable_write(False)
    options.set_keep_log_file_num(2)
    return options
