"""The last inputs that a partition's earlier owners applied.

An unchanged re-send writes no prediction, so the offers topic alone has its time. Without that time, a
new owner would apply an older update that is still being forwarded from another partition.
"""

from stream_topcat import clock
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.replica.columnar.offers import Offers, read_offers
from stream_topcat.stream.wire.codec import Codec

TAIL_RECORDS = 50_000
_STEP_RECORDS = 10_000


class RecentInputs:
    """Reads a partition of the offers topic from `start`, or later, up to its committed offset."""

    def __init__(self, settings: Settings, codec: Codec, partition: int, start: int, committed: int) -> None:
        self._settings, self._codec, self._partition = settings, codec, partition
        self._offset, self._end = max(start, committed - TAIL_RECORDS), committed
        self._reader: Reader | None = None

    @property
    def left(self) -> int:
        return max(self._end - self._offset, 0)

    @property
    def stuck(self) -> str:
        return reader.stuck if (reader := self._reader) else ""

    def read_next(self) -> Offers | None:
        """The next offers, if any have come. After `Unavailable`, the next call reads them again."""
        try:
            if self._reader is None:
                offsets = {self._partition: self._offset}
                self._reader = Reader(self._settings, self._settings.topics.offers, offsets)
                self._end = min(self._end, self._reader.ends[self._partition])
            messages = [m for m in self._reader.poll(_STEP_RECORDS, 0.02) if (m.offset() or 0) < self._end]
            offers = read_offers(messages, self._codec, ours=True, now=clock.now())[0] if messages else None
        except Gap:  # they have just expired
            self._end = self._offset
            return None
        except Unavailable:
            self.close()
            raise
        self._offset = self._reader.offsets[self._partition]
        return offers

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None
