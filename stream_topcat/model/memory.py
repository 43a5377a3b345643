"""All that labels have taught: the tables, the ledger and the combiner. It knows categories by number."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_topcat.columns import OfferColumns, pack
from stream_topcat.model import combiner, decay, lessons, tables
from stream_topcat.model import ledger as book
from stream_topcat.model.features import list_features
from stream_topcat.model.ledger import Ledger
from stream_topcat.model.machine import Array
from stream_topcat.model.state import CELL, COLUMN, MAX_FEATURES, METER, SLOT, State, Work, grown, new_work
from stream_topcat.model.text import folding_table

_FIRST_FIT = 64
_FIT_GROWTH = 1.3
_MOST_BETWEEN_FITS = 100_000


@dataclass
class Memory:
    state: State
    ledger: Ledger
    examples: Array
    rows: int = 0
    next_fit: int = _FIRST_FIT
    work: Work = field(init=False)

    def __post_init__(self) -> None:
        self.work = new_work(len(self.state.columns))

    @classmethod
    def empty(cls, recipe: Array) -> Memory:
        meter = np.zeros(1, METER)
        meter["weight"] = meter["unit"] = 1
        slots, cells, columns = np.zeros(1, SLOT), np.zeros(1, CELL), np.zeros(0, COLUMN)
        state = State(recipe, meter, folding_table(), slots, cells, columns, combiner.starting_weights())
        return cls(state, book.new_ledger(), np.zeros(0, combiner.EXAMPLE))

    @property
    def labels(self) -> Array:
        return self.ledger.labels[: self.rows]

    @property
    def text_bytes(self) -> int:
        return int(self.ledger.texts.spans[self.rows - 1, -1, 1]) if self.rows else 0

    @property
    def bytes(self) -> int:
        """In use, leaving out the room to grow."""
        return sum(array.nbytes for array in self.arrays().values())

    def arrays(self) -> dict[str, Array]:
        texts = self.ledger.texts
        return self.state._asdict() | {
            "cells": self.state.cells[: self.state.meter[0]["cells"]],
            "labels": self.labels,
            "links": self.ledger.links,
            "data": texts.data[: self.text_bytes],
            "spans": texts.spans[: self.rows],
            "prices": texts.prices[: self.rows],
            "examples": self.examples[: self.state.meter[0]["examples"]],
        }

    def widen(self, categories: int) -> None:
        """Give each new category a column."""
        if (known := len(self.state.columns)) < categories:
            columns = grown(self.state.columns, categories)
            columns["host"][known:] = np.arange(known, len(columns))
            self.state, self.work = self.state._replace(columns=columns), new_work(len(columns))

    def learn(self, labels: Array, texts: OfferColumns) -> None:
        """Fold new labels in. Fits and halvings fall at fixed labels, so the batch's size changes nothing."""
        at = self._append(labels, texts)
        self.examples = grown(self.examples, min(lessons.EXAMPLES, self.rows))
        while at < self.rows:
            stop = min(self.rows, self.next_fit)
            at = lessons.learn(self.state, self.work, self.ledger, self.examples, at, stop)
            if self.state.meter[0]["weight"] >= 2:
                self.state = decay.halved(self.state, self.labels[:at])
            elif at < stop:
                self.state = tables.enlarged(self.state)
            if at == self.next_fit:
                self._refit()

    def retract(self, rows: Array) -> None:
        """Take labels out, and put back those that they had replaced."""
        self.labels["retracted"][rows] = True
        self._recount(rows, restore=False)
        self._recount(rows, restore=True)

    def merge(self, source: int, target: int) -> None:
        """Move one column's counts and steps into another. Steps between the two cancel."""
        labels = self.labels
        rows = np.flatnonzero((labels["column"] == source) | (labels["rivals"] == source).any(axis=1))
        counted = rows[labels["counted"][rows]]
        self._recount(counted, restore=False)
        moved = labels[rows]
        for name in ("column", "rivals"):
            moved[name][moved[name] == source] = target
        moved["steps"][moved["rivals"] == moved["column"][:, None]] = 0
        labels[rows] = moved
        self._recount(counted, restore=True)
        newest = self.state.columns["newest_weight"]
        newest[target] = newest[[source, target]].max()

    def find(self, ids: Sequence[str]) -> Array:
        """The row of each label id, or -1."""
        rows = np.empty(len(ids), np.int64)
        book.find_ids(self.ledger.links, *pack(ids), rows)
        return rows

    def rows_of(self, categories: Sequence[int] | Array) -> Array:
        """The counted labels that name these categories, oldest first."""
        parts = [np.empty(n, np.int64) for n in self.state.columns["labels"][categories]]
        for category, rows in zip(categories, parts, strict=True):
            book.rows_of_category(self.ledger, int(category), rows)
        return np.sort(np.concatenate(parts))

    def text(self, row: int, field: int) -> str:
        start, end = self.ledger.texts.spans[row, field]
        return self.ledger.texts.data[start:end].tobytes().decode()

    def features(self, offers: OfferColumns) -> tuple[Array, Array, Array]:
        """The offer, key and table of each feature of these offers."""
        most = len(offers.prices) * MAX_FEATURES
        found = np.empty(most, np.int64), np.empty(most, np.uint64), np.empty(most, np.uint8)
        n = list_features(self.state, self.work, offers, *found)
        return found[0][:n], found[1][:n], found[2][:n]

    def _append(self, labels: Array, texts: OfferColumns) -> int:
        start, end, used = self.rows, self.rows + len(labels), self.text_bytes
        old, links = self.ledger.texts, self.ledger.links
        new = OfferColumns(
            grown(old.data, used + len(texts.data)), grown(old.spans, end), grown(old.prices, end)
        )
        new.data[used : used + len(texts.data)] = texts.data
        new.spans[start:end], new.prices[start:end] = texts.spans + used, texts.prices
        if (keys := book.LINKS_PER_LABEL * end) >= tables.MAX_LOAD * len(links):
            links = tables.rehashed(links, keys)
        self.ledger, self.rows = Ledger(grown(self.ledger.labels, end), new, links), end
        self.ledger.labels[start:end] = labels
        return start

    def _recount(self, rows: Array, restore: bool) -> None:
        while (done := lessons.recount(self.state, self.work, self.ledger, rows, restore)) < len(rows):
            self.state, rows = tables.enlarged(self.state), rows[done:]

    def _refit(self) -> None:
        self.next_fit = min(int(self.next_fit * _FIT_GROWTH), self.next_fit + _MOST_BETWEEN_FITS)
        examples = self.examples[: self.state.meter[0]["examples"]]
        usable = np.flatnonzero(self.labels["counted"][examples["row"]] & (examples["candidates"] > 0))
        if len(usable):
            self.state.weights[:] = combiner.fitted(self.work, self.examples, usable)
