"""Records in a user's own schema, as offers."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, get_args
from uuid import UUID

from stream_topcat.errors import Refused
from stream_topcat.records import Offer
from stream_topcat.settings.cluster import OfferField, SourceSettings

_MILLISECONDS = {"s": 1_000, "ms": 1, "us": Decimal("1e-3"), "ns": Decimal("1e-6")}


class FieldMapping:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._paths = {name: settings.fields.get(name, name) for name in get_args(OfferField)}
        self._deleted = {value.lower() for value in settings.deleted_values}

    def offer(self, record: Any) -> Offer:
        deleted = str(pick(record, self._paths["deleted"])).lower() in self._deleted
        price, currency = self._optional(record, "price", self._price)
        return Offer(
            title=self._needed(record, "title", "" if deleted else None),
            store=self._needed(record, "store", self.settings.store or None),
            offer_id=self._needed(record, "offer_id"),
            price=price,
            brand=self._optional(record, "brand", _text),
            store_category=self._optional(record, "store_category", _text),
            currency=self._optional(record, "currency", _text) or currency,
            url=self._optional(record, "url", _text),
            deleted=deleted,
            updated_at=self._optional(record, "updated_at", self._time),
        )

    def identity(self, key: Any) -> tuple[str, str]:
        """The store and offer id within a decoded Avro key."""
        found = {name: _text(name, pick(key, path)) for name, path in self.settings.key_fields.items()}
        return found.get("store") or self.settings.store, found.get("offer_id", "")

    def _needed(self, record: Any, name: str, default: str | None = None) -> str:
        value = pick(record, self._paths[name])
        if value is None and default is None:
            raise Refused(f"no {name} at {self._paths[name]!r}; the record has {_outline(record)}")
        return _text(name, value) or default or ""

    def _optional[Value](self, record: Any, name: str, convert: Callable[[str, Any], Value]) -> Value:
        """A field that was not mapped, and merely shares a name with ours, costs no offer."""
        try:
            return convert(name, pick(record, self._paths[name]))
        except Refused:
            if name in self.settings.fields:
                raise
            return convert(name, None)

    def _price(self, name: str, value: Any) -> tuple[float | None, str]:
        """A price that cannot be read leaves the offer without one."""
        currency = ""
        if isinstance(value, str):
            from stream_topcat.prices import parse_price  # its library is slow to import

            value, currency = parse_price(value, self.settings.decimal) or (None, "")
        if value is None:
            return None, currency
        if not isinstance(value, int | float | Decimal):
            raise Refused(f"{name} is not a number or text; it has {_outline(value)}")
        price = float(value) / self.settings.price_divisor
        return price if math.isfinite(price) else None, currency

    def _time(self, name: str, value: Any) -> int | None:
        if value is None or value == "":
            return None
        try:
            if isinstance(value, str):
                value = int(value) if value.isdecimal() else datetime.fromisoformat(value)
            if isinstance(value, datetime):
                return round(value.replace(tzinfo=value.tzinfo or UTC).timestamp() * 1000)
            time = int(Decimal(value) * _MILLISECONDS[self.settings.time_unit])  # type: ignore[operator]
        except ArithmeticError, TypeError, ValueError:
            time = None
        if time is None or time.bit_length() > 63:
            raise Refused(f"{name} is not a time: {str(value)[:100]!r}")
        return time


def pick(record: Any, path: str) -> Any:
    """The value at a dotted path through records, maps and arrays, or None. `a|b` takes the first set."""
    for alternative in path.split("|"):
        value = record
        for part in alternative.split(".") if alternative else ():
            if isinstance(value, list) and part.isdecimal():
                value = value[int(part)] if int(part) < len(value) else None
            else:
                value = value.get(part) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _text(name: str, value: Any) -> str:
    match value:
        case None:
            return ""
        case str() | int() | Decimal():
            return str(value)
        case bytes() if name == "offer_id":
            return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
        case list() if name == "store_category":
            return " > ".join(_text("a part of store_category", part) for part in value)
    raise Refused(f"{name} is not text or a whole number; it has {_outline(value)}")


def _outline(value: Any) -> str:
    if isinstance(value, dict):
        return f"the fields {', '.join(value)[:300]}"
    return f"the type {type(value).__name__}"
