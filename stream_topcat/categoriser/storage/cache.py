"""The arrays that were learned. Only the very code that made them may use them."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import stream_topcat.model
from stream_topcat.categoriser.storage.archive import Arrays, Header, ReadArray, laid_out
from stream_topcat.categoriser.storage.entries import Stored
from stream_topcat.model.counts import rows
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.scoring.combiner import Examples

_LEDGER = "head", "labels", "links", "categories", "stores"
_PROGRESS = "taught_rows", "shuffled_rows", "since_shuffle", "next_fit"


@functools.cache
def _code() -> str:
    files = sorted(Path(stream_topcat.model.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def fits(progress: Header) -> bool:
    return progress.get("code") == _code()


def folding(progress: Header, array: ReadArray) -> Any:
    """A model keeps the table that it was made with, so that a newer Unicode in Python changes no answer."""
    return array("folding") if fits(progress) else None


def dump(trainer: Trainer) -> tuple[Header, Arrays]:
    book, totals = trainer.book, trainer.counts.totals[0]
    arrays = trainer.counts._asdict() | {name: getattr(book.ledger, name) for name in _LEDGER}
    arrays |= {
        "cells": trainer.counts.cells[: totals["cells"]],
        "labels": book.labels,
        "folding": trainer.extractor.folding,
    }
    arrays["stores"] = book.ledger.stores[: book.head["stores"] + 1]
    for which, examples in enumerate(trainer.examples):
        arrays |= {f"{name}_{which}": kept[: totals["examples"]] for name, kept in examples._asdict().items()}
    return {name: getattr(trainer, name) for name in _PROGRESS} | {"code": _code()}, arrays


def restore(trainer: Trainer, progress: Header, array: ReadArray, stored: Stored) -> Trainer:
    """Fill an empty trainer."""

    def read(empty: Any, names: tuple[str, ...], suffix: str = "") -> Arrays:
        return {name: laid_out(array(name + suffix), getattr(empty, name).dtype) for name in names}

    book = trainer.book
    book.adopt(stored.names, stored.action_sizes)
    book.ledger = book.ledger._replace(
        entries=stored.entries, texts=stored.texts, **read(book.ledger, _LEDGER)
    )
    book.rows = len(stored.entries)
    trainer.use(rows.with_spare_cells(Counts(**read(trainer.counts, Counts._fields))))
    quick, full = (
        Examples(**read(empty, Examples._fields, f"_{i}")) for i, empty in enumerate(trainer.examples)
    )
    trainer.examples = quick, full
    for name in _PROGRESS:
        setattr(trainer, name, progress[name])
    return trainer
