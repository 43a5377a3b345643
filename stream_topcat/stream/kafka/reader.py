"""Follows a topic's committed records, outside any consumer group."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import structlog
from confluent_kafka import KafkaError, Message, TopicPartition

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import NOT_YET, Gap, Unavailable, explained, fault
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.progress import ProgressMonitor, topic_change

log = structlog.get_logger()

_PATIENCE_SECONDS = 3
_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE)
_OWN = {"enable.partition.eof": True, "auto.offset.reset": "error"}
_DEFAULTS = {"queued.max.messages.kbytes": 16 << 10}


def read_all(
    settings: Settings, topic: str, offsets: Mapping[int, int | None] | None = None
) -> Iterator[Message]:
    """The committed records that the topic holds now."""
    with Reader(settings, topic, offsets) as reader:
        for batch in reader.drain():
            yield from batch


def read_tail(settings: Settings, topic: str, span: int) -> Iterator[Message]:
    """The committed records among the last `span` offsets of each partition."""
    cluster = Cluster(settings)
    starts, ends = cluster.start_offsets(topic), cluster.end_offsets(topic)
    return read_all(settings, topic, {p: max(starts[p], end - span) for p, end in ends.items()})


class Reader:
    """Reads the partitions in `offsets` from there, or from their start for None; by default, all of them.

    It raises `Gap` rather than skip a record. `offsets` then always holds the next offset of each partition.
    If it falls behind and stops moving, it reconnects by itself, and `stuck` says so if that does not help.
    """

    def __init__(
        self, settings: Settings, topic: str, offsets: Mapping[int, int | None] | None = None
    ) -> None:
        self.topic = topic
        self._settings = settings
        self._cluster = Cluster(settings)
        self._info = self._cluster.topic(topic)
        self.topic_id = self._info.id
        starts = self._cluster.start_offsets(topic)
        wanted = starts if offsets is None else offsets
        self.offsets = {p: starts[p] if offset is None else offset for p, offset in wanted.items()}
        self.mark_end()
        self._check_range(starts)
        self._fetched_lag = 0
        self._connect()
        self._monitor = ProgressMonitor(settings, [topic], {topic: self._info}, _PATIENCE_SECONDS)
        self._note_progress()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._monitor.close()
        self._consumer.close()

    def mark_end(self) -> None:
        """`caught_up` turns true once everything written before this call has been read."""
        if change := topic_change(self.topic, self._info, self._cluster.topic(self.topic)):
            raise Gap(change)
        self.ends = self._cluster.end_offsets(self.topic)

    @property
    def caught_up(self) -> bool:
        return all(offset >= self.ends[partition] for partition, offset in self.offsets.items())

    @property
    def lag(self) -> int:
        """Offsets left to read, also while nobody polls. It does not block, and any thread may ask."""
        marked = sum(max(self.ends[partition] - offset, 0) for partition, offset in self.offsets.items())
        return max(marked, self._fetched_lag, self._monitor.lag(self._positions))

    @property
    def stuck(self) -> str:
        """Why it does not follow the topic, or nothing if it does. Any thread may ask.

        Kafka is away, the topic has changed, or it has been behind without moving for a quarter of a minute.
        """
        return self._monitor.stuck

    @property
    def outage(self) -> str:
        """The part of `stuck` that no restart cures: why Kafka does not answer."""
        return self._monitor.outage

    def poll(self, limit: int = 2_000, timeout: float = 0.1) -> list[Message]:
        """Up to `limit` records, as soon as there is one."""
        self._monitor.check_topics()
        with explained(f"read {self.topic}"):
            batch: list[Any] = self._consumer.consume(limit, 0)
            if not batch and timeout and (first := self._consumer.poll(timeout)) is not None:
                batch = [first, *self._consumer.consume(limit - 1, 0)] if limit > 1 else [first]
        records, offsets = [], {}
        for message in batch:
            if (error := message.error()) is None:
                records.append(message)
                offsets[message.partition()] = message.offset() + 1
            elif error.code() == KafkaError._PARTITION_EOF:  # the only sign of markers at the end
                offsets[message.partition()] = message.offset()
            elif failure := self._failure(error):
                self._seek()  # the batch is dropped, so a caller that tries again must get it again
                raise failure
        if offsets:
            self.offsets.update(offsets)
            self._note_progress(busy=len(batch) == limit)
        if reason := self._monitor.reason_to_reconnect():
            log.warning("reconnecting to Kafka", topic=self.topic, reason=reason)
            clients.discard(self._consumer)
            self._connect()
        return records

    def drain(self) -> Iterator[list[Message]]:
        """Batches, until caught up. Raises `Unavailable` if it gets stuck."""
        while not self.caught_up:
            before = dict(self.offsets)
            if batch := self.poll():
                yield batch
            elif self.offsets == before and (reason := self.stuck):
                raise Unavailable(reason)

    def _note_progress(self, busy: bool = False) -> None:
        self._positions = positions = {
            (self.topic, partition): offset for partition, offset in self.offsets.items()
        }
        self._monitor.report(positions, busy)
        self._fetched_lag = sum(
            max(self._consumer.get_watermark_offsets(TopicPartition(*at), cached=True)[1] - offset, 0)
            for at, offset in positions.items()
        )

    def _connect(self) -> None:
        self._consumer = clients.consumer(self._settings, _OWN, _DEFAULTS)
        self._seek()

    def _seek(self) -> None:
        self._consumer.assign([TopicPartition(self.topic, p, offset) for p, offset in self.offsets.items()])

    def _failure(self, error: KafkaError) -> TopcatError | None:
        """None if the client gets over it by itself."""
        if error.code() in _OUT_OF_RANGE:
            return Gap(f"{self.topic} no longer has the next records to read: {error.str()}")
        failure = fault(f"read {self.topic}", error)
        return None if isinstance(failure, Unavailable) or error.code() in NOT_YET else failure

    def _check_range(self, starts: dict[int, int]) -> None:
        for partition, offset in self.offsets.items():
            where, start, end = f"{self.topic}[{partition}]", starts[partition], self.ends[partition]
            if offset < start:
                raise Gap(f"records {offset} to {start - 1} of {where} are lost: it now starts at {start}")
            if offset > end:
                raise Gap(f"records {end} to {offset - 1} of {where} are lost: it now ends at {end}")
