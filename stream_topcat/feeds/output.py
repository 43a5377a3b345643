"""Tables written as CSV that is safe to open in a spreadsheet, as JSON Lines or as Parquet."""

import contextlib
import csv
import io
import itertools
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from stream_topcat.errors import TopcatError

type Rows = Iterable[Sequence[Any]]

_FORMULA_STARTS = frozenset("=+-@\t\r\n＝＋－＠")
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ROW_GROUP = 20_000


def format_for(file: Path, chosen: str | None) -> str:
    """The chosen format, else the one that the file's name shows, else CSV."""
    return chosen or _SUFFIXES.get(file.suffix.lower(), "csv")


def write_table(file: Path, output_format: str, header: Sequence[str], rows: Rows) -> None:
    """Writes as the rows come. A fault before the first row writes nothing."""
    if output_format == "parquet" and str(file) == "-" and sys.stdout.isatty():
        raise TopcatError("Parquet is not text; name a file for it")
    with replacing(file) as stream:
        rows = iter(rows)
        rows = itertools.chain(list(itertools.islice(rows, 1)), rows)
        {"csv": _write_csv, "jsonl": _write_json_lines, "parquet": _write_parquet}[output_format](
            stream, header, rows
        )


class CsvWriter:
    """Text that a spreadsheet would run as a formula gets a leading `'`. None is an empty cell."""

    def __init__(self, stream: IO[str], header: Sequence[str]) -> None:
        self._writer = csv.writer(stream)
        self.write([header])

    def write(self, rows: Rows) -> None:
        self._writer.writerows(
            ["'" + cell if isinstance(cell, str) and cell[:1] in _FORMULA_STARTS else cell for cell in row]
            for row in rows
        )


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


def _write_csv(stream: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    with _as_text(stream) as text:
        CsvWriter(text, header).write(rows)


def _write_json_lines(stream: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with _as_text(stream) as text:
        text.writelines(encode(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _write_parquet(stream: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    from pyarrow import parquet

    from stream_topcat.frames.arrow import table_of

    with parquet.ParquetWriter(stream, table_of(header, []).schema) as writer:
        for batch in itertools.batched(rows, _ROW_GROUP, strict=False):
            writer.write_table(table_of(header, batch))
