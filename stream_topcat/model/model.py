"""The model's public face."""

import itertools
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model import storage
from stream_topcat.model.answers import answers
from stream_topcat.model.explanation import Explanation, Part, log_odds, without_each_part
from stream_topcat.model.heirs import Family
from stream_topcat.model.intake import Intake, check_label
from stream_topcat.model.ledger import LABEL_ID, SOURCES, VERDICTS, find_decisions
from stream_topcat.model.machine import Array
from stream_topcat.model.memory import Memory
from stream_topcat.model.outlook import Outlook
from stream_topcat.model.paper import PaperFormula
from stream_topcat.model.recipe import new_recipe
from stream_topcat.model.routing import Scores
from stream_topcat.model.shuffle import shuffled
from stream_topcat.model.tree import Tree
from stream_topcat.records import (
    Answer,
    AutoSwitch,
    Decision,
    Entry,
    Event,
    Label,
    Offer,
    Operation,
    Outcome,
    Retraction,
    Source,
    TaxonomyChange,
)
from stream_topcat.taxonomy import Taxonomy

_BATCH = 4_096


class Stats(NamedTuple):
    labels: int
    """Those in force."""
    categories: int
    features: int
    cells: int
    bytes: int
    threshold: float
    audits: int
    """The latest audits of `auto` answers."""
    audits_right: int


