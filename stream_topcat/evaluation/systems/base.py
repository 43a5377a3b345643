"""What every system offers, and what the peers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stream_topcat.model.features.text import normal_title, written_words
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Offer

CHUNK = 2_000
"""Offers handled at once. Several peers hold a number for every offer and category."""
type Progress = Callable[[int], None]
type Numbers = NDArray[np.int64]
type Matrix = Any
"""A SciPy sparse matrix or a NumPy array, with a row for each offer."""


class Guesses(NamedTuple):
    categories: list[str | None]
    confidences: list[float] | None
    """Higher is surer. None if the system gives no score."""
    auto: list[bool] | None = None
    """Which answers the system would send on without review, if it decides that itself."""


class System(Protocol):
    @property
    def gives_probabilities(self) -> bool: ...

    def fit(self, offers: Sequence[Offer], categories: Sequence[str], progress: Progress) -> None:
        """Advances `progress` by one step an offer in all."""

    def predict(self, offers: Sequence[Offer]) -> Guesses: ...


class Peer(ABC):
    """A system that learns shuffled offers with numbered categories."""

    gives_probabilities: ClassVar[bool] = False

    def fit(self, offers: Sequence[Offer], categories: Sequence[str], progress: Progress) -> None:
        self.names = sorted(set(categories))
        numbers = {name: number for number, name in enumerate(self.names)}
        order = shuffled(len(offers))
        self._fit([offers[i] for i in order], np.array([numbers[categories[i]] for i in order]), progress)

    def predict(self, offers: Sequence[Offer]) -> Guesses:
        best, confidences = self._predict(offers)
        return Guesses([self.names[n] for n in best], None if confidences is None else confidences.tolist())

    @abstractmethod
    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None: ...

    @abstractmethod
    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix | None]: ...


def highest(scores: Matrix) -> tuple[Numbers, Matrix]:
    return scores.argmax(axis=1), scores.max(axis=1)


def widest_lead(scores: Matrix) -> tuple[Numbers, Matrix]:
    """For scores that are not probabilities, the lead over the runner-up tells right from wrong better."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return scores.argmax(axis=1), first - second


def tracked[T](items: Sequence[T], progress: Progress, steps: int) -> Iterator[T]:
    """The items, advancing `progress` by `steps` in all."""
    for done, item in enumerate(items):
        yield item
        if due := steps * (done + 1) // len(items) - steps * done // len(items):
            progress(due)


def words(title: str) -> list[str]:
    """The same words as the product sees. Never empty, as vectorisers refuse an empty vocabulary."""
    return [word[0] for word in written_words(normal_title(title))] or ["_"]


def pairs(tokens: Sequence[str]) -> list[str]:
    return [f"{first}_{second}" for first, second in pairwise(tokens)]


def context(offer: Offer) -> list[str]:
    """The store and a half-octave price bucket, as tokens that no title holds."""
    store = [f"store={'_'.join(words(offer.store))}"] if offer.store else []
    price = [f"price={math.floor(2 * math.log2(offer.price))}"] if offer.price and offer.price > 0 else []
    return store + price


def tokens(offer: Offer) -> list[str]:
    return words(offer.title) + context(offer)


def tokens_and_pairs(offer: Offer) -> list[str]:
    title = words(offer.title)
    return title + pairs(title) + context(offer)
