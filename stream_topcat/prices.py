"""Prices as people write them: `15.00 USD`, `1.299,00 €`, `R$ 1.299`."""

import functools
import math
import re
import unicodedata
from typing import NamedTuple

MAX_PRICE_CHARS = 100

_PLAIN = re.compile(r"\d+(\.(\d{1,2}|\d{4,}))?|\d+(\.\d+)?[eE][-+]?\d+")
_ONE_NUMBER = re.compile(
    r"(?P<before>[^\d\-−]*?)(?P<number>\d([\d.,' ]*\d)?|(?<!\w)[.,]\d+)(?P<after>[^\d%]*)"
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WELL_GROUPED = {
    mark: re.compile(rf"(\d*|\d{{1,3}}([{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})([{mark}]\d+)?")
    for mark, other in (".,", ",.")
}
_THOUSANDTHS = {"BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"}
"""Currencies that are written with three decimals."""
_CODES = {"€": "EUR", "£": "GBP", "R$": "BRL", "US$": "USD", "zł": "PLN", "₹": "INR", "₽": "RUB"}


class Price(NamedTuple):
    amount: float
    currency: str = ""
    """The ISO code where the text makes it certain, else the symbol as written."""


def parse_price(text: str, decimal: str | None = None) -> Price | None:
    """None unless the text is one amount, not negative, with or without a currency.

    `decimal` is the decimal mark, if known. Without it, a bare `1.299` is None, as it can be read two ways.
    """
    return _parse(text, decimal) if len(text) <= MAX_PRICE_CHARS else None


def decimal_mark(text: str) -> str | None:
    """The decimal mark that this price proves, as `1,50` and `1.000.000` prove a comma."""
    match = _match(text[:MAX_PRICE_CHARS])
    if not match or _EITHER_WAY.fullmatch(match["number"]):
        return None
    marks = re.findall("[.,]", match["number"])
    if not marks:
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])


@functools.lru_cache(maxsize=1 << 16)
def _parse(text: str, decimal: str | None) -> Price | None:
    if decimal != "," and _PLAIN.fullmatch(text):
        return Price(amount) if math.isfinite(amount := float(text)) else None
    if not (match := _match(text)):
        return None
    from price_parser.parser import extract_currency_symbol, parse_number

    number, words = match["number"], f"{match['before']} {match['after']}".strip(" .,-–")
    currency = (extract_currency_symbol(words, None) or "").strip()
    if words and not currency:
        return None
    mark = decimal or decimal_mark(text) or _likely_mark(number, currency)
    if not mark or not _WELL_GROUPED[mark].fullmatch(number):
        return None
    return Price(float(parse_number(number.replace("'", ""), mark) or 0), _CODES.get(currency, currency))


def _match(text: str) -> re.Match[str] | None:
    return _ONE_NUMBER.fullmatch(unicodedata.normalize("NFKC", text).replace("’", "'"))


def _likely_mark(number: str, currency: str) -> str | None:
    """For a number that proves no mark. Beside a currency, three digits after a mark are thousands."""
    if not _EITHER_WAY.fullmatch(number):
        return "."
    if currency in _THOUSANDTHS:
        return number[-4]
    return _other(number[-4]) if currency or number[-4] == "," else None


def _other(mark: str) -> str:
    return "," if mark == "." else "."
