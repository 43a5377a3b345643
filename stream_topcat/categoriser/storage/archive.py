"""A NumPy archive with one JSON header and no pickle. Its checksums catch damage."""

import contextlib
import glob
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stream_topcat.errors import TopcatError

type Header = dict[str, Any]
type Arrays = dict[str, Any]
type ReadArray = Callable[[str], Any]

_ABANDONED_SECONDS = 600
"""A part file this much older than its folder's last change was left by a writer that was killed."""


def with_header(header: Header, arrays: Arrays) -> Arrays:
    return {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}


def write(path: Path, arrays: Arrays) -> None:
    """Readers see the old file or the new one, never a part. Only its owner may read it."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
            with contextlib.suppress(FileNotFoundError):
                if left.stat().st_mtime < path.parent.stat().st_mtime - _ABANDONED_SECONDS:
                    left.unlink()
        partial.touch(0o600)
        with partial.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise TopcatError(f"cannot save the model to {path}: {error.strerror}") from None
    finally:
        if partial.exists():
            partial.unlink()


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tuple[Header, ReadArray]]:
    """Whatever goes wrong while it is open is put down to the file."""
    try:
        with zipfile.ZipFile(path) as archive:

            def array(name: str) -> Any:
                with archive.open(f"{name}.npy") as member:
                    found = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # reading to the end is what verifies the checksum
                        raise ValueError(name)
                return found

            yield json.loads(array("header").tobytes()), array
    except TopcatError:
        raise
    except OSError as error:
        raise TopcatError(f"cannot read the model {path}: {error.strerror}") from None
    except Exception as error:  # a damaged archive raises errors of many types
        raise TopcatError(f"{path} is damaged or is not a model; train it again") from error


def laid_out(array: Any, dtype: np.dtype) -> Any:
    """NumPy forgets that a record type was aligned, and Numba would compile again for the difference."""
    if array.dtype != dtype:
        raise ValueError(dtype)
    return array.view(dtype)