class Model:
    """Learns from labels one at a time, and says `auto` only where it expects to meet the target precision.

    A category is named by its id or its path. Methods that raise `Refused` change nothing. Not thread-safe.
    """

    def __init__(
        self,
        target_precision: float = 0.95,
        half_life_days: float = 730.0,
        formula: Literal["combiner", "paper"] | PaperFormula = "combiner",
    ) -> None:
        if not (0 < target_precision < 1 and half_life_days > 0):
            raise Refused("the target precision must be between 0 and 1, and the half-life above 0")
        paper = PaperFormula.named(formula)
        options = {
            "target_precision": float(target_precision),
            "half_life_days": float(half_life_days),
            "formula": paper.dump() if isinstance(formula, PaperFormula) and paper else formula,
        }
        self._start(options, Tree(Memory.empty(new_recipe(half_life_days, paper))), Intake())

    def _start(self, options: dict[str, Any], tree: Tree, intake: Intake) -> None:
        self.options = options
        self.taxonomy = tree.taxonomy
        """For reading. Change it through the model."""
        self.auto_enabled = True
        self.note: Any = None
        self._tree, self._memory, self._intake = tree, tree.memory, intake
        self._outlook = Outlook(tree, options["target_precision"])

    # Learning

    def learn(
        self,
        offers: Iterable[Offer],
        categories: Iterable[str],
        time: int = 0,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """Learn labelled history, shuffled as `import` does. `progress` is told of each batch's size."""
        offers, categories = list(offers), list(categories)
        if len(offers) != len(categories):
            raise Refused(f"there are {len(offers):,} offers but {len(categories):,} categories")
        self.taxonomy.check_admits(dict.fromkeys(categories))
        for place, offer in enumerate(offers):
            try:
                check_label(Label(offer, "", time=time))
            except Refused as refusal:
                raise Refused(f"offer {place}: {refusal}") from None
        order = shuffled(len(offers))
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH].tolist()
            self.apply([Label(offers[i], categories[i], "", Source.IMPORT, time) for i in batch])
            if progress:
                progress(len(batch))

    def apply(self, events: Iterable[Event]) -> list[Outcome]:
        """Fold events in, in order. A bad one is refused in its outcome and changes nothing."""
        outcomes: list[Outcome] = []
        for are_labels, run in itertools.groupby(events, lambda event: isinstance(event, Label)):
            if are_labels:
                outcomes += self._intake.learn(self._tree, list(run))  # type: ignore[arg-type]
                continue
            for event in run:
                try:
                    outcomes.append(self._change(event))
                except Refused as refusal:
                    outcomes.append(Outcome(False, str(refusal)))
        return outcomes

    def retract(self, label_id: str) -> int:
        """Take one label back, so that any that it replaced stands again. Returns 0 if it was already."""
        return len(self._retract(Retraction(label_id)).retracted)

    def retract_editor(self, editor: str, since: int | None = None, until: int | None = None) -> int:
        """Take back one editor's labels with `since <= time < until`. Returns how many."""
        return len(self._retract(Retraction(of_editor=editor, since=since, until=until)).retracted)

    # Changing the taxonomy

    def add(self, path: str, id: str = "") -> None:
        self._tree.apply(TaxonomyChange(Operation.ADD, entries=(Entry(path, id),)))

    def rename(self, category: str, name: str) -> None:
        self._tree.apply(TaxonomyChange(Operation.RENAME, category, name))

    def move(self, category: str, parent: str) -> None:
        self._tree.apply(TaxonomyChange(Operation.MOVE, category, parent))

    def merge(self, category: str, into: str) -> None:
        self._tree.apply(TaxonomyChange(Operation.MERGE, category, into))

    def split(self, category: str, heirs: Iterable[str | Entry]) -> None:
        """The heirs may be new, may exist already, and may include the category itself."""
        self._tree.apply(TaxonomyChange(Operation.SPLIT, category, entries=_entries(heirs)))

    def retire(self, category: str) -> None:
        self._tree.apply(TaxonomyChange(Operation.RETIRE, category))

    def load_taxonomy(self, entries: Iterable[str | Entry]) -> None:
        """Add these categories or give them these paths. From then on a label for any other is refused."""
        self._tree.apply(TaxonomyChange(Operation.LOAD, entries=_entries(entries)))

    # Answering

    def predict(self, offers: Iterable[Offer]) -> list[Answer]:
        offers = list(offers)
        batches = (OfferColumns.of(offers[start : start + _BATCH]) for start in range(0, len(offers), _BATCH))
        return [answer for batch in batches for answer in self.answers(self.score(batch))]

    def score(self, offers: OfferColumns) -> Scores:
        """`predict` on columns, with no object for each offer."""
        return self._outlook.route(self._outlook.shortlists(offers), self.auto_enabled)

    def answers(self, scores: Scores) -> list[Answer]:
        return answers(scores, self.taxonomy.categories)

    def explain(self, offer: Offer, category: str | None = None) -> Explanation:
        """What each part of the offer adds for a category: by default, the one that is predicted."""
        variants = list(without_each_part(offer))
        lists = self._outlook.shortlists(OfferColumns.of([offer, *(variant for _, _, variant in variants)]))
        answer = self.answers(self._outlook.route(lists, self.auto_enabled))[0]
        if not (name := category or answer.category):
            return Explanation(answer, None, ())
        chosen = self.taxonomy.live(name)
        whole, *partial = map(
            log_odds, (lists.probabilities * (lists.categories == chosen.number)).sum(axis=1).tolist()
        )
        parts = (
            Part(kind, text, whole - odds) for (kind, text, _), odds in zip(variants, partial, strict=True)
        )
        return Explanation(answer, chosen.id, tuple(parts))

    def decided(self, offers: OfferColumns) -> Array:
        """For each offer, the row for `decision` of the label that stands for it, or -1."""
        rows = np.empty(len(offers.prices), np.int64)
        find_decisions(self._memory.ledger, offers, rows)
        return rows

    def decision(self, row: int) -> Decision:
        label, id_, path = self._memory.ledger.labels[row], None, None
        if label["category"] >= 0:
            id_, path = self.taxonomy.categories[self._tree.successors[label["category"]]][:2]
        return Decision(
            self._memory.text(row, LABEL_ID), id_, path, VERDICTS[label["verdict"]], SOURCES[label["source"]]
        )

    # Looking in

    @property
    def threshold(self) -> float:
        """The least confidence for `auto`. Infinite while no fair sample supports one."""
        return self._outlook.threshold

    def label_counts(self) -> dict[str, int]:
        counts = self._tree.label_counts().tolist()
        return {category.id: counts[category.number] for category in self.taxonomy}

    def stats(self) -> Stats:
        state = self._memory.state
        features, cells = (int(state.meter[0][name]) for name in ("features", "cells"))
        labels = int(state.columns["labels"].sum())
        return Stats(labels, len(self.taxonomy), features, cells, self._memory.bytes, *self._outlook.audits())

    # Saving

    def save(self, path: str | os.PathLike[str], note: Any = None) -> None:
        """`note` is any JSON value, which comes back as the loaded model's `note`."""
        header = {
            "options": self.options,
            "taxonomy": self.taxonomy.dump(),
            "families": self._tree.families,
            "intake": asdict(self._intake),
            "auto_enabled": self.auto_enabled,
            "note": note,
        }
        storage.write(Path(path), header, self._memory)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Raises `TopcatError` if the file is missing, damaged or from a newer release."""
        header, memory = storage.read(Path(path))
        tree = Tree(memory, Taxonomy.restore(header["taxonomy"]), [Family(*f) for f in header["families"]])
        model = cls.__new__(cls)
        model._start(header["options"], tree, Intake(**header["intake"]))
        model.auto_enabled, model.note = header["auto_enabled"], header["note"]
        return model

    def _change(self, event: Event) -> Outcome:
        if isinstance(event, Retraction):
            return self._retract(event)
        if isinstance(event, TaxonomyChange):
            self._tree.apply(event)
        elif isinstance(event, AutoSwitch):
            self.auto_enabled = event.enabled
        return Outcome(True)

    def _retract(self, retraction: Retraction) -> Outcome:
        labels = self._memory.labels
        if retraction.label_id:
            rows = self._memory.find([retraction.label_id])
            if rows[0] < 0:
                raise Refused(f"no label has the id {retraction.label_id[:200]!r}")
        elif retraction.of_editor and retraction.of_editor in self._intake.editors:
            rows = np.flatnonzero(labels["editor"] == self._intake.editors[retraction.of_editor])
            since = -np.inf if retraction.since is None else retraction.since
            until = np.inf if retraction.until is None else retraction.until
            rows = rows[(since <= labels["time"][rows]) & (labels["time"][rows] < until)]
        else:
            raise Refused(f"no label is by the editor {retraction.of_editor[:200]!r}")
        rows = rows[~labels["retracted"][rows]]
        self._memory.retract(rows)
        self._outlook.forget()
        return Outcome(len(rows) > 0, retracted=tuple(self._intake.labels(self._tree, rows.tolist())))


def _entries(items: Iterable[str | Entry]) -> tuple[Entry, ...]:
    if isinstance(items, str):
        raise Refused("give a list of categories, not one string")
    return tuple(Entry(item) if isinstance(item, str) else item for item in items)
