"""Excel workbooks, row by row."""

import contextlib
import functools
import io
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.archives import check_ratio
from stream_topcat.feeds.input_file import HEADER_WITHIN, MAX_RECORD_CHARS, TOO_LONG, InputFile, Record
from stream_topcat.feeds.layout import Columns
from stream_topcat.feeds.values import listed

MAX_SHEET_BYTES = 2_000_000_000
MAX_SHARED_BYTES = 250_000_000
"""Unpacked, for the table of strings, which is held in memory."""
MAX_PART_BYTES = 50_000_000
"""Unpacked, for any other XML part, such as the styles."""
MAX_XLS_BYTES = 100_000_000
MAX_ROWS = 1 << 20


class Sheet(NamedTuple):
    name: str
    visible: bool
    rows: Callable[[], Iterator[list[Any]]]


def read_workbook(input_file: InputFile, columns: Columns) -> Iterator[Record]:
    """The first record is the header itself, with no values."""
    with sheets_of(input_file) as sheets:
        sheet, above, header = _find_table(sheets, columns)
        yield above, header, []
        for number, cells in itertools.islice(enumerate(sheet.rows(), 1), above, None):
            yield number, header, cells[: len(header)]


@contextlib.contextmanager
def sheets_of(input_file: InputFile) -> Iterator[list[Sheet]]:
    """The chosen sheet, or else the visible ones."""
    with input_file.binary() as file:
        sheets, name = (_xls if input_file.format == "xls" else _xlsx)(file), input_file.sheet
        chosen = [sheet for sheet in sheets if (sheet.name == name if name else sheet.visible)]
        if not chosen:
            raise TopcatError(f"there is no sheet {name!r}. The file has: {listed(s.name for s in sheets)}")
        yield chosen


def _find_table(sheets: list[Sheet], columns: Columns) -> tuple[Sheet, int, tuple[str, ...]]:
    rows = [
        (sheet, number, cells)
        for sheet in sheets
        for number, cells in enumerate(itertools.islice(sheet.rows(), HEADER_WITHIN), 1)
        if any(cells)
    ]
    if not rows:
        raise TopcatError("the workbook is empty")
    sheet, number, cells = max(rows, key=lambda row: columns.rank(row[2]))
    least = min(2, columns.rank(cells)[0])
    tables = {
        s.name: None for s, _, row in rows if columns.places(row)["title"] and columns.rank(row)[0] >= least
    }
    if len(tables) > 1:
        raise TopcatError(f"several sheets hold offers: {listed(tables)}. Choose one with --sheet")
    return sheet, number, tuple("" if cell is None else str(cell).strip() for cell in cells)


def _xlsx(file: IO[bytes]) -> list[Sheet]:
    import openpyxl

    archive = zipfile.ZipFile(file)
    for part in archive.infolist():
        _check_part(archive, part)
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which we do not read
    book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    return [
        Sheet(s.title, s.sheet_state == "visible", functools.partial(_xlsx_rows, s)) for s in book.worksheets
    ]


def _check_part(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> None:
    name = part.filename.lower()
    if name.startswith("xl/worksheets/"):
        limit, record_end = MAX_SHEET_BYTES, b"row>"
    elif "sharedstrings" in name:
        limit, record_end = MAX_SHARED_BYTES, b"si>"
    else:
        limit, record_end = MAX_PART_BYTES if name.endswith((".xml", ".rels")) else MAX_SHARED_BYTES, b""
    if part.file_size > limit:
        raise TopcatError(f"{part.filename} unpacks past the limit of {limit:,} bytes; save it as CSV")
    check_ratio(part.file_size, part.compress_size)
    if record_end and part.file_size > 2 * MAX_RECORD_CHARS:  # the parser would hold a record whole
        with archive.open(part) as xml:
            while len(block := xml.read(MAX_RECORD_CHARS)) == MAX_RECORD_CHARS:
                if record_end not in block and b"<row" not in block and b"<hyperlink" not in block:
                    raise TopcatError(f"{part.filename}: {TOO_LONG}")


def _xlsx_rows(sheet: Any) -> Iterator[list[Any]]:
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> Any:
        if type(cell.value) is int and cell.has_style:
            return _with_zeros(cell.value, cell.number_format)
        return unescape(cell.value) if isinstance(cell.value, str) and "_x00" in cell.value else cell.value

    sheet.reset_dimensions()  # some exporters state a size of one cell
    for number, row in enumerate(sheet.iter_rows()):
        if number == MAX_ROWS:
            raise TopcatError(f"the sheet is past the limit of {MAX_ROWS:,} rows")
        yield [shown(cell) for cell in row]


def _xls(file: IO[bytes]) -> list[Sheet]:
    import xlrd

    if len(data := file.read(MAX_XLS_BYTES + 1)) > MAX_XLS_BYTES:
        raise TopcatError(f"the xls file is past the limit of {MAX_XLS_BYTES:,} bytes; save it as CSV")
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise TopcatError("this workbook has a password; save it without one")
    book = xlrd.open_workbook(
        file_contents=data, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
    )

    def shown(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value)
        if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer():
            form = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            return _with_zeros(int(cell.value), (form and form.format_str) or "General")
        return cell.value

    def rows(sheet: Any) -> Iterator[list[Any]]:
        return ([shown(cell) for cell in row] for row in sheet.get_rows())

    return [
        Sheet(sheet.name, not sheet.visibility, functools.partial(rows, sheet)) for sheet in book.sheets()
    ]


def _with_zeros(value: int, number_format: str) -> int | str:
    """With the leading zeros that a format such as `00000` shows."""
    return value if number_format.strip("0") else str(value).zfill(len(number_format))
