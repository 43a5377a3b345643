"""A label log with some editors and stores left out, in which all else keeps its meaning."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import batched

from stream_topcat.categoriser import Model
from stream_topcat.errors import Refused
from stream_topcat.records import (
    Action,
    Entry,
    Event,
    Expectations,
    Label,
    Offer,
    Operation,
    Retraction,
    Rule,
    StorePause,
    TaxonomyChange,
    Verdict,
    label_id,
    labels_of,
    rule_id,
    rules_of,
)
from stream_topcat.taxonomy import Taxonomy

_STEP_ENTRIES = 10_000


def without(events: Iterable[Event], editors: Collection[str], stores: Collection[str]) -> Iterable[Event]:
    """Leaves out these editors' labels and all that names these stores.

    The editors' other changes stay, without their names.
    """
    return _Eraser(editors, stores).kept(_settled(events)) if editors or stores else events


def _settled(events: Iterable[Event]) -> Iterator[Event]:
    """Only the actions that applied, and without their preconditions, which an erased label would upset."""
    model = Model()
    for step in batched(events, _STEP_ENTRIES, strict=False):
        for event, outcome in zip(step, model.apply(step), strict=True):
            if not isinstance(event, Action):
                yield event
            elif outcome.applied:
                yield replace(event, expects=Expectations())


class _Eraser:
    def __init__(self, editors: Collection[str], stores: Collection[str]) -> None:
        self._editors, self._stores = editors, stores
        self._taxonomy = Taxonomy()
        self._gone: set[str] = set()
        """The ids of what has been left out, which no action may try to take back."""

    def kept(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            for rest in self._rest_of(event):
                yield rest if isinstance(rest, Label) else self._unsigned(rest)

    def _rest_of(self, event: Event) -> Iterator[Event]:
        match event:
            case Label():
                yield from self._rest_of_label(event)
            case Action():
                yield from self._rest_of_action(event)
            case TaxonomyChange():
                self._follow(event)
                yield event
            case Retraction() if event.of_editor and event.of_editor in self._editors:
                pass
            case Rule() if event.store and event.store in self._stores:
                self._gone.add(rule_id(event))
            case StorePause() if event.store in self._stores:
                pass
            case _:
                yield event

    def _rest_of_label(self, label: Label) -> Iterator[Label | TaxonomyChange]:
        before = len(self._taxonomy.categories)
        if label.verdict is Verdict.CATEGORY:
            with suppress(Refused):
                self._taxonomy.admit(label.category)
        if not self._erases(label.editor, label.offer):
            yield label
            return
        self._gone.add(label_id(label))
        if len(self._taxonomy.categories) > before:  # later changes may name the category that it created
            yield TaxonomyChange(Operation.ADD, entries=(Entry(label.category),), time=label.time)

    def _rest_of_action(self, action: Action) -> Iterator[Event]:
        if action.change:
            self._follow(action.change)
        parts = [rest for label in labels_of(action) for rest in self._rest_of_label(label)]
        rules = zip(action.rules, rules_of(action), strict=True)
        rest = replace(
            action,
            labels=tuple(label for label in action.labels if not self._erases(action.editor, label.offer)),
            retractions=tuple(id_ for id_ in action.retractions if id_ not in self._gone),
            vetoes=tuple(veto for veto in action.vetoes if not self._erases(action.editor, veto.offer)),
            rules=tuple(rule for rule, named in rules if list(self._rest_of(named))),
        )
        if not (rest.labels or rest.vetoes or rest.rules):
            self._gone.add(action.id)
        if rest.labels or rest.vetoes or rest.rules or rest.retractions or rest.change:
            yield rest
        yield from (part for part in parts if isinstance(part, TaxonomyChange))

    def _erases(self, editor: str, offer: Offer) -> bool:
        return editor in self._editors or offer.store in self._stores

    def _follow(self, change: TaxonomyChange) -> None:
        with suppress(Refused):
            self._taxonomy.apply(change)

    def _unsigned(self, event: Event) -> Event:
        assert not isinstance(event, Label)
        if event.editor not in self._editors:
            return event
        if isinstance(event, Rule):  # its default id depends on its editor
            event = replace(event, id=rule_id(event))
        return replace(event, editor="")
