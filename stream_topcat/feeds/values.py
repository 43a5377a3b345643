"""A cell's value as the text of a field."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from stream_topcat.errors import Refused
from stream_topcat.taxonomy import SEPARATOR

_UNDECODED = re.compile("[\ud800-\udfff]")
_NOISE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\ufeff]")
_ENTITY = re.compile(r"&(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,31});")
_MAX_ESCAPINGS = 3
_NOTHING = {
    "",
    "null",
    "nan",
    "none",
    "n/a",
    "<na>",
    "\\n",
    "undefined",
    "-",
    "#n/a",
    "#name?",
    "#ref!",
    "#value!",
}
_YES = {"true", "yes", "y", "1"}
_NO = {"false", "no", "n", "0", ""}


def text_of(value: Any) -> str:
    """Trimmed and composed, without control characters. A list of names is a path; of paths, the deepest."""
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
        parts = [text_of(_names(part)) for part in value if not isinstance(part, dict | tuple)]
        deepest = max(parts, key=lambda part: part.count(">"), default="")
        return deepest if ">" in deepest else SEPARATOR.join(parts)
    return str(value)


def _names(part: Any) -> Any:
    return [name for name in part if not isinstance(name, list)] if isinstance(part, list) else part


def unescaped(text: str) -> str:
    """With its HTML entities decoded, also those escaped twice. `R&D` and `tea&notes` hold none."""
    for _ in range(_MAX_ESCAPINGS):
        if ";" not in text or (decoded := _ENTITY.sub(_character, text)) == text:
            break
        text = text_of(decoded)
    return text


def _character(entity: re.Match[str]) -> str:
    import html.entities

    name = entity[1]
    return html.unescape(entity[0]) if name[0] == "#" else html.entities.html5.get(f"{name};", entity[0])


def is_nothing(text: str) -> bool:
    """Whether this is how a database, a data frame or a spreadsheet writes a missing value."""
    return text.lower() in _NOTHING


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def is_yes(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise Refused(f"deleted is {text[:40]!r}; write true or false")
    return text.lower() in _YES


def host_of(url: str) -> str:
    return _host("/".join(url.split("/", 3)[:3]))


@functools.lru_cache(maxsize=1024)
def _host(site: str) -> str:
    from urllib.parse import urlsplit

    try:
        return (urlsplit(site).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def listed(names: Iterable[str], most: int = 80) -> str:
    shown = [repr(name[:60]) for name in names if name]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
