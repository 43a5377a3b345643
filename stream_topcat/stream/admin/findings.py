"""What `check` and `status` report."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from stream_topcat.errors import TopcatError


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


def guarded(subject: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """An error becomes one more finding, so that the other checks still run."""
    try:
        yield from findings
    except TopcatError as error:
        yield Finding(Level.PROBLEM, subject, str(error))
