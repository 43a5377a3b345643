"""The categoriser's public face."""

import functools
import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from numbers import Real
from pathlib import Path
from typing import Any, Concatenate, Literal, NamedTuple

import numpy as np

from stream_topcat.categoriser import reports, storage
from stream_topcat.categoriser.explanation import Explanation, explain
from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.imports import ImportCounts, ImportPlan
from stream_topcat.categoriser.reports import MovedWord, RuleInForce, RuleMatches
from stream_topcat.categoriser.rules.preview import preview
from stream_topcat.categoriser.storage import archive, cache, entries
from stream_topcat.categoriser.trust.standings import Standings
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.frames.answers import Answers, answers_to
from stream_topcat.frames.inputs import Offers, batches_of, categories_of, offers_of, one_offer_of
from stream_topcat.model.arithmetic import Rows
from stream_topcat.model.labels.book import offer_hashes
from stream_topcat.model.paper import PaperFormula, empty_model
from stream_topcat.records import (
    Answer,
    Decision,
    Entry,
    Event,
    Label,
    Offer,
    Operation,
    Outcome,
    Retraction,
    Rule,
    Source,
    TaxonomyChange,
    check_label,
    rule_id,
)
from stream_topcat.taxonomy_changes import difference

_BATCH = 2_048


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


