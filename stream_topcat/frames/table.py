"""A data frame's offers. Text goes from Arrow's buffers to the kernels, with no object for each row."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stream_topcat.columns import TEXT_FIELDS as PACKED
from stream_topcat.columns import OfferColumns, check_text_bytes
from stream_topcat.errors import Refused
from stream_topcat.frames.values import OTHER_NAMES, TEXT_FIELDS, is_column, price_of, text_of
from stream_topcat.records import Offer

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


class OfferTable:
    """Of columns by their names, which may be in any case."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        names = {str(name).strip().lower(): name for name in columns}
        names |= {name: name for name in names if name in columns}  # `title` before `Title`
        names = {field: names[other] for other, field in OTHER_NAMES.items() if other in names} | names
        if "title" not in names:
            raise Refused(f"there is no column 'title' among {', '.join(map(repr, list(columns)[:30]))}")
        self._texts = {field: _texts(columns[names[field]], field) for field in TEXT_FIELDS if field in names}
        rows = len(self._texts["title"])
        self._prices = _prices(columns[names["price"]]) if "price" in names else np.full(rows, np.nan)
        if any(len(column) != rows for column in (self._prices, *self._texts.values())):
            raise Refused("the columns differ in length")

    def offers(self) -> list[Offer]:
        blank = [""] * len(self._prices)
        texts = {field: column.to_pylist() for field, column in self._texts.items()}
        prices = pa.array(self._prices, from_pandas=True).to_pylist()
        others = (texts.get(field, blank) for field in TEXT_FIELDS[1:])
        return list(map(Offer, texts["title"], prices, *others, strict=True))

    def batches(self, size: int) -> Iterator[OfferColumns]:
        for start in range(0, len(self._prices), size):
            prices = self._prices[start : start + size]
            spans, parts, used = np.zeros((len(prices), PACKED, 2), np.int32), [], 0
            for place, field in enumerate(TEXT_FIELDS[:PACKED]):
                if (column := self._texts.get(field)) is not None:
                    _, offsets, data = column.buffers()
                    ends = np.frombuffer(offsets, np.int64, len(prices) + 1, 8 * (column.offset + start))
                    parts.append(np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]])
                    ends = ends + (used - ends[0])
                    spans[:, place, 0], spans[:, place, 1], used = ends[:-1], ends[1:], ends[-1]
            check_text_bytes(used)
            yield OfferColumns(np.concatenate(parts), spans, prices)


def _arrow(column: Any, field: str) -> Any:
    """None if the column's values are of several types."""
    if not is_column(column):
        raise Refused(f"{field} must be one column")
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        array = column.to_arrow() if hasattr(column, "to_arrow") else column
        if not isinstance(array, pa.Array | pa.ChunkedArray):
            array = pa.array(array, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return None


def _texts(column: Any, field: str) -> Any:
    array = _arrow(column, field)
    if array is not None and pa.types.is_floating(array.type):
        with contextlib.suppress(pa.ArrowInvalid):
            array = pa.array(array.to_numpy(zero_copy_only=False), from_pandas=True).cast(pa.int64())
    if array is not None and (array.type in _TEXTS or pa.types.is_integer(array.type)):
        return array.cast(pa.large_string()).fill_null("")
    values = enumerate(column if array is None else array.to_pylist())
    return pa.array([text_of(v, i, field).encode(errors="replace") for i, v in values], pa.large_string())


def _prices(column: Any) -> Any:
    array = _arrow(column, "price")
    if array is not None and (pa.types.is_floating(array.type) or pa.types.is_integer(array.type)):
        prices = array.to_numpy(zero_copy_only=False).astype(np.float64)
        return np.where(np.isfinite(prices), prices, np.nan)
    values = enumerate(column if array is None else array.to_pylist())
    return np.array([price_of(value, index) for index, value in values], np.float64)
