"""What editors did, from the label log. An action is what one key press or one batch saved."""

import itertools
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from stream_topcat.categoriser.rules.wording import conditions
from stream_topcat.desk.cache.database import AMONG, Database, where_given
from stream_topcat.desk.category_tree import ChangeSummary
from stream_topcat.desk.titles import title_id
from stream_topcat.records import (
    Action,
    Label,
    Offer,
    Retraction,
    Rule,
    Source,
    TaxonomyChange,
    label_id,
    labels_of,
    rule_id,
    rules_of,
)
from stream_topcat.stream.learner import Folded

UNTICKED = "not_this_category"
"""The id and the verdict in a veto's row."""

RULE = "rule"
"""The source in a rule's row, which has its conditions as the title and its effect as the verdict."""

_SAME_ACTION = "FROM labels WHERE action = first.action AND editor = first.editor"


class PastAction(NamedTuple):
    """Described by its first label."""

    offset: int
    id: str
    editor: str
    time: int
    store: str
    title: str
    category: str
    verdict: str
    source: str
    refusal: str
    labels: int
    standing: int


class Selection(NamedTuple):
    """Actions with `since <= time < until` and an offset below `before`. An empty part sets no limit."""

    editor: str = ""
    since: int = 0
    until: int = 0
    before: int = 0

    def where(self) -> tuple[str, list[Any]]:
        return where_given(
            dict(zip(("editor = ?", "time >= ?", "time < ?", "offset < ?"), self, strict=True))
        )


class PastChange(NamedTuple):
    editor: str
    time: int
    operation: str
    refusal: str
    summary: ChangeSummary


class Given(NamedTuple):
    """Who gave a label, and where in the log."""

    editor: str
    offset: int


class CheckedAnswer(NamedTuple):
    """An answer of the model beside the editor's."""

    suggested: str
    category: str


