"""One offer from a dict or a title, with missing values as data frames have them."""

import math
from collections.abc import Mapping, Set
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from stream_topcat.errors import Refused
from stream_topcat.records import Offer

TEXT_FIELDS = ("title", "store", "offer_id", "brand", "store_category", "currency", "url")
OTHER_NAMES = {"id": "offer_id"}


class BadOffer(Refused):
    def __init__(self, index: int, field: str | None, reason: str) -> None:
        super().__init__(index, field, reason)
        self.index, self.field, self.reason = index, field, reason

    def __str__(self) -> str:
        return f"offer {self.index}{f', {self.field}' if self.field else ''}: {self.reason}"


def is_missing(value: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    if isinstance(value, Real | Decimal):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_column(value: Any) -> bool:
    """A dict or a set is none: it would give its keys, or have no order."""
    sized = hasattr(value, "__len__") and not isinstance(value, str | Mapping | Set)
    return sized and getattr(value, "ndim", 1) == 1


def is_row(value: Any) -> bool:
    """A row of a pandas frame, which is a series as a column of titles is."""
    return hasattr(value, "iloc") and value.ndim == 1 and "title" in value.index


def text_of(value: Any, index: int, field: str) -> str:
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, Integral | Decimal):
        return str(value)
    if isinstance(value, Real):  # one missing value turns a column of ids into floats
        return str(int(number) if (number := float(value)).is_integer() else number)
    raise BadOffer(index, field, f"it must be text, not {type(value).__name__}")


def price_of(value: Any, index: int) -> float | None:
    if isinstance(value, str):
        from stream_topcat.prices import parse_price  # its library is slow to import

        if price := parse_price(value):
            return price.amount
        if value.strip():
            raise BadOffer(index, "price", f"{value[:40]!r} is not one clear amount; give a number")
        return None
    if type(value) is float or (isinstance(value, Real | Decimal) and not isinstance(value, bool)):
        return amount if math.isfinite(amount := float(value)) else None
    if is_missing(value):
        return None
    raise BadOffer(index, "price", f"it must be a number, not {type(value).__name__}")


def offer_of(item: Any, index: int) -> Offer:
    """A dict's other keys are ignored. A missing title is an empty one, so that rows keep their places."""
    if isinstance(item, str) or is_missing(item):
        return Offer(text_of(item, index, "title"))
    if isinstance(item, tuple) and hasattr(item, "_asdict"):  # an `Offer`, or a row from `itertuples`
        item = item._asdict()
    elif is_row(item):
        item = item.to_dict()
    elif not isinstance(item, Mapping):
        if hasattr(item, "store_category"):
            return item
        raise BadOffer(index, None, f"it must be an Offer, a dict or a title, not {type(item).__name__}")
    if "title" not in item:
        raise BadOffer(index, "title", "there is no such key")
    fields = {name: item[other] for other, name in OTHER_NAMES.items() if other in item}
    fields.update((name, item[name]) for name in TEXT_FIELDS if name in item)
    texts: Any = {name: text_of(value, index, name) for name, value in fields.items()}
    return Offer(price=price_of(item.get("price"), index), **texts)
