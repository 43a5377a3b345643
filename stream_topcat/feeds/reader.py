"""The one reader of offers and labelled offers."""

import functools
import hashlib
import itertools
import math
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import is_normalized

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.formats import read_records
from stream_topcat.feeds.input_file import InputFile, Record, Reject
from stream_topcat.feeds.layout import Columns, Layout
from stream_topcat.feeds.values import category_of, host_of, is_number, is_yes, text_of
from stream_topcat.prices import Price, decimal_mark, parse_price
from stream_topcat.records import MAX_FIELD_CHARS, Offer, check_offer

_RECORDS_FOR_COLUMNS = 100
_RECORDS_FOR_DECIMAL = 10_000
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")


class Row(NamedTuple):
    offer: Offer
    category: str
    split: str
    line: int
    """The row of a workbook; the record's number in Avro and Parquet."""


@dataclass
class Tally:
    read: int = 0
    rejected: int = 0
    unreadable_prices: int = 0
    first_unreadable: tuple[int, str] | None = None
    """The line and text of the first price that could not be read."""
    absent: list[str] = field(default_factory=list)
    """The fields that have no column."""


class Feed:
    """A file of offers, read as a stream, as often as wanted. `tally` counts the latest reading.

    A bad row goes to `on_reject` and the others go on. A fault of the whole file raises `TopcatError`.
    """

    def __init__(
        self,
        path: Path | str,
        columns: Mapping[str, str] | None = None,
        store: str = "",
        encoding: str | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        on_reject: Reject | None = None,
    ) -> None:
        self.path = Path(path)
        self.tally = Tally()
        self.input_file = InputFile(self.path, encoding, sheet)
        self._chosen, self._store, self._decimal = dict(columns or {}), store, decimal
        self._on_reject = on_reject

    def offers(self, keyed: bool = False) -> Iterator[Row]:
        """With `keyed`, offers are fit for a topic: each has an id of its own, and may be a delete."""
        return self._rows(Columns(self._chosen, labelled=False), keyed)

    def labelled(self) -> Iterator[Row]:
        return self._rows(Columns(self._chosen, labelled=True), keyed=False)

    def reject(self, line: int, reason: str) -> None:
        self.tally.rejected += 1
        if self._on_reject:
            self._on_reject(line, reason)

    def _rows(self, columns: Columns, keyed: bool) -> Iterator[Row]:
        self.tally = tally = Tally()
        try:
            for line, layout, cells in _laid_out(self._checked(columns, keyed), columns):
                try:
                    row = self._row(line, layout, cells, columns.labelled, keyed)
                except Refused as error:
                    self.reject(line, str(error))
                    continue
                if row:
                    tally.read += 1
                    yield row
        except TopcatError as error:
            raise TopcatError(f"{self.path.name}: {error}") from error

    def _checked(self, columns: Columns, keyed: bool) -> Iterator[Record]:
        """The records, once the first of them have shown that the file has the columns that are needed."""
        records = read_records(self.input_file, columns, self.reject)
        first = list(itertools.islice(records, 1))
        if first and first[0][2]:  # no header: each record has its own columns
            first += itertools.islice(records, _RECORDS_FOR_COLUMNS)
        if first:
            header = list(dict.fromkeys(name for _, names, _ in first for name in names))
            columns.require(header)
            places = columns.places(header)
            self.tally.absent = [name for name in places if not places[name]]
            if keyed and places["id"] and not (self._store or places["store"] or places["url"]):
                raise TopcatError("no column names the store, and ids may clash with another's; give --store")
        return itertools.chain(first, records)

    def _row(self, line: int, layout: Layout, cells: list[Any], labelled: bool, keyed: bool) -> Row | None:
        """None for a blank row, and for the header again."""
        overflows = len(cells) > layout.width and any(map(str.strip, cells[layout.width :]))
        *values, price_cell = layout.pick(cells)
        texts, sound = _texts(values)
        title, offer_id, store, category, brand, store_category, currency, url, deleted, split = texts
        if not title and not any(map(text_of, cells)):
            return None
        if title and title == layout.title_column and layout.repeats_header(cells):
            return None
        price = self._price(price_cell, line) if price_cell != "" else None
        if overflows and not (layout.ends_unread and (price or not layout.places["price"])):
            raise Refused("there are more values than columns; quote a value that holds the separator")
        amount, symbol = price or (None, "")
        store = store or self._store or (url and host_of(url))
        offer = Offer(title, amount, store, offer_id, brand, store_category, currency or symbol, url)
        if keyed:
            offer = _keyed(offer, deleted, layout)
        if not (title and sound):
            check_offer(offer)
        if labelled:
            category = category_of(category, layout.category_column)
        return Row(offer, category, split.lower(), line)

    def _price(self, cell: Any, line: int) -> Price | None:
        if isinstance(cell, str) and (price := parse_price(cell, self._decimal)) and "," not in cell:
            return price
        if is_number(cell) and not (isinstance(cell, float) and math.isnan(cell)):
            text, price = str(cell), Price(float(cell)) if 0 <= cell <= sys.float_info.max else None
        elif text := text_of(cell):
            price = parse_price(text, self._decimal or self._mark_for(text))
        else:
            return None
        if price is None:
            self.tally.unreadable_prices += 1
            self.tally.first_unreadable = self.tally.first_unreadable or (line, text[:40])
        return price

    def _mark_for(self, text: str) -> str | None:
        """A bare `1.299` or `1,299` follows the file's other prices."""
        bare = text[-4:-3] in (".", ",") and text[0].isdigit() and text[-3:].isdigit()
        return self._usual_mark if bare and not decimal_mark(text) else None

    @functools.cached_property
    def _usual_mark(self) -> str | None:
        columns = Columns(self._chosen, labelled=False)
        records = itertools.islice(
            read_records(self.input_file, columns, lambda *_: None), _RECORDS_FOR_DECIMAL
        )
        prices = (layout.pick(cells)[-1] for _, layout, cells in _laid_out(records, columns))
        marks = {decimal_mark(price) for price in prices if isinstance(price, str)} - {None}
        return marks.pop() if len(marks) == 1 else None


