"""Which card is worth an editor's next decision. No I/O and no clock.

A label settles its card's own offers, and it teaches the model about titles that resemble it. Each card has
`CUES` MinHash bands, and two cards share one with a probability that rises with the share of words that
their titles have in common. The open offers behind a card's cues, averaged, therefore estimate how many
its label will reach, without comparing any two titles.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.desk.titles import short_hash, words

CUES = 16
WORDS_IN_A_CUE = 2
BUCKETS = 1 << 22
SHORTLIST = 500
STALE_SHARE = 0.02
FAIR_TURN = 5
"""Every so many cards, one comes from the store that has gone longest without."""

_MIXERS = np.random.default_rng(0).integers(0, 1 << 64, (CUES, WORDS_IN_A_CUE), np.uint64) | np.uint64(1)
_SLOT = np.dtype([("card", np.int64), ("offers", np.int32), ("store", np.int32), ("cues", np.int32, CUES)])


class Waiting(NamedTuple):
    card: int
    title: str
    store: str
    offers: int
    category: str
    """The model's first suggestion."""
    confidence: float


class Ranking:
    def __init__(self) -> None:
        self._slots = np.zeros(0, _SLOT)
        self._scores = np.zeros(0, np.float32)
        """As last worked out, and 0 for a free slot."""
        self._places: dict[int, int] = {}
        self._free: list[int] = []
        self._reach = np.zeros(BUCKETS, np.int32)
        """The open offers behind each cue."""
        self._changes = 0
        self._stores: dict[str, int] = {}
        self._last_served = np.zeros(0, np.int64)
        self._turn = 0

    def add(self, cards: Sequence[Waiting]) -> None:
        """None of them may be ranked already."""
        if not cards:
            return
        places = self._allot(len(cards))
        self._places.update(zip((card.card for card in cards), places, strict=True))
        stores = [self._stores.setdefault(card.store, len(self._stores)) for card in cards]
        self._last_served = _grown(self._last_served, len(self._stores))
        rows = np.zeros(len(cards), _SLOT)
        rows["card"], rows["offers"] = [card.card for card in cards], [card.offers for card in cards]
        rows["store"], rows["cues"] = stores, _cues(cards)
        self._slots[places] = rows
        self._count(rows, 1)
        self._scores[places] = self._score(rows)

    def drop(self, cards: Collection[int]) -> None:
        places = [self._places.pop(card) for card in cards if card in self._places]
        self._count(self._slots[places], -1)
        self._slots["offers"][places] = self._scores[places] = 0
        self._free += places

    def take(self, without: Collection[int] = ()) -> int | None:
        """Remove and return the card to deal next."""
        if self._changes > len(self._places) * STALE_SHARE:
            self._scores, self._changes = self._score(self._slots), 0
        scores = self._scores.copy()
        scores[[self._places[card] for card in without if card in self._places]] = 0
        if not scores.any():
            return None
        self._turn += 1
        if self._turn % FAIR_TURN == 0:
            served = np.where(scores > 0, self._last_served[self._slots["store"]], self._turn)
            scores[served > served.min()] = 0
        place = self._best(scores)
        self._last_served[self._slots["store"][place]] = self._turn
        card = int(self._slots["card"][place])
        self.drop([card])
        return card

    def _best(self, scores: NDArray[np.float32]) -> int:
        """Scores go stale as neighbours leave, so the leaders' are worked out again."""
        places = np.flatnonzero(scores)
        if len(places) > SHORTLIST:
            places = places[np.argpartition(-scores[places], SHORTLIST)[:SHORTLIST]]
        self._scores[places] = self._score(self._slots[places])
        return int(places[self._scores[places].argmax()])

    def _score(self, rows: NDArray[np.void]) -> NDArray[np.float32]:
        own = rows["offers"]
        others = self._reach[rows["cues"]].mean(axis=1, dtype=np.float32) - own
        return np.where(own > 0, own + others, 0).astype(np.float32)

    def _count(self, rows: NDArray[np.void], sign: int) -> None:
        np.add.at(self._reach, rows["cues"].ravel(), np.repeat(sign * rows["offers"], CUES))
        self._changes += len(rows)

    def _allot(self, count: int) -> list[int]:
        if (size := len(self._slots)) < (needed := len(self._places) + count):
            self._slots, self._scores = _grown(self._slots, needed), _grown(self._scores, needed)
            self._free += reversed(range(size, len(self._slots)))
        return [self._free.pop() for _ in range(count)]


def _grown(array: NDArray, size: int) -> NDArray:
    """With room for at least `size` items. The new ones are zero."""
    if size <= len(array):
        return array
    return np.concatenate([array, np.zeros(max(size - len(array), len(array) // 4), array.dtype)])


def _cues(cards: Sequence[Waiting]) -> NDArray[np.int32]:
    titles = [words(card.title) or [card.title] for card in cards]
    hashes = np.array([short_hash(word.encode()) for title in titles for word in title], np.uint64)
    starts = np.cumsum([0, *map(len, titles[:-1])])
    cues = np.zeros((len(cards), CUES), np.int32)
    for cue, mixers in enumerate(_MIXERS):
        least = sum(np.minimum.reduceat(hashes * mixer, starts) for mixer in mixers)
        cues[:, cue] = least % BUCKETS
    return cues
