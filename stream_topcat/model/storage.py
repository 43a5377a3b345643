"""The model file: a NumPy archive, whose checksums catch damage, with one JSON header and no pickle.

The file holds every label's text, so a later format can always be rebuilt from an earlier one.
"""

import contextlib
import glob
import json
import os
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.errors import TopcatError
from stream_topcat.model import tables
from stream_topcat.model.combiner import EXAMPLE
from stream_topcat.model.ledger import LABEL, LINK, Ledger
from stream_topcat.model.memory import Memory
from stream_topcat.model.state import CELL, COLUMN, METER, RECIPE, SLOT, State

FORMAT = 1
_ABANDONED_SECONDS = 600
"""A part file this much older than its folder's last change was left by a writer that was killed."""
_RECORDS = {
    "recipe": RECIPE,
    "meter": METER,
    "slots": SLOT,
    "cells": CELL,
    "columns": COLUMN,
    "labels": LABEL,
    "links": LINK,
    "examples": EXAMPLE,
}


def write(path: Path, header: dict[str, Any], memory: Memory) -> None:
    """Readers see the old file or the new one, never a part."""
    text = json.dumps(header | {"format": FORMAT, "next_fit": memory.next_fit})
    arrays: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **memory.arrays()}
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
            with contextlib.suppress(FileNotFoundError):
                if left.stat().st_mtime < path.parent.stat().st_mtime - _ABANDONED_SECONDS:
                    left.unlink()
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


def read(path: Path) -> tuple[dict[str, Any], Memory]:
    try:
        with zipfile.ZipFile(path) as archive:

            def array(name: str) -> Any:
                with archive.open(f"{name}.npy") as member:
                    found = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # reading to the end is what verifies the checksum
                        raise ValueError(name)
                return _laid_out(name, found)

            header = json.loads(array("header").tobytes())
            if (version := header["format"]) > FORMAT:
                raise TopcatError(f"the model {path} has format {version}, which needs a newer stream-topcat")
            state = State(*map(array, State._fields))
            ledger = Ledger(array("labels"), OfferColumns(*map(array, OfferColumns._fields)), array("links"))
            state = tables.with_spare_cells(state)
            return header, Memory(state, ledger, array("examples"), len(ledger.labels), header["next_fit"])
    except TopcatError:
        raise
    except OSError as error:
        raise TopcatError(f"cannot read the model {path}: {error.strerror}") from None
    except Exception:  # a damaged archive raises errors of many types
        raise TopcatError(f"{path} is damaged or is not a model; train it again") from None


def _laid_out(name: str, array: Any) -> Any:
    """NumPy forgets that a record type was aligned, and Numba would compile again for the difference."""
    if array.dtype.names is None:
        return array
    if array.dtype != _RECORDS[name]:
        raise ValueError(name)
    return array.view(_RECORDS[name])
