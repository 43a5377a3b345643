"""Prices as people write them: `15.00 USD`, `1.299,00 €`, `R$ 1.299`, `3万円`.

Every word beside the number must be understood, since an unknown one may multiply it.
"""

import functools
import math
import re
import unicodedata
from typing import NamedTuple

MAX_PRICE_CHARS = 100

_PLAIN = re.compile(r"\d+(\.(\d{1,2}|\d{4,}))?|\d+(\.\d+)?[eE][-+]?\d+")
_ONE_NUMBER = re.compile(
    r"(?P<before>[^\d\-−–(]*?)(?P<number>\d([\d.,' ]*\d)?|(?<!\w)[.,]\d+)(?P<after>[^\d%]*)"
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WELL_GROUPED = {
    mark: re.compile(rf"(\d*|\d{{1,3}}([{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})([{mark}]\d+)?")
    for mark, other in (".,", ",.")
}
_MARKS = str.maketrans("’٬٫،", "''.,", "\u200b\u200e\u200f\u061c\u202a\u202b\u202c\u2066\u2067\u2069")
_RAISED_CENTS = re.compile(r"(?<=\d)[.,]?(?=[⁰¹²³⁴-⁹]{2})")
_SIGN_AS_MARK = re.compile(r"(\d[\d ]*)([€$£]) ?(\d\d)")
_SMALL_CHANGE = re.compile(r"(\d\d?) ?(p|c|¢|ct)")
_SMALL_CHANGE_OF = {"p": "GBP", "¢": "$"}

_POWERS = {
    word: power
    for power, words in {
        3: "k thousand rb ribu тыс тис tys tsd nghìn ngàn هزار ألف الف 千 천",
        4: "万 萬 만",
        5: "lakh lakhs lac lacs लाख",
        6: "million millions mn mio mln млн jt juta tr triệu میلیون مليون 百万 백만",
        7: "crore crores cr करोड़ 千万 천만",
        8: "億 亿 억",
    }.items()
    for word in words.split()
}
"""Not `m` or `mil`, which mean different things in different languages."""
_MULTIPLIER = re.compile(
    rf" ?({'|'.join(sorted(_POWERS, key=len, reverse=True))})(?![a-zà-žа-я\u0600-\u06ff])", re.IGNORECASE
)
_REMARKS = re.compile(
    r"\b(from|only|now|sale|price|each|ea|net|ab|nur|preis|prix|precio|desde|od|от|цена|за|шт|stk|szt|ks|pcs?"
    r"|incl|excl|inc|ex|inkl|zzgl|vat|tax|mwst|ttc|ht|iva|btw|moms|s dph|brutto|netto)\b|税込み?|税抜き?|起",
    re.IGNORECASE,
)
_PUNCTUATION = " .,:-–—=*/()"

_MORE_CURRENCIES = (
    "R S/ Q Gs E£ บาท 元 块 圓 yen yuan won baht VNĐ dong đồng zl Kc kr Lekë den ден сом сум so'm тг тенге "
    'рублей рубля рубль гривень лева ש"ח ש״ח ليرة دينار रु रुपये টাকা rupees dollar dollars euros pounds '
    "reais pesos SFr"
)
"""Those that price-parser lacks."""
_CODES = {"€": "EUR", "£": "GBP", "R$": "BRL", "US$": "USD", "zł": "PLN", "₹": "INR", "₽": "RUB"}
_THOUSANDTHS = {
    **dict.fromkeys(("BHD", "BD", "د.ب", "JOD", "JD", "د.أ", "KWD", "KD", "د.ك", "OMR", "ر.ع"), "."),
    **dict.fromkeys(("LYD", "LD", "د.ل", "TND", "DT", "د.ت"), ".,"),
    "دينار": "",  # some dinars have three decimals, and others are counted in thousands
}
"""Currencies with three decimals, and the marks that stand before these."""


class Price(NamedTuple):
    amount: float
    currency: str = ""
    """The ISO code where the text makes it certain, else the symbol as written."""


class Written(NamedTuple):
    """A price taken apart. Its value may still depend on the decimal mark."""

    number: str
    currency: str = ""
    power: int = 0
    """Of ten: 4 in `3万円`, and -2 in `99p`."""

    @property
    def reads_two_ways(self) -> bool:
        return bool(_EITHER_WAY.fullmatch(self.number))

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark that the number proves, as `1,50` and `1.000.000` prove a comma."""
        marks = re.findall("[.,]", self.number)
        if not marks or self.reads_two_ways:
            return None
        return marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])

    def price(self, decimal: str | None = None, currency: str = "") -> Price | None:
        """`currency` is the one that is stated apart from the text."""
        mark = decimal or self.proven_mark or self._likely_mark(self.currency or currency.upper())
        if not mark or not _WELL_GROUPED[mark].fullmatch(self.number):
            return None
        digits = re.sub(rf"[^\d{mark}]", "", self.number).replace(",", ".")
        return Price(float(f"{digits}e{self.power}"), self.currency)

    def _likely_mark(self, currency: str) -> str | None:
        """Beside most currencies, three digits after a mark are thousands."""
        if not self.reads_two_ways:
            return "."
        mark = self.number[-4]
        if self.power:
            return None
        if currency in _THOUSANDTHS:
            return mark if mark in _THOUSANDTHS[currency] else None
        return _other(mark) if self.currency or mark == "," else None


def parse_price(text: str, decimal: str | None = None) -> Price | None:
    """None unless the text is one amount, not negative, with or without a currency.

    `decimal` is the decimal mark, if known. Without it, a bare `1.299` is None, as it can be read two ways.
    """
    return _parse(text, decimal) if len(text) <= MAX_PRICE_CHARS else None


def plain_price(text: str) -> Price | None:
    """The price, if the text is a number as programs write it and cannot be taken for thousands."""
    return Price(amount) if _PLAIN.fullmatch(text) and math.isfinite(amount := float(text)) else None


def take_apart(text: str) -> Written | None:
    """None unless the text is one number with words that are all understood."""
    if len(text) > MAX_PRICE_CHARS:
        return None
    text = unicodedata.normalize("NFKC", _RAISED_CENTS.sub(".", text)).translate(_MARKS).strip()
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if small := _SMALL_CHANGE.fullmatch(text):
        return Written(small[1], _SMALL_CHANGE_OF.get(small[2], ""), -2)
    if signed := _SIGN_AS_MARK.fullmatch(text):
        text = f"{signed[1].strip()},{signed[3]} {signed[2]}"
    if not (match := _ONE_NUMBER.fullmatch(text)):
        return None
    after, power = match["after"], 0
    if (multiplier := _MULTIPLIER.match(after)) and multiplier[1].lower() in _POWERS:
        after, power = after[multiplier.end() :], _POWERS[multiplier[1].lower()]
    first, second = _currency(match["before"]), _currency(after)
    if first is None or second is None:
        return None
    return Written(match["number"], second if len(second) == 3 else first or second, power)


@functools.lru_cache(maxsize=1 << 16)
def _parse(text: str, decimal: str | None) -> Price | None:
    if decimal != "," and (price := plain_price(text)):
        return price
    return written.price(decimal) if (written := take_apart(text)) else None


@functools.lru_cache(maxsize=1024)
def _currency(words: str) -> str | None:
    """Empty if the words name no currency, and None if they are not understood."""
    if not (key := _key(_REMARKS.sub("", words))):
        return ""
    known = _currencies()
    if key not in known and key.strip("$€£") in known:  # as in `CAD $`
        key = key.strip("$€£")
    return known.get(key)


@functools.cache
def _currencies() -> dict[str, str]:
    from price_parser.parser import OTHER_CURRENCY_SYMBOLS, SAFE_CURRENCY_SYMBOLS

    symbols = [*sorted(OTHER_CURRENCY_SYMBOLS), *SAFE_CURRENCY_SYMBOLS, *_MORE_CURRENCIES.split()]
    tidy = [unicodedata.normalize("NFKC", symbol).translate(_MARKS).strip(" .") for symbol in symbols]
    tidy = [symbol for symbol in tidy if symbol != "M"]  # the old mark's sign, which today means a million
    codes = {_key(symbol): symbol for symbol in tidy if len(symbol) == 3 and symbol.isupper()}
    spelled = {_key(symbol): symbol for symbol in tidy} | codes
    return spelled | {_key(symbol): code for symbol, code in _CODES.items()}


def _key(words: str) -> str:
    return words.strip(_PUNCTUATION).replace(" ", "").casefold()


def _other(mark: str) -> str:
    return "," if mark == "." else "."
