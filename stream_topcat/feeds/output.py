"""Tables written as CSV that is safe to open in a spreadsheet, as JSON Lines or as Parquet."""

import contextlib
import io
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from stream_topcat.errors import TopcatError

type Rows = Iterable[Sequence[Any]]
type Columns = Sequence[Sequence[Any]]

_FORMULA_STARTS = frozenset("=+-@\t\r\n＝＋－＠")
_QUOTED = re.compile(r'[",\r\n]')
_NOT_PLAIN = re.compile(f"{_QUOTED.pattern}|\0[{re.escape(''.join(sorted(_FORMULA_STARTS)))}]")
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_NOT_WRITTEN = frozenset({".json", ".tsv", ".xls", ".xlsx", ".xml", ".avro", ".gz", ".zip"})
"""We read these, so a user may well expect us to write them."""
_PART_ROWS, _GROUP_PARTS = 2_000, 10


def format_for(file: Path, chosen: str | None) -> str:
    """The chosen format, else the one that the file's name shows, else CSV."""
    suffix = file.suffix.lower()
    if not chosen and suffix in _NOT_WRITTEN:
        print(
            f"{file.name} will hold plain CSV. Only *.jsonl and *.parquet choose another format.",
            file=sys.stderr,
        )
    return chosen or _SUFFIXES.get(suffix, "csv")


def encoded(output_format: str, header: Sequence[str], columns: Columns) -> Any:
    """Some rows as a part for `write_parts`. This is most of the work, and any process may do it."""
    if output_format == "parquet":
        from stream_topcat.frames.arrow import table_of

        return table_of(header, columns)
    if output_format == "jsonl":
        import msgspec

        record = msgspec.defstruct("Row", header, gc=False)
        return msgspec.json.Encoder().encode_lines(map(record, *columns, strict=True))
    return _csv_lines(columns).encode(errors="replace")


def write_parts(file: Path, output_format: str, header: Sequence[str], parts: Iterator[Any]) -> None:
    if output_format == "parquet" and str(file) == "-" and sys.stdout.isatty():
        raise TopcatError("Parquet is not text; name a file for it")
    with replacing(file) as stream:
        start = encoded(output_format, header, [[name] if output_format == "csv" else [] for name in header])
        rest = itertools.chain(list(itertools.islice(parts, 1)), parts)
        if output_format == "parquet":
            _write_parquet(stream, start.schema, rest)
        else:
            stream.writelines(itertools.chain([start], rest))


class CsvWriter:
    """Text that a spreadsheet would run as a formula gets a leading `'`. None is an empty cell."""

    def __init__(self, stream: IO[str], header: Sequence[str] = ()) -> None:
        self._stream = stream
        self.write([header] if header else [])

    def write(self, rows: Rows) -> None:
        for batch in itertools.batched(rows, _PART_ROWS, strict=False):
            self._stream.write(_csv_lines(list(zip(*batch, strict=True))))


def _csv_lines(columns: Columns) -> str:
    """What `csv.writer` gives, in half the time: most columns need no quoting, or repeat a few values."""
    lines = map(",".join, zip(*map(_csv_column, columns), strict=True))
    return "\r\n".join([*lines, ""])


def _csv_column(cells: Sequence[Any]) -> Iterable[str]:
    distinct = set(cells)
    with contextlib.suppress(TypeError):  # some are not text
        if not _NOT_PLAIN.search("\0".join(["", *distinct])):
            return cells
    return map({cell: _csv_cell(cell) for cell in distinct}.__getitem__, cells)


def _csv_cell(cell: Any) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    if cell[:1] in _FORMULA_STARTS:
        cell = f"'{cell}"
    return f'"{cell.replace('"', '""')}"' if _QUOTED.search(cell) else cell


def unquoted(cell: str) -> str:
    """A cell as it was before `CsvWriter` made it safe."""
    return cell[1:] if cell[:1] == "'" and cell[1:2] in _FORMULA_STARTS else cell


def standard_output() -> contextlib.AbstractContextManager[IO[str]]:
    return _as_text(sys.stdout.buffer)


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yesterday's file stays until today's is whole and on disk. `-` is standard output."""
    if str(file) == "-":
        yield sys.stdout.buffer
        return
    if file.exists() and not file.is_file():
        with file.open("wb") as stream:
            yield stream
        return
    if not file.parent.is_dir():
        raise TopcatError(f"cannot write {file.name}: there is no folder {file.parent}")
    file = file.resolve()
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if file.exists():
                partial.chmod(file.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _as_text(stream: IO[bytes]) -> Iterator[IO[str]]:
    """UTF-8 whatever the locale, with line ends left to the writer."""
    text = io.TextIOWrapper(stream, "utf-8", "replace", newline="")
    try:
        yield text
    finally:
        text.detach()


def _write_parquet(stream: IO[bytes], schema: Any, parts: Iterable[Any]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    with parquet.ParquetWriter(stream, schema) as writer:
        for group in itertools.batched(parts, _GROUP_PARTS, strict=False):
            writer.write_table(pa.concat_tables(group))
