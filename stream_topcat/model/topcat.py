"""The model as a whole: labels and taxonomy changes go in, and shortlists come out."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model.arithmetic import Integers, Rows
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.features.extraction import Extractor
from stream_topcat.model.features.text import folding_table
from stream_topcat.model.labels.book import LabelBook
from stream_topcat.model.scoring.formula import Formula
from stream_topcat.model.scoring.shortlists import SHORTLIST, Requests, Shortlists
from stream_topcat.model.splits import families
from stream_topcat.model.splits.families import Division, Family, Flow
from stream_topcat.model.splits.moved_words import MoveFinder, apply_moves
from stream_topcat.model.splits.newcomers import SplitFinder
from stream_topcat.model.tree import CategoryTree
from stream_topcat.records import Label, Outcome, Verdict, check_label, label_id
from stream_topcat.taxonomy import Taxonomy

_APPLIED, _REPEAT = Outcome(True), Outcome(False)


class TopCat:
    """Call `refresh` after any change, and before reading what follows from the labels."""

    def __init__(self, trainer: Trainer, taxonomy: Taxonomy, family_list: list[Family]) -> None:
        self.trainer, self.book, self.taxonomy = trainer, trainer.book, taxonomy
        self.tree = CategoryTree(trainer, taxonomy, family_list)
        self._split_finder, self._move_finder = SplitFinder(trainer), MoveFinder(trainer)
        self._fitted: dict[Hashable, Division | None] = {}
        self._flow = Flow.of([])
        self.retractions = 0
        """Grows whenever labels are taken back."""

    @classmethod
    def empty(cls, half_life_days: float, formula: Formula, folding: Integers | None = None) -> TopCat:
        extractor = Extractor.of(formula.options, folding_table() if folding is None else folding)
        return cls(Trainer(LabelBook.empty(half_life_days), formula, extractor), Taxonomy(), [])

    def add_labels(self, labels: Sequence[Label]) -> list[Outcome]:
        ids = list(map(label_id, labels))
        outcomes, accepted, numbers = [], dict[str, Label](), []
        for label, id_, known in zip(labels, ids, self.book.find(ids).tolist(), strict=True):
            if known >= 0 or id_ in accepted:
                outcomes.append(_REPEAT)
                continue
            try:
                check_label(label)
                named = label.verdict == Verdict.CATEGORY
                numbers.append(self.taxonomy.admit(label.category).number if named else -1)
            except Refused as refusal:
                outcomes.append(Outcome(False, str(refusal)))
            else:
                accepted[id_] = label
                outcomes.append(_APPLIED)
        if accepted:
            self.tree.mirror()
            self.trainer.enter(self.book.append(accepted, numbers, self.taxonomy))
        return outcomes

    def retract(self, rows: Rows) -> None:
        self.trainer.retract(rows)
        self.retractions += 1
        named = np.unique(self.book.labels["category"][rows])
        named = named[named >= 0]
        self.taxonomy.release(named[self.book.ledger.categories["mentions"][named] == 0].tolist())

    def refresh(self) -> None:
        """Teach what waits, and find what has split or moved.

        Each divider is fitted again only if it must be.
        """
        self.trainer.catch_up()
        self.tree.mirror()
        tree, cached, self._fitted = self.tree, self._fitted, {}
        if len(self._flow.family_nodes) != len(tree.families):
            self._flow = Flow.of(tree.families)
        self._nodes = np.arange(len(tree.names) if tree.families else 0)
        self._nodes[list(self._flow.entries)] = list(self._flow.entries.values())
        self._family_nodes = np.array(self._flow.family_nodes, np.int32)
        categories = self.book.ledger.categories

        def fitted(
            name: Hashable, members: list[int], fit: Callable[[], Division | None]
        ) -> Iterator[Division]:
            changes = categories["changes"][categories["host"][members]].tolist()
            key = name, len(tree.families), *members, *changes, *(tree.names[member] for member in members)
            self._fitted[key] = division = cached[key] if key in cached else fit()
            yield from [division] if division else []

        self.unannounced: list[Division] = []
        self.announced: list[Division] = []
        fit: Callable[[], Division | None]
        for origin, claimants in self._split_finder.claims().items():
            fit = partial(self._split_finder.division, origin, claimants, tree.names)
            self.unannounced += fitted(self.trainer.shuffled_rows, [origin, *claimants], fit)
        for number, groups in self._flow.heirs.items():
            family = tree.families[number]
            fit = partial(families.announced, self.trainer, tree.families, number, groups, tree.names)
            self.announced += fitted(("family", number), [family.source, *family.heirs], fit)
        pooled = {column for division in self.unannounced for column in division.pooled}
        self.moves = self._move_finder.moves(pooled | self._flow.entries.keys())

    def score(self, offers: OfferColumns, requests: Requests, fully: bool = False) -> Shortlists:
        """The rows of offers that were not asked for hold nothing of use.

        `fully` leaves none to the quick pass.
        """
        trainer, ledger, lists = self.trainer, self.book.ledger, np.empty(len(requests), SHORTLIST)
        tables = trainer.counts, trainer.extractor, trainer.scratch, ledger.links, ledger.stores
        trainer.formula.score(*tables, offers, requests, lists, fully)
        if len(self.moves) and trainer.formula.takes_hints:
            apply_moves(self.moves, trainer.extractor, offers, requests, lists)
        if self.unannounced or len(self._nodes):
            self._follow_splits(offers, requests, lists)
        return lists

    def _follow_splits(self, offers: OfferColumns, requests: Requests, lists: Shortlists) -> None:
        lists["categories"][requests["status"] > 0] = -1
        self._divide(self.unannounced, offers, lists)
        families.redirect(self._nodes, lists)
        if len(kept := np.flatnonzero(requests["lapsed"] > 0)):
            lists["categories"][kept], lists["probabilities"][kept] = -1, 0
            lists["categories"][kept, 0] = self._family_nodes[requests["lapsed"][kept] - 1]
            lists["probabilities"][kept, 0], lists["strangeness"][kept] = 1, -np.inf
        self._divide(self.announced, offers, lists)

    @staticmethod
    def _divide(divisions: list[Division], offers: OfferColumns, lists: Shortlists) -> None:
        present = set(np.unique(lists["categories"]).tolist()) if divisions else set()
        for division in divisions:
            if not present.isdisjoint(division.pooled):
                families.divide(division, offers, lists)
                present.update(division.heirs)
