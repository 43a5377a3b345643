"""Records to Kafka's bytes and back.

A bad record raises `Refused`. `Unavailable` means that it may be good, and must be tried again later.
"""

import struct
from collections.abc import Callable
from typing import Any

from confluent_kafka import Message

from stream_topcat.errors import Refused
from stream_topcat.records import Action, Event, Label, Offer, check_offer
from stream_topcat.settings import Settings
from stream_topcat.settings.cluster import SourceSettings
from stream_topcat.stream.faults import Unavailable, UnknownSchema
from stream_topcat.stream.outputs import DeadLetter, Prediction, ReviewTask
from stream_topcat.stream.wire import bulk, entries, fields, framing
from stream_topcat.stream.wire.envelope import (
    FORMAT_HEADER,
    KEY_SCHEMA_HEADER,
    VALUE_SCHEMA_HEADER,
    Headers,
    Stated,
    clocks_header,
    header,
    key_text,
    record_time,
    split_key,
)
from stream_topcat.stream.wire.field_mapping import FieldMapping
from stream_topcat.stream.wire.json_text import JsonReader
from stream_topcat.stream.wire.schema_finder import SchemaFinder
from stream_topcat.stream.wire.schemas import LABEL_FORMAT, RecordType, WriterSchema, own

MAX_URL_CHARS = 8_000
MAX_ACTION_BYTES = 4 << 20

_FROM_FIELDS: dict[RecordType, Callable[[fields.Fields], Any]] = {
    RecordType.OFFER: fields.offer,
    RecordType.PREDICTION: fields.prediction,
    RecordType.REVIEW_TASK: fields.review_task,
    RecordType.LABEL: entries.event,
    RecordType.DEAD_LETTER: fields.dead_letter,
}


