"""The one reader of offers and labelled offers."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.clashes import Clashes
from stream_topcat.feeds.input_file import InputFile, Reject
from stream_topcat.feeds.layout import FIELDS, Columns
from stream_topcat.feeds.rows import Row, RowMaker
from stream_topcat.feeds.table import Batch, Table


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
        self.input_file = InputFile(self.path, encoding, sheet, member, quiet=True)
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
                maker = RowMaker(table, self.store, self.decimal, columns.labelled, keyed, stack)
                for batch in table:
                    for rows in self._made(maker, batch):
                        tally.read += len(rows)
                        yield from rows
                tally.clashes, tally.extra_rows = maker.ids.clashes(), table.extra_rows
                tally.complete = not self.input_file.cut_short
        except TopcatError as error:
            raise TopcatError(f"{self.path.name}: {error}") from error

    def _made(self, maker: RowMaker, batch: Batch) -> Iterator[list[Row]]:
        """A batch that holds a bad row is made again, row by row."""
        try:
            rows, unreadable = maker.rows(batch)
        except Refused as error:
            if len(batch.rows) == 1:
                self.reject(batch.lines[0], str(error), maker.key(batch))
            else:
                yield from (rows for one in batch.each() for rows in self._made(maker, one))
            return
        if unreadable:
            self.tally.unreadable_prices += len(unreadable)
            self.tally.first_unreadable = self.tally.first_unreadable or unreadable[0]
        yield rows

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
