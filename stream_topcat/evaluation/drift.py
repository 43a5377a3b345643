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
    NEW_STORE = "new-store"
    UNSEEN_KIND = "unseen-kind"


class Drift(NamedTuple):
    before: list[str | None]
    """Each offer's category until the drift. None means that it is not on sale yet."""
    affected: list[bool]
    announcements: list[TaxonomyChange]
    story: list[str]
    """A sentence for each change."""


def invent(kind: DriftKind, data: Labelled, changes: int) -> Drift:
    drift = Drift(list(data.categories), [False] * len(data), [], [])
    if kind is DriftKind.NEW_STORE:
        _bring_in(drift, [offer.store for offer in data.offers], changes, "store")
    elif kind is DriftKind.UNSEEN_KIND:
        branches = [parent_path(category) or category for category in data.categories]
        _bring_in(drift, branches if len(set(branches)) > 1 else data.categories, changes, "kind")
    elif kind is not DriftKind.NONE:
        _change_siblings(drift, kind, data, changes)
    return drift


def _bring_in(drift: Drift, groups: list[str], most: int, noun: str) -> None:
    """The largest groups that together hold at most a quarter of the offers, else the smallest."""
    sizes = Counter(groups)
    ranked = [group for group, _ in sizes.most_common() if group]
    if len(sizes) < 2:
        raise TopcatError(f"a new {noun} needs a file with at least two {noun}s")
    chosen, room = list[str](), len(groups) / 4
    for group in ranked:
        if sizes[group] <= room and len(chosen) < most:
            chosen.append(group)
            room -= sizes[group]
    for name in chosen or ranked[-1:]:
        rows = [row for row, group in enumerate(groups) if group == name]
        _rewrite(drift, rows, None, f"The first offers of the {noun} {name!r} arrive.")


def _change_siblings(drift: Drift, kind: DriftKind, data: Labelled, changes: int) -> None:
    for larger, smaller in siblings(data, changes):
        rows = [row for row, category in enumerate(data.categories) if category == smaller]
        if kind is DriftKind.NEW_CATEGORY:
            _rewrite(drift, rows, None, f"{smaller!r} goes on sale.")
        elif kind is DriftKind.MOVED_MEANING:
            word = telling_word(data, rows)
            rows = [row for row in rows if word in words(data.offers[row].title)]
            _rewrite(drift, rows, larger, f"Offers with {word!r} move from {larger!r} to {smaller!r}.")
        else:
            rows += [row for row, category in enumerate(data.categories) if category == larger]
            _rewrite(drift, rows, larger, f"{smaller!r} splits from {larger!r}.")
        if kind is DriftKind.SPLIT:
            heirs = (Entry(larger), Entry(smaller))
            drift.announcements.append(TaxonomyChange(Operation.SPLIT, larger, entries=heirs))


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


def telling_word(data: Labelled, rows: list[int]) -> str:
    """A word that is common in these rows and rare elsewhere, and if possible leaves half of them alone."""
    inside = Counter(word for row in rows for word in dict.fromkeys(words(data.offers[row].title)))
    everywhere = Counter(word for offer in data.offers for word in set(words(offer.title)))
    return max(inside, key=lambda word: (inside[word] <= len(rows) / 2, inside[word] ** 2 / everywhere[word]))
