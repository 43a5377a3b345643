"""Decimals and times, as Avro and Kafka Connect mark them in a schema.

No value makes these fail, so a field that no mapping uses cannot cost a record.
"""

import base64
from collections.abc import Callable
from decimal import Decimal
from typing import Any

_MAX_DECIMAL_BYTES, _MAX_SCALE = 512, 1_000

PER_MILLISECOND = {
    "timestamp-micros": 1_000,
    "local-timestamp-micros": 1_000,
    "io.debezium.time.MicroTimestamp": 1_000,
    "io.debezium.time.NanoTimestamp": 1_000_000,
    "timestamp-nanos": 1_000_000,
    "local-timestamp-nanos": 1_000_000,
}
DECIMALS = ("decimal", "org.apache.kafka.connect.data.Decimal")


class Milliseconds(int):
    """A time whose schema gave its unit."""


def reader(type_name: Any, scale: Any) -> Callable[[Any], Any] | None:
    """What converts the values of the type with this name, if they need it."""
    if type_name in DECIMALS:
        return lambda value: decimal(value, scale)
    if isinstance(type_name, str) and (unit := PER_MILLISECOND.get(type_name)):
        return lambda value: Milliseconds(value // unit) if isinstance(value, int) else value
    return None


def decimal(unscaled: Any, scale: Any) -> Any:
    """The number in these big-endian bytes, or in their base64. Anything else is returned as it is."""
    try:
        data, places = (
            base64.b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled,
            int(scale),
        )
    except ArithmeticError, TypeError, ValueError:
        return unscaled
    if not isinstance(data, bytes) or not 0 < len(data) <= _MAX_DECIMAL_BYTES or abs(places) > _MAX_SCALE:
        return unscaled
    return Decimal(f"{int.from_bytes(data, signed=True)}e{-places}")
