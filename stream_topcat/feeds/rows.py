"""Turns a batch of cells into offers, a column at a time, so that most checks are one look at all rows."""

import contextlib
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple
from unicodedata import is_normalized

from stream_topcat import clock
from stream_topcat.errors import Refused
from stream_topcat.feeds.categories import Categories
from stream_topcat.feeds.clashes import Ids
from stream_topcat.feeds.layout import Layout
from stream_topcat.feeds.pricing import Prices
from stream_topcat.feeds.table import Batch, Parents, Table
from stream_topcat.feeds.values import host_of, is_yes, text_of, unescaped
from stream_topcat.records import MAX_FIELD_CHARS, Offer, check_offer

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")
_PRICES = ("price", "sale_price")

type Texts = dict[str, list[str]]
"""Each field's values in the rows of a batch."""


class Row(NamedTuple):
    offer: Offer
    category: str
    split: str
    line: int
    """The row of a workbook; the record's number in a JSON document, Avro and Parquet."""
    written: str = ""
    """The category as the file has it."""


class RowMaker:
    """For one reading of a file."""

    def __init__(
        self,
        table: Table,
        store: str,
        decimal: str | None,
        labelled: bool,
        keyed: bool,
        stack: contextlib.ExitStack,
    ) -> None:
        self.ids = Ids(stack)
        self._store, self._labelled, self._keyed = store, labelled, keyed
        self._prices = Prices(decimal, lambda: table.sample.prices, clock.now())
        self._label = Categories(table.layout.label_notation, lambda: table.sample.labels).label
        self._path = Categories(table.layout.store_notation, lambda: table.sample.store_categories).path
        self._parents = Parents(table, stack) if table.layout.places.get("parent") else None

    def rows(self, batch: Batch) -> tuple[list[Row], list[tuple[int, str]]]:
        """The rows, and the line and text of each unreadable price. Raises `Refused` if any row is bad."""
        layout, blank = batch.layout, [""] * len(batch.rows)
        values = layout.pick(batch.rows)
        if self._parents:
            self._parents.fill(values, batch)
        regular, sale = (values.pop(field, blank) for field in _PRICES)
        texts = defaultdict(lambda: blank, {field: _tidied(cells) for field, cells in values.items()})
        written = texts["title"]
        titled = all(written)
        if not titled or layout.title_column in written:
            wanted = [any(map(text_of, cells)) and not layout.repeats_header(cells) for cells in batch.rows]
            if not all(wanted):
                return self.rows(batch.only(wanted)) if any(wanted) else ([], [])
        amounts, currencies, unreadable = self._prices.read(regular, sale, texts["currency"], batch)
        _check_widths(batch, amounts)
        stores, ids, gone = self._stores(texts), texts["id"], [False] * len(blank)
        if self._keyed:
            _check_keys(stores, ids, layout)
            gone = list(map(is_yes, texts["deleted"])) if "deleted" in values else gone
            ids = ids if all(ids) else list(map(_id, ids, written, texts["url"], strict=True))
        shelves = list(map(self._path, texts["store_category"])) if "store_category" in values else blank
        fields = _decoded(written), amounts, stores, ids, _decoded(texts["brand"]), shelves, currencies
        offers = _made(Offer, *fields, texts["url"], gone, repeat(None))
        if not titled or any(max(map(len, texts[field])) > MAX_FIELD_CHARS // 2 for field in values):
            for offer in offers:
                check_offer(offer)
        labels = list(map(self._label, texts["category"])) if self._labelled else texts["category"]
        self.ids.add(stores, ids, batch.lines)
        splits = map(str.lower, texts["split"])
        return _made(Row, offers, labels, splits, batch.lines, texts["category"]), unreadable

    def key(self, batch: Batch) -> tuple[str, str] | None:
        """The store and id of a batch's one bad row."""
        layout, [cells] = batch.layout, batch.rows
        sources = layout.places["id"] + (
            layout.places["store"] or ([] if self._store else layout.places["url"])
        )
        if len(cells) < layout.width or (_overflows(cells, layout) and sources != [0]):
            return None  # a piece of a row, or a stray separator has moved all but the first value
        values = layout.pick(batch.rows)
        try:
            texts = {field: _tidied(values.get(field, [""])) for field in ("id", "store", "url")}
            [store], [offer_id] = self._stores(texts), texts["id"]
            _check_keys([store], [offer_id], layout)
        except Refused:
            return None
        return (store, offer_id) if offer_id and max(len(store), len(offer_id)) <= MAX_FIELD_CHARS else None

    def _stores(self, texts: Texts) -> list[str]:
        if all(stores := texts["store"]):
            return stores
        pairs = zip(stores, texts["url"], strict=True)
        return [store or self._store or (url and host_of(url)) for store, url in pairs]


def _made[Record: tuple[Any, ...]](kind: type[Record], *columns: Any) -> list[Record]:
    """A named tuple's own constructor takes twice as long."""
    return list(map(tuple.__new__, repeat(kind), zip(*columns, strict=False), strict=False))


def _tidied(cells: list[Any]) -> list[str]:
    try:
        whole = " ".join(cells)
    except TypeError:
        return list(map(text_of, cells))
    clean = whole.isprintable() and (whole.isascii() or is_normalized("NFC", whole))
    return list(map(str.strip if clean else text_of, cells))


def _decoded(texts: list[str]) -> list[str]:
    return [unescaped(text) if "&" in text else text for text in texts] if ";" in "".join(texts) else texts


def _check_widths(batch: Batch, amounts: Sequence[float | None]) -> None:
    """Separators in a description at the row's end do no harm, and a readable price shows no others."""
    layout = batch.layout
    if max(map(len, batch.rows)) > layout.width:
        for cells, amount in zip(batch.rows, amounts, strict=True):
            harmless = layout.ends_unread and (amount is not None or not layout.places["price"])
            if _overflows(cells, layout) and not harmless:
                raise Refused("there are more values than columns; quote a value that holds the separator")


def _overflows(cells: list[Any], layout: Layout) -> bool:
    return any(map(str.strip, cells[layout.width :]))


def _check_keys(stores: list[str], ids: list[str], layout: Layout) -> None:
    if not layout.places["store"] and layout.places["id"] and not all(stores):
        raise Refused("neither a column nor a link names the store; give --store")
    if "E+" in "".join(ids) and (rounded := next(filter(_ROUNDED_ID.fullmatch, ids), None)):
        raise Refused(f"a spreadsheet has rounded the id to {rounded}; save that column as text")


def _id(own: str, title: str, url: str) -> str:
    """A made one is the same on every sending of the feed. The title is as written, with any entities."""
    if not own and not title:
        raise Refused("the title is empty")
    return own or hashlib.blake2b(f"{title}\n{url}".encode(), digest_size=10).hexdigest()
