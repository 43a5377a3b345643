"""Whatever a caller gives as offers and categories, in the forms that the categoriser reads."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from types import NoneType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.frames.values import TEXT_FIELDS, BadOffer, is_column, is_row, offer_of, text_of
from stream_topcat.records import Offer

if TYPE_CHECKING:
    from stream_topcat.frames.table import OfferTable


class Frame(Protocol):
    """Of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


type Offers = Iterable[Offer | Mapping[str, Any] | str] | Frame


def offers_of(given: Offers) -> list[Offer]:
    found = _table_or_rows(given)
    if not isinstance(found, Iterable):
        return found.offers()
    items = list(found)
    return items if _are_plain_offers(items) else _converted(items, 0)


def one_offer_of(given: Any) -> Offer:
    offers = offers_of(given)
    if len(offers) != 1:
        raise Refused(f"give one offer, not {len(offers):,}")
    return offers[0]


def batches_of(given: Offers, size: int) -> Iterable[OfferColumns]:
    if type(given) is list and 0 < len(given) <= size:  # a call for one offer must stay cheap
        return (_packed(given, 0),)
    found = _table_or_rows(given)
    return _batches(found, size) if isinstance(found, Iterable) else found.batches(size)


def categories_of(given: Iterable[Any] | str, offers: Offers) -> list[str]:
    """One string names a column of the frame of offers."""
    if isinstance(given, str):
        if given not in (columns := _columns(offers) or {}):
            raise Refused(f"give a category for each offer, or the name of their column, not {given[:200]!r}")
        given = columns[given]
    if isinstance(given, Mapping | Set) or hasattr(given, "columns"):
        raise Refused(f"give the categories as a list or one column, not as a {type(given).__name__}")
    names = [text_of(value, index, "category") for index, value in enumerate(_values(given))]
    if "" in names:
        raise BadOffer(names.index(""), "category", "it is missing; leave out the rows that have none")
    return names


def _table_or_rows(given: Any) -> OfferTable | Iterable[Any]:
    if (columns := _columns(given)) is not None:
        from stream_topcat.frames.table import OfferTable  # Arrow is slow to import

        return OfferTable(columns)
    if isinstance(given, str | Offer | Mapping) or is_row(given):
        return [given]
    if not isinstance(rows := _values(given), Iterable):
        raise Refused(f"give offers as a list or a frame, not as {type(given).__name__}")
    return rows


def _columns(given: Any) -> Mapping[Any, Any] | None:
    """By name, if it is a frame or a dict of columns."""
    if isinstance(given, Mapping):
        return given if is_column(given.get("title")) else None
    if hasattr(type(given), "collect"):
        raise Refused("the frame is lazy; give its collect()")
    if hasattr(given, "columns"):
        names = given.column_names if hasattr(type(given), "column_names") else given.columns
        return {name: given[name] for name in names}
    return None


def _values(column: Any) -> Iterable[Any]:
    if isinstance(column, np.ndarray):
        return (column[:, 0] if column.shape[1:] == (1,) else column).tolist()
    for method in ("to_list", "to_pylist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return column


def _batches(items: Iterable[Any], size: int) -> Iterator[OfferColumns]:
    for number, batch in enumerate(itertools.batched(items, size, strict=False)):
        yield _packed(batch, number * size)


def _packed(items: Sequence[Any], start: int) -> OfferColumns:
    """`Offer`s are looked into only if they will not pack, as one made from a frame's NaN will not."""
    if set(map(type, items)) == {Offer}:
        try:
            return OfferColumns.of(items)
        except TypeError, ValueError, AttributeError:
            pass
    return OfferColumns.of(_converted(items, start))


def _are_plain_offers(items: Sequence[Any]) -> bool:
    def types(field: str) -> set[type]:
        return set(map(type, map(operator.attrgetter(field), items)))

    return (
        set(map(type, items)) == {Offer}
        and all(types(field) == {str} for field in TEXT_FIELDS)
        and types("price") <= {float, int, NoneType}
    )


def _converted(items: Sequence[Any], start: int) -> list[Offer]:
    return list(map(offer_of, items, itertools.count(start)))
