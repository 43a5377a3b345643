"""Offers as columns, the form that kernels read."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.records import Offer

TITLE, STORE, OFFER_ID, BRAND, STORE_CATEGORY = range(5)
TEXT_FIELDS = 5
_TEXTS = operator.attrgetter("title", "store", "offer_id", "brand", "store_category")


def pack(texts: Iterable[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The texts end to end in UTF-8, and the start and end of each."""
    encoded = [text.encode("utf-8", "replace") if text else b"" for text in texts]
    spans = np.zeros((len(encoded), 2), np.int64)
    spans[:, 1] = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    spans[1:, 0] = spans[:-1, 1]
    return np.frombuffer(bytearray().join(encoded), np.uint8), spans


class OfferColumns(NamedTuple):
    data: NDArray[np.uint8]
    """UTF-8 text. It may hold other bytes between the fields, such as the rest of an Avro record."""
    spans: NDArray[np.int64]
    """`spans[offer, field]` is the start and end of that field in `data`."""
    prices: NDArray[np.float64]
    """NaN where there is none."""

    @classmethod
    def of(cls, offers: Sequence[Offer], extra: Iterable[str] | None = None) -> OfferColumns:
        """`extra` gives each offer one more text field."""
        rows: Iterable[tuple[str, ...]] = map(_TEXTS, offers)
        if extra is not None:
            rows = map(operator.add, rows, zip(extra), strict=True)
        data, spans = pack(itertools.chain.from_iterable(rows))
        prices = np.array([offer.price for offer in offers], np.float64)
        return cls(data, spans.reshape(-1, TEXT_FIELDS + (extra is not None), 2), prices)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> OfferColumns:
        return OfferColumns(self.data, self.spans[rows], self.prices[rows])
