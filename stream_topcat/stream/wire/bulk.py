"""Avro bodies of the records that are sent by the million: the bytes of fastavro, several times as fast.

The schemas give the order and the types. A value with no writer here raises `TypeError`.
"""

import functools
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat, takewhile
from typing import Any

from stream_topcat.records import Label, Offer
from stream_topcat.stream.wire.schemas import RecordType, schema

type Layout = list[tuple[int, Callable[[Any], bytes]]]
"""For each field of a schema: its place in our record, and how its value is written."""

_NULL, _PRESENT = b"\x00", b"\x02"
"""The two branches of a union with null."""


def offer_body(offer: Offer) -> bytes:
    return b"".join([write(offer[place]) for place, write in _OFFER])


def offer_bodies(prefix: bytes, columns: Sequence[Sequence[Any]]) -> list[bytes]:
    """Framed offers, from a column for each field of `Offer`."""
    written = [_column(write, columns[place]) for place, write in _OFFER]
    return list(map(b"".join, zip(repeat(prefix), *chain.from_iterable(written))))


def _column(write: Callable[[Any], bytes], values: Sequence[Any]) -> list[Iterable[bytes]]:
    """The pieces of each value, with no call of Python code where that can be avoided."""
    if values and values.count(values[0]) == len(values):
        return [[write(values[0])] * len(values)]
    if write is not _text:
        return [map(write, values)]
    data = list(map(str.encode, values))
    return [map(_long, map(len, data)), data]


def label_body(label: Label) -> bytes:
    head = b"".join([write(label.offer[place]) for place, write in _LABEL_HEAD])
    return head + _text(label.category) + _label_tail(*label[2:])


@functools.lru_cache(maxsize=1)  # the labels of one import may share it
def _label_tail(*rest: Any) -> bytes:
    values = [None, None, *rest, None]
    values[_TIME] = values[_TIME] or None
    return b"".join([write(values[place]) for place, write in _LABEL_TAIL])


def _layout(fields: list[dict[str, Any]], names: Sequence[str]) -> Layout:
    """A field that is not among `names` takes the last value."""
    return [(names.index(f["name"]) if f["name"] in names else -1, _writer(f["type"])) for f in fields]


def _writer(avro_type: Any) -> Callable[[Any], bytes]:
    match avro_type:
        case "string":
            return _text
        case "long" | {"type": "long"}:
            return _long
        case "double":
            return struct.Struct("<d").pack
        case "boolean":
            return lambda value: b"\x01" if value else b"\x00"
        case {"type": "enum", "symbols": symbols}:
            return lambda value: _long(symbols.index(value))
        case ["null", other]:
            write = _writer(other)
            return lambda value: _NULL if value is None else _PRESENT + write(value)
    return _unwritable


def _unwritable(value: Any) -> bytes:
    raise TypeError(f"{type(value).__name__} needs the general writer")


def _text(text: str) -> bytes:
    data = text.encode()
    return _long(len(data)) + data


@functools.lru_cache(maxsize=4096)
def _long(number: int) -> bytes:
    """Zigzag, then seven bits a byte, lowest first."""
    bits, groups = (number << 1) ^ (number >> 63), bytearray()
    if bits >> 64:
        raise OverflowError(f"{number} does not fit 64 bits")
    while bits > 0x7F:
        groups.append(bits & 0x7F | 0x80)
        bits >>= 7
    return bytes([*groups, bits])


_TIME = Label._fields.index("time")
_OFFER = _layout(schema(RecordType.OFFER)["fields"], Offer._fields)
_LABEL_FIELDS = schema(RecordType.LABEL, 1)["fields"]
_LABEL_HEAD = _layout(list(takewhile(lambda f: f["name"] != "category", _LABEL_FIELDS)), Offer._fields)
_LABEL_TAIL = _layout(_LABEL_FIELDS[len(_LABEL_HEAD) + 1 :], Label._fields)
