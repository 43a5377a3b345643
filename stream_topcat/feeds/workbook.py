"""Excel workbooks, row by row."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.input_file import HEADER_WITHIN, Record
from stream_topcat.feeds.layout import Columns, listed

MAX_SHEET_BYTES = 2_000_000_000
MAX_SHARED_BYTES = 250_000_000
"""Unpacked, for each part but the sheets. These parts, such as the table of strings, are held in memory."""


def read_workbook(file: IO[bytes], columns: Columns, sheet_name: str | None) -> Iterator[Record]:
    """The first record is the header itself, with no values."""
    _check_parts(file)
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which we do not read
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheet, above, header = _find_table(book.worksheets, columns, sheet_name)
    yield above, header, []
    for number, cells in itertools.islice(_rows(sheet), above, None):
        yield number, header, cells[: len(header)]


def _check_parts(file: IO[bytes]) -> None:
    parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise TopcatError("this zip archive is not an xlsx workbook; unpack it, or save it as xlsx or CSV")
    for part in parts:
        limit = MAX_SHEET_BYTES if part.filename.startswith("xl/worksheets/") else MAX_SHARED_BYTES
        if part.file_size > limit:
            raise TopcatError(f"{part.filename} unpacks past the limit of {limit:,} bytes; save it as CSV")


def _find_table(sheets: list[Any], columns: Columns, name: str | None) -> tuple[Any, int, tuple[str, ...]]:
    chosen = [s for s in sheets if (s.title == name if name else s.sheet_state == "visible")]
    if not chosen:
        raise TopcatError(f"there is no sheet {name!r}. The file has: {listed(s.title for s in sheets)}")
    rows = [(s, *row) for s in chosen for row in itertools.islice(_rows(s), HEADER_WITHIN) if any(row[1])]
    if not rows:
        raise TopcatError("the workbook is empty")
    sheet, number, cells = max(rows, key=lambda row: columns.rank(row[2]))
    least = min(2, columns.rank(cells)[0])
    tables = {
        s.title: None for s, _, row in rows if columns.places(row)["title"] and columns.rank(row)[0] >= least
    }
    if len(tables) > 1:
        raise TopcatError(f"several sheets hold offers: {listed(tables)}. Choose one with --sheet")
    return sheet, number, tuple("" if cell is None else str(cell).strip() for cell in cells)


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # some exporters state a size of one cell
    return enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), 1)


def _shown(cell: Any) -> Any:
    """The value, with the leading zeros that a format such as `00000` shows, and `_x000D_` unescaped."""
    if type(cell.value) is int and cell.has_style and not (digits := cell.number_format).strip("0"):
        return str(cell.value).zfill(len(digits))
    return unescape(cell.value) if isinstance(cell.value, str) and "_x00" in cell.value else cell.value
