"""The taxonomy as the tables see it: which column counts for whom, after merges and splits."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from stream_topcat.model import heirs
from stream_topcat.model.heirs import Division, Family
from stream_topcat.model.machine import Array
from stream_topcat.model.memory import Memory
from stream_topcat.model.names import name_columns
from stream_topcat.model.newcomers import Watch
from stream_topcat.records import Operation, TaxonomyChange
from stream_topcat.taxonomy import MAX_DEPTH, SEPARATOR, Category, State, Taxonomy, leaf_name


@dataclass
class Tree:
    memory: Memory
    taxonomy: Taxonomy = field(default_factory=Taxonomy)
    families: list[Family] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.lineages = np.zeros((0, MAX_DEPTH + 1), np.int32)
        self.successors = np.zeros(0, np.int64)
        """For each category, the one that it is now, after merges."""
        self.names: list[str] = []
        self._mirrored: list[Category] = []
        self._nodes: dict[str, int] = {}
        self._revision = -1
        self._divisions: dict[Hashable, Division | None] = {}
        self._watch = Watch(self.memory)
        self.mirror()

    def apply(self, change: TaxonomyChange) -> None:
        """Raises `Refused`, and then changes nothing."""
        ending = change.operation in (Operation.MERGE, Operation.SPLIT, Operation.RETIRE)
        source = self.taxonomy.live(change.category).number if ending else -1
        self.taxonomy.apply(change)
        self.mirror()
        if not ending:
            return
        category = self.taxonomy.categories[source]
        successors = [
            self.taxonomy.live(id_).number
            for id_ in category.successors
            if change.operation != Operation.RETIRE
        ]
        if change.operation == Operation.MERGE:
            self._merge(source, successors[0])
            return
        labels = self.memory.labels
        labels["lapsed"] |= (labels["category"] >= 0) & (self.successors[labels["category"]] == source)
        if successors:
            self._split(source, successors)

    def mirror(self) -> None:
        """Bring the columns' names, parents and openness up to date with the taxonomy."""
        if self._revision == self.taxonomy.revision:
            return
        categories, known = self.taxonomy.categories, len(self._mirrored)
        changed = [c for c, was in zip(categories, self._mirrored, strict=False) if c is not was]
        merged = [c for c in categories if c.state is State.MERGED]
        changed += categories[known:]
        self._mirrored, self._revision = list(categories), self.taxonomy.revision
        self.memory.widen(len(categories))
        self.lineages = np.pad(self.lineages, [(0, len(categories) - known), (0, 0)])
        self.names += [""] * (len(categories) - known)
        self.successors = np.arange(len(categories))
        for category in merged:
            self.successors[category.number] = (self.taxonomy.find(category.successors[0]) or category).number
        self._describe(changed)

    def label_counts(self) -> Array:
        """For each category number, the labels in force that name it or a category merged into it."""
        given = self.memory.state.columns["labels"][: len(self.successors)]
        return np.bincount(self.successors, given, len(given)).astype(np.int64)

    def divisions(self) -> list[Division]:
        """In the order to apply them. Each is fitted again only when one of its categories has changed."""
        memory, columns, cached, self._divisions = self.memory, self.memory.state.columns, self._divisions, {}

        def fitted(name: Hashable, members: list[int], fit: Callable[[], Division | None]) -> None:
            changes = columns["changes"][columns["host"][members]].tolist()
            key = name, len(self.families), *members, *changes, *(self.names[member] for member in members)
            self._divisions[key] = cached[key] if key in cached else fit()

        for origin, claimants in self._watch.claims().items():
            fitted(
                None,
                [origin, *claimants],
                partial(self._watch.division, origin, claimants, self.names),
            )
        for i, family in enumerate(self.families):
            fit = partial(heirs.announced, memory, family, self.families[i + 1 :], self.names)
            fitted(i, [family.source, *family.heirs], fit)
        return [division for division in self._divisions.values() if division]

    def _describe(self, categories: list[Category]) -> None:
        columns, sources = self.memory.state.columns, {family.source for family in self.families}
        paths, parents = [], []
        for category in categories:
            parts = category.path.split(SEPARATOR)
            starts = (SEPARATOR.join(parts[:depth]) for depth in range(len(parts) + 1))
            nodes = [self._nodes.setdefault(start, len(self._nodes)) for start in starts]
            self.lineages[category.number] = -1
            if category.state is State.LIVE:
                self.lineages[category.number, : len(parts)] = nodes[1:]
            self.names[category.number] = leaf_name(category.path)
            parents.append(nodes[-2])
            paths.append(parts)
        numbers = np.array([category.number for category in categories], np.int64)
        columns["parent"][numbers] = parents
        columns["open"][numbers] = [c.state is State.LIVE or c.number in sources for c in categories]
        name_columns(self.memory, numbers, paths)

    def _merge(self, source: int, target: int) -> None:
        if any({source, target} & {family.source, *family.heirs} for family in self.families):
            self._add(Family(source, [target], [], self.memory.rows))
        else:
            self.memory.merge(source, target)

    def _split(self, source: int, successors: list[int]) -> None:
        columns, counts = self.memory.state.columns, self.label_counts()
        inheriting = {heir for family in self.families for heir in family.heirs}
        if not counts[source] and source not in inheriting:
            return
        new = [heir for heir in successors if not counts[heir] and heir not in inheriting]
        columns["host"][new] = columns["host"][source]
        hosted = [heir for heir in successors if heir == source or heir in new]
        self._add(Family(source, successors, hosted, self.memory.rows))

    def _add(self, family: Family) -> None:
        self.families.append(family)
        self.memory.state.columns["open"][family.source] = True
