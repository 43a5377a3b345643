"""From a title's bytes to its words."""

import numpy as np

from stream_topcat.jit import subroutine
from stream_topcat.model.arithmetic import Bytes, Integers, Records, i64, roll
from stream_topcat.model.features.characters import BLANK, next_character
from stream_topcat.model.features.text import (
    CODE_BITS,
    DIGIT,
    FOLDED_CODES,
    IDEOGRAPH,
    MARK,
    SPACE,
    SYMBOL_BITS,
    UNSPACED,
)
from stream_topcat.model.parameters import MAX_CHARS, PREFIX_LETTERS

WORD_READ = np.dtype(
    [("key", "u8"), ("prefix", "u8"), ("kind", "i2"), ("start", "i2"), ("pause", "?")], align=True
)
type Words = Records
type Symbols = Integers
"""Folded characters, each with its kind in the high bits."""

_PAUSE = ord(",")


@subroutine
def fold(text: Bytes, folding: Integers, symbols: Symbols, most: int) -> int:
    """Fold text into about `most` symbols at most, with one gap before, between and after the runs of them.

    A gap is a pause if it has punctuation beside a space, as in "tea - green" but not "t-shirt".
    """
    symbols[0] = gap = BLANK
    at, n, in_gap = i64(0), 1, True
    while at < len(text) and n < most:
        code, at = next_character(text, at)
        if code < FOLDED_CODES:
            packed = folding[code]
        else:
            packed = IDEOGRAPH << CODE_BITS | code if code < 1 << CODE_BITS else BLANK
        while packed:
            symbol = packed & (1 << SYMBOL_BITS) - 1
            packed >>= SYMBOL_BITS
            if symbol >> CODE_BITS != SPACE:
                symbols[n], n, in_gap = symbol, n + 1, False
            elif not in_gap:
                symbols[n], n, gap, in_gap = BLANK, n + 1, symbol, True
            elif symbol != gap:
                symbols[n - 1] = _PAUSE
    n += not in_gap
    symbols[0] = symbols[n - 1] = BLANK
    return n


@subroutine
def fold_start(text: Bytes, folding: Integers, symbols: Symbols) -> int:
    """Fold as much as the model reads."""
    return fold(text, folding, symbols, i64(MAX_CHARS))


@subroutine
def cut(symbols: Symbols, words: Words, at_digits: bool) -> int:
    """Hash each word whole and by its prefix, which for a number is its length. Pauses become blanks."""
    n, length, previous = 0, 0, SPACE
    for i, symbol in enumerate(symbols):
        kind = symbol >> CODE_BITS
        if kind == SPACE:
            if symbol == _PAUSE:
                words[n - 1].pause, symbols[i] = True, BLANK
            previous = SPACE
            continue
        if kind == MARK and previous != SPACE:
            kind = previous
        elif previous == SPACE or max(kind, previous) >= UNSPACED or (at_digits and kind != previous):
            if n == len(words):
                break
            words[n].key = words[n].prefix = words[n].pause = length = 0
            words[n].kind, words[n].start = kind, i
            n += 1
        word, length, previous = words[n - 1], length + 1, kind
        word.key = roll(word.key, symbol)
        if kind == DIGIT:
            word.prefix = length
        elif length <= PREFIX_LETTERS:
            word.prefix = word.key
    return n