def _laid_out(records: Iterator[Record], columns: Columns) -> Iterator[tuple[int, Layout, list[Any]]]:
    """Each record with its layout, less the rows that only add a variant or an image to a Shopify product."""
    layout_of = functools.lru_cache(maxsize=256)(lambda header: Layout(header, columns))
    last, above = None, None
    for line, header, cells in records:
        if header is not last:
            last, layout = header, layout_of(header)
        if layout.handle is not None and len(cells) > layout.handle:
            same_product, above = cells[layout.handle] == above, cells[layout.handle]
            if same_product and not layout.pick([*cells])[0]:
                continue
        if cells:
            yield line, layout, cells


def _texts(values: list[Any]) -> tuple[Iterator[str], bool]:
    """The values as text, and whether they are sure to be within the limits. One look clears most rows."""
    try:
        whole = " ".join(values)
    except TypeError:
        return map(text_of, values), False
    clean = whole.isprintable() and is_normalized("NFC", whole)
    return map(str.strip if clean else text_of, values), clean and len(whole) <= MAX_FIELD_CHARS


def _keyed(offer: Offer, deleted: str, layout: Layout) -> Offer:
    """The offer with a key that is its own, and the same on every sending of the feed."""
    if not offer.store and not layout.places["store"] and layout.places["id"]:
        raise Refused("neither a column nor a link names the store; give --store")
    if _ROUNDED_ID.fullmatch(offer.offer_id):
        raise Refused(f"a spreadsheet has rounded the id to {offer.offer_id}; save that column as text")
    if not offer.offer_id:
        check_offer(offer)
        digest = hashlib.blake2b(f"{offer.title}\n{offer.url}".encode(), digest_size=10)
        offer = offer._replace(offer_id=digest.hexdigest())
    return offer._replace(deleted=True) if deleted and is_yes(deleted) else offer
