"""A file's rows in batches, less those that only add a variant or an image to a product."""

import contextlib
import functools
import itertools
import operator
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.feeds.formats import read_records
from stream_topcat.feeds.input_file import InputFile, Record, Reject
from stream_topcat.feeds.layout import Columns, Layout
from stream_topcat.feeds.platforms import platform_of
from stream_topcat.feeds.values import text_of
from stream_topcat.prices import MAX_PRICE_CHARS

if TYPE_CHECKING:
    import sqlite3

SAMPLE_ROWS = 10_000
_RECORDS_FOR_COLUMNS = 100
_BATCH_ROWS, _BATCH_CHARS = 256, 200_000
_MAX_WAITING = 1_000
_MAX_SAMPLE_CHARS = 2_000
_INHERITED = ("title", "category", "brand", "store_category")


class Batch(NamedTuple):
    layout: Layout
    lines: Sequence[int]
    rows: Sequence[list[Any]]

    def only(self, wanted: Sequence[bool]) -> Batch:
        lines = list(itertools.compress(self.lines, wanted))
        return Batch(self.layout, lines, list(itertools.compress(self.rows, wanted)))

    def each(self) -> Iterator[Batch]:
        return (
            Batch(self.layout, [line], [cells]) for line, cells in zip(self.lines, self.rows, strict=True)
        )


class Table:
    """One reading of a file. Making it reads the first records, and checks that the needed columns exist."""

    def __init__(self, input_file: InputFile, columns: Columns, reject: Reject) -> None:
        self._input_file, self._columns, self._reject = input_file, columns, reject
        self._waiting: deque[tuple[int, str]] = deque()
        """Bad records, which are reported once the rows above them have been."""
        self._records = read_records(input_file, columns, self._hold)
        self._first = first = list(itertools.islice(self._records, 1))
        has_header = bool(first) and not first[0][2]
        first += itertools.islice(self._records, 1 if has_header else _RECORDS_FOR_COLUMNS)
        header = tuple(dict.fromkeys(name for _, names, _ in first for name in names))
        self.platform = platform_of(header, input_file.element, first[-1][2] if has_header else ())
        self.is_empty = not first
        if first:
            columns.require(header, self.platform)
        self._layout_of = functools.lru_cache(1024)(lambda header: Layout(header, columns, self.platform))
        self.layout = self._layout_of(first[0][1] if has_header else header)
        """Of all the columns that the first records have."""
        self.extra_rows = 0

    def __iter__(self) -> Iterator[Batch]:
        records = filter(operator.itemgetter(2), itertools.chain(self._first, self._records))
        has_extras = self.platform.extra_kinds or self.layout.places.get("product")
        for header, group in itertools.groupby(
            self._products(records) if has_extras else records, operator.itemgetter(1)
        ):
            layout, size = self._layout_of(header), 2
            while taken := list(itertools.islice(group, size)):
                lines, _, rows = zip(*taken, strict=True)
                yield from self._in_order(Batch(layout, lines, rows))
                if len(taken) < size:
                    break
                chars = sum(len(cell) for cell in rows[-1] if isinstance(cell, str))
                size = min(4 * size, _BATCH_ROWS, 1 + _BATCH_CHARS // (1 + chars))
        while self._waiting:
            self._reject(*self._waiting.popleft())

    def again(self) -> Table:
        """A second reading, which reports nothing."""
        return Table(self._input_file, self._columns, lambda *_: None)

    @functools.cached_property
    def sample(self) -> Sample:
        sample, left = Sample(set(), {}, {}), SAMPLE_ROWS
        for batch in self.again():
            sample.add(batch.layout.pick(batch.rows[:left]))
            if (left := left - len(batch.rows)) <= 0:
                break
        return sample

    def _hold(self, line: int, reason: str) -> None:
        self._waiting.append((line, reason))
        if len(self._waiting) > _MAX_WAITING:
            self._reject(*self._waiting.popleft())

    def _in_order(self, batch: Batch) -> Iterator[Batch]:
        for part in batch.each() if self._waiting else [batch]:
            while self._waiting and self._waiting[0][0] < part.lines[0]:
                self._reject(*self._waiting.popleft())
            yield part

    def _products(self, records: Iterator[Record]) -> Iterator[Record]:
        product, identity, last = "", ["", "", ""], None
        for record in records:
            _, header, cells = record
            if header is not last:
                last, layout = header, self._layout_of(header)
            above, product = product, layout.role("product", cells)
            own = [layout.role(field, cells) for field in ("title", "id", "store")]
            if self.platform.extra_kinds:
                kind = layout.role("kind", cells).lower()
                extra = kind in self.platform.extra_kinds and bool(kind or not own[0])
            else:
                continues = not own[0] or own == identity or bool(layout.role("view", cells))
                extra = bool(product) and product == above and continues
            if extra:
                self.extra_rows += 1
            else:
                identity = own
                yield record


class Sample(NamedTuple):
    """The first rows' different values, which settle how a doubtful one is read."""

    prices: set[tuple[str, str]]
    """Each with its row's currency."""
    labels: dict[str, None]
    store_categories: dict[str, None]

    def add(self, values: dict[str, list[Any]]) -> None:
        currencies = list(map(_short_text, values.get("currency", ())))
        for field in ("price", "sale_price"):
            pairs = itertools.zip_longest(values.get(field, ()), currencies, fillvalue="")
            self.prices.update(p for p in pairs if isinstance(p[0], str) and len(p[0]) <= MAX_PRICE_CHARS)
        for field, found in (("category", self.labels), ("store_category", self.store_categories)):
            cells = values.get(field, ())
            found |= dict.fromkeys(_short_text(c) for c in cells if not isinstance(c, str) or c not in found)


def _short_text(cell: Any) -> str:
    try:
        return text_of(cell)[:_MAX_SAMPLE_CHARS]
    except Refused:
        return ""


class Parents:
    """What variations take from their product, which may be anywhere in the file. It is kept on disk."""

    def __init__(self, table: Table, stack: contextlib.ExitStack) -> None:
        self._table, self._stack = table, stack

    def fill(self, values: dict[str, list[Any]], batch: Batch) -> None:
        """Gives each variation's empty fields its parent's values. The parent is `id:17`, or a SKU."""
        query = f"SELECT {', '.join(_INHERITED)} FROM parent WHERE name = ?"
        for number, cells in enumerate(batch.rows):
            if parent := _short_text(batch.layout.role("parent", cells)):
                inherited = self._database.execute(query, (parent,)).fetchone() or ()
                for field, value in zip(_INHERITED, inherited, strict=False):
                    if field in values and not _short_text(values[field][number]):
                        values[field][number] = value

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        import sqlite3

        database = self._stack.enter_context(contextlib.closing(sqlite3.connect("")))
        database.execute(f"CREATE TABLE parent (name PRIMARY KEY, {', '.join(_INHERITED)})")
        database.executemany("INSERT OR IGNORE INTO parent VALUES (?, ?, ?, ?, ?)", self._rows())
        return database

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for layout, _, rows in self._table.again():
            values = layout.pick(rows)
            for number, cells in enumerate(rows):
                if not layout.role("parent", cells):
                    own = [
                        _short_text(values[field][number]) if field in values else "" for field in _INHERITED
                    ]
                    id_, sku = (_short_text(layout.role(role, cells)) for role in ("row_id", "sku"))
                    yield from ((name, *own) for name in (sku, f"id:{id_}") if name)
