"""Meanings that move: editors now file the offers with some word under another category, and announce
nothing.

Old labels would outvote them for years. So when the corrections from one category to another share a word
that used to belong to the first, an offer with that word passes the first one's probability on to the second.
The finding is a function of the ledger and changes no count, so retracting the corrections undoes it.
"""

import functools
import math
from collections.abc import Container
from typing import Any

import numpy as np

from stream_topcat.columns import TITLE, OfferColumns
from stream_topcat.jit import hot_kernel, kernel, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import (
    Floats,
    Integers,
    Mask,
    Record,
    Records,
    Rows,
    find,
    i64,
    mix,
    stable_order,
)
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.counts.rows import row_of
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.features.characters import text_of
from stream_topcat.model.features.extraction import Extractor
from stream_topcat.model.features.tables import WORD
from stream_topcat.model.features.words import cut, fold_start
from stream_topcat.model.labels.sources import IMPORT
from stream_topcat.model.scoring.shortlists import Requests, Shortlists
from stream_topcat.model.splits.likeness import drawn_from, words_of

MOVE = np.dtype(
    [
        ("word", "u8"),  # the key of its feature
        ("origin", "i4"),
        ("target", "i4"),
        ("share", "f4"),  # of the origin's probability that goes to the target
        ("corrections", "i4"),
        ("example", "i4"),  # the ledger row of one of them
    ]
)
type Moves = Records

_CORRECTION = np.dtype([("row", "i8"), ("column", "i4"), ("overturned", "i4"), ("said", "i4")])
_SUSPECT = np.dtype(
    [
        ("word", "u8"),
        ("origin", "i4"),
        ("target", "i4"),
        ("corrections", "i4"),
        ("doubted", "?"),
    ]
)
_RECENT_ROWS = 50_000
_OLD_LABELS = 2_000
_REMEMBERED = 4_096


class MoveFinder:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._book = trainer, trainer.book
        self._corrections: Rows = np.zeros(0, np.int64)
        self._read = 0
        self._suspects: dict[bytes, bytes] = {}
        self._between = functools.lru_cache(_REMEMBERED)(self._find)

    def moves(self, divided: Container[int]) -> Moves:
        """All that the editors' latest labels show, but none for the columns of a split.

        It runs after every label, so old titles are read only for words that the tables leave in doubt.
        """
        latest, cached, changes = self._latest(), self._suspects, self._book.ledger.categories["changes"]
        self._suspects = {
            packed: cached[packed] if packed in cached else self._shared_words(packed)
            for packed in latest.values()
        }
        if not latest:
            return np.zeros(0, MOVE)
        suspects = np.frombuffer(bytearray().join(self._suspects.values()), _SUSPECT)
        _doubt(self._trainer.counts, suspects)
        doubted = suspects[suspects["doubted"]]
        found: list[tuple[float, ...]] = []
        for origin, target in sorted(set(doubted[["origin", "target"]].tolist())):
            if origin not in divided and target not in divided:
                found += self._between(origin, target, latest[target], changes[origin], changes[target])
        return np.array(found, MOVE)

    def _latest(self) -> dict[int, bytes]:
        """For each column that has enough corrections, the latest of them as packed records."""
        labels = self._book.labels
        new = np.flatnonzero(labels["source"][self._read :] != IMPORT) + self._read
        self._corrections, self._read = np.append(self._corrections, new)[-_RECENT_ROWS:], len(labels)
        rows = self._corrections[
            labels["in_force"][self._corrections] & (labels["overturned"][self._corrections] >= 0)
        ]
        rows = rows[stable_order(labels["column"][rows])]
        records = np.empty(len(rows), _CORRECTION)
        records["row"] = rows
        for name in ("column", "overturned", "said"):
            records[name] = labels[name][rows]
        sizes = np.bincount(records["column"])
        starts = sizes.cumsum() - np.minimum(sizes, p.LATEST_CORRECTIONS)
        bounds = np.transpose([np.arange(len(sizes)), starts, sizes.cumsum()])[sizes >= p.LEAST_CORRECTIONS]
        return {column: records[start:end].tobytes() for column, start, end in bounds.tolist()}

    def _shared_words(self, packed: bytes) -> bytes:
        """The words that enough of one column's corrections share, as packed suspects."""
        latest, found = np.frombuffer(packed, _CORRECTION), []
        vocabulary, words, owners = words_of(self._trainer, latest["row"])
        having, target = np.bincount(words), latest["column"][0]
        for origin in np.flatnonzero(np.bincount(latest["overturned"]) >= p.LEAST_OVERTURNED).tolist():
            against = latest["overturned"] == origin
            if (latest["said"][against] == origin).sum() >= 2:
                shared = np.flatnonzero(
                    _support(words, against[owners], ~against[owners]) >= p.LEAST_CORRECTIONS
                )
                found += [(vocabulary[word], origin, target, having[word], False) for word in shared]
        return np.array(found, _SUSPECT).tobytes()

    def _find(self, origin: int, target: int, packed: bytes, *_changes: int) -> list[Any]:
        latest = np.frombuffer(packed, _CORRECTION)
        corrections, against = latest["row"], latest["overturned"] == origin
        of_origin, of_target = (self._rows_in(column) for column in (origin, target))
        rows = np.concatenate([corrections, of_origin, of_target])
        parts = np.repeat([0, 1, 2], [len(corrections), len(of_origin), len(of_target)])
        vocabulary, words, owners = words_of(self._trainer, rows)
        against, found = np.pad(against, (0, len(rows) - len(against))), []
        others = (parts == 0) & ~against
        while (shared := _support(words, against[owners], others[owners])).max() >= p.LEAST_CORRECTIONS:
            best, verdicts = shared.max(), []
            for word in np.flatnonzero(shared >= max(p.LEAST_CORRECTIONS, 0.8 * best)).tolist():
                having = owners[words == word]
                verdicts.append(
                    (self._judge(*(rows[having[parts[having] == part]] for part in range(3))), word)
                )
            (share, _), word = max(
                verdicts, key=lambda verdict: (verdict[0][0] > 0, shared[verdict[1]], verdict[0][1])
            )
            having = owners[words == word]
            if share:
                found.append(
                    (vocabulary[word], origin, target, share, (parts[having] == 0).sum(), rows[having[0]])
                )
            against[having] = others[having] = False
        return found

    def _judge(self, corrections: Rows, of_origin: Rows, of_target: Rows) -> tuple[float, float]:
        """For the labels that have one word: the share that has moved or 0, and how unlikely chance is."""
        since = corrections[0]
        old, stayed = of_origin[of_origin < since], (of_origin >= since).sum()
        used_to = ((of_target < since).sum() + 0.5) / (len(old) + (of_target < since).sum() + 1)
        moved = len(corrections)
        surprise = -math.log(math.comb(moved + stayed, moved)) - moved * math.log(used_to)
        if surprise < -math.log(p.MOVE_CHANCE) or used_to > 0.25 or stayed > moved / 2:
            return 0.0, surprise
        if not drawn_from(self._trainer, corrections, old[-p.COMPARED_TITLES :]):
            return 0.0, surprise
        return moved / (moved + stayed + 1), surprise

    def _rows_in(self, column: int) -> Rows:
        return self._book.rows_of([column])[-_OLD_LABELS:]


