"""Filters that the templates use to write numbers, times and links."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from flask import request

from stream_topcat.categoriser.rules.wording import describe, placement
from stream_topcat.clock import DAY_MS, now
from stream_topcat.records import Offer
from stream_topcat.taxonomy import leaf_name, parent_path

STATES = {
    "auto": "Automatic",
    "review": "In review",
    "editor": "Decided",
    "not_a_product": "Not a product",
    "category_missing": "Category missing",
}
_UNITS = (("day", DAY_MS), ("hour", 3_600_000), ("minute", 60_000))
_LAST_MILLISECOND = 253_402_300_799_000  # of the year 9999


def number(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def price(offer: Offer) -> str:
    return "" if offer.price is None else f"{offer.price:,.2f} {offer.currency}".strip()


def ago(time: int) -> str:
    age = now() - time
    return next((f"{counted(age // size, unit)} ago" for unit, size in _UNITS if age >= size), "just now")


def moment(time: int) -> str:
    return datetime.fromtimestamp(min(max(time, 0), _LAST_MILLISECOND) // 1000, UTC).isoformat()


def web_link(url: str) -> str:
    """A store's link, unless it could run a script."""
    return url if url.lower().startswith(("http://", "https://")) else ""


def this_page(**changes: Any) -> str:
    """The present address with some arguments changed. None removes one."""
    arguments = request.args.to_dict() | changes
    return f"?{urlencode({name: value for name, value in arguments.items() if value is not None})}"


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function
    for function in (
        number,
        counted,
        percent,
        price,
        ago,
        moment,
        web_link,
        describe,
        placement,
        leaf_name,
        parent_path,
    )
}
