"""Why an offer got its answer: each part is left out in turn, and the offer is scored again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.holds import HOLDS
from stream_topcat.categoriser.sheet import SHEET
from stream_topcat.columns import OfferColumns
from stream_topcat.model.features.text import written_words
from stream_topcat.model.parameters import MAX_WORDS
from stream_topcat.records import Answer, Offer, Rule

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
    """How the model weighs the offer for that category, whatever decided it."""
    why: str = ""
    """Why the answer has its status, in an editor's words."""
    rule: Rule | None = None
    """The rule that decided the offer, or that holds it for review."""


def explain(categoriser: Categoriser, offer: Offer, category: str | None) -> Explanation:
    sheet = categoriser.answer(OfferColumns.of([offer]))
    [answer], [row] = categoriser.answers(sheet), sheet
    rule = categoriser.rules.filed[row["rule"]].rule if row["rule"] >= 0 else None
    if hold := HOLDS[row["hold"]]:
        why = hold.sentence
    elif row["label"] >= 0:
        why = "An editor decided it" if row["own"] else "A label for this store and title decides it"
    else:
        why = "A rule decides it" if rule else "The model is sure enough to answer alone"
    chosen = categoriser.taxonomy.live(name) if (name := category or answer.category) else None
    parts = tuple(_parts(categoriser, offer, chosen.number)) if chosen else ()
    return Explanation(answer, chosen.id if chosen else None, parts, why, rule)


def _parts(categoriser: Categoriser, offer: Offer, category: int) -> Iterator[Part]:
    variants = list(_without_each_part(offer))
    offers, n = OfferColumns.of([offer, *(variant for _, _, variant in variants)]), len(variants) + 1
    lists = categoriser.model.score(offers, np.zeros(n, SHEET), fully=True)
    whole, *partial = map(
        _log_odds, (lists["probabilities"] * (lists["categories"] == category)).sum(axis=1).tolist()
    )
    return (Part(kind, text, whole - odds) for (kind, text, _), odds in zip(variants, partial, strict=True))


def _without_each_part(offer: Offer) -> Iterator[tuple[str, str, Offer]]:
    title = offer.title
    for word in written_words(title)[:MAX_WORDS]:
        yield "word", word[0], offer._replace(title=title[: word.start()] + title[word.end() :])
    if offer.price is not None and math.isfinite(offer.price):
        yield "price", f"{offer.price:.10g}", offer._replace(price=None)
    for name in ("store", "brand", "store_category"):
        if text := getattr(offer, name):
            yield name, text, offer._replace(**{name: ""})  # type: ignore[arg-type]


def _log_odds(probability: float) -> float:
    return math.log((probability + _LEAST_PROBABILITY) / (max(1 - probability, 0) + _LEAST_PROBABILITY))
