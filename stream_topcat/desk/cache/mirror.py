"""A compacted topic, read as changes to a table."""

import time
from collections.abc import Callable
from typing import Any

import structlog

from stream_topcat.errors import Refused
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.kafka.reader import Reader

BATCH = 1_000
RETRY_SECONDS = 2


class TopicMirror[Record]:
    def __init__(self, reader: Reader, decode: Callable[[Any], Record | None]) -> None:
        self._reader, self._decode = reader, decode
        self._undecoded: list[Any] = []
        self._retry_at = 0.0
        self.topic = reader.topic
        self.offsets = dict(reader.offsets)
        """Where to resume, once all the changes returned so far are stored."""
        self.stalled = ""

    @property
    def caught_up(self) -> bool:
        return self._reader.caught_up and not self._undecoded

    @property
    def lag(self) -> int:
        return self._reader.lag + len(self._undecoded)

    def changes(self) -> dict[bytes, Record | None]:
        """The last record of each key in the next batch, None for a tombstone. An outage loses none."""
        if time.monotonic() < self._retry_at:
            return {}
        self._undecoded = self._undecoded or self._reader.poll(BATCH, timeout=0)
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
        self._undecoded, self.offsets, self.stalled = [], dict(self._reader.offsets), ""
        return records
