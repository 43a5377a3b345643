"""The taxonomy at one revision, as pages need it: searched, counted, and with changes tried out."""

import functools
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.model.features.text import normal_title
from stream_topcat.records import Action, Entry, Event, Label, Operation, TaxonomyChange
from stream_topcat.stream.learner import Folded
from stream_topcat.taxonomy import (
    SEPARATOR,
    Category,
    State,
    Taxonomy,
    leaf_name,
    lineage,
    parent_path,
    tidy_path,
)
from stream_topcat.taxonomy_changes import Effect, apply_with_effects, common_path, unambiguous

SUMMARY_PATHS = 6

_normal = functools.lru_cache(1 << 17)(normal_title)  # most names outlive a revision


class Node(NamedTuple):
    """A line of the drawn tree."""

    path: str
    depth: int
    has_children: bool
    is_open: bool
    hidden: int = 0
    """If not 0, the line stands for so many more children of `path`."""


class ChangeSummary(NamedTuple):
    """What became what, in the paths of that time."""

    was: str
    became: list[str]
    """The first few."""
    categories: int

    @classmethod
    def of(cls, change: TaxonomyChange, effects: list[Effect]) -> ChangeSummary:
        """With no effects, as of a refused change, it repeats what was asked."""
        if not effects:
            asked = [change.target] if change.target else [entry.path for entry in change.entries]
            return cls(change.category, asked[:SUMMARY_PATHS], len(asked))
        was = common_path([before.path for before, _, _ in effects if before])
        became = [after.path for _, after, _ in effects]
        if change.operation in (Operation.RENAME, Operation.MOVE):
            became = [common_path(became)]
        elif change.operation in (Operation.ADD, Operation.LOAD):
            was = ""
        else:
            became = [path for effect in effects for path in effect.successors]
        return cls(was, became[:SUMMARY_PATHS], len(became))

    @property
    def path(self) -> str:
        """The deepest path under which the outcome can be seen."""
        return common_path(self.became) if self.became else parent_path(self.was)