def _locked[**P, R](method: Callable[Concatenate[Model, P], R]) -> Callable[Concatenate[Model, P], R]:
    @functools.wraps(method)
    def locked(self: Model, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


class Model:
    """Learns from labels one at a time, and says `auto` only where it expects to meet the target precision.

    A category is named by its id or its path. Methods that raise `Refused` change nothing. Threads may share
    it.

    >>> model = Model()
    >>> _ = model.learn([Offer("Green tea, 100 g"), Offer("Claw hammer")], ["Drinks > Tea", "Tools"])
    >>> answers = model.predict([Offer("Black tea"), Offer("Claw hammer")])
    >>> [(answer.category, str(answer.status)) for answer in answers]
    [('Drinks > Tea', 'review'), ('Tools', 'editor')]
    """

    def __init__(
        self,
        target_precision: float = 0.95,
        half_life_days: float = 730.0,
        formula: Literal["combiner", "paper"] | PaperFormula = "combiner",
    ) -> None:
        if not (0 < target_precision < 1 and half_life_days > 0):
            raise Refused("the target precision must be between 0 and 1, and the half-life above 0")
        options = {
            "target_precision": float(target_precision),
            "half_life_days": float(half_life_days),
            "formula": formula.dump() if isinstance(formula, PaperFormula) else formula,
        }
        self._start(Categoriser(empty_model(half_life_days, formula), target_precision), options, None)

    def _start(self, categoriser: Categoriser, options: dict[str, Any], note: Any) -> None:
        self.categoriser = categoriser
        """It answers columns, with no object for each offer. Only one thread may use it at a time."""
        self.taxonomy = categoriser.taxonomy
        """For reading. Change it through the model."""
        self.options, self.note, self._lock = options, note, threading.RLock()

    # Learning

    @_locked
    def learn(
        self,
        offers: Offers,
        categories: Iterable[str] | str,
        time: int = 0,
        progress: Callable[[int], None] | None = None,
    ) -> ImportCounts:
        """Learn labelled history as `import` does: shuffled, less what it has already.

        `categories` may be the name of a frame's column. `progress` gets counts of rows.
        """
        _check_times(time)
        categories, offers = categories_of(categories, offers), offers_of(offers)
        plan = ImportPlan(self.categoriser.model)
        if len(offers) != len(categories):
            raise Refused(f"there are {len(offers):,} offers but {len(categories):,} categories")
        self.taxonomy.check_admits(dict.fromkeys(categories))
        for place, offer in enumerate(offers):
            try:
                check_label(Label(offer, "", time=time))
            except Refused as refusal:
                raise Refused(f"offer {place}: {refusal}") from None
        for start in range(0, len(offers), _BATCH):
            plan.add(offers[start : start + _BATCH], categories[start : start + _BATCH])
        (order, counts), run = plan.finish(), f"import-{self.categoriser.model.book.rows}"
        for batch in itertools.batched(order.tolist(), _BATCH, strict=False):
            self.apply(
                [Label(offers[i], categories[i], "", Source.IMPORT, time, f"{run}-{i}") for i in batch]
            )
        trainer, progress = self.categoriser.model.trainer, progress or (lambda _: None)
        for left in range(len(offers), 0, -_BATCH):
            trainer.catch_up(trainer.backlog * _BATCH // left)
            progress(min(left, _BATCH))
        return counts

    @_locked
    def apply(self, events: Iterable[Event]) -> list[Outcome]:
        """Fold events in, in order. A bad one is refused in its outcome and changes nothing."""
        return self.categoriser.apply(events)

    def retract(self, label_id: str) -> int:
        """Take back a label, an action or a rule, so that what it replaced stands again.

        Returns how many things.
        """
        outcome = self._do(Retraction(label_id))
        return len(outcome.retracted) + len(outcome.removed)

    def retract_editor(self, editor: str, since: int | None = None, until: int | None = None) -> int:
        """Take back one editor's labels and rules with `since <= time < until`. Returns how many labels."""
        _check_times(since, until)
        return len(self._do(Retraction(of_editor=editor, since=since, until=until)).retracted)

    def _do(self, event: Event) -> Outcome:
        [outcome] = self.apply([event])
        if outcome.refusal:
            raise Refused(outcome.refusal)
        return outcome

    # Changing the taxonomy

    def add(self, path: str, id: str = "") -> None:
        self._do(TaxonomyChange(Operation.ADD, entries=(Entry(path, id),)))

    def rename(self, category: str, name: str) -> None:
        self._do(TaxonomyChange(Operation.RENAME, category, name))

    def move(self, category: str, parent: str) -> None:
        self._do(TaxonomyChange(Operation.MOVE, category, parent))

    def merge(self, category: str, into: str) -> None:
        self._do(TaxonomyChange(Operation.MERGE, category, into))

    def split(self, category: str, heirs: Iterable[str | Entry]) -> None:
        """The heirs may be new, may exist already, and may include the category itself."""
        self._do(TaxonomyChange(Operation.SPLIT, category, entries=_entries(heirs)))

    def retire(self, category: str) -> None:
        self._do(TaxonomyChange(Operation.RETIRE, category))

    def load_taxonomy(self, entries: Iterable[str | Entry]) -> None:
        """Add these categories or give them these paths. From then on a label for any other is refused.

        One that has been merged, split or retired stays so.
        """
        with self._lock:
            for change in difference(self.taxonomy, _entries(entries)).changes():
                self._do(change)

    # Rules

    @_locked
    def add_rule(self, rule: Rule) -> str:
        """Returns its id, which `retract` takes.

        >>> model = Model()
        >>> model.add("Restricted")
        >>> id_ = model.add_rule(Rule(words="e-liquid", category="Restricted"))
        >>> model.predict([Offer("Mint E-Liquid 10 ml")])[0].label_id == id_
        True
        """
        for name, blank in asdict(Rule()).items():
            if isinstance(blank, str) and not isinstance(value := getattr(rule, name), str):
                raise Refused(f"the rule's {name} must be one text, not {type(value).__name__}")
        rules = self.categoriser.rules
        if not rule.id and rules.numbers.get(rule_id(rule), -1) not in (-1, *rules.standing):
            rule = replace(
                rule, id=f"{rule_id(rule)}-{len(rules.filed)}"
            )  # it was retracted, and is no repeat
        self._do(rule)
        return rule_id(rule)

    @_locked
    def rules(self) -> list[RuleInForce]:
        """Oldest first."""
        return reports.rules_in_force(self.categoriser)

    @_locked
    def rule_matches(self, offers: Offers) -> dict[str, RuleMatches]:
        """By id, what each rule in force does to these offers."""
        return reports.rule_matches(self.categoriser, batches_of(offers, _BATCH))

    @_locked
    def preview_rule(self, rule: Rule, offers: Offers) -> dict[int, Answer]:
        """By place, the answers that the offers which meet a rule would get if it were added."""
        return preview(self.categoriser, rule, OfferColumns.of(offers_of(offers)))

    # Answering

    def predict(self, offers: Offers) -> Answers:
        """Offers are `Offer`s, dicts, plain titles or the rows of a pandas or Polars frame."""
        return self._answers(self.categoriser.answer, offers)

    def guess(self, offers: Offers) -> Answers:
        """The answers of the model stage alone, as if no label, rule or veto named any of these offers."""
        return self._answers(self.categoriser.guess, offers)

    def _answers(self, answer: Callable[[OfferColumns], Any], offers: Offers) -> Answers:
        found = answers_to(offers)
        for batch in batches_of(offers, _BATCH):
            with self._lock:
                found += self.categoriser.answers(answer(batch))
        return found

    @_locked
    def explain(self, offer: Offer | Mapping[str, Any] | str, category: str | None = None) -> Explanation:
        """What each part of the offer adds for a category: by default, the one that is predicted."""
        return explain(self.categoriser, one_offer_of(offer), category)

    @_locked
    def decided(self, offers: OfferColumns) -> Rows:
        """For each offer, the row for `decision` of the label that stands for it, or -1."""
        return self.categoriser.model.book.standing(offers)

    @_locked
    def decision(self, row: int) -> Decision:
        return self.categoriser.decisions.decision(row)

    @_locked
    def vetoed(self, offer: Offer) -> list[str]:
        """The ids of the categories that editors have ruled out for this offer."""
        return list(self.categoriser.ruled_out.categories(int(offer_hashes(OfferColumns.of([offer]))[1][0])))

    # Looking in

    @property
    @_locked
    def threshold(self) -> float:
        """The least confidence for `auto` in a trusted store. Infinite while no fair sample supports one."""
        self.categoriser.refresh()
        return self.categoriser.trust.bars.trusted.lowest

    @property
    def auto_enabled(self) -> bool:
        return self.categoriser.switches.auto_enabled

    @property
    def paused_stores(self) -> list[str]:
        return list(self.categoriser.switches.paused)

    @_locked
    def standings(self) -> Standings:
        """How far each store and category is trusted, and the precision that audits have found."""
        return reports.standings(self.categoriser)

    @_locked
    def moved_words(self) -> list[MovedWord]:
        """The words whose offers editors now file under another category than they used to."""
        return reports.moved_words(self.categoriser)

    @_locked
    def label_counts(self) -> dict[str, int]:
        counts = self.categoriser.model.tree.label_counts().tolist()
        return {category.id: counts[category.number] for category in self.taxonomy}

    @_locked
    def stats(self) -> Stats:
        threshold, model = self.threshold, self.categoriser.model
        features, cells = (int(model.trainer.counts.totals[0][name]) for name in ("features", "cells"))
        size = sum(array.nbytes for array in cache.dump(model.trainer)[1].values()) + entries.size(model)
        sizes = int(np.sum(model.tree.label_counts())), len(self.taxonomy), features, cells, size
        return Stats(*sizes, threshold, *self.categoriser.trust.evidence.precision())

    # Saving

    @_locked
    def save(self, path: str | os.PathLike[str], note: Any = None) -> None:
        """`note` is any JSON value, which comes back as the loaded model's `note`."""
        archive.write(Path(path), storage.contents(self.categoriser, self.options, note))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Raises `TopcatError` if the file is missing, damaged or from a newer release."""
        model = cls.__new__(cls)
        model._start(*storage.load(Path(path)))
        return model

    def __getstate__(self) -> bytes:
        """Copies, and other processes, get the model file."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model"), self.note)
            return path.read_bytes()

    def __setstate__(self, file: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model")).write_bytes(file)
            self._start(*storage.load(path))


def _check_times(*times: Any) -> None:
    for time in times:
        if not isinstance(time, Real | None):
            raise Refused(f"give a time as milliseconds since 1970, not as {type(time).__name__}")


def _entries(items: Iterable[str | Entry]) -> tuple[Entry, ...]:
    if isinstance(items, str):
        raise Refused("give a list of categories, not one string")
    return tuple(Entry(item) if isinstance(item, str) else item for item in items)
