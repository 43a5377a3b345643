"""The one reader of offers and labelled offers."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import is_normalized

from stream_topcat import clock
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.categories import Categories
from stream_topcat.feeds.clashes import Clashes, Ids
from stream_topcat.feeds.input_file import InputFile, Reject
from stream_topcat.feeds.layout import FIELDS, Columns, Layout
from stream_topcat.feeds.pricing import Prices, Unreadable
from stream_topcat.feeds.table import Parents, Table
from stream_topcat.feeds.values import host_of, is_yes, text_of, unescaped
from stream_topcat.records import MAX_FIELD_CHARS, Offer, check_offer

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")
_SURELY_WITHIN_LIMITS = MAX_FIELD_CHARS // 2
_new = tuple.__new__  # a named tuple's own constructor takes twice as long


class Row(NamedTuple):
    offer: Offer
    category: str
    split: str
    line: int
    """The row of a workbook; the record's number in a JSON document, Avro and Parquet."""
    written: str = ""
    """The category as the file has it."""


class BadRow(NamedTuple):
    line: int
    reason: str
    key: tuple[str, str] | None
    """The offer's store and id, if both can be read for certain."""


@dataclass
class Tally:
    read: int = 0
    rejected: int = 0
    unidentified: int = 0
    """The rejected rows whose store or id cannot be read."""
    complete: bool = False
    """Whether the file was read to its end, and ends with a whole row."""
    unreadable_prices: int = 0
    first_unreadable: tuple[int, str] | None = None
    """The line and text of the first price that could not be read."""
    platform: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    """The columns behind each field that has any."""
    unused: list[str] = field(default_factory=list)
    """The columns behind no field."""
    absent: list[str] = field(default_factory=list)
    """The fields that have no column."""
    extra_rows: int = 0
    """Rows that only add a variant, an image or a translation to a product."""
    clashes: Clashes = field(default_factory=Clashes)


