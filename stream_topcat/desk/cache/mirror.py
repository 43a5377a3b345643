"""A compacted topic, read as changes to a table."""

import time
from collections.abc import Callable
from typing import Any, Self

import structlog

from stream_topcat.desk.cache.database import Database
from stream_topcat.errors import Refused
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.kafka.reader import Reader

BATCH = 1_000
RETRY_SECONDS = 2


def noted_offsets(database: Database, topic: str) -> dict[int, int] | None:
    """How far the cache reflects each partition. None before the first batch."""
    noted = database.note(f"position in {topic}")
    return None if noted is None else dict(noted)


class TopicMirror[Record]:
    """It starts where the cache has got to."""

    def __init__(
        self, settings: Settings, topic: str, decode: Callable[[Any], Record | None], database: Database
    ) -> None:
        self._settings, self._decode, self._db = settings, decode, database
        self._undecoded: list[Any] = []
        self._retry_at = 0.0
        self.topic = topic
        self.stalled = ""
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    def resume(self) -> None:
        """Go on from where another process has brought the cache."""
        passed_over = self.reader
        self._connect()
        passed_over.close()

    def _connect(self) -> None:
        self.reader = Reader(self._settings, self.topic, noted_offsets(self._db, self.topic))
        self._offsets = self._noted = dict(self.reader.offsets)

    def note_position(self) -> bool:
        """Belongs in the transaction that stores the changes returned so far. False if it has not moved."""
        moved, self._noted = self._offsets != self._noted, self._offsets
        if moved:
            self._db.set_note(f"position in {self.topic}", list(self._offsets.items()))
        return moved

    @property
    def caught_up(self) -> bool:
        return self.reader.caught_up and not self._undecoded

    @property
    def lag(self) -> int:
        return self.reader.lag + len(self._undecoded)

    def changes(self, timeout: float = 0) -> dict[bytes, Record | None]:
        """The last record of each key in the next batch, None for a tombstone. An outage loses none."""
        if time.monotonic() < self._retry_at:
            return {}
        self._undecoded = self._undecoded or self.reader.poll(BATCH, timeout)
        records = {}
        for message in self._undecoded:
            try:
                records[message.key() or b""] = self._decode(message)
            except Refused as error:
                where = {"topic": self.topic, "partition": message.partition(), "offset": message.offset()}
                structlog.get_logger().warning("skipped a record", **where, reason=str(error))
            except Unavailable as error:
                self.stalled, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
                return {}
        self._undecoded, self._offsets, self.stalled = [], dict(self.reader.offsets), ""
        return records
