"""From an offer's bytes to the keys of its features."""

import math
from typing import NamedTuple

import numpy as np

from stream_topcat import columns as fields
from stream_topcat.columns import OfferColumns
from stream_topcat.jit import inlined, kernel, subroutine
from stream_topcat.model.arithmetic import Bytes, Integers, Key, Keys, Records, i64, mix, mix_all, u64
from stream_topcat.model.features import tables as t
from stream_topcat.model.features.characters import BLANK, text_of
from stream_topcat.model.features.text import CODE_BITS, DIGIT, IDEOGRAPH, LETTER, SYMBOL_BITS, UNSPACED
from stream_topcat.model.features.words import WORD_READ, Symbols, Words, cut, fold_start
from stream_topcat.model.parameters import MAX_CHARS, MAX_WORDS, PAIRED_WORDS, SEGMENT_WORDS

MAX_FEATURES = MAX_CHARS + 7 * MAX_WORDS + 40
_SYMBOLS = MAX_CHARS + 8
"""Room for one folded text. The title's comes first, and then another field's."""

FEATURE = np.dtype(
    [
        ("key", "u8"),
        ("table", "u4"),
        ("start", "u4"),  # the rest describes its row of the count tables, once it has been looked up
        ("length", "u4"),
        ("total", "f4"),
        ("gain", "f4"),
        ("idf", "f4"),
    ],
    align=True,
)
type Features = Records

OPTIONS = np.dtype(
    [
        ("segment_words", "i8"),  # the length of a title's first two segments
        ("cuts_at_digits", "?"),  # whether "mp3" is two words
        ("tables", "u1", (t.TABLES,)),  # which are counted
    ],
    align=True,
)


class Extractor(NamedTuple):
    """What extraction needs: its options (one record), the folding table, and room for one offer."""

    options: Records
    folding: Integers
    symbols: Symbols
    words: Words
    features: Features

    @classmethod
    def of(cls, options: Records, folding: Integers) -> Extractor:
        words, features = np.zeros(MAX_WORDS, WORD_READ), np.zeros(MAX_FEATURES, FEATURE)
        return cls(options, folding, np.zeros(2 * _SYMBOLS, np.int64), words, features)


def every_table() -> Records:
    return np.array([(SEGMENT_WORDS, True, 1)], OPTIONS)


@subroutine
def _put(extractor: Extractor, n: int, table: int, key: Key) -> int:
    extractor.features[n].key = mix(key, table)
    extractor.features[n].table = table
    return n + extractor.options[0].tables[table]


@subroutine
def _word_features(extractor: Extractor, words: Words) -> int:
    """Each word, then each pair of neighbours, then the last word of the first clause."""
    n, last = i64(0), 0
    for word in words:
        n = _put(extractor, n, i64(t.WORD), word.key)
    for i in range(1, len(words)):
        n = _put(extractor, n, i64(t.BIGRAM), mix(words[i - 1].key, words[i].key))
    if len(words):
        while last + 1 < len(words) and not words[last].pause:
            last += 1
        n = _put(extractor, n, i64(t.CLOSING), words[last].prefix)
    return n


