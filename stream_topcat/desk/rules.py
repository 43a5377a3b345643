"""Rules at the desk: listed, tried on the stored offers, saved, and moved in and out as a file."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from stream_topcat.categoriser.reports import RuleInForce, RuleMatches
from stream_topcat.categoriser.rules import review
from stream_topcat.categoriser.rules.book import MAX_RULES
from stream_topcat.categoriser.rules.wording import describe
from stream_topcat.clock import now
from stream_topcat.desk.cache.listings import Listing
from stream_topcat.desk.live_view import PATIENT_SECONDS, LiveView
from stream_topcat.desk.saving import Request, Saver, Stale
from stream_topcat.desk.slow_figure import SlowFigure
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.rule_file import FIELDS, read_rules, rule_from_cells, write_rules
from stream_topcat.records import Action, Effect, Rule, Status
from stream_topcat.stream.admin import rule_changes
from stream_topcat.taxonomy_changes import Names

BATCH = 10_000
"""Between so many offers the model is free for other pages, and for the label log."""
MAX_FILE_BYTES = 5_000_000


class RuleFile(NamedTuple):
    name: str
    content: bytes


class FileChanges(NamedTuple):
    rows: int
    new: list[Rule]
    missing: list[Rule]
    """In force, and not in the file."""


class Rules:
    """The methods that save may raise what `Saver.save` does, and are safe to repeat."""

    def __init__(self, view: LiveView, saver: Saver) -> None:
        self._view, self._saver = view, saver
        self._matches = SlowFigure(self._count_matches)

    def in_force(self) -> list[RuleInForce]:
        """Newest first."""
        with self._view.awaited_model() as model:
            return model.rules()[::-1]

    def matches(self, rules: Sequence[RuleInForce]) -> Mapping[str, RuleMatches]:
        """By id, for all the rules in force. On a large catalogue the counts may be a minute or two old."""
        return self._matches.get([(one.rule, one.lapsed) for one in rules]) if rules else {}

    def behind(self, listings: Sequence[Listing]) -> dict[int, Rule]:
        """By a listing's id, the rule that decided it or holds it for review."""
        found = {}
        with self._view.model(PATIENT_SECONDS) as model:
            for listing in listings:
                if model and listing.state != Status.AUTO:
                    answer, *_, rule = model.explain(listing.offer)
                    if rule and answer.label_id == listing.label_id:  # or the replica has yet to follow
                        found[listing.id] = rule
        return found

    def from_form(self, form: Mapping[str, str]) -> Rule:
        """Raises `Refused` if the log would."""
        rule = rule_from_cells(list(FIELDS), [form.get(name, "").strip() for name in FIELDS])
        if rule.effect not in (Effect.CATEGORY, Effect.NEVER_AUTO):
            rule = replace(rule, category="")
        with self._view.awaited_model() as model:
            return rule_changes.checked(model, Names(model.taxonomy), rule)

    def preview(self, rule: Rule) -> review.Preview:
        whole = review.Preview()
        for offers in self._view.listings.offers(rule.store, BATCH):
            with self._view.awaited_model() as model:
                part = review.preview(model, rule, offers)
            whole = review.Preview(*map(_added, vars(whole).values(), vars(part).values(), strict=True))
        return whole

    def add(self, request: Request, form: Mapping[str, str]) -> None:
        if not self._saver.is_saved(request.id):
            self._saver.save(Action(*request, now(), rules=(self.from_form(form),)))

    def remove(self, request: Request, rule_id: str) -> None:
        if self._saver.is_saved(request.id):
            return
        if all(one.rule.id != rule_id for one in self.in_force()):
            raise Stale("this rule has been removed meanwhile")
        self._saver.save(Action(*request, now(), retractions=(rule_id,)))

    def export(self) -> bytes:
        with self._view.awaited_model() as model:
            rows = rule_changes.exported(model)
        with tempfile.TemporaryDirectory() as folder:
            write_rules(path := Path(folder, "rules.csv"), rule_changes.EXPORTED_REMARKS, rows)
            return path.read_bytes()

    def compare(self, file: RuleFile) -> FileChanges:
        """Raises `Refused` if any row is bad."""
        rows = _rows_of(file)
        with self._view.awaited_model() as model:
            return FileChanges(len(rows), *rule_changes.difference(model, file.name, rows))

    def apply(self, request: Request, file: RuleFile, remove: Collection[str]) -> None:
        """Of the rules that the file lacks, only those in `remove` go: the editor has not seen newer ones."""
        _, new, missing = self.compare(file)
        gone = [rule for rule in missing if rule.id in remove]
        for action in rule_changes.actions(new, gone, request.editor, request.id):
            self._saver.save(action)

    def _count_matches(self) -> dict[str, RuleMatches]:
        totals = defaultdict[str, RuleMatches](RuleMatches)
        for offers in self._view.listings.offers("", BATCH):
            with self._view.awaited_model() as model:
                found = model.rule_matches(offers)
            for id_, (met, ruled) in found.items():
                totals[id_] = RuleMatches(totals[id_].offers + met, totals[id_].ruled + ruled)
        return totals


def matching(rules: Sequence[RuleInForce], text: str) -> list[RuleInForce]:
    """Those with each word of `text` in their wording, author or id."""
    terms = text.casefold().split()

    def has_all(one: RuleInForce) -> bool:
        shown = f"{describe(one.rule, one.path)} {one.rule.editor} {one.rule.id}".casefold()
        return all(term in shown for term in terms)

    return list(filter(has_all, rules) if terms else rules)


def _added(whole: Any, part: Any) -> Any:
    """One field of two previews: a count, a counter or a sample."""
    return (whole + part)[: review.SAMPLE_SIZE] if isinstance(whole, list) else whole + part


def _rows_of(file: RuleFile) -> list[tuple[int, Rule]]:
    if len(file.content) > MAX_FILE_BYTES:
        raise Refused(
            f"the desk takes files of up to {MAX_FILE_BYTES:,} bytes; use `stream-topcat rule apply`"
        )
    suffix = Path(file.name).suffix
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"rules{suffix if suffix[1:].isalnum() and suffix.isascii() else ''}"[:20])
        path.write_bytes(file.content)
        try:
            rows = list(itertools.islice(read_rules(path), MAX_RULES + 1))
        except TopcatError as error:
            raise Refused(str(error).replace(path.name, file.name, 1)) from None
    if len(rows) > MAX_RULES:
        raise Refused(f"there can be at most {MAX_RULES:,} rules")
    return rows
