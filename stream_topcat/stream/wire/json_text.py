"""JSON on a user's own topic: plain, in Confluent's framing, or with Kafka Connect's schema beside it."""

import json
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from typing import Any

import msgspec

from stream_topcat.errors import Refused
from stream_topcat.stream.wire import framing, logical

type Conversion = tuple[tuple[str, ...], str, Callable[[Any], Any]]
"""The path of an object, one of its fields, and what converts that field."""

_SCHEMA, _PAYLOAD = b'{"schema":', b'"payload":'
_strict = msgspec.json.Decoder().decode


class JsonReader:
    """Converts the fields with these names by Connect's schema, where a record has one."""

    def __init__(self, field_names: Collection[str]) -> None:
        self._field_names = field_names
        self._head = b""
        """The last record with a schema, up to its payload. That is most of its bytes, and seldom changes."""
        self._conversions: list[Conversion] = []

    def read(self, value: bytes) -> Any:
        if not value.startswith(b"{"):
            value = framing.split(value)[1] if framing.names_a_registry(value) else value
        if self._head and value.startswith(self._head):
            return self._converted(_parsed(b"{" + value[len(self._head) :]), self._conversions)
        record = _parsed(value)
        if type(record) is dict and "payload" in record and isinstance(record.get("schema"), dict):
            return self._with_schema(value, record)
        return record

    def _with_schema(self, value: bytes, record: dict[str, Any]) -> Any:
        if record.keys() != {"schema", "payload"} or "type" not in record["schema"]:
            return record
        try:
            conversions = list(self._find(record.pop("schema"), (), "payload"))
        except AttributeError, RecursionError, TypeError:
            raise Refused("its schema is not one of Kafka Connect's") from None
        if value.startswith(_SCHEMA) and value.count(_PAYLOAD) == 1:
            self._head, self._conversions = value[: value.index(_PAYLOAD)], conversions
        return self._converted(record, conversions)

    def _find(self, schema: Any, path: tuple[str, ...], name: str) -> Iterator[Conversion]:
        scale = (schema.get("parameters") or {}).get("scale", 0)
        if name in self._field_names and (convert := logical.reader(schema.get("name"), scale)):
            yield path, name, convert
        for field in schema.get("fields") or ():
            yield from self._find(field, (*path, name), str(field.get("field")))

    @staticmethod
    def _converted(record: Any, conversions: list[Conversion]) -> Any:
        for path, name, convert in conversions:
            holder = record
            for part in path:
                holder = holder.get(part) if type(holder) is dict else None
            if type(holder) is dict and name in holder:
                holder[name] = convert(holder[name])
        return record


def _parsed(text: bytes) -> Any:
    try:
        return _strict(text)
    except msgspec.DecodeError, RecursionError, ValueError:
        # This slower parser also takes NaN, endless numbers and cut characters, which any field may hold.
        try:
            return json.loads(text.decode("utf-8-sig", "replace"), parse_int=Decimal, strict=False)
        except RecursionError:
            raise Refused("the JSON is nested too deeply") from None
        except json.JSONDecodeError as error:  # without its position, so that like reasons add up
            raise Refused(f"it is not JSON: {error.msg}" if text else "the value is empty") from None
