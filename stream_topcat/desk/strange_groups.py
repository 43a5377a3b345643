"""Groups of strange offers that look like a missing category. No I/O and no clock.

A word is telling if many strange offers have it, and few others. The offers of one missing category also
tend to be mistaken for the same known one, which those of a brand or a colour do not. So groups are taken
in turn, each from the cards that are left, by

    score(word) = its strange cards * their share of all offers with it * the share with one first suggestion
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stream_topcat.desk.cache.tasks import WaitingCard
from stream_topcat.desk.titles import words

FEWEST_CARDS = 5
LEAST_SHARE = 0.2
"""Of all the offers with a telling word, so many are strange."""
MOST_GROUPS = 12
_CANDIDATES = 300
_WORDS_SHOWN = 4


class StrangeGroup(NamedTuple):
    words: list[str]
    """All its titles have the first, and most of them have the others."""
    cards: list[WaitingCard]
    """The most typical first."""
    nearest: str
    """The category that the model suggests most often for them."""

    @property
    def offers(self) -> int:
        return sum(card.offers for card in self.cards)


def strange_groups(
    cards: Sequence[WaitingCard], offers_with: Callable[[str, int], int]
) -> list[StrangeGroup]:
    """Best first. `offers_with(word, most)` counts the live offers with a word, and may stop at `most`."""
    said = {card: set(filter(_could_tell, words(card.title))) for card in cards}
    holders = defaultdict[str, set[WaitingCard]](set)
    for card, its_words in said.items():
        for word in its_words:
            holders[word].add(card)
    shares = {}
    for word in sorted(holders, key=lambda word: (-len(holders[word]), word))[:_CANDIDATES]:
        strange = sum(card.offers for card in holders[word])
        share = strange / max(offers_with(word, int(strange / LEAST_SHARE) + 1), strange)
        if share >= LEAST_SHARE:
            shares[word] = share

    groups, left = list[StrangeGroup](), set(cards)
    while len(groups) < MOST_GROUPS:
        held = {word: some for word in shares if len(some := holders[word] & left) >= FEWEST_CARDS}
        if not held:
            break
        best = max(held, key=lambda word: shares[word] * _nearest(held[word])[1])
        members = held[best]
        counts = Counter(word for card in members for word in said[card])
        usual = [word for word in shares if word != best and 2 * counts[word] > len(members)]
        typical = sorted(members, key=lambda c: (-sum(counts[w] for w in said[c]) / len(said[c]), c.title))
        groups.append(StrangeGroup([best, *usual][:_WORDS_SHOWN], typical, _nearest(members)[0]))
        left -= members
    return groups


def _could_tell(word: str) -> bool:
    """Sizes, units and codes name no kind of product."""
    return not any(map(str.isdigit, word)) and (len(word) > 2 or ord(word[0]) >= 0x3040)


def _nearest(cards: set[WaitingCard]) -> tuple[str, int]:
    return max(Counter(card.category for card in cards).items(), key=lambda item: item[::-1])
