"""Category names as knowledge: they suggest the categories that labels have taught little or nothing about.

    match(c) = cosine of the TF-IDF character n-grams of the title and of the last two names of c's path
    share(c) ∝ exp(NAME_SHARPNESS × match(c)) × reliance(c) × (1 + NAME_SIBLINGS × P(c's parent))
    reliance(c) = NAME_LABELS / (NAME_LABELS + c's labels) × (1 + NAME_POPULARITY × log(1 + c's labels))

Those shares divide what the model leaves to "none of these", and what it cannot know that it has never seen.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_topcat.columns import TITLE, OfferColumns
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import (
    Floats,
    Integers,
    Keys,
    Records,
    f32,
    find,
    hash_table,
    i64,
    mix,
    roll,
    u64,
)
from stream_topcat.model.features.characters import BLANK, text_of
from stream_topcat.model.features.extraction import Extractor
from stream_topcat.model.features.text import CODE_BITS, IDEOGRAPH, SPACE
from stream_topcat.model.features.words import fold_start
from stream_topcat.records import Offer
from stream_topcat.taxonomy import Category, Taxonomy, leaf_name, parent_path

_GRAM = np.dtype([("key", "u8"), ("start", "i4"), ("end", "i4"), ("idf", "f4")])
_POSTING = np.dtype([("category", "i4"), ("weight", "f4")])
_SHORTEST, _LONGEST = p.NAME_GRAMS[0], p.NAME_GRAMS[-1]
_MOST_GRAMS = _LONGEST * (p.MAX_CHARS + 8)


class NameIndex(NamedTuple):
    grams: Records
    """A hash table of spans in `postings`."""
    postings: Records
    parents: Integers
    """A number for each category's parent."""
    reliance: Floats
    """On its name, for each category; 0 unless it is live."""
    total_reliance: float
    unseen: float
    """The share of offers in categories that labels have not taught."""
    matches: Floats
    """Room for one offer, left zeroed."""
    touched: Integers
    keys: Keys


class NameMatcher:
    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self.index: NameIndex | None = None
        """None unless so many categories lack labels that names are worth their time."""
        self._live: list[Category] = []
        self._numbers: Integers = np.zeros(0, np.int64)
        self._index: NameIndex | None = None
        self._revision = -1

    def refresh(self, taxonomy: Taxonomy, labels: Integers) -> None:
        if self._revision != taxonomy.revision:
            self._live, self._revision, self._index = list(taxonomy), taxonomy.revision, None
            self._numbers = np.array([category.number for category in self._live], np.int64)
        reliance, labels = np.zeros(len(labels), np.float32), labels[self._numbers]
        popularity = 1 + p.NAME_POPULARITY * np.log1p(labels)
        reliance[self._numbers] = popularity * p.NAME_LABELS / (p.NAME_LABELS + labels)
        unseen = min(p.UNSEEN_PER_SINGLETON * ((labels == 1).sum() + 1) / (labels.sum() + 1), p.MOST_UNSEEN)
        self.index = None
        if len(labels) and max(unseen, (labels == 0).mean()) > p.NAMED_SHARE:
            self._index = self._index or self._build(reliance)
            self.index = self._index._replace(
                reliance=reliance, total_reliance=float(reliance.sum()), unseen=float(unseen)
            )

    def _build(self, reliance: Floats) -> NameIndex:
        paths, size = [category.path for category in self._live], len(reliance)
        names = OfferColumns.of([Offer(leaf_name(path)) for path in (*paths, *map(parent_path, paths))])
        most = _LONGEST * (3 * len(names.data) + 2 * len(names.prices)) + _MOST_GRAMS
        keys, owners = np.empty(most, np.uint64), np.empty(most, np.int64)
        n = _list_grams(self._extractor, names, keys, owners)
        distinct, grams = np.unique(keys[:n], return_inverse=True)
        pairs, places = np.unique(grams * size + self._numbers[owners[:n] % len(paths)], return_inverse=True)
        grams, categories = np.divmod(pairs, size)
        sizes = np.bincount(grams, minlength=len(distinct))
        idf = 1 + np.log((1 + len(paths)) / (1 + sizes))
        weights = np.bincount(places, np.where(owners[:n] < len(paths), 1, p.NAME_PARENT_WEIGHT)) * idf[grams]
        postings, table = np.zeros(len(pairs), _POSTING), np.zeros(len(distinct), _GRAM)
        postings["category"] = categories
        postings["weight"] = weights / np.sqrt(np.bincount(categories, weights**2))[categories]
        table["key"], table["start"], table["end"], table["idf"] = (
            distinct,
            sizes.cumsum() - sizes,
            sizes.cumsum(),
            idf,
        )
        room = np.zeros(size, np.float32), np.zeros(size + 1, np.int32), np.zeros(_MOST_GRAMS, np.uint64)
        parents = np.zeros(size, np.int64)
        parents[self._numbers] = np.unique(list(map(parent_path, paths)), return_inverse=True)[1]
        return NameIndex(hash_table(table, len(table)), postings, parents, reliance, 0.0, 0.0, *room)