class History:
    def __init__(self, database: Database) -> None:
        self._db = database

    def store(self, records: Iterable[Folded], summaries: Mapping[int, ChangeSummary]) -> None:
        """`summaries` has those of the taxonomy changes, by offset. Storing records again changes nothing."""
        for offset, event, outcome in records:
            if not outcome.applied and not outcome.refusal:
                continue
            match event:
                case Action():
                    self._store_action(offset, event, outcome.refusal, summaries)
                case Label() if event.source is not Source.IMPORT:
                    self._store_label(offset, 0, event, outcome.refusal)
                case Rule():
                    self._store_rule(offset, 0, event, "", outcome.refusal)
                case TaxonomyChange():
                    self._store_change(offset, "", event, outcome.refusal, summaries[offset])
                case Retraction() if outcome.applied:
                    self._retract(offset, event)
            ids = [label_id(label) for label in outcome.retracted]
            ids += [rule_id(rule) for rule in outcome.removed if isinstance(rule, Rule)]
            for id_ in ids:
                self._db.rows("UPDATE labels SET stands = false WHERE id = ? AND offset < ?", id_, offset)

    def refusal(self, action: str) -> str | None:
        """Why the log refused this `Action` record: nothing if it was applied, None if it is not there."""
        return self._db.value("SELECT refusal FROM outcomes WHERE action = ?", action)

    def actions(self, selection: Selection, limit: int) -> list[PastAction]:
        """Latest first."""
        where, values = selection.where()
        rows = self._db.rows(
            f"""SELECT offset, action, editor, time, store, title, category, verdict, source, refusal,
                    (SELECT count(*) {_SAME_ACTION}), (SELECT sum(stands) {_SAME_ACTION})
                FROM labels AS first WHERE leads AND {where} ORDER BY offset DESC LIMIT ?""",
            *values,
            limit,
        )
        return [PastAction(*row) for row in rows]

    def standing_actions(self, selection: Selection) -> dict[str, int]:
        """The actions that are not undone, each with its number of standing labels."""
        where, values = selection.where()
        query = f"""SELECT action, (SELECT sum(stands) {_SAME_ACTION}) AS standing
                    FROM labels AS first WHERE leads AND {where} AND standing"""
        return dict(self._db.rows(query, *values))

    def titles(self, action: str, editor: str, limit: int = -1) -> list[tuple[str, str, str]]:
        """The title, store and verdict of each label."""
        query = "SELECT title, store, verdict FROM labels WHERE action = ? AND editor = ? LIMIT ?"
        return self._db.rows(query, action, editor, limit)

    def standing(self, action: str, editor: str) -> list[str]:
        """The ids to retract. Labels that share an `action` but are records of their own go one by one."""
        ids = self._db.column(
            "SELECT id FROM labels WHERE action = ? AND editor = ? AND stands", action, editor
        )
        return [action] if ids and self.refusal(action) is not None else ids

    def given(self, label_id: str) -> Given | None:
        """None for an import."""
        rows = self._db.rows("SELECT editor, offset FROM labels WHERE id = ? AND refusal = ''", label_id)
        return Given(*rows[0]) if rows else None

    def ever_unticked(self, title_ids: Collection[int]) -> set[int]:
        """Those of these titles under which an offer has been marked "not this category"."""
        query = f"SELECT title_id FROM unticked_titles WHERE title_id {AMONG}"
        return set(self._db.column(query, json.dumps(list(title_ids))))

    def editors(self) -> list[tuple[str, int]]:
        """Each editor with their number of actions."""
        return self._db.rows("SELECT editor, count(*) FROM labels WHERE leads GROUP BY editor")

    def changes(self, limit: int) -> list[PastChange]:
        return self._changes("true ORDER BY offset DESC LIMIT ?", limit)

    def change_of(self, action: str) -> PastChange:
        return self._changes("action = ?", action)[-1]

    def reviews(self, limit: int) -> list[CheckedAnswer]:
        """The latest actions that gave a category to an offer that the model, and no rule, had answered."""
        query = """SELECT suggested, category FROM labels
                   WHERE leads AND verdict = 'category' AND stands AND suggested NOT NULL
                       AND suggested_status != 'editor' ORDER BY offset DESC LIMIT ?"""
        return [CheckedAnswer(*row) for row in self._db.rows(query, limit)]

    def _changes(self, condition: str, value: Any) -> list[PastChange]:
        query = f"SELECT editor, time, operation, refusal, summary FROM changes WHERE {condition}"
        rows = self._db.rows(query, value)
        return [PastChange(*row[:4], ChangeSummary(*json.loads(row[4]))) for row in rows]  # type: ignore[call-arg]

    def _store_action(
        self, offset: int, action: Action, refusal: str, summaries: Mapping[int, ChangeSummary]
    ) -> None:
        if not self._db.rows("INSERT OR IGNORE INTO outcomes VALUES (?, ?) RETURNING 1", action.id, refusal):
            return  # a refused action is refused again each time that it is sent
        places = itertools.count()
        for label in labels_of(action):
            self._store_label(offset, next(places), label, refusal)
        for offer, category in action.vetoes:
            as_label = Label(offer, category, action.editor, time=action.time, id=UNTICKED, action=action.id)
            self._store_label(offset, next(places), as_label, refusal, verdict=UNTICKED)
            self._db.rows("INSERT OR IGNORE INTO unticked_titles VALUES (?)", title_id(offer.title))
        for rule in rules_of(action):
            self._store_rule(offset, next(places), rule, action.id, refusal)
        if action.change:
            change = replace(action.change, editor=action.editor, time=action.time)
            self._store_change(offset, action.id, change, refusal, summaries[offset])
        if not refusal:
            self._retract_actions(offset, action.retractions)

    def _retract(self, offset: int, retraction: Retraction) -> None:
        """What its outcome does not name by id."""
        if retraction.label_id:
            self._retract_actions(offset, [retraction.label_id])
        else:
            self._db.rows(
                """UPDATE labels SET stands = false WHERE id = ? AND editor = ? AND offset < ?
                   AND time >= ifnull(?, time) AND time < ifnull(?, time + 1)""",
                *(UNTICKED, retraction.of_editor, offset, retraction.since, retraction.until),
            )

    def _retract_actions(self, offset: int, ids: Iterable[str]) -> None:
        self._db.each(
            """UPDATE labels SET stands = false WHERE action = ? AND offset < ?
               AND EXISTS (SELECT 1 FROM outcomes WHERE action = labels.action)""",
            [(id_, offset) for id_ in ids],
        )

    def _store_change(
        self, offset: int, action: str, change: TaxonomyChange, refusal: str, summary: ChangeSummary
    ) -> None:
        row = (offset, action, change.editor, change.time, change.operation, refusal, json.dumps(summary))
        self._db.rows("INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", *row)

    def _store_rule(self, offset: int, place: int, rule: Rule, action: str, refusal: str) -> None:
        about = Offer(f"If {when}" if (when := conditions(rule)) else "Any offer", store=rule.store)
        as_label = Label(about, rule.category, rule.editor, time=rule.time, id=rule_id(rule), action=action)
        self._store_label(offset, place, as_label, refusal, verdict=rule.effect, source=RULE)

    def _store_label(
        self, offset: int, place: int, label: Label, refusal: str, verdict: str = "", source: str = ""
    ) -> None:
        id_ = label_id(label)
        action = label.action or id_
        leads = not place and not self.titles(action, label.editor, 1)
        suggested, _, status = label.audited or (None, None, None)
        where = (offset, place, id_, action, leads, label.editor, label.time)
        what = (label.offer.store, label.offer.title, label.category, verdict or label.verdict)
        rest = (source or label.source, suggested, status, refusal, not refusal)
        self._db.rows(f"INSERT OR IGNORE INTO labels VALUES ({', '.join('?' * 16)})", *where, *what, *rest)
