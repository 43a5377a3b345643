"""Offers as columns, the form that kernels read."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.errors import Refused
from stream_topcat.jit import hot_kernel
from stream_topcat.records import Offer

TITLE, STORE, OFFER_ID, BRAND, STORE_CATEGORY = range(5)
TEXT_FIELDS = 5
MAX_TEXT_BYTES = 2**31 - 1
type Spans = NDArray[np.int32]
_BYTE, _PLACE, _FLOAT = map(np.dtype, ("u1", "i4", "f8"))
_chained = itertools.chain.from_iterable
_PRICE = operator.attrgetter("price")
_TEXTS = operator.attrgetter("title", "store", "offer_id", "brand", "store_category")


def check_text_bytes(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise Refused(f"a batch of offers, or all labels, may have at most {MAX_TEXT_BYTES:,} bytes of text")


def pack(texts: Iterable[str]) -> tuple[NDArray[np.uint8], Spans]:
    """The texts end to end in UTF-8, and the start and end of each."""
    encoded = [text.encode("utf-8", "replace") if text else b"" for text in texts]
    check_text_bytes(sum(map(len, encoded)))
    spans = np.zeros((len(encoded), 2), np.int32)
    spans[:, 1] = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    spans[1:, 0] = spans[:-1, 1]
    return np.frombuffer(bytearray().join(encoded), np.uint8), spans


class OfferColumns(NamedTuple):
    data: NDArray[np.uint8]
    """UTF-8 text. It may hold other bytes between the fields, such as the rest of an Avro record."""
    spans: Spans
    """`spans[offer, field]` is the start and end of that field in `data`."""
    prices: NDArray[np.float64]
    """NaN where there is none."""

    @classmethod
    def of(cls, offers: Sequence[Offer], extra: Iterable[str] | None = None) -> OfferColumns:
        """`extra` gives each offer one more text field."""
        rows: Iterable[tuple[str, ...]] = map(_TEXTS, offers)
        if extra is not None:
            rows = map(operator.add, rows, zip(extra), strict=True)
        texts, prices = [*_chained(rows)], np.fromiter(map(_PRICE, offers), _FLOAT, len(offers))
        spans = np.empty((len(prices), TEXT_FIELDS + (extra is not None), 2), _PLACE)
        try:
            data = np.frombuffer(bytearray("\0".join(texts), "utf-8", "replace"), _BYTE)
            if _cut_at_nulls(data, spans):
                return tuple.__new__(cls, (data, spans, prices))
        except TypeError:  # a field is None
            pass
        data, packed = pack(texts)
        return cls(data, packed.reshape(spans.shape), prices)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> OfferColumns:
        return OfferColumns(self.data, self.spans[rows], self.prices[rows])


@hot_kernel
def _cut_at_nulls(data: NDArray[np.uint8], spans: Spans) -> bool:
    """One call to encode all texts is three times as quick as one for each.

    False if a text has a null itself, or they are too long.
    """
    at = 0
    for offer in range(len(spans)):
        for field in range(spans.shape[1]):
            spans[offer, field, 0] = at
            while at < len(data) and data[at]:
                at += 1
            spans[offer, field, 1] = at
            at += 1
    return len(data) < at <= MAX_TEXT_BYTES
