"""Drifts. Each invents a past for real offers, whose own labels are the truth from the drift on."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from stream_topcat.errors import TopcatError
from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.evaluation.systems.base import words
from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import parent_path


class DriftKind(StrEnum):
    NONE = "none"
    SPLIT = "split"
    UNANNOUNCED_SPLIT = "unannounced-split"
    NEW_CATEGORY = "new-category"
    MOVED_MEANING = "moved-meaning"


class Drift(NamedTuple):
    before: list[str | None]
    """Each offer's category until the drift. None means that it is not on sale yet."""
    affected: list[bool]
    announcements: list[TaxonomyChange]
    story: list[str]
    """A sentence for each change."""


def invent(kind: DriftKind, data: Labelled, changes: int) -> Drift:
    drift = Drift(list(data.categories), [False] * len(data), [], [])
    for larger, smaller in [] if kind is DriftKind.NONE else siblings(data, changes):
        rows = [row for row, category in enumerate(data.categories) if category == smaller]
        if kind is DriftKind.NEW_CATEGORY:
            _rewrite(drift, rows, None, f"{smaller!r} goes on sale.")
        elif kind is DriftKind.MOVED_MEANING:
            word = _telling_word(data, rows)
            rows = [row for row in rows if word in words(data.offers[row].title)]
            _rewrite(drift, rows, larger, f"Offers with {word!r} move from {larger!r} to {smaller!r}.")
        else:
            rows += [row for row, category in enumerate(data.categories) if category == larger]
            _rewrite(drift, rows, larger, f"{smaller!r} splits from {larger!r}.")
        if kind is DriftKind.SPLIT:
            heirs = (Entry(larger), Entry(smaller))
            drift.announcements.append(TaxonomyChange(Operation.SPLIT, larger, entries=heirs))
    return drift


def _rewrite(drift: Drift, rows: list[int], before: str | None, story: str) -> None:
    for row in rows:
        drift.before[row], drift.affected[row] = before, True
    drift.story.append(story)


def siblings(data: Labelled, most: int) -> list[tuple[str, str]]:
    """The pairs of siblings with the most offers, in at most half of the categories.

    Where no two categories share a parent, any two will do.
    """
    ranked = [category for category, _ in Counter(data.categories).most_common()]
    if len(ranked) < 2:
        raise TopcatError("a drift needs at least two categories")
    found: list[tuple[str, str]] = []
    single: dict[str, str] = {}
    for category in ranked:
        if larger := single.pop(parent_path(category), None):
            found.append((larger, category))
        else:
            single[parent_path(category)] = category
    return (found or list(zip(ranked[::2], ranked[1::2], strict=False)))[: min(most, len(ranked) // 4 or 1)]


def _telling_word(data: Labelled, rows: list[int]) -> str:
    """A word that is common in these rows and rare elsewhere, and if possible leaves half of them alone."""
    inside = Counter(word for row in rows for word in dict.fromkeys(words(data.offers[row].title)))
    everywhere = Counter(word for offer in data.offers for word in set(words(offer.title)))
    return max(inside, key=lambda word: (inside[word] <= len(rows) / 2, inside[word] ** 2 / everywhere[word]))
