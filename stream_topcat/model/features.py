"""From an offer's bytes to the keys of its features."""

import math

import numpy as np

from stream_topcat import columns as fields
from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel, step, view
from stream_topcat.model import state as t
from stream_topcat.model.machine import Array, Key, mix, mix_all, u64
from stream_topcat.model.state import MAX_CHARS, State, Work
from stream_topcat.model.text import (
    CODE_BITS,
    DIGIT,
    FOLDED_CODES,
    IDEOGRAPH,
    LETTER,
    MARK,
    SPACE,
    SYMBOL_BITS,
    UNSPACED,
)

_BLANK = ord(" ")
_PREFIX_LETTERS = 5
_PAIRED_WORDS = 8


@view
def text_of(offers: OfferColumns, offer: int, field: int) -> Array:
    return offers.data[offers.spans[offer, field, 0] : offers.spans[offer, field, 1]]


@step
def _fold(text: Array, folding: Array, symbols: Array) -> int:
    """Decode UTF-8 into folded symbols, with one blank before, between and after the runs of them."""
    symbols[0] = _BLANK
    at, n = 0, 1
    while at < len(text) and n < MAX_CHARS:
        code = np.int64(text[at])
        at += 1
        if code >= 0x80:
            more = 1 + (code >= 0xE0) + (code >= 0xF0)
            code &= 0x3F >> more
            for _ in range(min(more, len(text) - at)):
                code = code << 6 | text[at] & 0x3F
                at += 1
        if code < FOLDED_CODES:
            packed = folding[code]
        else:
            packed = IDEOGRAPH << CODE_BITS | code if code < 1 << CODE_BITS else _BLANK
        while packed:
            symbols[n] = packed & (1 << SYMBOL_BITS) - 1
            n += symbols[n] != _BLANK or symbols[n - 1] != _BLANK
            packed >>= SYMBOL_BITS
    symbols[n] = _BLANK
    return n + (symbols[n - 1] != _BLANK)


@step
def _cut(symbols: Array, words: Array, split: bool) -> int:
    """Hash each word whole, by its first letters, and with its digits masked."""
    n, length, previous = 0, 0, SPACE
    for symbol in symbols:
        kind = symbol >> CODE_BITS
        if kind == SPACE:
            previous = SPACE
            continue
        if previous == SPACE or (
            kind != MARK and (max(kind, previous) >= UNSPACED or (split and kind != previous))
        ):
            if n == len(words):
                break
            words[n].key = words[n].shape = words[n].kinds = length = 0
            n += 1
        word = words[n - 1]
        word.key = mix(word.key, symbol)
        word.shape = mix(word.shape, 0 if kind == DIGIT else symbol)
        word.kinds |= 1 << kind
        length += 1
        if length <= _PREFIX_LETTERS:
            word.prefix = word.key
        if kind != MARK or previous == SPACE:
            previous = kind
    return n


@step
def _put(state: State, features: Array, n: int, table: int, key: Key) -> int:
    features[n].key = mix(key, table)
    features[n].table = table
    return n + state.recipe[0].tables[table]


