"""The price of a row: the sale price while it is current, read with the decimal mark of its neighbours."""

import functools
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from stream_topcat.feeds.layout import Layout
from stream_topcat.feeds.table import Batch
from stream_topcat.feeds.values import is_nothing, is_number, text_of, unescaped
from stream_topcat.prices import MAX_PRICE_CHARS, Price, plain_price, take_apart

_PLAIN_CELLS = re.compile(r"(?:(?:[0-9]{1,15}+(?:\.[0-9][0-9]?+)?+)?+;)*+")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b.*")


class _Unreadable(Exception):
    """Holds the text that gives no sure price."""


class Prices:
    """`neighbours` gives the text and currency of the file's first prices, and is called only in doubt."""

    def __init__(
        self, decimal: str | None, neighbours: Callable[[], Iterable[tuple[str, str]]], now: int
    ) -> None:
        self._decimal, self._neighbours = decimal, neighbours
        self._now = datetime.fromtimestamp(now / 1000, UTC)
        self._of_text = functools.lru_cache(maxsize=1 << 14)(self._parse)

    def read(
        self, regular: list[Any], sale: list[Any], currencies: list[str], batch: Batch
    ) -> tuple[list[float | None], list[str], list[tuple[int, str]]]:
        """Each row's amount and currency, and the line and text of each price that cannot be read."""
        layout, unreadable = batch.layout, list[tuple[int, str]]()
        on_sale = layout.discounts or any(sale)
        if not on_sale and (plain := self._plain(regular)):
            return plain, currencies, unreadable
        amounts, named = [], []
        for line, cells, price, reduced, currency in zip(
            batch.lines, batch.rows, regular, sale, currencies, strict=True
        ):
            try:
                if reduced or layout.discounts:
                    read = self._of_sale(price, reduced, currency, layout, cells)
                else:
                    read = self._of_cell(price, currency)
            except _Unreadable as error:
                read = None
                unreadable.append((line, str(error)[:40]))
            amounts.append(read.amount if read else None)
            named.append(currency or (read.currency if read else ""))
        return amounts, named, unreadable

    def _plain(self, cells: list[Any]) -> list[float | None] | None:
        """The amounts, if every cell is empty or as simple as `12.50`."""
        try:
            whole = ";".join(cells)
        except TypeError:
            return None
        if self._decimal == "," or whole.count(";") >= len(cells) or not _PLAIN_CELLS.fullmatch(whole + ";"):
            return None
        return [float(cell) if cell else None for cell in cells]

    def _of_cell(self, cell: Any, currency: str) -> Price | None:
        """None for an empty cell. Raises `_Unreadable`."""
        if isinstance(cell, str) and len(cell) <= MAX_PRICE_CHARS:
            return self._of_text(cell, currency)
        if not is_number(cell):
            return self._parse(text_of(cell), currency)
        if isinstance(cell, float) and math.isnan(cell):
            return None
        if not 0 <= cell <= sys.float_info.max:
            raise _Unreadable(str(cell))
        return Price(float(cell))

    def _of_sale(
        self, regular: Any, sale: Any, currency: str, layout: Layout, cells: list[Any]
    ) -> Price | None:
        """Of a row that may have a sale price or a discount. Raises `_Unreadable`."""
        reduced = None if is_nothing(text_of(sale)) else self._of_cell(sale, currency)
        try:
            price = self._of_cell(regular, currency)
        except _Unreadable:
            if not (reduced and reduced.amount and self._is_current(layout, cells)):
                raise
            return reduced
        if price and not reduced:
            reduced = self._discounted(price, layout, cells)
        if not reduced or reduced.amount <= 0 or (price and 0 < price.amount <= reduced.amount):
            return price
        if not self._is_current(layout, cells):
            return price
        return Price(reduced.amount, reduced.currency or (price.currency if price else ""))

    def _discounted(self, price: Price, layout: Layout, cells: list[Any]) -> Price | None:
        amount, percent = (layout.role(role, cells) for role in ("discount", "discount_percent"))
        if layout.role("discount_mode", cells).lower() == "percent":
            amount, percent = "", amount
        if (off := self._of_cell(amount, "")) and off.amount:
            return price._replace(amount=round(price.amount - off.amount, 6))
        if (off := self._of_cell(percent.removesuffix("%"), "")) and off.amount:
            return price._replace(amount=round(price.amount * (1 - off.amount / 100), 2))
        return None

    def _is_current(self, layout: Layout, cells: list[Any]) -> bool:
        if layout.role("on_sale", cells).lower() in ("no", "false", "0"):
            return False
        start, end = layout.role("sale_start", cells), layout.role("sale_end", cells)
        if period := layout.role("sale_period", cells):
            start, _, end = map(str.strip, period.partition("/"))
        begun = {moment <= self._now for moment in _moments(start, timedelta())} if _given(start) else {True}
        lasts = {moment > self._now for moment in _moments(end, timedelta(days=1))} if _given(end) else {True}
        if {False} in (begun, lasts):
            return False
        if begun != {True} or lasts != {True}:
            raise _Unreadable(f"sale {start} to {end}")
        return True

    def _parse(self, text: str, currency: str) -> Price | None:
        if not (text := text_of(text)):
            return None
        if self._decimal != "," and (price := plain_price(text)):
            return price
        if written := take_apart(unescaped(text)):
            mark = self._decimal
            if not mark and written.reads_two_ways:
                mark = self._usual_mark(written.currency or currency, bare=not written.currency)
            if price := written.price(mark, currency):
                return price
        raise _Unreadable(text)

    def _usual_mark(self, currency: str, bare: bool) -> str | None:
        """The mark that the other prices in this currency agree on. A bare number follows any."""
        marks = self._marks.get(currency, set())
        if bare and not marks and not currency:
            marks = set().union(*self._marks.values())
        return next(iter(marks)) if len(marks) == 1 else None

    @functools.cached_property
    def _marks(self) -> dict[str, set[str]]:
        marks = defaultdict(set)
        for text, currency in self._neighbours():
            if (written := take_apart(unescaped(text))) and (mark := written.proven_mark):
                marks[written.currency or currency].add(mark)
        return marks


def _given(date: str) -> bool:
    return not is_nothing(date) and not date.startswith("0000")


def _moments(text: str, whole_day: timedelta) -> list[datetime]:
    """What a date can mean: `1/2/27` means two. `whole_day` is added to one with no time of day."""
    spellings = [re.sub(r" (?=\d:)", " 0", text)]
    if match := _DAY_AND_MONTH.fullmatch(text):
        first, mark, second, year = match.groups()
        orders = [(second, first)] if mark == "." else [(second, first), (first, second)]
        spellings = [f"{year.rjust(3, '0').rjust(4, '2')}-{month:0>2}-{day:0>2}" for month, day in orders]
    moments = []
    for spelling in spellings:
        try:
            moment = datetime.fromisoformat(spelling)
            moment += whole_day if moment.time() == datetime.min.time() and not moment.tzinfo else timedelta()
        except ValueError:
            continue
        except OverflowError:  # 9999-12-31
            pass
        moments.append(moment.replace(tzinfo=moment.tzinfo or UTC))
    return moments
