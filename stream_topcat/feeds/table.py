"""A file's rows with their layout, less those that only add a variant or an image to a product."""

import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.feeds.formats import read_records
from stream_topcat.feeds.input_file import InputFile, Reject
from stream_topcat.feeds.layout import FIELDS, Columns, Layout
from stream_topcat.feeds.platforms import platform_of
from stream_topcat.feeds.values import text_of
from stream_topcat.prices import MAX_PRICE_CHARS

if TYPE_CHECKING:
    import sqlite3

SAMPLE_ROWS = 10_000
_RECORDS_FOR_COLUMNS = 100
_MAX_SAMPLE_CHARS = 2_000
_INHERITED = [FIELDS[field] for field in ("title", "category", "brand", "store_category")]

type LaidOut = tuple[int, Layout, list[Any]]


class Table:
    """One reading of a file. Making it reads the first records, and checks that the needed columns exist."""

    def __init__(self, input_file: InputFile, columns: Columns, reject: Reject) -> None:
        self._input_file, self._columns = input_file, columns
        self._records = read_records(input_file, columns, reject)
        self._first = first = list(itertools.islice(self._records, 1))
        has_header = bool(first) and not first[0][2]
        first += itertools.islice(self._records, 1 if has_header else _RECORDS_FOR_COLUMNS)
        header = tuple(dict.fromkeys(name for _, names, _ in first for name in names))
        self.platform = platform_of(header, input_file.element, first[-1][2] if has_header else ())
        self.is_empty = not first
        if first:
            columns.require(header, self.platform)
        self.layout = Layout(header, columns, self.platform)
        """Of all the columns that the first records have."""
        self.extra_rows = 0

    def __iter__(self) -> Iterator[LaidOut]:
        rows = self._laid_out()
        has_extras = self.platform.extra_kinds or self.layout.places.get("product")
        return self._products(rows) if has_extras else rows

    def again(self) -> Table:
        """A second reading, which reports nothing."""
        return Table(self._input_file, self._columns, lambda *_: None)

    @functools.cached_property
    def sample(self) -> Sample:
        sample = Sample(set(), {}, {})
        for _, layout, cells in itertools.islice(self.again(), SAMPLE_ROWS):
            with contextlib.suppress(Refused):
                sample.add(layout.pick(cells))
        return sample

    def _laid_out(self) -> Iterator[LaidOut]:
        layout_of = functools.lru_cache(1024)(lambda header: Layout(header, self._columns, self.platform))
        last = None
        for line, header, cells in itertools.chain(self._first, self._records):
            if header is not last:
                last, layout = header, layout_of(header)
            if cells:
                yield line, layout, cells

    def _products(self, rows: Iterator[LaidOut]) -> Iterator[LaidOut]:
        product, identity = "", ()
        for line, layout, cells in rows:
            above, product = product, layout.role("product", cells)
            own: Any = tuple(layout.pick([*cells])[:3])  # the title, id and store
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
                yield line, layout, cells


class Sample(NamedTuple):
    """The first rows' different values, which settle how a doubtful one is read."""

    prices: set[tuple[str, str]]
    """Each with its row's currency."""
    labels: dict[str, None]
    store_categories: dict[str, None]

    def add(self, values: Sequence[Any]) -> None:
        named = dict(zip(FIELDS, values, strict=True))
        for price in (named["price"], named["sale_price"]):
            if isinstance(price, str) and len(price) <= MAX_PRICE_CHARS:
                self.prices.add((price, text_of(named["currency"])[:MAX_PRICE_CHARS]))
        self.labels[text_of(named["category"])[:_MAX_SAMPLE_CHARS]] = None
        self.store_categories[text_of(named["store_category"])[:_MAX_SAMPLE_CHARS]] = None


class Parents:
    """What variations take from their product, which may be anywhere in the file. It is kept on disk."""

    def __init__(self, table: Table, stack: contextlib.ExitStack) -> None:
        self._table, self._stack = table, stack

    def fill(self, texts: list[str], layout: Layout, cells: list[Any]) -> None:
        """Gives a variation's empty fields its parent's values. The parent is `id:17`, or a SKU."""
        if parent := text_of(layout.role("parent", cells)):
            query = "SELECT title, category, brand, store_category FROM parent WHERE name = ?"
            inherited = self._database.execute(query, (parent,)).fetchone() or ()
            for field, value in zip(_INHERITED, inherited, strict=False):
                texts[field] = texts[field] or value

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        import sqlite3

        database = self._stack.enter_context(contextlib.closing(sqlite3.connect("")))
        database.execute("CREATE TABLE parent (name PRIMARY KEY, title, category, brand, store_category)")
        database.executemany("INSERT OR IGNORE INTO parent VALUES (?, ?, ?, ?, ?)", self._rows())
        return database

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for _, layout, cells in self._table.again():
            if not layout.role("parent", cells):
                with contextlib.suppress(Refused):
                    values = layout.pick(cells)
                    inherited = [text_of(values[field]) for field in _INHERITED]
                    id_, sku = (text_of(layout.role(role, cells)) for role in ("row_id", "sku"))
                    yield from ((name, *inherited) for name in (sku, f"id:{id_}") if name)
