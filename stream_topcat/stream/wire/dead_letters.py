"""A message that could not be read, as a record for the dead-letter topic."""

from typing import Any

from confluent_kafka import Message

from stream_topcat.records import DeadLetter
from stream_topcat.stream.wire.envelope import record_time

_DEAD_VALUE_BYTES, _DEAD_KEY_BYTES, _DEAD_HEADER_BYTES, _DEAD_REASON_CHARS = 900_000, 10_000, 20_000, 2_000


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
