"""Which rules an offer meets.

Each rule is filed under one *anchor*, a hash of something that every offer that meets it has: a word, a
store's category, a brand, a store. An offer looks up its own few anchors, so the number of rules hardly
counts.
"""

from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.columns import STORE_CATEGORY, TITLE, OfferColumns
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import Integers, Key, Keys, Record, Records, find, i64, mix, u64
from stream_topcat.model.features.characters import next_level, text_of
from stream_topcat.model.features.words import WORD_READ, Symbols, Words, cut, fold
from stream_topcat.model.labels.ledger import brand_key
from stream_topcat.records import MAX_FIELD_CHARS, MAX_TITLE_CHARS

BY_WORD, BY_STORE_CATEGORY, BY_BRAND, BY_STORE, BY_CATEGORY, BY_NOTHING = range(6)
"""The kinds of anchor."""
_SYMBOLS = 3 * MAX_TITLE_CHARS
"""A character folds into at most three."""

CONDITIONS = np.dtype(
    [
        ("store", "u8"),  # these four are keys, and 0 is no condition
        ("brand", "u8"),
        ("store_category", "u8"),
        ("store_branch", "u8"),
        ("min_price", "f8"),  # both infinite if there is no condition on the price
        ("max_price", "f8"),
        ("phrases", "i4"),  # where its lists start in `terms`: phrases that the title has,
        ("banned", "i4"),  # phrases that it lacks, each of both ended by a 0,
        ("categories", "i4"),  # and the sorted numbers of the categories that it applies in, if not in all
        ("end", "i4"),
    ]
)
ANCHOR = np.dtype([("key", "u8"), ("start", "i4"), ("end", "i4")])


class Reader(NamedTuple):
    """Room to read one offer. Rules read all of a title, and the model only its start."""

    folding: Integers
    cases: Integers
    symbols: Symbols
    words: Words
    levels: Keys
    """Of each start of the store's category."""

    @classmethod
    def of(cls, folding: Integers, cases: Integers) -> Reader:
        room = (
            np.zeros(_SYMBOLS + 8, np.int64),
            np.zeros(_SYMBOLS, WORD_READ),
            np.zeros(MAX_FIELD_CHARS, np.uint64),
        )
        return cls(folding, cases, *room)


class RuleIndex(NamedTuple):
    conditions: Records
    """Of the rules, from the lowest in rank."""
    terms: Keys
    anchors: Records
    """A hash table of spans in `filed`."""
    filed: Integers
    """Places in `conditions`."""
    kinds: int
    """A bit for each kind of anchor in use."""
    reads_words: bool


@subroutine
def anchor(kind: int, key: Key, store: Key) -> Key:
    return mix(mix(u64(kind), key), store)


@subroutine
def read_words(reader: Reader, offers: OfferColumns, offer: int) -> int:
    symbols = fold(text_of(offers, offer, i64(TITLE)), reader.folding, reader.symbols, i64(_SYMBOLS))
    words = cut(reader.symbols[:symbols], reader.words, True)
    for word in reader.words[:words]:
        word.key |= u64(1)
    return words


@subroutine
def read_levels(reader: Reader, offers: OfferColumns, offer: int) -> int:
    path, at, n = text_of(offers, offer, i64(STORE_CATEGORY)), i64(0), 0
    while at < len(path) and n < len(reader.levels):
        reader.levels[n], at = next_level(reader.levels[n - 1] if n else u64(1), path, at, reader.cases)
        n += reader.levels[n] != 0
    return n


@subroutine
def _count_phrases(terms: Keys, words: Words) -> tuple[int, int]:
    """How many phrases there are, and how many of them the words have."""
    start = phrases = found = 0
    for end in range(len(terms)):
        if terms[end] == 0:
            for first in range(len(words) - (end - start) + 1):
                same = 0
                while start + same < end and words[first + same].key == terms[start + same]:
                    same += 1
                if start + same == end:
                    found += 1
                    break
            start, phrases = end + 1, phrases + 1
    return phrases, found


