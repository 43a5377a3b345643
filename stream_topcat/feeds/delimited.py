"""CSV and TSV. The dialect is the one under which an early row reads as a header."""

import csv
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.input_file import (
    HEADER_WITHIN,
    MAX_RECORD_CHARS,
    TOO_LONG,
    InputFile,
    Record,
    Reject,
    line_blocks,
)
from stream_topcat.feeds.layout import Columns

_DELIMITERS = ",\t;|"
_MAX_HEADER_CHARS = 100_000


def read_delimited(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    """The first record is the header itself, with no values."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARS))
    with input_file.text() as file:
        blocks, head = line_blocks(file), list[str]()
        for block in blocks:
            head += block
            if len(head) >= HEADER_WITHIN or sum(map(len, head)) > MAX_RECORD_CHARS:
                break
        number, header, dialect = _find_header(head[:HEADER_WITHIN], columns)
        input_file.format = "TSV" if dialect["delimiter"] == "\t" else "CSV"
        yield number, header, []
        rows = _Rows(itertools.chain([head[number:]], blocks), number, header, dialect, reject)
        yield from rows
        input_file.cut_short = rows.cut_short


def _find_header(head: list[str], columns: Columns) -> tuple[int, tuple[str, ...], dict[str, Any]]:
    candidates = []
    for number, line in enumerate(head, 1):
        if len(line) > _MAX_HEADER_CHARS or not line.strip():
            continue
        for delimiter in _DELIMITERS:
            quote = "'" if line.startswith("'") else '"'
            dialect: dict[str, Any] = {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": True}
            cells = next(csv.reader([line], **dialect))
            candidates.append(((*columns.rank(cells), -number, len(cells)), number, cells, dialect))
    if not candidates:
        raise TopcatError(f"there is no header row of up to {_MAX_HEADER_CHARS:,} characters")
    _, number, cells, dialect = max(candidates, key=lambda candidate: candidate[0])
    if len(cells) == 1:  # a bare list of titles, whose commas separate nothing
        dialect["delimiter"] = "\x1f"
    return number, tuple(cell.strip() for cell in cells), dialect


class _Rows:
    """Rows with their line numbers. A stray quote costs at most its own row, not those that it swallows."""

    def __init__(
        self,
        blocks: Iterator[list[str]],
        above: int,
        header: tuple[str, ...],
        dialect: dict[str, Any],
        reject: Reject,
    ) -> None:
        self._blocks, self._number, self._width = blocks, above + 1, len(header)
        self._header = header
        self.cut_short = False
        self._dialect, self._reject = dialect, reject
        self._held: list[str] = []
        self._again: deque[str] = deque()
        """The lines of a block that are still to be read one by one."""
        self._reread = 0

    def __iter__(self) -> Iterator[Record]:
        return itertools.chain.from_iterable(self._stretches())

    def _stretches(self) -> Iterator[Iterable[Record]]:
        """A whole block at once if each of its lines is one sound row, else row by row."""
        for lines in self._blocks:
            if (rows := self._row_for_each(lines)) is None:
                self._again.extend(lines)
                yield self._one_by_one()
                continue
            yield zip(itertools.count(self._number), itertools.repeat(self._header), rows, strict=False)
            self._number += len(rows)

    def _row_for_each(self, lines: list[str]) -> list[list[str]] | None:
        if lines and (lines[-1][-1] not in "\r\n" or len(lines[-1]) > MAX_RECORD_CHARS):
            return None
        try:
            rows = list(csv.reader(lines, strict=True, **self._dialect))
        except csv.Error:
            return None
        return rows if len(rows) == len(lines) else None

    def _one_by_one(self) -> Iterator[Record]:
        """Until a row ends where a block does."""
        held, header, width = self._held, self._header, self._width
        while self._again:
            try:
                for cells in csv.reader(self._feed(), strict=True, **self._dialect):
                    if len(held) > 1 and self._holds_whole_rows():
                        raise csv.Error
                    if len(cells) < width and held[-1][-1] not in "\r\n" and held[-1].strip():
                        self.cut_short = True
                    yield self._number, header, cells
                    self._number += len(held)
                    held.clear()
                return
            except csv.Error:
                if mended := self._mend(held[0]):
                    yield self._number, header, mended
                self._go_back()

    def _feed(self) -> Iterator[str]:
        again, held, size = self._again, self._held, 0
        while again or held:
            if not again:
                again.extend(next(self._blocks, ()))
            if not again:
                return
            line = again.popleft()
            size = size + len(line) if held else len(line)
            held.append(line)
            if size > MAX_RECORD_CHARS:
                raise csv.Error
            yield line

    def _holds_whole_rows(self) -> bool:
        """Whether two stray quotes have made one record of several. Prose with commas can fake two lines."""
        delimiter = self._dialect["delimiter"]
        telling = self._width > 1 and (delimiter != "," or len(self._held) > 2)
        return telling and all(line.count(delimiter) == self._width - 1 for line in self._held)

    def _mend(self, line: str) -> list[str] | None:
        """Reads one line as if a backslash escaped its quotes, or else as if nothing did."""
        quote = self._dialect["quotechar"]
        if len(line) > MAX_RECORD_CHARS:
            self._reject(self._number, TOO_LONG)
            return None
        if "\\" + quote in line:
            cells = next(csv.reader([line], escapechar="\\", **self._dialect))
        else:
            cells = [cell.strip() for cell in line.split(self._dialect["delimiter"])]
            cells = [cell[1:-1] if cell[:1] == cell[-1:] == quote else cell for cell in cells]
        if len(cells) == self._width:
            return cells
        self._reject(self._number, "a quote is not closed, or not doubled inside a quoted value")
        return None

    def _go_back(self) -> None:
        self._reread += len(self._held) - 1
        if self._reread > 10 * self._number + MAX_RECORD_CHARS:
            raise TopcatError(f"line {self._number}: too many quotes are not closed")
        self._again.extendleft(reversed(self._held[1:]))
        self._held.clear()
        self._number += 1