class CategoryTree:
    """A private copy of the taxonomy, which any thread may read."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy.copy()
        self.by_path = {category.path: category for category in self.taxonomy}

    def path_of(self, name: str) -> str:
        category = self.taxonomy.find(name)
        return category.path if category else name

    def live(self, name: str) -> Category | None:
        category = self.taxonomy.find(name)
        return category if category and category.state is State.LIVE else None

    def ids_under(self, path: str) -> list[str]:
        return [c.id for c in self.by_path.values() if (c.path + SEPARATOR).startswith(path + SEPARATOR)]

    @functools.cached_property
    def children(self) -> dict[str, list[str]]:
        """Sorted by name, for every parent and for the root, which is the empty path."""
        children = defaultdict(list)
        for path in {ancestor for leaf in self.by_path for ancestor in lineage(leaf)}:
            children[parent_path(path)].append(path)
        return {parent: sorted(paths, key=str.casefold) for parent, paths in children.items()}

    @functools.cached_property
    def searchable(self) -> list[tuple[str, str, str]]:
        """Each path with its normal words and those of its last part, each word after a space."""
        paths = (path for siblings in self.children.values() for path in siblings)
        return [
            (p, " " + " ".join(map(_normal, p.split(SEPARATOR))), f" {_normal(leaf_name(p))}") for p in paths
        ]

    def search(self, text: str, limit: int, *, parents: bool = False) -> list[str]:
        """The paths that hold every word of `text`. Matches in the last part, at a word's start, lead."""
        phrase = normal_title(text)
        terms = phrase.split()[:12]
        found = [entry for entry in self.searchable if parents or entry[0] in self.by_path]
        for term in terms:
            found = [entry for entry in found if term in entry[1]]
        starts, whole = [f" {term}" for term in terms], f" {phrase}"

        def rank(entry: tuple[str, str, str]) -> tuple[bool, int, int, str]:
            path, words, leaf = entry
            return leaf != whole, -sum((s in leaf) + (s in words) for s in starts), len(leaf), path

        with_id = self.by_path.get(tidy_path(text)) or self.live(text.strip())
        exact = [with_id.path] if with_id else []
        best = [entry[0] for entry in heapq.nsmallest(limit, found, rank)]
        is_former_path = self.taxonomy.was_path(text) and exact != [tidy_path(text)]
        order = best + exact if is_former_path else exact + best
        return list(dict.fromkeys(order))[:limit]

    def nodes(
        self, selected: str, start: int, limit: int, parent: str = "", depth: int = 0
    ) -> Iterator[Node]:
        """The tree, open along the selected path. A parent shows `limit` children: the selected one's from
        `start`, and the others' around the open child."""
        children, opened = self.children.get(parent, []), set(lineage(selected))
        place = next(
            (i for i, path in enumerate(children) if path in opened), start if parent == selected else 0
        )
        shown = children[place - place % limit :][:limit]
        for path in shown:
            yield Node(path, depth, path in self.children, path in opened)
            if path in opened:
                yield from self.nodes(selected, start, limit, path, depth + 1)
        if len(shown) < len(children):
            yield Node(parent, depth, False, False, hidden=len(children) - len(shown))

    def totals(self, counts: Mapping[str, int]) -> Counter[str]:
        """Counts by category id, summed at and below each path."""
        totals: Counter[str] = Counter()
        for path, category in self.by_path.items():
            if count := counts.get(category.id):
                for ancestor in lineage(path):
                    totals[ancestor] += count
        return totals

    def change(self, operation: Operation, path: str, target: str) -> TaxonomyChange:
        """The change that a form asks for. To add or split, `target` has one name or path on each line."""
        if operation is Operation.LOAD:
            raise Refused("a whole taxonomy is loaded with `stream-topcat taxonomy apply`")
        if operation in (Operation.ADD, Operation.SPLIT):
            parent = path if operation is Operation.ADD else parent_path(path)
            lines = [line for line in target.splitlines() if line.strip()]
            paths = [tidy_path(line if ">" in line else f"{parent} > {line}") for line in lines]
            if not paths:
                raise Refused("no category is named")
            named = "" if operation is Operation.ADD else path
            return unambiguous(
                self.taxonomy, TaxonomyChange(operation, named, entries=tuple(map(Entry, paths)))
            )
        return unambiguous(self.taxonomy, TaxonomyChange(operation, path, target))

    def effects(self, change: TaxonomyChange) -> list[Effect]:
        """Raises `Refused` if the model would."""
        if effects := apply_with_effects(self.taxonomy.copy(), change):
            return effects
        raise Refused("this changes nothing")

    def name_of(self, path: str) -> str:
        """A category's id, since its path may be another's former one. A mere parent has only a path."""
        return self.by_path[path].id if path in self.by_path else path


def summaries(before: Taxonomy, records: Sequence[Folded]) -> dict[int, ChangeSummary]:
    """Of the changes among these records, by offset. The model is past them, so a copy retraces them."""
    changes = {r.offset: change for r in records if (change := _change_in(r.event))}
    if not changes:
        return {}
    taxonomy, found = before.copy(), {}
    for offset, event, outcome in records:
        effects: list[Effect] = []
        with suppress(Refused):
            if outcome.applied and offset in changes:
                effects = apply_with_effects(taxonomy, changes[offset])
            for label in labels_in(event) if outcome.applied else ():
                taxonomy.admit(label.category)
        if offset in changes:
            found[offset] = ChangeSummary.of(changes[offset], effects)
    return found


def labels_in(event: Event | None) -> Sequence[Label]:
    return event.labels if isinstance(event, Action) else [event] if isinstance(event, Label) else []


def _change_in(event: Event | None) -> TaxonomyChange | None:
    return event.change if isinstance(event, Action) else event if isinstance(event, TaxonomyChange) else None
