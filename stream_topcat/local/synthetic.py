"""Any number of synthetic offers, for the demo, tests and benchmarks. No product or brand in them is real.

Accuracy on them says nothing about accuracy on real offers. They only share their difficulties:
a long tail of categories, vague titles, titles that name another product, typing errors and some wrong
labels.
"""

import csv
import itertools
import math
import random
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from stream_topcat.records import Offer

_STORES = [f"shop-{letter}" for letter in "abcdefghijkl"]
_COLOURS = ["black", "white", "grey", "blue", "red", "green", "classic", "premium", "new", "value"]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_BLOCK = 1_000
"""Offers are drawn in blocks, each from its own seed, so that a stream can start anywhere."""

_VAGUE = 0.16
_HINTED = 0.6
_NAMES_ANOTHER = 0.06
_MISTYPED = 0.05
_MISLABELLED = 0.01
_UNPRICED = 0.03


class _Group(NamedTuple):
    path: str
    price: float
    vague_nouns: list[str]
    words: list[str]
    brands: list[str]
    members: list[_Category]


class _Category(NamedTuple):
    path: str
    price: float
    nouns: list[str]
    hints: list[str]
    group: _Group


class SyntheticOffers:
    """The first 48 categories are in English, and any others in invented words."""

    def __init__(self, categories: int = 48, seed: int = 0) -> None:
        self._seed = seed
        chance = random.Random(seed)
        rows = itertools.chain(_written_rows(), _invented_rows(chance))
        self._categories = list(itertools.islice(_categories(rows, chance), categories))
        self.paths = [category.path for category in self._categories]
        ranks = [0, *chance.sample(range(1, categories), categories - 1)]
        self._popularity = list(itertools.accumulate((rank + 3) ** -0.7 for rank in ranks))

    def labelled(self, count: int, start: int = 0) -> Iterator[tuple[Offer, str]]:
        """Offers number `start` onwards, each with its category. A number always gives the same offer."""
        first, skipped = divmod(start, _BLOCK)
        offers = itertools.chain.from_iterable(map(self._block, itertools.count(first)))
        return itertools.islice(offers, skipped, skipped + count)

    def write_csv(self, path: Path, count: int, start: int = 0) -> None:
        """A labelled file, with every fifth offer marked `test`."""
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "title", "price", "store", "category", "split"])
            for number, (offer, category) in enumerate(self.labelled(count, start), start):
                split = "test" if number % 5 == 4 else "train"
                writer.writerow([offer.offer_id, offer.title, offer.price, offer.store, category, split])

    def _block(self, block: int) -> Iterator[tuple[Offer, str]]:
        chance = random.Random(f"{self._seed}/{block}")
        categories = chance.choices(self._categories, cum_weights=self._popularity, k=_BLOCK)
        for number, category in enumerate(categories, block * _BLOCK):
            price = math.floor(category.price * chance.lognormvariate(0, 0.5)) + 0.99
            offer = Offer(
                _title(category, chance),
                None if chance.random() < _UNPRICED else round(price, 2),
                chance.choice(_STORES),
                str(number),
            )
            label = chance.choice(category.group.members) if chance.random() < _MISLABELLED else category
            yield offer, label.path


def _title(category: _Category, chance: random.Random) -> str:
    draw, group = chance.random, category.group

    def pick(words: list[str]) -> str:
        return words[int(draw() * len(words))]  # three times as fast as `chance.choice`

    noun = pick(group.vague_nouns if draw() < _VAGUE else category.nouns)
    if draw() < _MISTYPED:
        dropped = chance.randrange(len(noun))
        noun = noun[:dropped] + noun[dropped + 1 :]
    words = [pick(group.words), pick(category.hints) if draw() < _HINTED else pick(_COLOURS)]
    words.insert(int(draw() * 3), noun)
    if draw() < _NAMES_ANOTHER:
        words += ["with", pick(chance.choice(group.members).nouns)]
    return f"{pick(group.brands)} {' '.join(words)} {pick(_SYLLABLES).upper()}{int(draw() * 990) + 10}"


def _categories(rows: Iterator[list[str]], chance: random.Random) -> Iterator[_Category]:
    """Rows are those of `synthetic.txt`: a group has four fields, and each of its categories three."""
    for name, *fields in rows:
        nouns, words = fields[-2].split(", "), fields[-1].split()
        if len(fields) == 3:
            brands = [_word(chance).title() for _ in range(8)]
            group = _Group(name, float(fields[0]), nouns, words, brands, [])
        else:
            price = group.price * chance.lognormvariate(0, 0.4)
            group.members.append(_Category(f"{group.path} > {name}", price, nouns, words, group))
            yield group.members[-1]


def _written_rows() -> Iterator[list[str]]:
    lines = resources.files(__package__).joinpath("synthetic.txt").read_text("utf-8").splitlines()
    return (line.strip().split(" | ") for line in lines if line and not line.startswith("#"))


def _invented_rows(chance: random.Random) -> Iterator[list[str]]:
    def words(count: int, separator: str = " ") -> str:
        return separator.join(_word(chance) for _ in range(count))

    for number in itertools.count():
        path = f"Department {number // 20 + 1} > {words(1).title()} {number + 1}"
        yield [path, str(chance.lognormvariate(3.5, 1)), words(3, ", "), words(6)]
        for name in dict.fromkeys(words(8).split()):
            yield [name.title(), f"{name}, {words(2, ', ')}", words(4)]


def _word(chance: random.Random) -> str:
    return "".join(chance.choices(_SYLLABLES, k=chance.choice((3, 3, 4))))
