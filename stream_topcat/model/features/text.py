"""How characters fold, and which of them make words.

Case, width and accents fold. Marks that carry meaning, as in Thai, Devanagari and Japanese, stay. In scripts
written without spaces each character is a word, and the bigram and n-gram tables recover the longer units.
"""

import functools
import html
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

SPACE, LETTER, DIGIT, MARK, UNSPACED, IDEOGRAPH = range(6)
CODE_BITS = 18
SYMBOL_BITS = CODE_BITS + 3
FOLDED_CODES = 0x20000
"""Above this there are only rare ideographs, which need no table."""

_IDEOGRAPHS = "\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
_IDEOGRAPH, _WITHOUT_SPACES = re.compile(f"[{_IDEOGRAPHS}]"), re.compile(f"[{_UNSPACED}]")
_WRITTEN_WORD = re.compile(f"[{_IDEOGRAPHS}]|[^\\s{_IDEOGRAPHS}]+")
# Accents, Hebrew and Arabic vowel points, joiners, variation selectors and apostrophes.
_SILENT = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u00ad\u200c\u200d\u2060\ufe00-\ufe0f'’]"
)
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Arabic forms of yeh, kaf and heh as Persian writes them, and both scripts' digits.
_UNDECOMPOSED |= zip(map(ord, "يىےكةەہھ٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹"), "یییکهههه" + 2 * "0123456789", strict=True)
_ENTITY = re.compile(r"&(?:amp;)*#?\w+;")
_PAUSES = ",;:|()[]{}-–—、。【】「」"
_KINDS = {"L": LETTER, "N": DIGIT, "M": MARK}


def _fold(code: int) -> str:
    char = chr(code)
    if unicodedata.category(char) in ("Cn", "Co", "Cs") or char in "™℠":
        return " "
    plain = _SILENT.sub("", unicodedata.normalize("NFKD", char).casefold()).translate(_UNDECOMPOSED)
    return "".join(
        c if unicodedata.category(c)[0] in _KINDS else "," if c in _PAUSES else " " for c in plain[:3]
    )


def _symbol(char: str) -> int:
    kind = _KINDS.get(unicodedata.category(char)[0], SPACE)
    if kind == LETTER:
        kind = IDEOGRAPH if _IDEOGRAPH.match(char) else UNSPACED if _WITHOUT_SPACES.match(char) else LETTER
    return kind << CODE_BITS | ord(char)


@functools.cache
def folding_table() -> NDArray[np.int64]:
    """For each code point, up to three symbols packed from the low end. A symbol is a kind and a code point.

    A model keeps the table that it was made with, so that a newer Unicode in Python changes no answer.
    """
    symbol = functools.cache(_symbol)

    def packed(folded: str) -> int:
        return symbol(folded[0]) | packed(folded[1:]) << SYMBOL_BITS if folded else 0

    return np.array([packed(_fold(code)) for code in range(FOLDED_CODES)], np.int64)


@functools.cache
def case_table() -> NDArray[np.int64]:
    """For each code point, the up to three that it is without its case, packed.

    Any white space is a blank.
    """
    table = np.arange(FOLDED_CODES, dtype=np.int64)
    everything = table.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for start in range(0, FOLDED_CODES, 128):
        if (block := everything[start : start + 128]).casefold() != block:
            for char in block:
                table[ord(char)] = sum(ord(c) << i * SYMBOL_BITS for i, c in enumerate(char.casefold()))
    table[[space.start() for space in re.finditer(r"\s", everything)]] = ord(" ")
    return table


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _fold(code))


_FOLDS = _Folds()


def normal_title(title: str) -> str:
    """The title as the model reads it: folded, with one space for each run of punctuation."""
    if "&" in title:
        title = _ENTITY.sub(lambda entity: html.unescape(re.sub("(?<=&)(amp;)+", "", entity[0])), title)
    return " ".join(title.translate(_FOLDS).replace(",", " ").split())


def written_words(title: str) -> list[re.Match[str]]:
    """The parts of a title that a reader would call words."""
    return [word for word in _WRITTEN_WORD.finditer(title) if normal_title(word[0])]
