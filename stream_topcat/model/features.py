"""From an offer's bytes to the keys of its features."""

import math

from stream_topcat import columns as fields
from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel, step, view
from stream_topcat.model import state as t
from stream_topcat.model.machine import Array, Key, i64, mix, mix_all, u64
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

_BLANK, _PAUSE = ord(" "), ord(",")
_PREFIX_LETTERS = 5
_PAIRED_WORDS = 7


@view
def text_of(offers: OfferColumns, offer: int, field: int) -> Array:
    return offers.data[offers.spans[offer, field, 0] : offers.spans[offer, field, 1]]


@step
def _decode(text: Array, at: int) -> tuple[int, int]:
    """The UTF-8 code point that starts here, and where the next one starts."""
    code, end = i64(text[at]), at + 1
    if code >= 0x80:
        more = 1 + (code >= 0xE0) + (code >= 0xF0)
        code, end = code & 0x3F >> more, min(end + more, len(text))
        for i in range(at + 1, end):
            code = code << 6 | text[i] & 0x3F
    return code, end


@step
def _fold(text: Array, folding: Array, symbols: Array) -> int:
    """Fold text into symbols, with one gap before, between and after the runs of them.

    A gap is a pause if it has punctuation beside a space, as in "tea - green" but not "t-shirt".
    """
    symbols[0] = gap = _BLANK
    at, n = i64(0), 1
    while at < len(text) and n < MAX_CHARS:
        code, at = _decode(text, at)
        if code < FOLDED_CODES:
            packed = folding[code]
        else:
            packed = IDEOGRAPH << CODE_BITS | code if code < 1 << CODE_BITS else _BLANK
        while packed:
            symbol = packed & (1 << SYMBOL_BITS) - 1
            packed >>= SYMBOL_BITS
            if symbol >> CODE_BITS != SPACE:
                symbols[n], n = symbol, n + 1
            elif symbols[n - 1] >> CODE_BITS != SPACE:
                symbols[n], n, gap = _BLANK, n + 1, symbol
            elif symbol != gap:
                symbols[n - 1] = _PAUSE
    n += symbols[n - 1] >> CODE_BITS != SPACE
    symbols[0] = symbols[n - 1] = _BLANK
    return n


@step
def _cut(symbols: Array, words: Array, at_digits: bool) -> int:
    """Hash each word whole and by its prefix, which for a number is its length. Pauses become blanks."""
    n, length, previous = 0, 0, SPACE
    for i, symbol in enumerate(symbols):
        kind = symbol >> CODE_BITS
        if kind == SPACE:
            if symbol == _PAUSE:
                words[n - 1].pause, symbols[i] = True, _BLANK
            previous = SPACE
            continue
        if kind == MARK and previous != SPACE:
            kind = previous
        elif previous == SPACE or max(kind, previous) >= UNSPACED or (at_digits and kind != previous):
            if n == len(words):
                break
            words[n].key = words[n].prefix = words[n].pause = length = 0
            words[n].kind = kind
            n += 1
        word, length, previous = words[n - 1], length + 1, kind
        word.key = mix(word.key, symbol)
        if kind == DIGIT:
            word.prefix = length
        elif length <= _PREFIX_LETTERS:
            word.prefix = word.key
    return n


@step
def _put(state: State, features: Array, n: int, table: int, key: Key) -> int:
    features[n].key = mix(key, table)
    features[n].table = table
    return n + state.recipe[0].tables[table]


@step
def _word_features(state: State, words: Array, features: Array) -> int:
    n = i64(0)
    for word in words:
        n = _put(state, features, n, i64(t.WORD), word.key)
    for i, word in enumerate(words):
        n = _put(state, features, n, t.FIRST + min(i // state.recipe[0].alpha, 2), word.key)
        if word.kind == LETTER:
            n = _put(state, features, n, i64(t.PREFIX), word.prefix)
        if i and DIGIT in (word.kind, words[i - 1].kind):
            n = _put(state, features, n, i64(t.SHAPE), mix(words[i - 1].prefix, word.prefix))
        if word.kind != DIGIT and (word.pause or i + 1 == len(words) or words[i + 1].kind == DIGIT):
            n = _put(state, features, n, i64(t.CLAUSE), word.key)
        if i:
            n = _put(state, features, n, i64(t.BIGRAM), mix(words[i - 1].key, word.key))
    if len(words):
        last = 0
        while last + 1 < len(words) and not words[last].pause:
            last += 1
        n = _put(state, features, n, i64(t.OPENING), words[0].prefix)
        n = _put(state, features, n, i64(t.CLOSING), words[last].prefix)
    return n


@step
def _pair_features(state: State, words: Array, features: Array, n: int) -> int:
    """Unordered pairs of prefixes, among the first words that are spelled with letters."""
    paired = 0
    for i, word in enumerate(words):
        if word.kind == LETTER and paired < _PAIRED_WORDS:
            paired += 1
            for other in words[:i]:
                if other.kind == LETTER:
                    n = _put(state, features, n, i64(t.PAIR), word.prefix + other.prefix)
    return n


@step
def _gram_features(state: State, symbols: Array, features: Array, n: int) -> int:
    """Runs of four symbols with no gap inside, or of three that end in an ideograph."""
    for i in range(3, len(symbols)):
        if symbols[i - 1] != _BLANK and symbols[i - 2] != _BLANK:
            three = symbols[i] << 2 * SYMBOL_BITS | symbols[i - 1] << SYMBOL_BITS | symbols[i - 2]
            fourth = 0 if symbols[i] >> CODE_BITS == IDEOGRAPH else symbols[i - 3]
            n = _put(state, features, n, i64(t.GRAM), mix(u64(three), fourth))
    return n


@step
def _context_features(state: State, work: Work, offers: OfferColumns, offer: int, hidden: int, n: int) -> int:
    store = text_of(offers, offer, i64(fields.STORE))
    store_key = mix_all(u64(0), store)
    has_store = len(store) > 0 and not hidden & 1 << t.STORE
    if has_store:
        n = _put(state, work.features, n, i64(t.STORE), store_key)
    price = price_of(offers, offer, hidden)
    if price:
        half_octave = i64(math.floor(2 * math.log2(price)))
        n = _put(state, work.features, n, i64(t.PRICE), u64(half_octave))
        if has_store:
            n = _put(state, work.features, n, i64(t.STORE_PRICE), mix(store_key, half_octave))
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
    title = text_of(offers, offer, i64(fields.TITLE))
    symbols = work.symbols[: _fold(title, state.folding, work.symbols)]
    whole = mix_all(u64(0), symbols)
    words = work.words[: _cut(symbols, work.words, not state.recipe[0].paper)]
    n = _word_features(state, words, work.features)
    n = _pair_features(state, words, work.features, n)
    n = _gram_features(state, symbols, work.features, n)
    n = _context_features(state, work, offers, offer, hidden, n)
    n = _put(state, work.features, n, i64(t.PRIOR), u64(0))
    n = _put(state, work.features, n, i64(t.TITLE), whole)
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
        for feature in extract(state, work, offers, offer, i64(0))[1]:
            owners[n], keys[n], tables[n] = offer, feature.key, feature.table
            n += 1
    return n
