"""The taxonomy as the tables see it: which column counts for whom, after merges and splits."""

import numpy as np

from stream_topcat.model.arithmetic import Integers
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.labels.layout import RETIRED
from stream_topcat.model.scoring.name_marks import mark_names
from stream_topcat.model.splits.families import Family
from stream_topcat.records import Operation, TaxonomyChange
from stream_topcat.taxonomy import MAX_DEPTH, SEPARATOR, Category, State, Taxonomy, leaf_name


class CategoryTree:
    """Its arrays and lists are indexed by category number."""

    def __init__(self, trainer: Trainer, taxonomy: Taxonomy, families: list[Family]) -> None:
        self.taxonomy, self.families = taxonomy, families
        self.lineages = np.zeros((0, MAX_DEPTH + 1), np.int32)
        """A number for each start of the category's path, then -1. All -1 if it is not in use."""
        self.successors = np.zeros(0, np.int64)
        """The category that it is now, after merges."""
        self.names: list[str] = []
        self._trainer, self._book = trainer, trainer.book
        self._mirrored: list[Category] = []
        self._live = np.zeros(0, np.bool_)
        self._nodes: dict[str, int] = {}
        self._revision = -1
        self.mirror()

    def apply(self, change: TaxonomyChange) -> None:
        """Raises `Refused`, and then changes nothing."""
        self._trainer.catch_up()
        ending = change.operation in (Operation.MERGE, Operation.SPLIT, Operation.RETIRE)
        source = self.taxonomy.live(change.category).number if ending else -1
        self.taxonomy.apply(change)
        self.mirror()
        if not ending:
            return
        named = self.taxonomy.categories[source].successors if change.operation != Operation.RETIRE else ()
        successors = [self.taxonomy.live(id_).number for id_ in named]
        if change.operation == Operation.MERGE:
            self._merge(source, successors[0])
            return
        labels, divided = self._book.labels, bool(successors) and self._split(source, successors)
        self._book.ledger.categories["endings"][np.flatnonzero(self.successors == source)] += 1
        ended = (labels["category"] >= 0) & (self.successors[labels["category"]] == source)
        labels["lapsed"][ended & (labels["lapsed"] == 0)] = len(self.families) if divided else RETIRED

    def mirror(self) -> None:
        """Bring the columns' names, parents and openness up to date with the taxonomy."""
        if self._revision == self.taxonomy.revision:
            return
        categories, known = self.taxonomy.categories, len(self._mirrored)
        changed = [c for c, was in zip(categories, self._mirrored, strict=False) if c is not was]
        changed += categories[known:]
        self._mirrored, self._revision = list(categories), self.taxonomy.revision
        self._trainer.widen(len(categories))
        self.lineages = np.pad(self.lineages, [(0, len(categories) - known), (0, 0)])
        self._live = np.pad(self._live, (0, len(categories) - known))
        self.names += [""] * (len(categories) - known)
        self.successors = np.append(self.successors, np.arange(known, len(categories)))
        for category in changed:
            if category.state is State.MERGED:
                target = (self.taxonomy.find(category.successors[0]) or category).number
                self.successors[self.successors == category.number] = target
        if changed:
            self._describe(changed)

    def close_ended(self) -> None:
        """Let only live categories be candidates, and those whose counts a family still needs."""
        is_open = self._trainer.counts.columns["open"]
        is_open[: len(self.names)] = self._live
        is_open[[family.source for family in self.families]] = True

    def label_counts(self) -> Integers:
        """The labels in force that name each category, or one merged into it."""
        given = self._book.ledger.categories["labels"][: len(self.successors)]
        return np.bincount(self.successors, given, len(given)).astype(np.int64)

    def _describe(self, categories: list[Category]) -> None:
        columns, paths, parents = self._trainer.counts.columns, [], []
        for category in categories:
            parts = category.path.split(SEPARATOR)
            starts = (SEPARATOR.join(parts[:depth]) for depth in range(len(parts) + 1))
            nodes = [self._nodes.setdefault(start, len(self._nodes)) for start in starts]
            self.lineages[category.number] = -1
            self._live[category.number] = category.state is State.LIVE
            if self.taxonomy.in_use(category):
                self.lineages[category.number, : len(parts)] = nodes[1:]
            self.names[category.number] = leaf_name(category.path)
            parents.append(nodes[-2])
            paths.append(parts)
        numbers = np.array([category.number for category in categories], np.int64)
        columns["parent"][numbers] = parents
        self.close_ended()
        mark_names(self._trainer.extractor, columns, numbers, paths)

    def _merge(self, source: int, target: int) -> None:
        if any(
            family.source in (source, target) or {source, target} & {*family.heirs}
            for family in self.families
        ):
            self._add(Family(source, [target], [], self._book.rows))
        else:
            self._trainer.merge(source, target)

    def _split(self, source: int, successors: list[int]) -> bool:
        """Returns whether the source has anything to pass on."""
        hosts, counts = self._book.ledger.categories["host"], self.label_counts()
        inheriting = {heir for family in self.families for heir in family.heirs}
        if not counts[source] and source not in inheriting:
            return False
        new = [heir for heir in successors if not counts[heir] and heir not in inheriting]
        hosts[new] = hosts[source]
        hosted = [heir for heir in successors if heir == source or heir in new]
        self._add(Family(source, successors, hosted, self._book.rows))
        return True

    def _add(self, family: Family) -> None:
        self.families.append(family)
        self.close_ended()
