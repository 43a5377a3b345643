"""The categoriser: it folds the label log into its stages, and answers columns of offers through them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stream_topcat.categoriser.answers import answers
from stream_topcat.categoriser.decisions import Decisions
from stream_topcat.categoriser.routing import Routing
from stream_topcat.categoriser.rules.book import Rules, RuleVetoes
from stream_topcat.categoriser.sheet import AUTO, EDITOR, OPEN, Sheet, blank_sheet
from stream_topcat.categoriser.stage import APPLIED, REPEAT, Applied, Reach, Stage
from stream_topcat.categoriser.trust.stage import Trust
from stream_topcat.categoriser.vetoes import GivenVeto, RuledOut, Switches
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model.arithmetic import Integers, Mask
from stream_topcat.model.labels.layout import LABEL_ID
from stream_topcat.model.labels.sources import OUTRANKS_IMPORTS
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import (
    MAX_ACTION_ITEMS,
    MAX_FIELD_CHARS,
    Action,
    Answer,
    Expected,
    Label,
    Offer,
    Outcome,
    Retraction,
    Verdict,
    check_label,
    labels_of,
    rules_of,
)


class Categoriser:
    """At one place in one log, every categoriser gives the same answers.

    It is not thread-safe; `Model` is.
    """

    def __init__(self, model: TopCat, target: float) -> None:
        self.model, self.taxonomy = model, model.taxonomy
        self.decisions, self.rules, self.trust = Decisions(model), Rules(model), Trust(model, target)
        self.routing, self.ruled_out, self.switches = Routing(model, self.trust), RuledOut(model), Switches()
        self._before: list[Stage] = [self.decisions, self.rules]
        self._after: list[Stage] = [self.trust, self.ruled_out, RuleVetoes(self.rules), self.switches]
        self.stages = [*self._before, self.routing, *self._after]
        self.actions: dict[str, str] = {}
        """The id of each action that has come, and why it was refused if it was."""
        self._fresh = False

    # Folding

    def apply(self, entries: Iterable[Any]) -> list[Outcome]:
        """A bad entry, or one of an unknown kind, is refused in its outcome and changes nothing."""
        outcomes: list[Outcome] = []
        for are_labels, run in itertools.groupby(entries, lambda entry: isinstance(entry, Label)):
            self._fresh = False
            items = list(run)
            outcomes += self.model.add_labels(items) if are_labels else map(self._outcome, items)
        return outcomes

    def reach(self, applied: Applied) -> Reach:
        """The stored answers that these entries, the last to be applied, may have ruled out."""
        self.refresh()
        flat = [
            *applied,
            *((part, APPLIED) for entry, _ in applied if isinstance(entry, Action) for part in _parts(entry)),
        ]
        return Reach.joined(stage.reach(flat) for stage in self.stages)

    def _outcome(self, entry: Any) -> Outcome:
        try:
            if isinstance(entry, Action):
                return self._act(entry)
            if isinstance(entry, Retraction):
                return self._retract(entry)
            stage = self._owner(entry)
            stage.check(entry)
            return stage.apply(entry, "")
        except Refused as refusal:
            return Outcome(False, str(refusal))

    def _owner(self, entry: Any) -> Stage:
        for stage in self.stages:
            if isinstance(entry, stage.kinds):
                return stage
        raise Refused(f"the label log has no kind of entry {type(entry).__name__}")

    def _retract(self, retraction: Retraction) -> Outcome:
        outcomes = [outcome for stage in self.stages if (outcome := stage.retract(retraction))]
        if not outcomes and self.actions.get(retraction.label_id) != "":
            id_, editor = retraction.label_id[:200], retraction.of_editor[:200]
            raise Refused(f"no label has the id {id_!r}" if id_ else f"no label is by the editor {editor!r}")
        return _joined(outcomes)

    def _act(self, action: Action) -> Outcome:
        """Everything is checked before anything is applied. A repeat of a refused action is refused again."""
        if not 0 < len(action.id) <= MAX_FIELD_CHARS:
            raise Refused(f"an action needs an id of at most {MAX_FIELD_CHARS:,} characters")
        if action.id in self.actions:
            return REPEAT._replace(refusal=self.actions[action.id])
        stale = self._stale(action.expects.decisions)
        try:
            self._check(action, stale)
        except Refused as refusal:
            self.actions[action.id] = str(refusal)
            return Outcome(False, str(refusal), stale=stale)
        self.actions[action.id] = ""
        outcomes = [self._retract(Retraction(id_)) for id_ in action.retractions]
        if action.change:
            self.decisions.apply(action.change, action.id)
        self.model.add_labels(labels_of(action))
        for entry in _vetoes_and_rules(action):
            self._owner(entry).apply(entry, action.id)
        return _joined(outcomes)._replace(applied=True)

    def _check(self, action: Action, stale: Sequence[Offer]) -> None:
        if sum(map(len, (action.labels, action.retractions, action.vetoes, action.rules))) > MAX_ACTION_ITEMS:
            raise Refused(f"an action is limited to {MAX_ACTION_ITEMS:,} items")
        if action.expects.taxonomy_revision not in (None, self.taxonomy.revision):
            raise Refused("the taxonomy has changed since this was prepared")
        if stale:
            raise Refused(f"someone has decided {len(stale):,} of these offers since they were shown")
        for id_ in action.retractions:
            if self.actions.get(id_) != "" and not any(stage.knows(id_) for stage in self.stages):
                raise Refused(f"no label has the id {id_[:200]!r}")
        taxonomy = self.taxonomy
        if action.change:
            if action.vetoes or action.rules:
                raise Refused("an action that changes the taxonomy can have no vetoes or rules")
            (taxonomy := taxonomy.copy()).apply(action.change)
        for label in labels_of(action):
            check_label(label)
        taxonomy.check_admits(
            {label.category for label in action.labels if label.verdict == Verdict.CATEGORY}
        )
        for entry in _vetoes_and_rules(action):
            self._owner(entry).check(entry)

    def _stale(self, expected: Sequence[Expected]) -> tuple[Offer, ...]:
        """The offers for which another editor's label now stands, or whose expected label no longer does."""
        book = self.model.book
        now = book.standing(OfferColumns.of([offer for offer, _ in expected]))
        then = book.find([id_ for _, id_ in expected])
        changed = np.flatnonzero(now != then).tolist()
        return tuple(
            expected[i].offer
            for i in changed
            if then[i] >= 0 or OUTRANKS_IMPORTS[book.labels["source"][now[i]]]
        )

    # Answering

    def refresh(self) -> None:
        """Work out what follows from the entries so far. Answering does it when it must."""
        if not self._fresh:
            self.model.refresh()
            self.trust.refresh()
            self.routing.refresh()
            self._fresh = True

    def answer(self, offers: OfferColumns, skipped: Mask | None = None) -> Sheet:
        """The rows in `skipped` are left without an answer."""
        if skipped is None or not skipped.any():
            return self._through(self.stages, offers)
        sheet = self._through(self._before, offers)
        sheet["status"][skipped] = EDITOR
        return self._through([self.routing, *self._after], offers, sheet)

    def before_vetoes(self, offers: OfferColumns) -> Sheet:
        return self._through([*self._before, self.routing], offers)

    def guess(self, offers: OfferColumns) -> Sheet:
        """What the model and its trust say, as if no label or rule decided any of the offers."""
        sheet = self._through([self.decisions], offers)
        sheet["status"], sheet["categories"], sheet["label"] = OPEN, -1, -1
        sheet["probabilities"] = sheet["verdict"] = sheet["lapsed"] = sheet["own"] = 0
        return self._through([self.routing, self.trust], offers, sheet)

    def recheck(self, offers: OfferColumns, categories: Integers) -> Sheet:
        """The answers if the model were sure of these categories. It scores nothing, so it is quick."""
        sheet = self._through(self._before, offers)
        rows = sheet["status"] == OPEN
        sheet["categories"][rows, 0], sheet["status"][rows & (sheet["hold"] == 0)] = categories[rows], AUTO
        return self._through(self._after, offers, sheet)

    def answers(self, sheet: Sheet) -> list[Answer]:
        return answers(sheet, self.taxonomy.categories, self.decider)

    def decider(self, label: int, rule: int) -> str:
        """The id of the label or rule that decided a row of a sheet."""
        if label >= 0:
            return self.model.book.text(label, LABEL_ID)
        return self.rules.filed[rule].rule.id if rule >= 0 else ""

    def _through(self, stages: Iterable[Stage], offers: OfferColumns, sheet: Sheet | None = None) -> Sheet:
        self.refresh()
        sheet = blank_sheet(len(offers.prices)) if sheet is None else sheet
        for stage in stages:
            stage.answer(offers, sheet)
        return sheet


def _vetoes_and_rules(action: Action) -> list[Any]:
    return [*(GivenVeto(veto, action.editor, action.time) for veto in action.vetoes), *rules_of(action)]


def _parts(action: Action) -> list[Any]:
    return [action.change, *labels_of(action), *_vetoes_and_rules(action)]


def _joined(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(
        any(outcome.applied for outcome in outcomes),
        retracted=tuple(label for outcome in outcomes for label in outcome.retracted),
        removed=tuple(item for outcome in outcomes for item in outcome.removed),
    )
