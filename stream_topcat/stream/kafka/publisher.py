"""Writes that count only once Kafka has acknowledged them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Message

from stream_topcat.records import Event, Offer, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import explained, fault
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import MAX_EVENT_BYTES, batch_limit
from stream_topcat.stream.outputs import ReviewTask
from stream_topcat.stream.wire.bulk import offer_bodies
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.entries import format_of
from stream_topcat.stream.wire.envelope import FORMAT_HEADER
from stream_topcat.stream.wire.schemas import RecordType

_POLL_EVERY, _ANY_PARTITION = 1_000, -1


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    time: int = 0
    """0 means now."""


def event_record(labels_topic: str, value: bytes, label_format: int = 1) -> Outgoing:
    """A label always has format 1."""
    return Outgoing(labels_topic, None, value, ((FORMAT_HEADER, b"%d" % label_format),))


class Receipt(NamedTuple):
    count: int  # type: ignore[assignment]
    offset: int
    """That of the record acknowledged last, which in the label log is the last one given. -1 if none."""


class _Deliveries:
    """The reports for one call. Any thread that polls may bring them."""

    def __init__(self) -> None:
        self.reported = 0
        self.offset = -1
        self.failure: tuple[str, KafkaError] | None = None
        self._lock = threading.Lock()

    def __call__(self, error: KafkaError | None, message: Message) -> None:
        with self._lock:
            if error:
                self.failure = self.failure or (f"write to {message.topic()}", error)
            else:
                self.offset = message.offset() or 0
            self.reported += 1


class Publisher:
    """Safe to share between threads. A record that is not acknowledged in `timeout_seconds` has failed."""

    def __init__(self, settings: Settings, codec: Codec | None = None, timeout_seconds: float = 30) -> None:
        self.codec = codec or Codec(settings)
        self._topics = settings.topics
        defaults = {
            "compression.type": "zstd",  # brings a large taxonomy under a broker's default limit
            "message.max.bytes": MAX_EVENT_BYTES,
            "message.timeout.ms": round(timeout_seconds * 1000),
            "linger.ms": 50,  # waiting for acknowledgements cuts it short
            "queue.buffering.max.kbytes": 32 << 10,
        }
        quick = Cluster(settings.model_copy(update={"timeout_seconds": min(timeout_seconds, 1)}))
        self._producer = clients.producer(settings, batch_limit(settings, quick, settings.topics), defaults)
        self._produce_one: Any = self._producer.produce  # keywords would double its cost
        with suppress(KafkaException):  # connected first, the client gets its producer id 0.5 s sooner
            self._producer.list_topics(settings.topics.offers, timeout=0.5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops what an interrupted call left queued."""
        self._producer.purge()
        self._producer.poll(0)

    def publish(self, records: Iterable[Offer | Event | ReviewTask]) -> Receipt:
        """Write each record to its topic, as `write` does."""
        return self.write(map(self._outgoing, records))

    def publish_offers(self, offers: Iterable[Offer]) -> Receipt:
        """The same for many offers that are known to be good, which it encodes a column at a time."""
        return self.write(chain.from_iterable(map(self._outgoing_offers, _batches(offers))))

    def write(self, records: Iterable[Outgoing]) -> Receipt:
        """Returns once all are acknowledged. After a `TopcatError`, any of them may have been written."""
        deliveries, count = _Deliveries(), 0
        try:
            for record in records:
                self._produce(record, deliveries)
                count += 1
                if count % _POLL_EVERY == 0:
                    self._producer.poll(0)
                if deliveries.failure:
                    raise fault(*deliveries.failure)
        except Exception:
            self._await(deliveries, count)  # what came before a fault in the input still goes through
            raise
        self._await(deliveries, count)
        if deliveries.failure:
            raise fault(*deliveries.failure)
        return Receipt(count, deliveries.offset)

    def _outgoing(self, record: Offer | Event | ReviewTask) -> Outgoing:
        value = self.codec.encode(record)
        if isinstance(record, Offer):
            return Outgoing(self._topics.offers, offer_key(record.store, record.offer_id), value)
        if isinstance(record, ReviewTask):
            return Outgoing(self._topics.review, offer_key(record.offer.store, record.offer.offer_id), value)
        return event_record(self._topics.labels, value, format_of(record))

    def _outgoing_offers(self, offers: list[Offer]) -> Iterable[Any]:
        values = offer_bodies(self.codec.prefix(RecordType.OFFER), list(zip(*offers, strict=True)))
        keys = [offer_key(offer.store, offer.offer_id) for offer in offers]
        return zip(repeat(self._topics.offers), keys, values, repeat(()), repeat(0))

    def _produce(self, record: Outgoing, deliveries: _Deliveries) -> None:
        topic, key, value, headers, time = record
        listed: Any = list(headers) if headers else None
        while True:
            try:
                return self._produce_one(topic, value, key, _ANY_PARTITION, deliveries, None, time, listed)
            except BufferError:
                self._producer.poll(0.05)
            except KafkaException as error:
                raise fault(f"write to {topic}", error.args[0]) from None

    def _await(self, deliveries: _Deliveries, count: int) -> None:
        while deliveries.reported < count and not deliveries.failure:
            with explained("write to Kafka"):
                self._producer.flush(0.05)


def _batches[Item](items: Iterable[Item]) -> Iterator[list[Item]]:
    """If `items` fails, those before come first."""
    left = iter(items)
    while True:
        batch: list[Item] = []
        try:
            batch.extend(islice(left, _POLL_EVERY))
        except Exception:
            yield from filter(None, [batch])
            raise
        if not batch:
            return
        yield batch
