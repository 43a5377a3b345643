"""Records in a user's own schema, as offers. It works a field at a time, which is quick for a batch."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from types import NoneType
from typing import Any, get_args
from uuid import UUID

from stream_topcat.errors import Refused
from stream_topcat.records import Offer
from stream_topcat.settings.cluster import OfferField, SourceSettings
from stream_topcat.stream.wire import debezium, logical

type Column = Sequence[Any]
type Refusals = dict[int, Refused]
"""By row, the first fault of each record that has one."""

_MILLISECONDS = {"s": 1_000, "ms": 1, "us": Decimal("1e-3"), "ns": Decimal("1e-6")}


class FieldMapping:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._paths: dict[str, str] = {name: settings.fields.get(name, name) for name in get_args(OfferField)}
        self._deleted = {value.lower() for value in settings.deleted_values}
        self._enveloped = settings.envelope == "debezium"
        paths = "|".join([*self._paths.values(), *settings.key_fields.values()])
        self.field_names = frozenset(re.split("[.|]", paths)) | debezium.FIELD_NAMES
        """No field with another name matters to the mapping, at any depth."""

    def offer(self, record: Any) -> Offer:
        columns, refusals = self.columns([record])
        if refusals:
            raise refusals[0]
        return Offer(*(column[0] for column in columns))

    def columns(self, records: Column) -> tuple[list[Column], Refusals]:
        """A column for each field of `Offer`, in its order. A refused row holds nothing of use."""
        refusals: Refusals = {}
        removed: list[int] = []
        if self._enveloped:
            changes = _each(debezium.changed_row, records, (None, False), refusals)
            records, removed = [row for row, _ in changes], [n for n, (_, gone) in enumerate(changes) if gone]
        found = {name: pick(records, path) for name, path in self._paths.items()}
        found["deleted"] = deleted = self._converted(found, "deleted", self._is_deleted, refusals)
        for row in removed:  # the old row's time is not that of the delete
            deleted[row], found["updated_at"][row] = True, None
            store, offer_id, title = (found[name][row] for name in ("store", "offer_id", "title"))
            if refusal := self._nameless(store, offer_id, debezium.DELETE_ADVICE, whole=bool(title)):
                refusals[row] = refusal
        self._require(found, records, refusals)
        for name in ("title", "store", "offer_id", "brand", "store_category", "currency", "url"):
            if not _all_text(found[name]):
                found[name] = self._converted(found, name, _text, refusals)
        found["store"] = [store or self.settings.store for store in found["store"]]
        self._read_prices(found, refusals)
        found["updated_at"] = self._converted(found, "updated_at", self._time, refusals)
        return [found[name] for name in Offer._fields], refusals

    def identity(self, key: Any) -> tuple[str, str]:
        """The store and offer id within a decoded key. Without `key_fields`, it has the value's names."""
        key = debezium.payload(key) if self._enveloped else key
        paths: Any = self.settings.key_fields or self._paths
        store, offer_id = (
            _text(pick([key], paths[name])[0], name) if name in paths else ""
            for name in ("store", "offer_id")
        )
        advice = f"the key has {_outline(key)}. Set the source's key_fields"
        if not self.settings.key_fields and (refusal := self._nameless(store, offer_id, advice)):
            raise refusal
        return store or self.settings.store, offer_id

    def _nameless(self, store: Any, offer_id: Any, advice: str, whole: bool = False) -> Refused | None:
        """A delete with part of its identity left out would miss its offer in silence."""
        if offer_id in (None, ""):
            return Refused(f"the delete has no offer_id; {advice}")
        has_default = self.settings.store and (whole or "store" not in self.settings.fields)
        if store in (None, "") and not has_default:
            return Refused(f"the delete has no store; {advice}")
        return None

    def _require(self, found: dict[str, list[Any]], records: Column, refusals: Refusals) -> None:
        for name in ("title", "offer_id") if self.settings.store else ("title", "store", "offer_id"):
            for row, value in enumerate(found[name]) if None in found[name] else ():
                if value is None and not (name == "title" and found["deleted"][row]):
                    reason = f"no {name} at {self._paths[name]!r}; the record has {_outline(records[row])}"
                    refusals.setdefault(row, Refused(reason))

    def _converted(
        self, found: dict[str, list[Any]], name: str, convert: Callable[[Any, str], Any], refusals: Refusals
    ) -> list[Any]:
        """An optional field that was not mapped, and merely shares a name with ours, costs no offer."""
        values, absent = found[name], convert(None, name)
        if values.count(None) == len(values):
            return [absent] * len(values)
        counts = name in self.settings.fields or name in ("title", "store", "offer_id")
        return _each(convert, values, absent, refusals if counts else {}, name)

    def _read_prices(self, found: dict[str, list[Any]], refusals: Refusals) -> None:
        """A price that cannot be read leaves the offer without one. Text may also give the currency."""
        amounts, divisor = found["price"], self.settings.price_divisor
        if not set(map(type, amounts)) <= {float, NoneType}:
            prices = self._converted(found, "price", self._price, refusals)
            amounts = [amount for amount, _ in prices]
            found["currency"] = [
                code or text for code, (_, text) in zip(found["currency"], prices, strict=True)
            ]
        found["price"] = [p if a is not None and math.isfinite(p := a / divisor) else None for a in amounts]

    def _is_deleted(self, value: Any, name: str) -> bool:
        return not isinstance(value, dict | list) and str(value).lower() in self._deleted

    def _price(self, value: Any, name: str) -> tuple[float | None, str]:
        value, currency = self._amount(value)
        if value is None or value is False:
            return None, currency
        if not isinstance(value, int | float | Decimal):
            raise Refused(f"{name} is not a number or text; it has {_outline(value)}")
        try:
            return float(value), currency
        except OverflowError:
            return None, currency

    def _amount(self, value: Any) -> tuple[Any, str]:
        if isinstance(value, dict) and value.keys() >= {"scale", "value"}:  # Debezium's, for a bare NUMERIC
            value = logical.decimal(value["value"], value["scale"])
        elif self.settings.price_scale is not None:
            value = logical.decimal(value, self.settings.price_scale)
        if not isinstance(value, str):
            return value, ""
        from stream_topcat.prices import parse_price  # its library is slow to import

        return parse_price(value, self.settings.decimal) or (None, "")

    def _time(self, value: Any, name: str) -> int | None:
        if value is None or value == "":
            return None
        if not isinstance(value, str | int | float | Decimal):
            raise Refused(f"{name} is not a time; it has {_outline(value)}")
        try:
            if isinstance(value, str) and not value.isdecimal():
                moment = datetime.fromisoformat(value)
                return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
            unit = 1 if isinstance(value, logical.Milliseconds) else _MILLISECONDS[self.settings.time_unit]
            time = (value if isinstance(value, int) else Decimal(value)) * unit  # type: ignore[operator]
            if -(1 << 63) < time < 1 << 63:
                return int(time)
        except ArithmeticError, ValueError:
            pass
        raise Refused(f"{name} is not a time: {str(value)[:100]!r}")


