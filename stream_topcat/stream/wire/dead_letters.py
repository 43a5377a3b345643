"""A message that could not be read, as a record for the dead-letter topic."""

from typing import Any

from confluent_kafka import Message

from stream_topcat.stream.outputs import DeadLetter
from stream_topcat.stream.wire.envelope import record_time

_USUAL_LIMIT_BYTES = 1_000_000
_VALUE_BYTES, _KEY_BYTES, _HEADER_BYTES, _REASON_CHARS = 900_000, 10_000, 20_000, 2_000


def dead_letter_of(message: Message, reason: str, limit_bytes: int = _USUAL_LIMIT_BYTES) -> DeadLetter:
    """The record as a dead letter, cut to fit a topic with that limit."""
    share = min(limit_bytes / _USUAL_LIMIT_BYTES, 1)
    key, value = message.key(), message.value()
    headers: tuple[Any, ...] = tuple(message.headers() or ())
    fits = sum(len(name.encode()) + len(data or b"") + 8 for name, data in headers) <= _HEADER_BYTES * share
    kept = (
        key and key[: int(_KEY_BYTES * share)],
        value and value[: int(_VALUE_BYTES * share)],
        headers if fits else (),
    )
    return DeadLetter(
        message.topic() or "",
        message.partition() or 0,
        message.offset() or 0,
        reason[: int(_REASON_CHARS * share)].encode(errors="replace").decode(),
        *kept,
        truncated=kept != (key, value, headers),
        time=record_time(message),
    )
