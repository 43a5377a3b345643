"""Debezium's envelope around a changed row."""

from typing import Any

from stream_topcat.errors import Refused

FIELD_NAMES = {"payload", "op", "before", "after", "scale", "value"}
"""Those of the envelope, and of a decimal that carries its scale."""
DELETE_ADVICE = "have Debezium send the whole old row (in PostgreSQL, REPLICA IDENTITY FULL)"


def payload(record: Any) -> Any:
    """A key or an envelope, without the holder in which Kafka Connect may have put it."""
    return record.get("payload", record) if type(record) is dict else record


def changed_row(record: Any) -> tuple[Any, bool]:
    """The row, and whether it was deleted."""
    envelope = payload(record)
    operation = envelope.get("op") if type(envelope) is dict else None
    if operation in ("u", "c", "r"):
        return envelope.get("after"), False
    if operation == "d":
        return envelope.get("before"), True
    if operation == "t":
        raise Refused("the table was truncated, which names no offer to delist")
    raise Refused("it is not Debezium's envelope of a row: its op is not c, r, u or d")