@step
def _word_features(state: State, words: Array, features: Array, n: int) -> int:
    for i in range(len(words)):
        n = _put(state, features, n, np.int64(t.WORD), words[i].key)
    for i in range(len(words)):
        word = words[i]
        n = _put(state, features, n, t.FIRST + min(i // state.recipe[0].alpha, 2), word.key)
        if word.kinds & 1 << DIGIT:
            n = _put(state, features, n, np.int64(t.SHAPE), word.shape)
        if word.kinds & 1 << LETTER:
            n = _put(state, features, n, np.int64(t.PREFIX), word.prefix)
        if i:
            n = _put(state, features, n, np.int64(t.BIGRAM), mix(words[i - 1].key, word.key))
        if i < state.recipe[0].k[1]:
            for other in words[:i]:
                pair = mix(min(word.key, other.key), max(word.key, other.key))
                n = _put(state, features, n, np.int64(t.PAIR), pair)
    if len(words):
        n = _put(state, features, n, np.int64(t.OPENING), words[0].key)
        n = _put(state, features, n, np.int64(t.CLOSING), words[-1].key)
    return n


@step
def _gram_features(state: State, symbols: Array, features: Array, n: int) -> int:
    """Runs of four characters, or of three that end in an ideograph."""
    for i in range(3, len(symbols)):
        three = symbols[i] << 2 * SYMBOL_BITS | symbols[i - 1] << SYMBOL_BITS | symbols[i - 2]
        fourth = 0 if symbols[i] >> CODE_BITS == IDEOGRAPH else symbols[i - 3]
        if state.recipe[0].k[2] and (symbols[i - 1] == _BLANK or symbols[i - 2] == _BLANK):
            continue
        n = _put(state, features, n, np.int64(t.GRAM), mix(u64(three), fourth))
    return n


@step
def _context_features(state: State, work: Work, offers: OfferColumns, offer: int, hidden: int, n: int) -> int:
    store = text_of(offers, offer, np.int64(fields.STORE))
    store_key = mix_all(u64(0), store)
    has_store = len(store) > 0 and not hidden & 1 << t.STORE
    if has_store:
        n = _put(state, work.features, n, np.int64(t.STORE), store_key)
    price = price_of(offers, offer, hidden)
    if price:
        half_octave = np.int64(math.floor(2 * math.log2(price)))
        n = _put(state, work.features, n, np.int64(t.PRICE), u64(half_octave))
        if has_store:
            n = _put(state, work.features, n, np.int64(t.STORE_PRICE), mix(store_key, half_octave))
    for table, field in ((t.BRAND, fields.BRAND), (t.STORE_CATEGORY, fields.STORE_CATEGORY)):
        symbols = work.symbols[: _fold(text_of(offers, offer, field), state.folding, work.symbols)]
        if len(symbols) > 1 and not hidden & 1 << table:
            n = _put(state, work.features, n, table, mix_all(u64(0), symbols))
    return n


@step
def price_of(offers: OfferColumns, offer: int, hidden: int) -> float:
    """The price, or 0 if it is missing, absurd or hidden."""
    price = offers.prices[offer]
    return price if 1e-9 < price < 1e15 and not hidden & 1 << t.PRICE else 0.0


@step
def _extract(state: State, work: Work, offers: OfferColumns, offer: int, hidden: int) -> tuple[int, int]:
    title = text_of(offers, offer, np.int64(fields.TITLE))
    symbols = work.symbols[: _fold(title, state.folding, work.symbols)]
    words = work.words[: _cut(symbols, work.words, state.recipe[0].k[0] > 0)]
    whole = u64(0)
    for word in words:
        whole = mix(whole, word.key)
    n = _word_features(state, words, work.features, np.int64(0))
    n = _gram_features(state, symbols, work.features, n)
    n = _context_features(state, work, offers, offer, hidden, n)
    n = _put(state, work.features, n, np.int64(t.PRIOR), u64(0))
    n = _put(state, work.features, n, np.int64(t.TITLE), whole)
    return len(words), n


@view
def extract(state: State, work: Work, offers: OfferColumns, offer: int, hidden: int) -> tuple[Array, Array]:
    """The offer's words and features. The words' own features come first, and the whole title's last.

    `hidden` has a bit for each optional table to leave out.
    """
    words, features = _extract(state, work, offers, offer, hidden)
    return work.words[:words], work.features[:features]


@kernel
def list_features(
    state: State, work: Work, offers: OfferColumns, owners: Array, keys: Array, tables: Array
) -> int:
    n = 0
    for offer in range(len(offers.prices)):
        for feature in extract(state, work, offers, offer, np.int64(0))[1]:
            owners[n], keys[n], tables[n] = offer, feature.key, feature.table
            n += 1
    return n


@kernel
def name_columns(state: State, work: Work, names: OfferColumns, numbers: Array) -> None:
    """Store the words of each category's name. `names` holds two titles for each: its leaf, then its parent."""
    for i, number in enumerate(numbers):
        column, n = state.columns[number], 0
        for part in range(2):
            for word in extract(state, work, names, 2 * i + part, np.int64(0))[0][: t.NAME_WORDS - n]:
                column.name[n] = word.prefix
                n += 1
            column.path_words = n
            if part == 0:
                column.leaf_words = n