@subroutine
def _grams(extractor: Extractor, offers: OfferColumns, offer: int, keys: Keys) -> int:
    """The runs within each word and the gaps around it. Two ideographs are a run too."""
    symbols, n = extractor.symbols, 0
    length = fold_start(text_of(offers, offer, i64(TITLE)), extractor.folding, symbols)
    for start in range(length):
        key = u64(0)
        for at in range(start, min(start + _LONGEST, length)):
            gap, size = symbols[at] >> CODE_BITS == SPACE, at - start + 1
            key = roll(key, BLANK if gap else symbols[at])
            if size >= _SHORTEST or (
                size == 2 and symbols[start] >> CODE_BITS == symbols[at] >> CODE_BITS == IDEOGRAPH
            ):
                keys[n], n = mix(key, size), n + 1
            if gap and at > start:
                break
    return n


@kernel
def _list_grams(extractor: Extractor, names: OfferColumns, keys: Keys, owners: Integers) -> int:
    n = 0
    for name in range(len(names.prices)):
        for _ in range(_grams(extractor, names, name, keys[n:])):
            owners[n], n = name, n + 1
    return n


@subroutine
def _match(index: NameIndex, grams: int) -> tuple[int, float]:
    """Sum each category's match. Returns how many have any, and the scale that makes cosines of the sums."""
    n, squares = 0, f32(p.NAME_SHRINKAGE)
    for key in index.keys[:grams]:
        gram = find(index.grams, key)
        squares += gram.idf * gram.idf
        for posting in index.postings[gram.start : gram.end]:
            index.touched[n] = posting.category
            n += index.matches[posting.category] == 0
            index.matches[posting.category] += gram.idf * posting.weight
    return n, 1 / math.sqrt(squares)


@subroutine
def _raise(categories: Integers, probabilities: Floats, category: int, chance: float) -> None:
    """Add to a category's probability, and keep the list sorted."""
    at = len(categories) - 1
    for place in range(len(categories)):
        if categories[place] == category:
            at, chance = place, chance + probabilities[place]
    if chance > probabilities[at]:
        while at > 0 and probabilities[at - 1] < chance:
            categories[at], probabilities[at] = categories[at - 1], probabilities[at - 1]
            at -= 1
        categories[at], probabilities[at] = category, chance


@subroutine
def suggest(
    index: NameIndex,
    extractor: Extractor,
    offers: OfferColumns,
    offer: int,
    categories: Integers,
    probabilities: Floats,
) -> None:
    """Change an offer's best categories, which are sorted and padded with -1, and their probabilities."""
    none, seen = f32(1), f32(1 - index.unseen)
    for given in probabilities:
        none -= given
    left = index.unseen + p.NAME_ODDS * none * seen
    if left < p.NAME_LEAST_DOUBT:
        return
    n, scale = _match(index, _grams(extractor, offers, offer, index.keys))
    total = index.total_reliance + p.NAME_NO_MATCH
    for category in index.touched[:n]:
        near = f32(0)
        for place, candidate in enumerate(categories):
            near += probabilities[place] * f32(index.parents[candidate] == index.parents[category])
        odds = index.reliance[category] * math.exp(f32(p.NAME_SHARPNESS * scale * index.matches[category]))
        odds *= f32(1) + f32(p.NAME_SIBLINGS) * near
        index.matches[category], total = odds, total + odds - index.reliance[category]
    for place in range(len(probabilities)):
        probabilities[place] = seen * probabilities[place] ** f32(1 + p.UNSEEN_POWER * index.unseen)
    for category in index.touched[:n]:
        chance, index.matches[category] = f32(left / total * index.matches[category]), 0
        _raise(categories, probabilities, i64(category), chance)
