"""What all formats share: a file's bytes and text, its limits, and the records that come out of it."""

import gzip
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.encodings import detect_encoding

MAX_RECORD_CHARS = 8_000_000
MAX_NESTING = 32
HEADER_WITHIN = 30
"""The header is among the first so many rows."""
TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_CHARS:,} characters"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels"

type Record = tuple[int, tuple[str, ...], list[Any]]
"""A line or record number, the names of the columns, and their values."""


@dataclass
class InputFile:
    path: Path
    encoding: str | None = None
    sheet: str | None = None
    guess: str | None = None
    """The encoding that was detected, once the file has been opened as text."""

    def binary(self) -> IO[bytes]:
        with self.path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        return cast(IO[bytes], gzip.open(self.path)) if zipped else self.path.open("rb")

    def text(self) -> IO[str]:
        """Bytes that do not decode become lone surrogates, so that only their own row is lost."""
        if not (encoding := self.encoding or self.guess):
            with self.binary() as raw:
                encoding = self.guess = detect_encoding(raw)
        try:
            "".encode(encoding)
        except LookupError:
            raise TopcatError(f"unknown encoding {encoding!r}") from None
        file = io.TextIOWrapper(self.binary(), encoding, "surrogateescape", newline="")
        if file.read(1) != "\ufeff":
            file.seek(0)
        return file


type Reject = Callable[[int, str], None]


def bounded_lines(file: IO[str]) -> Iterator[str]:
    """A line past the limit is cut just beyond it, and the rest is dropped."""
    while line := file.readline(MAX_RECORD_CHARS + 1):
        yield line
        while len(line) > MAX_RECORD_CHARS and line[-1] not in "\r\n":
            line = file.readline(MAX_RECORD_CHARS + 1)
