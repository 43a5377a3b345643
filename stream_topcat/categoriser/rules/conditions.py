"""From rules as people write them to the index that `matching` reads."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.rules import matching
from stream_topcat.categoriser.rules.matching import ANCHOR, CONDITIONS, Reader, RuleIndex
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model.arithmetic import hash_table
from stream_topcat.model.labels.book import store_hashes
from stream_topcat.records import MAX_FIELD_CHARS, Effect, Offer, Rule

MAX_RULE_WORDS = 100
_TEXTS = (
    "category", "words", "phrase", "without_words", "without_phrase", "store",
    "store_category", "store_branch", "brand", "id", "editor",
)  # fmt: skip

type _Phrase = list[int]


class _Read(NamedTuple):
    brand: int
    path: int
    depth: int
    words: _Phrase


class Conditions(NamedTuple):
    """A rule's conditions as keys. 0 is no condition."""

    store: int
    brand: int
    store_category: int
    store_branch: int
    min_price: float
    max_price: float
    phrases: list[_Phrase]
    banned: list[_Phrase]
    rank: tuple[bool, int, int]
    """Whether it is on words, how many conditions it has, and how narrow its store's category is."""

    @classmethod
    def of(cls, rule: Rule, reader: Reader) -> Conditions:
        """Raises `Refused` if a condition is empty once it is folded, or past a limit."""
        _check_sizes(rule)
        wanted, unwanted = (
            _phrases(rule.words, rule.phrase),
            _phrases(rule.without_words, rule.without_phrase),
        )
        fields = [
            Offer("", brand=rule.brand, store_category=rule.store_category),
            Offer("", store_category=rule.store_branch),
        ]
        exact, branch, *texts = _read(reader, [*fields, *map(Offer, wanted + unwanted)])
        for text, read in zip(wanted + unwanted, texts, strict=True):
            if not read.words:
                raise Refused(f"{text!r} has no letter or digit, and rules match only those")
        words = [read.words for read in texts]
        if sum(map(len, words)) > MAX_RULE_WORDS:
            raise Refused(f"a rule is limited to {MAX_RULE_WORDS} words")
        keys = store_hashes([rule.store])[0] if rule.store else 0, exact.brand, exact.path, branch.path
        prices = rule.min_price, rule.max_price
        size = sum(map(len, words)) + sum(map(bool, keys)) + (prices != (None, None))
        if not size and rule.effect is not Effect.NEVER_AUTO:
            raise Refused("a rule needs a condition: words, a store, a store's category, a brand or a price")
        low, high = (
            end if price is None else price for price, end in zip(prices, (-math.inf, math.inf), strict=True)
        )
        rank = bool(wanted), size, MAX_FIELD_CHARS if exact.path else branch.depth
        return cls(*keys, low, high, words[: len(wanted)], words[len(wanted) :], rank)


def _check_sizes(rule: Rule) -> None:
    for name in _TEXTS:
        if len(getattr(rule, name)) > MAX_FIELD_CHARS:
            raise Refused(f"a rule's {name} is limited to {MAX_FIELD_CHARS:,} characters")
    prices = [price for price in (rule.min_price, rule.max_price) if price is not None]
    if not all(map(math.isfinite, prices)) or prices != sorted(prices):
        raise Refused("a rule's prices must be numbers, and the lowest no more than the highest")


def _phrases(words: str, phrase: str) -> list[str]:
    """Each word is a phrase too, as "e-liquid" is two words to the model."""
    return [word for word in words.split() if any(map(str.isalnum, word)) or word == words.strip()] + (
        [phrase] if phrase.strip() else []
    )


def _read(reader: Reader, offers: list[Offer]) -> list[_Read]:
    columns = OfferColumns.of(offers)
    keys = np.empty(3 * len(columns.data) + 4 * len(offers), np.uint64)
    flat, found, at = keys[: matching.list_keys(reader, columns, keys)].tolist(), [], 0
    while at < len(flat):
        end = flat.index(0, at + 3)
        found.append(_Read(flat[at], flat[at + 1], flat[at + 2], flat[at + 3 : end]))
        at = end + 1
    return found


def build_index(rules: Sequence[tuple[Conditions, Sequence[int]]]) -> RuleIndex:
    """The rules come lowest in rank first, each with the categories that it applies in, or none for all."""
    rows, terms, anchors, filed = [], list[int](), [], []
    uses = Counter(word for rule, _ in rules for phrase in rule.phrases for word in phrase)
    for place, (rule, categories) in enumerate(rules):
        starts = []
        for phrases in (rule.phrases, rule.banned):
            starts.append(len(terms))
            terms += [term for phrase in phrases for term in (*phrase, 0)]
        rows.append((*rule[:6], *starts, len(terms), len(terms) + len(categories)))
        terms += categories
        for parts in _anchors(rule, categories, uses):
            anchors.append(parts)
            filed.append(place)
    keys = np.empty(len(anchors), np.uint64)
    matching.hash_anchors(np.array(anchors, np.uint64).reshape(-1, 3), keys)
    distinct, sizes = np.unique(keys, return_counts=True)
    spans = np.rec.fromarrays([distinct, sizes.cumsum() - sizes, sizes.cumsum()], dtype=ANCHOR)
    return RuleIndex(
        np.array(rows, CONDITIONS),
        np.array(terms, np.uint64),
        hash_table(np.array(spans.tolist(), ANCHOR), len(spans)),
        np.array(filed, np.int32)[np.argsort(keys, kind="stable")],
        sum({1 << kind for kind, _, _ in anchors}),
        any(rule.phrases or rule.banned for rule, _ in rules),
    )


def _anchors(rule: Conditions, categories: Sequence[int], uses: Counter[int]) -> list[tuple[int, int, int]]:
    """The narrowest that the rule has. Of its words, that is the one that fewest other rules share."""
    if rule.phrases:
        return [
            (
                matching.BY_WORD,
                min((word for phrase in rule.phrases for word in phrase), key=uses.__getitem__),
                0,
            )
        ]
    if path := rule.store_category or rule.store_branch:
        return [(matching.BY_STORE_CATEGORY, path, rule.store)]
    if rule.brand or rule.store:
        return [(matching.BY_BRAND, rule.brand, 0) if rule.brand else (matching.BY_STORE, rule.store, 0)]
    return [(matching.BY_CATEGORY, category, 0) for category in categories] or [(matching.BY_NOTHING, 0, 0)]
