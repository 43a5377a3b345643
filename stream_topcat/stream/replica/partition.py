"""One input partition, from its assignment to its release."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import structlog
from confluent_kafka import Consumer, KafkaException, TopicPartition
from numpy.typing import NDArray

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.stream.deployment import answer_settings, origin_faults, present_origin
from stream_topcat.stream.faults import Unavailable, WithheldSchema, explained
from stream_topcat.stream.kafka.commit_note import CommitNote
from stream_topcat.stream.kafka.topics import repartition_advice
from stream_topcat.stream.outputs import DeadLetter
from stream_topcat.stream.replica.clocks import clock_headers
from stream_topcat.stream.replica.columnar.encoding import encode
from stream_topcat.stream.replica.columnar.offers import Offers, likely_keys, read_offers
from stream_topcat.stream.replica.decide import OFFER_STATE
from stream_topcat.stream.replica.outbox import ANY_PARTITION, Ends, Records
from stream_topcat.stream.replica.rejects import RejectCircuitBreaker
from stream_topcat.stream.replica.shard import Batch, ReplicaContext, Shard
from stream_topcat.stream.wire.dead_letters import dead_letter_of
from stream_topcat.stream.wire.schemas import RecordType

log = structlog.get_logger()

_COMMITTED_SECONDS = 2
_OUTAGE_PAUSE_SECONDS = 3
_WITHHELD_SECONDS = 1_800
"""How long to wait for the right to read a schema. Not for ever, as it may have been deleted instead."""


class Partition:
    """A partition of the offers topic has a shard. A partition of a user's own topic only forwards."""

    def __init__(self, context: ReplicaContext, consumer: Consumer, topic: str, number: int) -> None:
        self._context, self._consumer = context, consumer
        self._topic, self._number = topic, number
        self._ours = topic == context.settings.topics.offers
        self._log = log.bind(topic=topic, partition=number)
        self._breaker, self._last_refusal = RejectCircuitBreaker(), ""
        self._withheld_since: float | None = None
        self.shard: Shard | None = None
        self._flowing, self._noted = False, CommitNote()
        self._usual_note = CommitNote(
            **context.origin().model_dump(),
            review_id=context.topics[context.settings.topics.review].id,
            settings=answer_settings(context.settings),
        )
        self.start_over()

    @property
    def state(self) -> str:
        return "restoring" if self.obstacle else "paused" if self._pause else "serving"

    @property
    def next_offset(self) -> int:
        """How far it has been read, or -1 while that is not known."""
        return max(self._offset, self._consumer.position([self._at()])[0].offset if self._flowing else -1)

    @property
    def should_move(self) -> bool:
        """Whether it waits for nothing but the consumer."""
        return self._asking_offset or not (self.obstacle or time.monotonic() < self._paused_until)

    @property
    def lag(self) -> int:
        """As of the last fetch."""
        marks = self._consumer.get_watermark_offsets(self._at(), cached=True)
        return 0 if self.obstacle else max(marks[1] - self.next_offset, 0)

    def start_over(self) -> None:
        """Forget all that was known, and take the partition over as from another owner."""
        self.close()
        self.obstacle = f"taking over {self._topic}[{self._number}]"
        """Why the takeover is not finished, if it is not."""
        self._offset, self._asking_offset = -1, False
        self._pause, self._paused_until = "", 0.0
        self.rewind()

    def close(self) -> None:
        if self.shard:
            self.shard.close()
            self.shard = None

    def rewind(self) -> None:
        """Drop uncommitted work, so that it is redone."""
        if self.shard:
            self.shard.aborted()
        self._stop_flow()

    def restore(self, now: int) -> None:
        """One step of taking the partition over. Raises `Unavailable` if it must be tried again."""
        if self._offset < 0:
            self._asking_offset = True
            self._offset, self._asking_offset = self._committed_offset(), False
        if self._ours and self.shard is None:
            tasks_lost = self._tasks_lost()
            self.shard = Shard(self._context, self._number, self._offset, now)
            if tasks_lost:
                self.shard.reopen_tasks()
        self.obstacle = self.shard.restore() if self.shard else ""
        if not self.obstacle:
            self._log.info("serving a partition", offset=self._offset)

    def flow(self) -> None:
        if self._flowing or self.obstacle or time.monotonic() < self._paused_until:
            return
        try:
            self._consumer.seek(self._at(self._offset))
        except KafkaException:
            return  # the client has not started on the partition yet
        self._consumer.resume([self._at()])
        self._flowing, self._pause = True, ""

    def work(self, messages: list[Any], now: int) -> Batch | None:
        """What to commit for these records and for the sweep. Nothing changes until `committed`."""
        if self._flowing and messages and messages[0].offset() < self._offset:
            self._log.warning("the client went back to an earlier offset", offset=messages[0].offset())
            self.start_over()
        if self.obstacle:
            return None
        batch = Batch(now, self._offset)
        if self.shard:
            self.shard.revisit(batch)
        if messages and self._flowing:
            self._take(messages, batch)
        reopening = self.shard and self.shard.lost_tasks
        return batch if batch.swept or reopening or self.must_commit(batch) else None

    def must_commit(self, batch: Batch) -> bool:
        if batch.offset != self._offset or any(run.keys for run in batch.records):
            return True
        return self._note(batch, self._noted.model_version) != self._noted

    def position(self, batch: Batch) -> TopicPartition:
        """Committed even when unchanged: that is what fences a replica that has lost the partition."""
        return TopicPartition(self._topic, self._number, batch.offset, self._note(batch).text())

    def committed(self, batch: Batch, ends: Ends) -> None:
        if self.must_commit(batch):
            self._offset, self._noted = batch.offset, self._note(batch)
        if self.shard:
            self.shard.committed(batch, ends)

    def _note(self, batch: Batch, model_version: int | None = None) -> CommitNote:
        outdated = self._noted.outdated
        return self._usual_note.changed(
            model_version=self._context.learner.version if model_version is None else model_version,
            paused=self._pause,
            review_id="not yet" if batch.lost_tasks else self._usual_note.review_id,
            outdated=outdated.plus(batch.outdated, batch.now) if batch.outdated else outdated,
        )

    def _take(self, messages: list[Any], batch: Batch) -> None:
        try:
            offers, refusals = read_offers(messages, self._context.codec, self._ours, batch.now)
            self._await_schemas(refusals.values())
        except Unavailable as error:
            self._hold(str(error), _OUTAGE_PAUSE_SECONDS)
            return
        owners = offers.facts["key_hash"] % self._context.predictions.partitions
        mine = (owners == self._number) & self._ours
        if self.shard:
            self.shard.receive(offers.take(mine), batch)
        if not mine.all():
            self._forward(offers.take(~mine), owners[~mine], batch)
        if refusals:
            self._reject(
                [
                    dead_letter_of(messages[row], str(why), self._context.dead_letter_bytes)
                    for row, why in refusals.items()
                ],
                batch,
            )
        self._count_rejects([messages[row] for row in refusals], offers.size)
        batch.offset = messages[-1].offset() + 1

    def _await_schemas(self, refusals: Iterable[Refused]) -> None:
        """Raises `Unavailable` for a while if the registry seems to deny us a schema."""
        withheld = next((error for error in refusals if isinstance(error, WithheldSchema)), None)
        if withheld and self._context.settings.reject_pause_seconds:
            self._withheld_since = self._withheld_since or time.monotonic()
            if time.monotonic() - self._withheld_since < _WITHHELD_SECONDS:
                raise Unavailable(str(withheld))
        elif self._withheld_since and time.monotonic() - self._withheld_since < _WITHHELD_SECONDS:
            self._withheld_since = None

    def _forward(self, offers: Offers, owners: NDArray[np.int64], batch: Batch) -> None:
        """By partition number: if the count changed, the client's partitioner would send them in circles."""
        topic, prefix = self._context.settings.topics.offers, self._context.codec.prefix(RecordType.OFFER)
        order = np.argsort(owners, kind="stable")
        keys, headers = offers.keys[order].tolist(), clock_headers(offers.clocks[order])
        values = encode(RecordType.OFFER, prefix, offers, order, np.zeros(0, OFFER_STATE))
        for owner, start, count in np.transpose(
            np.unique(owners[order], return_index=True, return_counts=True)
        ).tolist():
            run = slice(start, start + count)
            batch.records.append(Records(topic, owner, keys[run], values[run], headers[run]))
        batch.outcomes["forwarded"] += offers.size

    def _reject(self, letters: list[DeadLetter], batch: Batch) -> None:
        keys, values = [letter.key for letter in letters], list(map(self._context.codec.encode, letters))
        batch.records.append(Records(self._context.settings.topics.dead_letters, ANY_PARTITION, keys, values))
        batch.outcomes["rejected"] += len(letters)
        self._last_refusal = letters[-1].reason
        self._log.warning("records rejected", count=len(letters), last_reason=self._last_refusal)

    def _count_rejects(self, rejected: list[Any], accepted: int) -> None:
        keys = likely_keys(rejected, self._context.codec) if rejected else []
        seconds = self._context.settings.reject_pause_seconds
        if (why := self._breaker.judge(accepted, keys)) and seconds:
            self._hold(f"{why}: {self._last_refusal}", seconds)

    def _stop_flow(self) -> None:
        """Records stop until `flow` has gone back to the committed offset."""
        self._consumer.pause([self._at()])
        self._flowing = False

    def _hold(self, reason: str, seconds: float) -> None:
        self._pause, self._paused_until = reason[:250], time.monotonic() + seconds
        self._stop_flow()
        self._log.warning("partition paused", reason=self._pause, seconds=seconds)

    def _committed_offset(self) -> int:
        """Kafka answers only once the last owner's transaction on this offset has ended."""
        with explained(f"read the committed offset of {self._topic}"):
            [found] = self._consumer.committed([self._at()], _COMMITTED_SECONDS)
        if found.error:
            raise Unavailable(f"cannot read the committed offset of {self._topic}: {found.error.str()}")
        self._noted = CommitNote.read(found.metadata)
        self._check_origin()
        cluster = self._context.cluster
        start, end = (ask(self._topic)[self._number] for ask in (cluster.start_offsets, cluster.end_offsets))
        if start <= found.offset <= end:
            return found.offset
        if found.offset >= 0:
            self._log.error(
                "the committed offset is no longer in the topic", offset=found.offset, start=start
            )
        return start

    def _check_origin(self) -> None:
        """The same checks as at the start, since another replica may have written meanwhile."""
        if not self._ours:
            return
        context = self._context
        if self._number >= (count := context.predictions.partitions):
            now = context.cluster.topic(self._topic).partitions
            raise TopcatError(
                f"{self._topic} had {count} partitions and now has {now}. {repartition_advice(now)}"
            )
        log_end = context.cluster.end_offsets(context.settings.topics.labels)[0]
        present = present_origin(context.settings, context.topics, log_end)
        for fault in origin_faults(context.settings, self._noted, present):
            raise TopcatError(fault)

    def _tasks_lost(self) -> bool:
        """Whether the review topic is another than the one that got this partition's tasks."""
        review = self._context.settings.topics.review
        if self._noted.review_id:
            return self._noted.review_id != self._context.topics[review].id
        return not self._context.cluster.end_offsets(review)[self._number]

    def _at(self, offset: int = -1) -> TopicPartition:
        return TopicPartition(self._topic, self._number, offset)
