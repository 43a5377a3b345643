"""CSV that is safe to open in a spreadsheet."""

import contextlib
import csv
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

_FORMULA_STARTS = frozenset("=+-@\t\r\n＝＋－＠")


class CsvWriter:
    """Text that a spreadsheet would run as a formula gets a leading `'`. None is an empty cell."""

    def __init__(self, stream: IO[str], header: Sequence[str]) -> None:
        self._writer = csv.writer(stream)
        self.write([header])

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        self._writer.writerows(
            ["'" + cell if isinstance(cell, str) and cell[:1] in _FORMULA_STARTS else cell for cell in row]
            for row in rows
        )


@contextlib.contextmanager
def standard_output() -> Iterator[IO[str]]:
    """UTF-8 whatever the locale, with line ends left to the writer."""
    stream = io.TextIOWrapper(sys.stdout.buffer, "utf-8", "replace", newline="")
    try:
        yield stream
    finally:
        stream.detach()
