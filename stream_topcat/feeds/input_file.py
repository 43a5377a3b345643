"""What all formats share: a file's bytes and text, its limits, and the records that come out of it."""

import contextlib
import io
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.archives import unpacked

MAX_RECORD_CHARS = 8_000_000
MAX_SKIPPED_CHARS = 100_000_000
"""A longer line stops the reading."""
MAX_NESTING = 32
HEADER_WITHIN = 30
"""The header is among the first so many rows."""
ENCODING_WITHIN = 10_000_000
"""So many bytes show the encoding."""
_BLOCK_CHARS = 1 << 15
TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_CHARS:,} characters"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels"

type Record = tuple[int, tuple[str, ...], list[Any]]
"""A line or record number, the names of the columns, and their values."""
type Reject = Callable[[int, str], None]


@dataclass
class InputFile:
    """A file and the user's choices. The fields from `guess` on are filled in as it is read."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    member: str | None = None
    quiet: bool = False
    """Whether the caller tells the user of `doubt`. Otherwise it goes to stderr."""
    guess: str | None = None
    """The encoding that was detected."""
    format: str = ""
    archives: list[str] = field(default_factory=list)
    element: str = ""
    """The XML element of one offer."""
    cut_short: bool = False
    """The text ends in the middle of a row."""

    @property
    def doubt(self) -> str:
        if not self.guess or self.guess.lower().startswith("utf"):
            return ""
        return f"The text was read as {self.guess}. If letters come out wrong, give --encoding."

    @contextlib.contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with contextlib.ExitStack() as stack:
            file, self.archives = unpacked(stack.enter_context(self.path.open("rb")), self.member, stack)
            yield file

    @contextlib.contextmanager
    def text(self) -> Iterator[IO[str]]:
        """Bytes that do not decode become lone surrogates, so that only their own row is lost."""
        if not (encoding := self.encoding or self.guess):
            with self.binary() as raw:
                encoding = self.guess = _detect(raw.read(ENCODING_WITHIN))
            if self.doubt and not self.quiet:
                print(f"{self.path.name}: {self.doubt}", file=sys.stderr)
        try:
            "".encode(encoding)
        except LookupError:
            raise TopcatError(f"unknown encoding {encoding!r}") from None
        with self.binary() as raw, io.TextIOWrapper(raw, encoding, "surrogateescape", newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file


def _detect(data: bytes) -> str:
    import chardet

    # An XML declaration may name an encoding of any era.
    era = chardet.EncodingEra.ALL if b"<?xml" in data[:200] else chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, max_bytes=ENCODING_WITHIN, prefer_superset=True, encoding_era=era)
    if not (encoding := found["encoding"]):
        raise TopcatError("this is not text, nor a workbook, Parquet or Avro; for text, give --encoding")
    return "utf-8" if encoding == "Windows-1252" and data.isascii() else encoding  # ASCII is no guess


@contextlib.contextmanager
def damage_named() -> Iterator[None]:
    """The formats' libraries raise all kinds of error on a damaged file."""
    try:
        yield
    except TopcatError, FileNotFoundError, PermissionError, ImportError:
        raise
    except Exception as error:
        raise TopcatError(f"the file is damaged or cut short ({error or type(error).__name__})") from error


def bounded_lines(file: IO[str]) -> Iterator[str]:
    return itertools.chain.from_iterable(line_blocks(file))


def line_blocks(file: IO[str]) -> Iterator[list[str]]:
    """Whole lines, many at a time. A line past the limit is cut just beyond it, and the rest is dropped."""
    most = MAX_RECORD_CHARS + 1
    while block := file.read(_BLOCK_CHARS):
        rest = file.readline(most)
        lines = io.StringIO(block, newline="").readlines()
        if lines[-1][-1] not in "\r\n" or (lines[-1][-1], rest) == ("\r", "\n"):
            lines[-1] += rest
        elif rest:
            lines.append(rest)
        yield lines
        skipped = 0
        while len(rest) == most and rest[-1] not in "\r\n":
            if (skipped := skipped + most) > MAX_SKIPPED_CHARS:
                raise TopcatError(f"a line is longer than the limit of {MAX_SKIPPED_CHARS:,} characters")
            rest = file.readline(most)