@subroutine
def _position_features(extractor: Extractor, words: Words, n: int) -> int:
    for i, word in enumerate(words):
        n = _put(extractor, n, t.FIRST + min(i // extractor.options[0].segment_words, 2), word.key)
        if word.kind == LETTER:
            n = _put(extractor, n, i64(t.PREFIX), word.prefix)
        if i and DIGIT in (word.kind, words[i - 1].kind):
            n = _put(extractor, n, i64(t.SHAPE), mix(words[i - 1].prefix, word.prefix))
        if word.kind != DIGIT and (word.pause or i + 1 == len(words) or words[i + 1].kind == DIGIT):
            n = _put(extractor, n, i64(t.CLAUSE), word.key)
    return _put(extractor, n, i64(t.OPENING), words[0].prefix) if len(words) else n


@subroutine
def _pair_features(extractor: Extractor, words: Words, n: int) -> int:
    """Unordered pairs of prefixes, among the first words that are spelled with letters."""
    paired = 0
    for i, word in enumerate(words):
        if word.kind == LETTER and paired < PAIRED_WORDS:
            paired += 1
            for other in words[:i]:
                if other.kind == LETTER:
                    n = _put(extractor, n, i64(t.PAIR), mix(word.prefix, 0) + mix(other.prefix, 0))
    return n


@subroutine
def _gram_features(extractor: Extractor, symbols: Symbols, words: Words, rare: float, n: int) -> int:
    """Runs of four symbols with no gap inside, or of three that end in an ideograph."""
    for w, word in enumerate(words):
        if word.kind < UNSPACED and extractor.features[w].total > rare:
            continue
        end = words[w + 1].start + 1 if w + 1 < len(words) else len(symbols)
        for i in range(max(word.start + 1, 3), end):
            if symbols[i - 1] != BLANK and symbols[i - 2] != BLANK:
                three = symbols[i] << 2 * SYMBOL_BITS | symbols[i - 1] << SYMBOL_BITS | symbols[i - 2]
                fourth = 0 if symbols[i] >> CODE_BITS == IDEOGRAPH else symbols[i - 3]
                n = _put(extractor, n, i64(t.GRAM), mix(u64(three), fourth))
    return n


@subroutine
def _folded_key(extractor: Extractor, text: Bytes) -> Key:
    """0 if the text has no word."""
    room = extractor.symbols[_SYMBOLS:]
    length = fold_start(text, extractor.folding, room)
    return mix_all(u64(0), room[:length]) if length > 1 else u64(0)


@subroutine
def _context_features(extractor: Extractor, offers: OfferColumns, offer: int, hidden: int, n: int) -> int:
    store = text_of(offers, offer, i64(fields.STORE))
    store_key = mix_all(u64(0), store)
    has_store = len(store) > 0 and not hidden & 1 << t.STORE
    if has_store:
        n = _put(extractor, n, i64(t.STORE), store_key)
    price = price_of(offers, offer, hidden)
    if price:
        half_octave = i64(math.floor(2 * math.log2(price)))
        n = _put(extractor, n, i64(t.PRICE), u64(half_octave))
        if has_store:
            n = _put(extractor, n, i64(t.STORE_PRICE), mix(store_key, half_octave))
    brand = _folded_key(extractor, text_of(offers, offer, i64(fields.BRAND)))
    if brand and not hidden & 1 << t.BRAND:
        n = _put(extractor, n, i64(t.BRAND), brand)
    category = _folded_key(extractor, text_of(offers, offer, i64(fields.STORE_CATEGORY)))
    if category and not hidden & 1 << t.STORE_CATEGORY:
        n = _put(extractor, n, i64(t.STORE_CATEGORY), mix(store_key, category))
        if not hidden & 1 << t.OTHER_STORES_CATEGORY:
            n = _put(extractor, n, i64(t.STORE_CATEGORY), category)
    return n


@subroutine
def price_of(offers: OfferColumns, offer: int, hidden: int) -> float:
    """The price, or 0 if it is missing, absurd or hidden."""
    price = offers.prices[offer]
    return price if 1e-9 < price < 1e15 and not hidden & 1 << t.PRICE else 0.0


@subroutine
def extract_main(extractor: Extractor, offers: OfferColumns, offer: int, hidden: int) -> tuple[int, int, int]:
    """The few features that say most. Returns how many symbols, words and features there are so far.

    `hidden` has a bit for each optional table to leave out.
    """
    symbols = fold_start(text_of(offers, offer, i64(fields.TITLE)), extractor.folding, extractor.symbols)
    words = cut(extractor.symbols[:symbols], extractor.words, extractor.options[0].cuts_at_digits)
    n = _word_features(extractor, extractor.words[:words])
    return symbols, words, _context_features(extractor, offers, offer, hidden, n)


@subroutine
def extract_rest(extractor: Extractor, symbols: int, words: int, n: int, rare: float) -> int:
    """Add the other features after those of `extract_main`, the whole title's last.

    Runs of characters are left out for words whose rows have been read and hold more than `rare` labels.
    Returns how many features there are in all.
    """
    n = _position_features(extractor, extractor.words[:words], n)
    n = _pair_features(extractor, extractor.words[:words], n)
    n = _gram_features(extractor, extractor.symbols[:symbols], extractor.words[:words], rare, n)
    n = _put(extractor, n, i64(t.PRIOR), u64(0))
    return _put(extractor, n, i64(t.TITLE), mix_all(u64(0), extractor.symbols[:symbols]))


@inlined
def extract(extractor: Extractor, offers: OfferColumns, offer: int, hidden: int) -> tuple[Words, Features]:
    """The offer's words and all its features. The words' own features come first."""
    symbols, words, n = extract_main(extractor, offers, offer, hidden)
    return extractor.words[:words], extractor.features[: extract_rest(extractor, symbols, words, n, math.inf)]


class FeatureList(NamedTuple):
    """The features of several offers, end to end."""

    offers: Integers
    keys: Keys
    tables: Bytes


def list_features(extractor: Extractor, offers: OfferColumns, only_words: bool = False) -> FeatureList:
    most = len(offers.prices) * MAX_FEATURES
    found = FeatureList(np.empty(most, np.int64), np.empty(most, np.uint64), np.empty(most, np.uint8))
    n = _list_features(extractor, offers, only_words, found)
    return FeatureList(found.offers[:n], found.keys[:n], found.tables[:n])


@kernel
def _list_features(extractor: Extractor, offers: OfferColumns, only_words: bool, found: FeatureList) -> int:
    n = 0
    for offer in range(len(offers.prices)):
        symbols, words, main = extract_main(extractor, offers, offer, i64(0))
        end = words if only_words else extract_rest(extractor, symbols, words, main, math.inf)
        for feature in extractor.features[:end]:
            found.offers[n], found.keys[n], found.tables[n] = offer, feature.key, feature.table
            n += 1
    return n
