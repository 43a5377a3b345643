"""Writes records and input offsets to Kafka in one transaction."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import structlog
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import explained, fault
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import batch_limit
from stream_topcat.stream.wire.envelope import HeaderList

log = structlog.get_logger()

type Ends = dict[tuple[str, int], int]
"""For each topic and partition written, the offset after the last record."""

ANY_PARTITION = -1

_TIMEOUT_SECONDS = 10
_PATIENCE_SECONDS = 25
"""By then Kafka has aborted the transaction, and the client may never find its way back."""
_PRODUCER = {
    "transaction.timeout.ms": _TIMEOUT_SECONDS * 1000,
    "retry.backoff.ms": 10,
    "reconnect.backoff.max.ms": 1000,
}
_HOPELESS = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}
"""The same batch would fail in the same way for ever."""
_MOST_FENCINGS_A_MINUTE = 5


class Records(NamedTuple):
    topic: str
    partition: int
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[HeaderList] | None = None


class Aborted(Exception):
    """Nothing of the transaction was committed."""


class OutcomeUnknown(Exception):
    """The transaction may have been committed. `connect` settles it, and then only Kafka knows which way."""


class Outbox:
    def __init__(self, settings: Settings, transactional_id: str) -> None:
        self._settings, self._id = settings, transactional_id
        written = [topic for topic in settings.topics if topic != settings.topics.labels]
        self._batch_limit = batch_limit(settings, Cluster(settings), written)
        self.start_over()
        self._fenced_at: list[float] = []
        self._ends: Ends = {}

    def start_over(self) -> None:
        """Take a new client, which `connect` must then start."""
        self._producer, self._connected = self._new_producer(), False

    def connect(self) -> None:
        """End whatever transaction this replica had left open. Raises `Unavailable` while Kafka is away."""
        if not self._connected:
            with explained("start transactions"):
                self._producer.init_transactions(self._settings.timeout_seconds)
            self._connected = True

    def commit(self, records: Iterable[Records], offsets: list[TopicPartition], group: Any) -> Ends:
        """`group` is the consumer's metadata at the poll. If that generation is over, Kafka refuses all."""
        self._ends = {}
        try:
            self._producer.begin_transaction()
            for run in records:
                self._send(run)
            _patiently(self._producer.send_offsets_to_transaction, offsets, group)
            _patiently(self._producer.commit_transaction)
        except KafkaException as error:
            raise self._recover(error.args[0]) from None
        return self._ends

    def _new_producer(self) -> Any:
        return clients.producer(
            self._settings, {"transactional.id": self._id, **self._batch_limit}, _PRODUCER
        )

    def _send(self, run: Records) -> None:
        produce, topic, partition = self._producer.produce, run.topic, run.partition
        callbacks = [*repeat(None, len(run.keys) - 1), self._note_end]
        for key, value, headers, callback in zip(
            run.keys, run.values, run.headers or repeat(None), callbacks, strict=False
        ):
            while True:
                try:
                    produce(topic, value, key, partition, callback, None, 0, headers)
                    break
                except BufferError:
                    self._producer.poll(0.01)

    def _note_end(self, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._ends[message.topic(), message.partition()] = message.offset() + 1  # type: ignore[index,operator]

    def _recover(self, error: KafkaError) -> Exception:
        """Abort if Kafka allows it, or else start over with a new producer. Returns what to raise."""
        if error.code() in _HOPELESS:
            return TopcatError(str(fault("write the results", error)))
        if error.txn_requires_abort() or error.code() == KafkaError._STATE:
            try:
                _patiently(self._producer.abort_transaction)
                return Aborted(error.str())
            except KafkaException as failure:
                error = failure.args[0]
        if error.fatal():
            now = time.monotonic()
            self._fenced_at = [at for at in self._fenced_at if now - at < 60] + [now]
            if len(self._fenced_at) > _MOST_FENCINGS_A_MINUTE:
                return TopcatError(
                    f"transactions keep failing: {error.str()}. Do two replicas share a replica_id?"
                )
        self.start_over()
        return OutcomeUnknown(error.str())


def _patiently(call: Callable[..., None], *arguments: Any) -> None:
    """Outwait a short outage. The client resumes a call that timed out, and allows no other until it ends."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return call(*arguments, _TIMEOUT_SECONDS)
        except KafkaException as error:
            if (
                not error.args[0].retriable()
                or error.args[0].txn_requires_abort()
                or time.monotonic() > deadline
            ):
                raise
            log.warning("waiting for Kafka to end a transaction", reason=error.args[0].str())
            time.sleep(0.1)
