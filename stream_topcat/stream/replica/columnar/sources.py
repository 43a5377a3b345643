"""A batch of a source's records, written in our own schema so that kernels can take it from there."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from confluent_kafka import Message

from stream_topcat.errors import Refused
from stream_topcat.stream.replica.columnar.any_avro import BatchReader, TooIntricate
from stream_topcat.stream.wire import bulk, framing
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import VALUE_SCHEMA_HEADER, header
from stream_topcat.stream.wire.schemas import RecordType, WriterSchema


def translated(messages: Sequence[Message], codec: Codec) -> list[bytes]:
    """Not checked against the limits. A record is empty if only `codec.offer` can read or refuse it."""
    topic = messages[0].topic() or ""
    mapping = codec.mappings[topic]
    if reader := codec.json_values.get(topic):
        records = _each(reader.read, [message.value() or b"" for message in messages])
    else:
        records = _avro_records(messages, codec, topic)
    columns, refusals = mapping.columns(records)
    values = bulk.offer_bodies(codec.prefix(RecordType.OFFER), columns)
    for row in refusals:
        values[row] = b""
    return values


def warm_up() -> None:
    """Compile the kernel, or load it from the cache."""
    BatchReader(WriterSchema("null"), ()).read([b""])


def _avro_records(messages: Sequence[Message], codec: Codec, topic: str) -> list[Any]:
    records: list[Any] = [None] * len(messages)
    by_prefix = defaultdict[bytes, dict[int, bytes]](dict)
    for row, message in enumerate(messages):
        if value := message.value():
            prefix = header(headers, VALUE_SCHEMA_HEADER) if (headers := message.headers()) else None
            prefix, body = framing.split(value) if prefix is None else (prefix, value)
            by_prefix[prefix][row] = body
    for prefix, bodies in by_prefix.items():
        with suppress(Refused):
            read = _batch_reader(
                codec.schemas.writer(f"{topic}-value", prefix), codec.mappings[topic].field_names
            )
            for row, record in zip(bodies, read(list(bodies.values())), strict=True):
                records[row] = record
    return records


@functools.lru_cache(maxsize=256)
def _batch_reader(writer: WriterSchema, field_names: frozenset[str]) -> Callable[[list[bytes]], list[Any]]:
    try:
        return BatchReader(writer, field_names).read
    except TooIntricate:
        return functools.partial(_each, writer.read)


def _each(read: Callable[[bytes], Any], values: list[bytes]) -> list[Any]:
    records = []
    for value in values:
        try:
            records.append(read(value))
        except Refused:
            records.append(None)
    return records