class Codec:
    def __init__(self, settings: Settings) -> None:
        self.schemas = SchemaFinder(settings)
        self.mappings = {topic: FieldMapping(source) for topic, source in settings.sources.items()}
        self._by_name = FieldMapping(SourceSettings())
        self._json_keys, self.json_values = (
            {t: JsonReader(m.field_names) for t, m in self.mappings.items() if m.settings.format == "json"}
            for _ in range(2)
        )

    def prefix(self, kind: RecordType) -> bytes:
        """What goes before a body that we write. The first call registers the schema."""
        return self.schemas.prefix(kind)

    def prefixes(self, kind: RecordType) -> set[bytes]:
        """The prefixes met so far whose bodies have exactly today's layout. The set grows."""
        return self.schemas.current[kind]

    def encode(self, record: fields.Record | Event) -> bytes:
        try:
            if isinstance(record, Offer):
                return self.prefix(RecordType.OFFER) + bulk.offer_body(record)
            if isinstance(record, Label):
                return self.schemas.prefix(RecordType.LABEL, 1) + bulk.label_body(record)
        except AttributeError, OverflowError, TypeError, ValueError, struct.error:
            pass  # the general writer knows every type, and names a field at fault
        if not isinstance(record, Offer | Prediction | ReviewTask | DeadLetter):
            return self._entry(record)
        kind, values = fields.to_fields(record)
        return self.prefix(kind) + own(kind).write(values)

    def decode(self, kind: RecordType, value: bytes) -> Any:
        return _FROM_FIELDS[kind](self.fields_of(kind, value))

    def fields_of(self, kind: RecordType, value: bytes | None, headers: Headers = None) -> fields.Fields:
        """The value as the fields of a schema that we write, whichever version wrote it."""
        writer, read = self._read(
            self.schemas.subjects[kind], value or b"", header(headers, VALUE_SCHEMA_HEADER)
        )
        return writer.conformed(read, kind)

    def offer(self, message: Message) -> Offer:
        """An offer within the limits, from our topic or a source. A tombstone gives a deleted offer."""
        return self._offer(message.topic() or "", message.key(), message.value(), message.headers())

    def revived(self, letter: DeadLetter) -> tuple[Offer, tuple[str, bytes]]:
        """The offer in a dead letter, if today's settings can read it, and the header that keeps its time."""
        if letter.truncated:
            raise Refused("it was cut to fit the dead letter")
        offer = self._offer(letter.topic, letter.key, letter.value, letter.headers)
        if offer.updated_at is None:
            return offer._replace(updated_at=letter.time or None), clocks_header(letter.time, 0, Stated.NOT)
        return offer, clocks_header(letter.time, 0, Stated.MILLISECONDS)

    def event(self, message: Message) -> Event:
        """An entry of the label log. One that a release of ours wrote is never refused for its schema."""
        version = header(message.headers(), FORMAT_HEADER) or b""
        ours = version.isdigit() and len(version) < 5
        if ours and int(version) > LABEL_FORMAT:
            raise Unavailable(f"label {message.offset()} has format {int(version)}; upgrade stream-topcat")
        try:
            values = self.fields_of(RecordType.LABEL, message.value(), message.headers())
        except UnknownSchema as error:
            if ours:
                raise Unavailable(f"cannot read label {message.offset()}: {error}") from None
            raise
        return entries.event(values, record_time(message))

    def prediction(self, message: Message) -> Prediction | None:
        return self._output(RecordType.PREDICTION, message)

    def review_task(self, message: Message) -> ReviewTask | None:
        return self._output(RecordType.REVIEW_TASK, message)

    def dead_letter(self, message: Message) -> DeadLetter:
        return fields.dead_letter(self.fields_of(RecordType.DEAD_LETTER, message.value(), message.headers()))

    def _entry(self, event: Event) -> bytes:
        """In the oldest format that can hold it, so that older readers go on for as long as they can."""
        form = RecordType.LABEL, entries.format_of(event)
        body = own(*form).write(entries.to_fields(event))
        if isinstance(event, Action) and len(body) > MAX_ACTION_BYTES:
            raise Refused(f"the action takes {len(body):,} bytes; the limit is {MAX_ACTION_BYTES:,}")
        return self.schemas.prefix(*form) + body

    def _output(self, kind: RecordType, message: Message) -> Any:
        if message.value() is None:
            return None
        return _FROM_FIELDS[kind](self.fields_of(kind, message.value(), message.headers()))

    def _read(self, subject: str, value: bytes, prefix: bytes | None) -> tuple[WriterSchema, Any]:
        """The writer's schema, and what it wrote. `prefix` is given if it came in a header."""
        prefix, body = framing.split(value) if prefix is None else (prefix, value)
        writer = self.schemas.writer(subject, prefix)
        return writer, writer.read(body)

    def _offer(self, topic: str, key: bytes | None, value: bytes | None, headers: Headers) -> Offer:
        mapping = self.mappings.get(topic, self._by_name)
        if value is None:
            store, offer_id = self._identity(topic, key, headers, mapping)
            return checked(Offer("", store=store, offer_id=offer_id, deleted=True))
        if topic in self.json_values:
            return checked(mapping.offer(self.json_values[topic].read(value)))
        writer, read = self._read(f"{topic}-value", value, header(headers, VALUE_SCHEMA_HEADER))
        ours = mapping is self._by_name and writer.kind
        return checked(
            fields.offer(writer.conformed(read, RecordType.OFFER)) if ours else mapping.offer(read)
        )

    def _identity(
        self, topic: str, key: bytes | None, headers: Headers, mapping: FieldMapping
    ) -> tuple[str, str]:
        if not key:
            raise Refused("a tombstone needs a key")
        structured = mapping.settings.key_fields or mapping.settings.envelope
        if topic in self._json_keys and (structured or key.startswith(b"{")):
            return mapping.identity(self._json_keys[topic].read(key))
        if structured:
            return mapping.identity(self._read(f"{topic}-key", key, header(headers, KEY_SCHEMA_HEADER))[1])
        return (mapping.settings.store, key_text(key)) if mapping.settings.store else split_key(key)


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
