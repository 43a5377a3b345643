"""Titles as the desk compares and searches them."""

import re

from xxhash import xxh3_64_intdigest

from stream_topcat.model.features.text import normal_title

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def short_hash(data: bytes) -> int:
    """A hash that fits SQLite's signed integers."""
    return xxh3_64_intdigest(data) >> 1


def title_id(title: str) -> int:
    """The same for titles that differ only in case, accents, spacing or punctuation."""
    return short_hash((normal_title(title) or title).encode())


def words(text: str) -> list[str]:
    """The text's normal words. In a script without spaces, each character is one."""
    normal = normal_title(text)
    return (normal if normal.isascii() else _UNSPACED.sub(r" \g<0> ", normal)).split()


def full_text_query(text: str) -> str:
    """An FTS5 query for all the terms of `text`, each perhaps unfinished. No input becomes syntax."""
    phrases = (" ".join(words(term)).replace('"', " ") for term in text.split())
    return " ".join(f'"{phrase}"*' for phrase in phrases if phrase)
