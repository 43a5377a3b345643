"""Keeps the count tables and the combiner up with the ledger. It knows categories by number."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Rows, grown
from stream_topcat.model.counts import decay, layout, reshuffle, rows, teaching
from stream_topcat.model.counts.layout import COLUMN_SUMS, Counts
from stream_topcat.model.features.extraction import Extractor, FeatureList, list_features
from stream_topcat.model.labels.book import LabelBook
from stream_topcat.model.labels.sources import TEACHES
from stream_topcat.model.scoring import combiner
from stream_topcat.model.scoring.combiner import Examples
from stream_topcat.model.scoring.formula import Formula
from stream_topcat.model.scoring.scratch import Scratch


@dataclass
class Trainer:
    """Labels are taught when the tables are next needed, and the result does not depend on when that is."""

    book: LabelBook
    formula: Formula
    extractor: Extractor
    counts: Counts = field(init=False)
    examples: tuple[Examples, Examples] = field(init=False)
    """For the quick pass and the full one."""
    taught_rows: int = 0
    """The rows of the ledger that have been taught or are queued."""
    shuffled_rows: int = 0
    """The rows that were last taught again."""
    since_shuffle: int = 0
    """How many rows have been done since the tables were empty."""
    next_fit: int = p.FIRST_FIT

    def __post_init__(self) -> None:
        self._queue: Rows = np.zeros(0, np.int64)
        self._empty(np.zeros(0, layout.COLUMN))

    @property
    def backlog(self) -> int:
        """About how many labels wait to be taught."""
        again = self.book.head["shuffled_rows"] != self.shuffled_rows
        return self.book.rows if again else self.book.rows - self.taught_rows + len(self._queue)

    def catch_up(self, most: float = math.inf) -> None:
        """Teach the labels that wait, or at most so many of them."""
        book = self.book
        if (stop := int(book.head["shuffled_rows"])) != self.shuffled_rows:
            self._empty(self.counts.columns)
            self._queue = reshuffle.untaught(book.labels, stop, int(book.head["fair_rows"]))
            self.counts.totals["weight"] = book.labels["clock"][self._queue].max(initial=1)
            self.shuffled_rows = self.taught_rows = stop
        new = np.flatnonzero(TEACHES[book.labels["source"][self.taught_rows :]]) + self.taught_rows
        self._queue = np.append(self._queue, new)
        self.taught_rows = book.rows
        self.examples = self.examples[0].with_room(book.rows), self.examples[1].with_room(book.rows)
        while len(self._queue) and most > 0:
            n = int(min(len(self._queue), most, self.next_fit - self.since_shuffle))
            self._with_room(self._teach, self._queue[:n])
            self._queue, most, self.since_shuffle = self._queue[n:], most - n, self.since_shuffle + n
            if self.since_shuffle == self.next_fit:
                self._refit()
        self._queue = self._queue.copy()  # lets the long array go

    def enter(self, stop: int) -> None:
        """Enter the book's appended rows, halving every weight whenever that is due."""
        while self.book.rows < stop:
            self.book.enter(stop)
            if self.book.head["weight"] >= 2:
                self.catch_up()
                self.counts = decay.halved(self.counts, self.book)

    def retract(self, retracted: Rows) -> None:
        """Take labels out, and put back those that they had replaced."""
        self.catch_up()
        restored = self.book.retract(retracted)
        self._recount(retracted, False)
        self._recount(restored[self.book.labels["in_force"][restored]], True)

    def merge(self, source: int, target: int) -> None:
        """Move one column's counts and steps into another. Steps between the two cancel."""
        labels, categories = self.book.labels, self.book.ledger.categories
        touched = np.flatnonzero((labels["column"] == source) | (labels["rivals"] == source).any(axis=1))
        counted = touched[labels["counted"][touched]]
        self._recount(counted, False)
        moved = labels[touched]
        for name in ("column", "rivals"):
            moved[name][moved[name] == source] = target
        moved["steps"][moved["rivals"] == moved["column"][:, None]] = 0
        labels[touched] = moved
        self._recount(counted, True)
        categories["newest_weight"][target] = categories["newest_weight"][[source, target]].max()
        categories["changes"][[source, target]] += 1
        categories["host"][categories["host"] == source] = target

    def widen(self, categories: int) -> None:
        """Give each new category a column."""
        self.book.widen(categories)
        if len(self.counts.columns) < categories:
            self.use(self.counts._replace(columns=grown(self.counts.columns, categories)))

    def use(self, counts: Counts) -> None:
        self.counts, self.scratch = counts, Scratch.of(len(counts.columns))

    def features(self, offers: OfferColumns) -> FeatureList:
        return list_features(self.extractor, offers)

    def _empty(self, columns: np.ndarray) -> None:
        totals = np.zeros(1, layout.TOTALS)
        totals["weight"] = totals["unit"] = 1
        totals["quick_confidence"], totals["plain_prices"] = math.inf, self.formula.plain_prices
        for name in COLUMN_SUMS:
            columns[name] = 0
        weights, strangeness = (
            np.array([combiner.starting_weights()] * 2),
            np.array(p.STRANGENESS, np.float32),
        )
        self.use(
            Counts(totals, np.zeros(1, layout.SLOT), np.zeros(1, layout.CELL), columns, weights, strangeness)
        )
        self.examples = Examples.empty(p.QUICK_CANDIDATES), Examples.empty(p.CANDIDATES)
        self.since_shuffle, self.next_fit = 0, p.FIRST_FIT

    def _teach(self, queue: Rows) -> int:
        return self.formula.teach(
            self.counts, self.extractor, self.scratch, self.book.ledger, queue, self.examples
        )

    def _recount(self, changed: Rows, counted: bool) -> None:
        self._with_room(
            lambda some: teaching.recount(self.counts, self.extractor, self.book.ledger, some, counted),
            changed,
        )

    def _with_room(self, work: Callable[[Rows], int], left: Rows) -> None:
        while (done := work(left)) < len(left):
            self.counts, left = rows.enlarged(self.counts), left[done:]

    def _refit(self) -> None:
        self.next_fit = min(int(self.next_fit * p.FIT_GROWTH), self.next_fit + p.MOST_BETWEEN_FITS)
        for which, examples in enumerate(self.examples):
            notes = examples.notes[: self.counts.totals[0]["examples"]]
            labels = self.book.labels[["counted", "turn"]][notes["row"]]
            usable = np.flatnonzero(labels["counted"] & (notes["candidates"] > 0))
            if len(usable):
                oldest_first = usable[np.argsort(labels["turn"][usable])]
                self.counts.weights[which] = combiner.fitted(self.scratch, examples, oldest_first)
        if len(usable) >= p.QUICK_EXAMPLES:
            self.counts.totals["quick_confidence"] = p.QUICK_CONFIDENCE