@subroutine
def _has(keys: Keys, key: Key) -> bool:
    found = False
    for one in keys:
        found |= one == key
    return found


@subroutine
def _meets(
    rule: Record, terms: Keys, words: Words, levels: Keys, brand: Key, price: float, row: Record
) -> bool:
    if (rule.store and rule.store != row.store_key) or (rule.brand and rule.brand != brand):
        return False
    if rule.store_category and not (len(levels) and levels[-1] == rule.store_category):
        return False
    if rule.store_branch and not _has(levels, rule.store_branch):
        return False
    if (
        rule.min_price > -np.inf or rule.max_price < np.inf
    ) and not rule.min_price <= price <= rule.max_price:
        return False
    if rule.categories < rule.end and not _has(terms[rule.categories : rule.end], u64(row.categories[0])):
        return False
    wanted, found = _count_phrases(terms[rule.phrases : rule.banned], words)
    return found == wanted and not _count_phrases(terms[rule.banned : rule.categories], words)[1]


@subroutine
def _nth_anchor(n: int, words: Words, levels: Keys, brand: Key, row: Record) -> tuple[int, Key, Key]:
    """An offer has an anchor for each word, two for each level of its store's category, and four more."""
    if n < len(words):
        return BY_WORD, words[n].key, u64(0)
    n -= len(words)
    if n < 2 * len(levels):
        return BY_STORE_CATEGORY, levels[n // 2], row.store_key if n % 2 else u64(0)
    kind = BY_BRAND + n - 2 * len(levels)
    key = brand if kind == BY_BRAND else row.store_key if kind == BY_STORE else u64(row.categories[0])
    return kind, key if kind != BY_NOTHING else u64(0), u64(0)


@kernel
def match(
    index: RuleIndex, reader: Reader, offers: OfferColumns, sheet: Sheet, best: Integers, met: Integers
) -> None:
    """For each offer that no editor decided itself, `best` gets the place of the highest rule that it meets,
    or -1.

    Unless it is empty, `met` counts the offers that meet each rule, decided or not, in its first column.
    """
    for offer in range(len(sheet)):
        row, best[offer] = sheet[offer], -1
        if row.own and not len(met):
            continue
        words = reader.words[: read_words(reader, offers, offer) if index.reads_words else 0]
        levels, brand = (
            reader.levels[: read_levels(reader, offers, offer)],
            brand_key(offers, offer, reader.cases),
        )
        for n in range(len(words) + 2 * len(levels) + 4):
            kind, key, store = _nth_anchor(n, words, levels, brand, row)
            if not index.kinds >> kind & 1:
                continue
            span = find(index.anchors, anchor(kind, key, store))
            for place in index.filed[span.start : span.end]:
                counting = len(met) > 0 and met[place, 1] != offer + 1
                if (place > best[offer] or counting) and _meets(
                    index.conditions[place], index.terms, words, levels, brand, offers.prices[offer], row
                ):
                    best[offer] = -1 if row.own else max(best[offer], place)
                    if counting:
                        met[place, 0], met[place, 1] = met[place, 0] + 1, offer + 1


@kernel
def list_keys(reader: Reader, offers: OfferColumns, keys: Keys) -> int:
    """For each offer: its brand's key, its store category's, the depth of that, its words' keys, and a 0."""
    n = 0
    for offer in range(len(offers.prices)):
        depth = read_levels(reader, offers, offer)
        keys[n], keys[n + 2] = brand_key(offers, offer, reader.cases), depth
        keys[n + 1] = reader.levels[depth - 1] if depth else u64(0)
        n += 3
        for word in reader.words[: read_words(reader, offers, offer)]:
            keys[n], n = word.key, n + 1
        keys[n], n = 0, n + 1
    return n


@kernel
def hash_anchors(parts: Keys, keys: Keys) -> None:
    for i in range(len(keys)):
        keys[i] = anchor(i64(parts[i, 0]), parts[i, 1], parts[i, 2])
