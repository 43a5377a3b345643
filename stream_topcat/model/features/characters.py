"""Reading UTF-8 text one character at a time, with HTML entities decoded."""

import html
from html.entities import html5

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import inlined, subroutine
from stream_topcat.model.arithmetic import Bytes, Integers, Key, i64, mix, roll, u64
from stream_topcat.model.features.text import FOLDED_CODES, SYMBOL_BITS

BLANK = ord(" ")
_AMPERSAND, _HASH, _SEMICOLON, _X, _ZERO, _NINE, _A, _F, _LEVEL = b"&#;x09af>"
_LONGEST_NAME = 8
"""An entity's name is packed into 64 bits. The longer ones are all mathematical."""

_NAMES, _NAMED = np.array(
    sorted(
        (int.from_bytes(name[:-1].encode()), ord(text))
        for name, text in html5.items()
        if name.endswith(";") and len(name) <= _LONGEST_NAME + 1 and len(text) == 1
    ),
    np.int64,
).T.copy()
_WINDOWS_CODES = np.array([ord(html.unescape(f"&#{code};") or " ") for code in range(0x80, 0xA0)])
"""HTML reads these numbers as Windows-1252."""


@inlined
def text_of(offers: OfferColumns, offer: int, field: int) -> Bytes:
    return offers.data[offers.spans[offer, field, 0] : offers.spans[offer, field, 1]]


@subroutine
def _numbered(digits: Bytes) -> int:
    """The code point of `233` or `xE9`, or 0."""
    code, base = 0, 16 if len(digits) and digits[0] | 0x20 == _X else 10
    for byte in digits[base // 16 :]:
        if _ZERO <= byte <= _NINE:
            code = code * base + byte - _ZERO
        elif base == 16 and _A <= byte | 0x20 <= _F:
            code = code * base + (byte | 0x20) - _A + 10
        else:
            return 0
    return _WINDOWS_CODES[code - 0x80] if 0x80 <= code < 0xA0 else code if code <= 0x10FFFF else 0


@subroutine
def _named(name: Bytes) -> int:
    packed, low, high = 0, 0, len(_NAMES) - 1
    for byte in name:
        packed = packed << 8 | byte
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _NAMES[middle] < packed else (low, middle)
    return _NAMED[low] if _NAMES[low] == packed else 0


@subroutine
def _after_ampersand(text: Bytes, at: int) -> tuple[int, int]:
    """The character that an ampersand begins, and its end. `&amp;amp;` is as common as `&amp;`."""
    code = i64(_AMPERSAND)
    while code == _AMPERSAND:
        end, limit = at, min(at + _LONGEST_NAME + 1, len(text))
        while end < limit and text[end] != _SEMICOLON:
            end += 1
        if not at < end < limit:
            break
        found = _numbered(text[at + 1 : end]) if text[at] == _HASH else _named(text[at:end])
        if not found:
            break
        code, at = i64(found), end + 1
    return code, at


@inlined
def next_character(text: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts here, and where the next one starts."""
    code, end = i64(text[at]), at + 1
    if code >= 0x80:
        more = 1 + (code >= 0xE0) + (code >= 0xF0)
        code, end = code & 0x3F >> more, min(end + more, len(text))
        for i in range(at + 1, end):
            code = code << 6 | text[i] & 0x3F
    elif code == _AMPERSAND:
        code, end = _after_ampersand(text, end)
    return code, end


@subroutine
def _plain_key(key: Key, text: Bytes, at: int, cases: Integers, stop: int) -> tuple[Key, int]:
    key, started, gap = u64(key), False, False
    while at < len(text):
        code, at = next_character(text, at)
        if code == stop:
            break
        packed = cases[code] if code < FOLDED_CODES else code
        if packed == BLANK:
            gap = started
            continue
        if gap:
            key = roll(key, BLANK)
        started, gap = True, False
        while packed:
            key, packed = roll(key, packed & (1 << SYMBOL_BITS) - 1), packed >> SYMBOL_BITS
    return mix(key, 1) if started else u64(0), at


@subroutine
def plain_key(key: Key, text: Bytes, cases: Integers) -> Key:
    """`key` mixed with the text, less its case, entities and extra spaces. 0 if the text is blank.

    It folds no more than that: the model's own fold would make "S21+" and "S21" one title.
    """
    return _plain_key(u64(key), text, i64(0), cases, i64(-1))[0]


@subroutine
def next_level(key: Key, path: Bytes, at: int, cases: Integers) -> tuple[Key, int]:
    """As `plain_key`, for the name in a path that starts here. Also returns where the next name starts."""
    return _plain_key(u64(key), path, at, cases, i64(_LEVEL))