def _support(words: Integers, against: Mask, others: Mask) -> Floats:
    """For each word, the corrections that have it. Those that overturned another category count for less."""
    direct = np.bincount(words, against)
    return (direct + p.OTHER_CORRECTION * np.bincount(words, others)) * (direct >= p.LEAST_OVERTURNED)


@kernel
def _doubt(counts: Counts, suspects: Records) -> None:
    """Mark the words that, before their corrections, were at least twice as common in the origin."""
    for suspect in suspects:
        there = here = 0.0
        for cell in row_of(counts, find(counts.slots, suspect.word)):
            labels = cell.count / counts.totals[0].weight
            there += labels * (cell.column == suspect.origin)
            here += labels * (cell.column == suspect.target)
        suspect.doubted = there > 0 and here - suspect.corrections <= there / 2


@subroutine
def _move(move: Record, found: Record) -> None:
    """The target takes the least likely place, if it is not a candidate."""
    origin = target = -1
    weakest = 0
    for place in range(p.CANDIDATES):
        origin = place if found.categories[place] == move.origin else origin
        target = place if found.categories[place] == move.target else target
        weakest = place if found.probabilities[place] < found.probabilities[weakest] else weakest
    if origin < 0 or (target < 0 and weakest == origin):
        return
    if target < 0:
        target, found.categories[weakest], found.probabilities[weakest] = weakest, move.target, 0
    moved = move.share * found.probabilities[origin]
    found.probabilities[target] += moved
    found.probabilities[origin] -= moved


@hot_kernel
def apply_moves(
    moves: Moves, extractor: Extractor, offers: OfferColumns, requests: Requests, lists: Shortlists
) -> None:
    for offer in range(len(offers.prices)):
        words = -1
        for move in moves[: 0 if requests[offer].status else len(moves)]:
            concerned = False
            for place in range(p.CANDIDATES):
                concerned |= lists[offer].categories[place] == move.origin
            if not concerned:
                continue
            if words < 0:
                symbols = fold_start(text_of(offers, offer, i64(TITLE)), extractor.folding, extractor.symbols)
                words = cut(extractor.symbols[:symbols], extractor.words, extractor.options[0].cuts_at_digits)
            for word in extractor.words[:words]:
                if mix(word.key, WORD) == move.word:
                    _move(move, lists[offer])
                    break