class Feed:
    """A file of offers, read as a stream, as often as wanted. `tally` counts the latest reading.

    A bad row goes to `on_reject` and `on_bad_row`, and the others go on. A fault of the whole file raises
    `TopcatError`. `on_open` is called before the first row, once `tally` has the platform and the columns.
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
        member: str | None = None,
    ) -> None:
        self.path = Path(path)
        self.tally = Tally()
        self.input_file = InputFile(self.path, encoding, sheet, member)
        self.chosen, self.store, self.decimal = dict(columns or {}), store, decimal
        self.on_reject = on_reject
        self.on_bad_row: Callable[[BadRow], None] | None = None
        self.on_open: Callable[[], None] | None = None

    def offers(self, keyed: bool = False) -> Iterator[Row]:
        """With `keyed`, offers are fit for a topic: each has an id of its own, and may be a delete."""
        return self._rows(Columns(self.chosen, labelled=False), keyed)

    def labelled(self) -> Iterator[Row]:
        return self._rows(Columns(self.chosen, labelled=True), keyed=False)

    def reject(self, line: int, reason: str, key: tuple[str, str] | None = None) -> None:
        """Callers leave a row out with this too. `key` is its store and id."""
        self.tally.rejected += 1
        self.tally.unidentified += key is None
        if self.on_reject:
            self.on_reject(line, reason)
        if self.on_bad_row:
            self.on_bad_row(BadRow(line, reason, key))

    def _rows(self, columns: Columns, keyed: bool) -> Iterator[Row]:
        self.tally = tally = Tally()
        try:
            with contextlib.ExitStack() as stack:
                table = self._open(columns, keyed)
                maker = _RowMaker(self, table, columns.labelled, keyed, stack)
                make_row = maker.row
                for line, layout, cells in table:
                    count = len(cells)
                    try:
                        row = make_row(line, layout, cells, count)
                    except Refused as error:
                        self.reject(line, str(error), maker.key(layout, cells, count))
                        continue
                    if row:
                        tally.read += 1
                        yield row
                tally.clashes, tally.extra_rows = maker.ids.clashes(), table.extra_rows
                tally.complete = not self.input_file.cut_short
        except TopcatError as error:
            raise TopcatError(f"{self.path.name}: {error}") from error

    def _open(self, columns: Columns, keyed: bool) -> Table:
        table, tally = Table(self.input_file, columns, self.reject), self.tally
        if table.is_empty:
            return table
        places = table.layout.places
        used = {place for found in places.values() for place in found}
        tally.platform, tally.columns = table.platform.name, table.layout.described()
        tally.unused = [name for place, name in enumerate(table.layout.header) if place not in used]
        tally.absent = [name for name in FIELDS if not places[name]]
        if keyed and places["id"] and not (self.store or places["store"] or places["url"]):
            raise TopcatError("no column names the store, and ids may clash with another's; give --store")
        if self.on_open:
            self.on_open()
        return table


class _RowMaker:
    """Turns cells into rows, during one reading."""

    def __init__(
        self, feed: Feed, table: Table, labelled: bool, keyed: bool, stack: contextlib.ExitStack
    ) -> None:
        self._tally, self._store, self._labelled, self._keyed = feed.tally, feed.store, labelled, keyed
        self.ids = Ids(stack)
        self._prices = Prices(feed.decimal, lambda: table.sample.prices, clock.now())
        self._label = Categories(table.layout.label_notation, lambda: table.sample.labels).label
        self._path = Categories(table.layout.store_notation, lambda: table.sample.store_categories).path
        self._parents = Parents(table, stack) if table.layout.places.get("parent") else None

    def row(self, line: int, layout: Layout, cells: list[Any], count: int) -> Row | None:
        """None for a blank row, and for the header again. `count` is how many cells the file gave."""
        texts, sound = layout.pick(cells), False
        try:  # One look at all the values clears most rows of any need for tidying.
            whole = "~".join(texts)
            if whole.isprintable() and (whole.isascii() or is_normalized("NFC", whole)):
                spaced = " ~" in whole or "~ " in whole or whole[0] == " " or whole[-1] == " "
                sound = not spaced and len(whole) <= _SURELY_WITHIN_LIMITS
        except TypeError:
            pass
        if not sound:
            texts = _tidied(texts)
        if self._parents:
            self._parents.fill(texts := list(texts), layout, cells)
            sound = False
        written, offer_id, store, category, brand, shelf, currency, url, deleted, split, price, sale = texts
        if not written and not any(map(text_of, cells)):
            return None
        if written == layout.title_column and layout.repeats_header(cells):
            return None
        try:
            if sale != "" or layout.discounts:
                read = self._prices.of_sale(price, sale, currency, layout, cells)
            elif sound:
                read = self._prices.of_text(price, currency) if price else None
            else:
                read = self._prices.of_cell(price, currency)
        except Unreadable as error:
            read = None
            self._tally.unreadable_prices += 1
            self._tally.first_unreadable = self._tally.first_unreadable or (line, str(error)[:40])
        if count > layout.width and any(map(str.strip, cells[layout.width :])):
            _check_overflow(layout, priced=read is not None)
        amount, symbol = read or (None, "")
        title = unescaped(written) if "&" in written else written
        brand = unescaped(brand) if "&" in brand else brand
        store = store or self._store or (url and host_of(url))
        shelf = shelf and self._path(shelf)
        gone = False
        if self._keyed:
            if not store or "+" in offer_id:
                _check_key(store, offer_id, layout)
            gone = bool(deleted) and is_yes(deleted)
            offer_id = offer_id or _made_id(written, url)
        offer = _new(
            Offer, (title, amount, store, offer_id, brand, shelf, currency or symbol, url, gone, None)
        )
        if not (title and sound):
            check_offer(offer)
        label = self._label(category) if self._labelled else category
        if offer_id and not gone:
            self.ids.add(hash((store, offer_id)), line)
        return _new(Row, (offer, label, split.lower(), line, category))

    def key(self, layout: Layout, cells: list[Any], count: int) -> tuple[str, str] | None:
        """The store and id of a bad row."""
        sources = [
            *layout.places["id"],
            *(layout.places["store"] or (() if self._store else layout.places["url"])),
        ]
        if count < layout.width or (any(map(str.strip, cells[layout.width :])) and sources != [0]):
            return None  # a piece of a row, or a stray separator has moved all but the first value
        try:
            values = layout.pick(cells)
            offer_id, store = text_of(values[FIELDS["id"]]), text_of(values[FIELDS["store"]])
            store = store or self._store or host_of(text_of(values[FIELDS["url"]]))
            _check_key(store, offer_id, layout)
        except Refused:
            return None
        return (store, offer_id) if offer_id and max(len(store), len(offer_id)) <= MAX_FIELD_CHARS else None


def _tidied(values: Sequence[Any]) -> list[Any]:
    """The values as text, but for the two prices, which may be numbers."""
    return ["" if value == "" else text_of(value) for value in values[:-2]] + [*values[-2:]]


def _check_overflow(layout: Layout, priced: bool) -> None:
    """Separators in a description at the row's end do no harm, and a readable price shows no others."""
    if not (layout.ends_unread and (priced or not layout.places["price"])):
        raise Refused("there are more values than columns; quote a value that holds the separator")


def _check_key(store: str, offer_id: str, layout: Layout) -> None:
    if not store and not layout.places["store"] and layout.places["id"]:
        raise Refused("neither a column nor a link names the store; give --store")
    if _ROUNDED_ID.fullmatch(offer_id):
        raise Refused(f"a spreadsheet has rounded the id to {offer_id}; save that column as text")


def _made_id(title: str, url: str) -> str:
    """The same on every sending of the feed. The title is as written, with any entities."""
    if not title:
        raise Refused("the title is empty")
    return hashlib.blake2b(f"{title}\n{url}".encode(), digest_size=10).hexdigest()
