"""Why an offer got its answer: each part is left out in turn, and the offer is scored again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from stream_topcat.model.state import MAX_WORDS
from stream_topcat.model.text import written_words
from stream_topcat.records import Answer, Offer

_LEAST_PROBABILITY = 1e-5


class Part(NamedTuple):
    kind: str
    """One of word, price, store, brand and store_category."""
    text: str
    weight: float
    """What the category's log-odds lose without this part. Below zero, the part speaks against it."""


class Explanation(NamedTuple):
    answer: Answer
    category: str | None
    parts: tuple[Part, ...]


def without_each_part(offer: Offer) -> Iterator[tuple[str, str, Offer]]:
    title = offer.title
    for word in written_words(title)[:MAX_WORDS]:
        yield "word", word[0], offer._replace(title=title[: word.start()] + title[word.end() :])
    if offer.price is not None:
        yield "price", f"{offer.price:.10g}", offer._replace(price=None)
    for name in ("store", "brand", "store_category"):
        if text := getattr(offer, name):
            yield name, text, offer._replace(**{name: ""})  # type: ignore[arg-type]


def log_odds(probability: float) -> float:
    return math.log((probability + _LEAST_PROBABILITY) / (max(1 - probability, 0) + _LEAST_PROBABILITY))
