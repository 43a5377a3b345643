"""Which card is worth an editor's next decision. No I/O and no clock.

A label settles its card's own offers. It also lifts the model's confidence in offers that have the same first
suggestion and some of the same words, and those that were nearly sure are then answered alone. A cue is a
word or a pair of adjacent words, with the suggestion. Summing by cue estimates that second effect without
comparing any two titles:

    reach(cue)  = sum over its cards of offers * nearness * share
    score(card) = offers + SPILLOVER * novelty * share * sum over its cues of reach^BREADTH * SPENT^dealt(cue)

`share` is 1 / sqrt(the card's cues). `nearness` is the odds of the card's confidence over those of the
threshold. `novelty` falls as the suggested category gains labels. A card's own part of `reach` is left out.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_topcat.desk.cache.tasks import WaitingCard
from stream_topcat.desk.titles import words

SPILLOVER = 3.0
BREADTH = 0.75
SPENT = 0.5
SEASONED_LABELS = 30
FORGET_TURNS = 1_000
"""After so many cards, each cue counts as dealt half as often."""
FAIR_TURN = 5
"""Every so many cards, one comes from the store that has gone longest without."""

_WORDS = 12
_CUES = 2 * _WORDS - 1
_BUCKETS = 1 << 22
"""Cues are hashed into these. Bucket 0 pads a short title, and is never counted."""
_SHORTLIST = 500
_STALE_SHARE = 0.1
_SLOT = np.dtype(
    [
        ("card", "i8"),
        ("store", "i4"),
        ("offers", "i4"),
        ("gives", "i4"),
        ("gets", "f4"),
        ("cues", "i4", _CUES),
    ]
)
_UNIT = 1_000
"""`gives` and `reach` are in thousandths, so that dropping a card takes out exactly what it put in."""


class ModelSummary(NamedTuple):
    """What the ranking uses of the model."""

    threshold: float = math.inf
    labels: Mapping[str, int] = {}
    """By category."""


class Ranking:
    def __init__(self) -> None:
        self._slots = np.zeros(0, _SLOT)
        self._scores = np.zeros(0, np.float32)
        """As last worked out, and 0 for a free slot."""
        self._places: dict[int, int] = {}
        self._free: list[int] = []
        self._reach = np.zeros(_BUCKETS, np.int64)
        self._worth = np.ones(_BUCKETS, np.float32)
        self._stores: dict[str, int] = {}
        self._last_served = np.zeros(0, np.int64)
        self._turn = self._added = 0

    @property
    def cards(self) -> list[int]:
        return list(self._places)

    def add(self, cards: Sequence[WaitingCard], model_summary: ModelSummary) -> None:
        """None of them may be ranked already."""
        places, rows = self._allot(len(cards)), _rows(cards, model_summary)
        self._places.update(zip((card.card for card in cards), places, strict=True))
        rows["store"] = [self._stores.setdefault(card.store, len(self._stores)) for card in cards]
        self._last_served = _grown(self._last_served, len(self._stores))
        self._slots[places] = rows
        self._count(rows, 1)
        self._added += len(cards)
        if self._added > len(self._places) * _STALE_SHARE:
            self._scores, self._added = self._score(self._slots), 0
        else:
            self._scores[places] = self._score(rows)

    def drop(self, cards: Collection[int]) -> None:
        places = [self._places.pop(card) for card in cards if card in self._places]
        self._count(self._slots[places], -1)
        self._slots[places] = self._scores[places] = 0
        self._free += places

    def take(self, without: Collection[int] = ()) -> int | None:
        """Remove and return the card to deal next."""
        scores = self._scores.copy()
        scores[[self._places[card] for card in without if card in self._places]] = 0
        if not scores.any():
            return None
        self._turn += 1
        if self._turn % FAIR_TURN == 0:
            served = np.where(scores > 0, self._last_served[self._slots["store"]], self._turn)
            scores[served > served.min()] = 0
        if self._turn % FORGET_TURNS == 0:
            np.sqrt(self._worth, out=self._worth)
        slot = self._slots[self._best(scores)]
        self._last_served[slot["store"]] = self._turn
        self._worth[slot["cues"]] = np.maximum(self._worth[slot["cues"]] * SPENT, 1e-6)
        self.drop([card := int(slot["card"])])
        return card

    def _best(self, scores: NDArray[np.float32]) -> int:
        """Scores fall as cues are dealt and neighbours leave, so the leaders' are worked out again."""
        places = np.flatnonzero(scores)
        if len(places) > _SHORTLIST:
            places = places[np.argpartition(-scores[places], _SHORTLIST)[:_SHORTLIST]]
        self._scores[places] = self._score(self._slots[places])
        return int(places[self._scores[places].argmax()])

    def _score(self, rows: NDArray[np.void]) -> NDArray[np.float32]:
        cues = rows["cues"]
        others = np.maximum(self._reach[cues] - rows["gives"][:, None], 0, dtype=np.float32) / _UNIT
        spillover = (others**BREADTH * self._worth[cues]).sum(axis=1)
        return (rows["offers"] + SPILLOVER * rows["gets"] * spillover).astype(np.float32)

    def _count(self, rows: NDArray[np.void], sign: int) -> None:
        np.add.at(self._reach, rows["cues"].ravel(), np.repeat(rows["gives"].astype(np.int64) * sign, _CUES))
        self._reach[0] = 0

    def _allot(self, count: int) -> list[int]:
        if (size := len(self._slots)) < (needed := len(self._places) + count):
            self._slots, self._scores = _grown(self._slots, needed), _grown(self._scores, needed)
            self._free += reversed(range(size, len(self._slots)))
        return [self._free.pop() for _ in range(count)]


def _rows(cards: Sequence[WaitingCard], model_summary: ModelSummary) -> NDArray[np.void]:
    rows = np.zeros(len(cards), _SLOT)
    rows["card"], rows["offers"] = [card.card for card in cards], [card.offers for card in cards]
    for cues, card in zip(rows["cues"], cards, strict=True):
        found = _cues(card)
        cues[: len(found)] = found
    share = 1 / np.sqrt(np.maximum(np.count_nonzero(rows["cues"], axis=1), 1))
    confidence = np.nan_to_num([card.confidence for card in cards]).clip(0, 0.999)
    threshold = min(model_summary.threshold, 0.99)
    nearness = np.minimum(confidence / (1 - confidence) * (1 - threshold) / threshold, 1)
    labels = np.array([model_summary.labels.get(card.category, 0) for card in cards])
    rows["gives"] = np.minimum(rows["offers"], 1 << 20) * nearness * share * _UNIT
    rows["gets"] = share / np.sqrt(1 + labels / SEASONED_LABELS)
    return rows


def _cues(card: WaitingCard) -> list[int]:
    leading = words(card.title)[:_WORDS]
    texts = dict.fromkeys([*leading, *map(" ".join, pairwise(leading))])
    return [xxh3_64_intdigest(f"{card.category}\n{text}".encode()) % _BUCKETS for text in texts]


def _grown(array: NDArray, size: int) -> NDArray:
    """With room for at least `size` items. The new ones are zero."""
    if size <= len(array):
        return array
    return np.concatenate([array, np.zeros(max(size - len(array), len(array) // 4), array.dtype)])
