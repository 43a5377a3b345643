"""A cell's value as the text of a field."""

import math
import re
import sys
import unicodedata
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from stream_topcat.errors import Refused
from stream_topcat.taxonomy import SEPARATOR

_UNDECODED = re.compile("[\ud800-\udfff]")
_NOISE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\ufeff]")
_NO_CATEGORY = {"#N/A", "#NAME?", "#REF!", "#VALUE!"}
_YES = {"true", "yes", "y", "1"}
_NO = {"false", "no", "n", "0", ""}


def text_of(value: Any) -> str:
    """Trimmed and composed, without control characters. A list of names is a path."""
    if isinstance(value, str):
        if not value.isprintable():
            if _UNDECODED.search(value):
                raise Refused("some bytes are not text in the file's encoding; see --encoding")
            value = _NOISE.sub("", value).replace("\xa0", " ").replace("\r\n", "\n")
        return unicodedata.normalize("NFC", value).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a spreadsheet's id 12 is stored as 12.0
    if isinstance(value, bytes):
        return text_of(value.decode(errors="surrogateescape"))
    if isinstance(value, list):
        return SEPARATOR.join(text_of(part) for part in value if not isinstance(part, list | dict | tuple))
    return str(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_yes(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise Refused(f"deleted is {text[:40]!r}; write true or false")
    return text.lower() in _YES


def category_of(text: str, column: str) -> str:
    """The one category that a cell names."""
    if column == "categories":  # WooCommerce lists several, and escapes a name's own commas
        paths = [path.replace("\\,", ",").strip() for path in re.split(r"(?<!\\),", text)]
        text = max(paths, key=lambda path: path.count(">"))
    if not text or text in _NO_CATEGORY or (text == "Uncategorized" and column != "category"):
        raise Refused(f"the category is {text or 'empty'}")
    return sys.intern(text)  # a million rows in memory share a few thousand paths


def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""
