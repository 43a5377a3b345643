"""What editors did, from the label log. An action is what one key press or one batch saved."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from stream_topcat.desk.cache.database import Database, where_given
from stream_topcat.desk.category_tree import ChangeSummary
from stream_topcat.records import Action, Label, Retraction, Source, TaxonomyChange, label_id
from stream_topcat.stream.learner import Folded

UNTICKED = "not_this_category"
"""Stands in for the verdict of a veto, which has a row like a label's."""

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
    time: int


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
                case TaxonomyChange():
                    self._store_change(offset, "", event, outcome.refusal, summaries[offset])
                case Retraction() if outcome.applied:
                    self._retract_actions(offset, [event.label_id])
            ids = [(label_id(label), offset) for label in outcome.retracted]
            self._db.each("UPDATE labels SET stands = false WHERE id = ? AND offset < ?", ids)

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

    def editors(self) -> list[tuple[str, int]]:
        """Each editor with their number of actions."""
        return self._db.rows("SELECT editor, count(*) FROM labels WHERE leads GROUP BY editor")

    def changes(self, limit: int) -> list[PastChange]:
        return self._changes("true ORDER BY offset DESC LIMIT ?", limit)

    def change_of(self, action: str) -> PastChange:
        return self._changes("action = ?", action)[-1]

    def audits(self, limit: int) -> list[CheckedAnswer]:
        """The latest audits of `auto` answers."""
        return self._checks("source = 'audit' AND suggested_status = 'auto'", limit)

    def reviews(self, limit: int) -> list[CheckedAnswer]:
        """The latest actions that gave a category to an offer that the model had answered."""
        return self._checks("leads AND verdict = 'category'", limit)

    def _checks(self, condition: str, limit: int) -> list[CheckedAnswer]:
        query = f"""SELECT suggested, category, time FROM labels
                    WHERE {condition} AND stands AND suggested NOT NULL ORDER BY offset DESC LIMIT ?"""
        return [CheckedAnswer(*row) for row in self._db.rows(query, limit)]

    def _changes(self, condition: str, value: Any) -> list[PastChange]:
        query = f"SELECT editor, time, operation, refusal, summary FROM changes WHERE {condition}"
        rows = self._db.rows(query, value)
        return [PastChange(*row[:4], ChangeSummary(*json.loads(row[4]))) for row in rows]  # type: ignore[call-arg]

    def _store_action(
        self, offset: int, action: Action, refusal: str, summaries: Mapping[int, ChangeSummary]
    ) -> None:
        self._db.rows(
            """INSERT INTO outcomes VALUES (?, ?)
               ON CONFLICT DO UPDATE SET refusal = '' WHERE excluded.refusal = '' """,
            *(action.id, refusal),
        )
        signed = {"editor": action.editor, "time": action.time, "action": action.id}
        for place, label in enumerate(action.labels):
            self._store_label(offset, place, label._replace(**signed), refusal)
        for place, veto in enumerate(action.vetoes, len(action.labels)):
            as_label = Label(veto.offer, veto.category, id=f"{action.id} {UNTICKED}")._replace(**signed)
            self._store_label(offset, place, as_label, refusal, UNTICKED)
        if action.change:
            self._store_change(offset, action.id, action.change, refusal, summaries[offset])
        if not refusal:
            self._retract_actions(offset, action.retractions)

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

    def _store_label(self, offset: int, place: int, label: Label, refusal: str, verdict: str = "") -> None:
        id_ = label_id(label)
        action = label.action or id_
        leads = not self.titles(action, label.editor, 1)
        suggested, _, status = label.audited or (None, None, None)
        self._db.rows(
            "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(
                offset,
                place,
                id_,
                action,
                leads,
                label.editor,
                label.time,
                label.offer.store,
                label.offer.title,
            ),
            *(
                label.category,
                verdict or label.verdict,
                label.source,
                suggested,
                status,
                refusal,
                not refusal,
            ),
        )
