"""A store's own categories, each with what the model makes of its offers. A mapping of one is a rule."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from stream_topcat.categoriser.library import Model
from stream_topcat.categoriser.reports import RuleInForce
from stream_topcat.records import Offer

_LEAD = 3
_LEAST_OFFERS, _LEAST_CONFIDENCE = 5, 0.5
_SAMPLES = 3
_BATCH = 5_000


def doubt(votes: Iterable[int], offers: int, confidence: float) -> str:
    """Why a store's category is best left to the model, if it is. `confidence` is the sum over its offers.

    It is `mixed` unless most of its offers have one answer, and `_LEAD` times the runner-up's. The model's
    own mistakes scatter, so a pure category passes even where it is often wrong. But a few offers agree
    easily, even on a wild guess.
    """
    first, second = heapq.nlargest(2, [*votes, 0, 0])
    if 2 * first <= offers or first < _LEAD * second:
        return "mixed"
    if offers < _LEAST_OFFERS:
        return "few offers"
    return "unsure" if confidence < _LEAST_CONFIDENCE * offers else ""


@dataclass
class StoreCategory:
    name: str
    offers: int = 0
    samples: list[str] = field(default_factory=list)
    """Some different titles."""
    guesses: Counter[str] = field(default_factory=Counter)
    """How many of its offers the model would put under each path."""
    confidence: float = 0.0
    """The sum of the confidences of those guesses."""
    mapping: RuleInForce | None = None
    """The rule on the store's category or branch that decides the first of its offers that any does."""

    @property
    def suggestion(self) -> str:
        return max(self.guesses, key=self.guesses.__getitem__, default="")

    @property
    def agreement(self) -> float:
        """The share of its offers that the model would put under the suggestion."""
        return self.guesses[self.suggestion] / self.offers

    @property
    def doubt(self) -> str:
        return doubt(self.guesses.values(), self.offers, self.confidence)


def store_categories(model: Model, offers: Iterable[Offer]) -> list[StoreCategory]:
    """Largest first. The offers are one store's; those with no category of its own are left out."""
    mappings = {r.rule.id: r for r in model.rules() if r.rule.store_category or r.rule.store_branch}
    found: dict[str, StoreCategory] = {}
    for batch in itertools.batched((offer for offer in offers if offer.store_category), _BATCH, strict=False):
        guesses = model.guess(batch)
        answers = model.predict(batch) if mappings else guesses
        for offer, guess, answer in zip(batch, guesses, answers, strict=True):
            name = offer.store_category
            category = found.get(name) or found.setdefault(name, StoreCategory(name))
            category.offers += 1
            category.mapping = category.mapping or mappings.get(answer.label_id)
            if guess.path:
                category.guesses[guess.path] += 1
                category.confidence += guess.confidence
            if len(category.samples) < _SAMPLES and offer.title not in category.samples:
                category.samples.append(offer.title)
    return sorted(found.values(), key=lambda category: (-category.offers, category.name))
