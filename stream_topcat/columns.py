"""Offers as columns, the form that kernels read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.records import Offer

TITLE, STORE, OFFER_ID, BRAND, STORE_CATEGORY = range(5)
TEXT_FIELDS = 5


class OfferColumns(NamedTuple):
    data: NDArray[np.uint8]
    """UTF-8 text. It may hold other bytes between the fields, such as the rest of an Avro record."""
    spans: NDArray[np.int64]
    """`spans[offer, field]` is the start and end of that field in `data`."""
    prices: NDArray[np.float64]
    """NaN where there is none."""

    @classmethod
    def of(cls, offers: Sequence[Offer]) -> "OfferColumns":
        texts = [
            (text or "").encode(errors="replace")
            for o in offers
            for text in (o.title, o.store, o.offer_id, o.brand, o.store_category)
        ]
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        ends = lengths.cumsum()
        spans = np.stack([ends - lengths, ends], axis=1).reshape(-1, TEXT_FIELDS, 2)
        prices = np.array([offer.price for offer in offers], np.float64)
        return cls(np.frombuffer(bytearray().join(texts), np.uint8), spans, prices)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_] | slice) -> "OfferColumns":
        return OfferColumns(self.data, self.spans[rows], self.prices[rows])