def pick(records: Column, path: str) -> list[Any]:
    """Each one's value at a dotted path through records, maps and arrays, or None.

    `a|b` gives the first that is neither null nor empty text.
    """
    first, bar, others = path.partition("|")
    values = list(records)
    for part in first.split(".") if first else ():
        if part.isdecimal():
            values = [_item(value, part) for value in values]
        else:
            values = [value.get(part) if type(value) is dict else None for value in values]
    if bar and (None in values or "" in values):
        pairs = zip(values, pick(records, others), strict=True)
        return [b if a in (None, "") and b is not None else a for a, b in pairs]
    return values


def _item(value: Any, part: str) -> Any:
    if isinstance(value, list):
        return value[int(part)] if int(part) < len(value) else None
    return value.get(part) if isinstance(value, dict) else None


def _each(
    convert: Callable[..., Any], values: Column, absent: Any, refusals: Refusals, *more: Any
) -> list[Any]:
    results = []
    for row, value in enumerate(values):
        try:
            results.append(convert(value, *more))
        except Refused as error:
            refusals.setdefault(row, error)
            results.append(absent)
    return results


def _all_text(values: Column) -> bool:
    try:
        "".join(values).encode()
    except TypeError, UnicodeEncodeError:
        return False
    return True


def _text(value: Any, name: str) -> str:
    match value:
        case str():
            return value if value.isascii() else _whole(value)
        case None | False:
            return ""
        case int() | Decimal():
            return str(value)
        case float() if value.is_integer() and abs(value) < 2**53:  # JSON has one type of number
            return str(int(value))
        case bytes() if name == "offer_id":
            return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
        case list() if name == "store_category":
            return " > ".join(_text(part, "a part of store_category") for part in value)
    raise Refused(f"{name} is not text or a whole number; it has {_outline(value)}")


def _whole(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _outline(value: Any) -> str:
    if isinstance(value, dict):
        return f"the fields {_whole(', '.join(value)[:300])}"
    return f"the type {type(value).__name__}"
