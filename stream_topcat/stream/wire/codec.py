"""Records to Kafka's bytes and back.

A bad record raises `Refused`. `Unavailable` means that it may be good, and must be tried again later.
"""

import struct
from typing import Any

from confluent_kafka import Message

from stream_topcat.errors import Refused
from stream_topcat.records import DeadLetter, Event, Label, Offer, Prediction, ReviewTask, check_offer
from stream_topcat.settings import Settings
from stream_topcat.settings.cluster import SourceSettings
from stream_topcat.stream.faults import Unavailable, UnknownSchema
from stream_topcat.stream.wire import bulk, fields
from stream_topcat.stream.wire.field_mapping import FieldMapping
from stream_topcat.stream.wire.framing import Framing, Headers, header
from stream_topcat.stream.wire.schemas import RecordType, own

MAX_URL_CHARS = 8_000

FORMAT_HEADER = "topcat-format"
LABEL_FORMAT = 1
"""Goes in a header of every event that we write, and rises when an older release would misread one."""

_KEY_SCHEMA, _VALUE_SCHEMA = "__key_schema_id", "__value_schema_id"
_DEAD_VALUE_BYTES, _DEAD_KEY_BYTES, _DEAD_HEADER_BYTES, _DEAD_REASON_CHARS = 900_000, 10_000, 20_000, 2_000


class Codec:
    def __init__(self, settings: Settings) -> None:
        self.framing = Framing(settings)
        self._sources = {topic: FieldMapping(source) for topic, source in settings.sources.items()}
        self._by_name = FieldMapping(SourceSettings())

    def prefix(self, kind: RecordType) -> bytes:
        """What goes before a body that we write. The first call registers the schema."""
        return self.framing.prefix(kind)

    def prefixes(self, kind: RecordType) -> set[bytes]:
        """The prefixes met so far whose bodies have exactly today's layout. The set grows."""
        return self.framing.current[kind]

    def encode(self, record: fields.Record) -> bytes:
        try:
            if isinstance(record, Offer):
                return self.prefix(RecordType.OFFER) + bulk.offer_body(record)
            if isinstance(record, Label) and not record.audited:
                return self.prefix(RecordType.LABEL) + bulk.label_body(record)
        except (AttributeError, OverflowError, TypeError, ValueError, struct.error):
            pass  # the general writer names the field at fault
        kind, values = fields.to_fields(record)
        return self.prefix(kind) + own(kind).write(values)

    def decode(self, kind: RecordType, value: bytes) -> Any:
        writer, body = self.framing.open(value)
        return fields.FROM_FIELDS[kind](writer.read(body, kind))

    def offer(self, message: Message) -> Offer:
        """An offer within the limits, from our topic or a source. A tombstone gives a deleted offer."""
        return self._offer(message.topic() or "", message.key(), message.value(), message.headers())

    def revived(self, letter: DeadLetter) -> Offer:
        """The offer in a dead letter, if today's settings can read it. It keeps its place in time."""
        if letter.truncated:
            raise Refused("it was cut to fit the dead letter")
        offer = self._offer(letter.topic, letter.key, letter.value, letter.headers)
        return offer._replace(updated_at=letter.time or None) if offer.updated_at is None else offer

    def event(self, message: Message) -> Event:
        """An entry of the label log. One that a release of ours wrote is never refused for its schema."""
        version = header(message.headers(), FORMAT_HEADER) or b""
        ours = version.isdigit() and len(version) < 5
        if ours and int(version) > LABEL_FORMAT:
            raise Unavailable(f"label {message.offset()} has format {int(version)}; upgrade stream-topcat")
        try:
            values = self._fields(RecordType.LABEL, message)
        except UnknownSchema as error:
            if ours:
                raise Unavailable(f"cannot read label {message.offset()}: {error}") from None
            raise
        return fields.event(values, record_time(message))

    def prediction(self, message: Message) -> Prediction | None:
        return self._output(RecordType.PREDICTION, message)

    def review_task(self, message: Message) -> ReviewTask | None:
        return self._output(RecordType.REVIEW_TASK, message)

    def dead_letter(self, message: Message) -> DeadLetter:
        return fields.dead_letter(self._fields(RecordType.DEAD_LETTER, message))

    def _output(self, kind: RecordType, message: Message) -> Any:
        if message.value() is None:
            return None
        return fields.FROM_FIELDS[kind](self._fields(kind, message))

    def _fields(self, kind: RecordType, message: Message) -> fields.Fields:
        writer, body = self.framing.open(message.value() or b"", header(message.headers(), _VALUE_SCHEMA))
        return writer.read(body, kind)

    def _offer(self, topic: str, key: bytes | None, value: bytes | None, headers: Headers) -> Offer:
        mapping = self._sources.get(topic, self._by_name)
        if value is None:
            store, offer_id = self._identity(key, headers, mapping)
            return checked(Offer("", store=store, offer_id=offer_id, deleted=True))
        writer, body = self.framing.open(value, header(headers, _VALUE_SCHEMA))
        if mapping is self._by_name and writer.kind:
            return checked(fields.offer(writer.read(body, RecordType.OFFER)))
        return checked(mapping.offer(writer.read(body)))

    def _identity(self, key: bytes | None, headers: Headers, mapping: FieldMapping) -> tuple[str, str]:
        if not key:
            raise Refused("a tombstone needs a key")
        if mapping.settings.key_fields:
            writer, body = self.framing.open(key, header(headers, _KEY_SCHEMA))
            return mapping.identity(writer.read(body))
        return (mapping.settings.store, _key_text(key)) if mapping.settings.store else split_key(key)


def checked(offer: Offer) -> Offer:
    """The offer, if it has a key of its own and is within the limits."""
    check_offer(offer)
    if not offer.offer_id:
        raise Refused("offer_id is empty")
    if "\ufffd" in offer.offer_id or "\ufffd" in offer.store:  # a repair could give two offers one key
        raise Refused("store or offer_id is not valid UTF-8")
    if len(offer.url) > MAX_URL_CHARS:
        raise Refused(f"url is longer than {MAX_URL_CHARS:,} characters")
    return offer


def split_key(key: bytes) -> tuple[str, str]:
    """The store and offer id: the reverse of `offer_key`."""
    store, slash, offer_id = _key_text(key).partition("/")
    if not slash:
        raise Refused(f"the key {store[:100]!r} is not store/offer_id")
    return store.replace("%2F", "/").replace("%2f", "/").replace("%25", "%"), offer_id


def record_time(message: Message) -> int:
    return max(message.timestamp()[1], 0)


def dead_letter_of(message: Message, reason: str, time: int | None = None) -> DeadLetter:
    """The record as a dead letter that fits one Kafka message. `time` defaults to the record's own."""
    key, value = message.key(), message.value()
    headers: tuple[Any, ...] = tuple(message.headers() or ())
    fits = sum(len(name.encode()) + len(data or b"") + 8 for name, data in headers) <= _DEAD_HEADER_BYTES
    kept = key and key[:_DEAD_KEY_BYTES], value and value[:_DEAD_VALUE_BYTES], headers if fits else ()
    return DeadLetter(
        message.topic() or "",
        message.partition() or 0,
        message.offset() or 0,
        reason[:_DEAD_REASON_CHARS].encode(errors="replace").decode(),
        *kept,
        truncated=kept != (key, value, headers),
        time=record_time(message) if time is None else time,
    )


def _key_text(key: bytes) -> str:
    try:
        text = key.decode()
    except UnicodeDecodeError:
        raise Refused("the key is not UTF-8 text") from None
    if text.startswith("\0"):
        raise Refused("the key looks like Avro; set the source's key_fields")
    return text
