"""Records held on disk, so that any number can be sent in another order."""

import os
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from typing import Self


class Spool:
    """Takes eight bytes of memory a record. Its file has no name, so it cannot be left behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._bounds = array("q", [0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def append(self, record: bytes) -> None:
        self._bounds.append(self._bounds[-1] + self._file.write(record))

    def take(self, order: Iterable[int]) -> Iterator[bytes]:
        self._file.flush()
        for index in order:
            start = self._bounds[index]
            yield os.pread(self._file.fileno(), self._bounds[index + 1] - start, start)
