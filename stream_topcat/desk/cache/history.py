"""What editors did, from the label log. An action is the labels of one key press or one batch."""

from collections.abc import Iterable
from typing import NamedTuple

from stream_topcat.desk.cache.database import Database
from stream_topcat.records import Label, Source, TaxonomyChange, label_id
from stream_topcat.stream.learner import Folded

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


class PastChange(NamedTuple):
    editor: str
    time: int
    operation: str
    category: str
    refusal: str


class CheckedAnswer(NamedTuple):
    """An answer of the model beside the editor's."""

    suggested: str
    category: str
    time: int


class History:
    def __init__(self, database: Database) -> None:
        self._db = database

    def store(self, records: Iterable[Folded]) -> None:
        """Storing a stretch of the log again changes nothing."""
        for offset, event, outcome in records:
            if not outcome.applied and not outcome.refusal:
                continue
            if isinstance(event, Label) and event.source is not Source.IMPORT:
                self._store_label(offset, event, outcome.refusal)
            elif isinstance(event, TaxonomyChange):
                category = event.category or next((entry.path for entry in event.entries), "")
                row = (offset, event.editor, event.time, event.operation, category, outcome.refusal)
                self._db.rows("INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?, ?)", *row)
            if outcome.retracted:
                ids = [(label_id(label), offset) for label in outcome.retracted]
                self._db.each("UPDATE labels SET stands = false WHERE id = ? AND offset < ?", ids)

    def actions(self, editor: str | None, before: int | None, limit: int) -> list[PastAction]:
        """One editor's actions or everyone's, latest first."""
        given = {
            c: v for c, v in {"AND editor = ?": editor, "AND offset < ?": before}.items() if v is not None
        }
        rows = self._db.rows(
            f"""SELECT offset, action, editor, time, store, title, category, verdict, source, refusal,
                    (SELECT count(*) {_SAME_ACTION}), (SELECT sum(stands) {_SAME_ACTION})
                FROM labels AS first WHERE leads {" ".join(given)} ORDER BY offset DESC LIMIT ?""",
            *given.values(),
            limit,
        )
        return [PastAction(*row) for row in rows]

    def titles(self, action: str, editor: str, limit: int) -> list[tuple[str, str]]:
        query = "SELECT title, store FROM labels WHERE action = ? AND editor = ? LIMIT ?"
        return self._db.rows(query, action, editor, limit)

    def standing(self, action: str, editor: str) -> list[str]:
        return self._db.column(
            "SELECT id FROM labels WHERE action = ? AND editor = ? AND stands", action, editor
        )

    def editors(self) -> list[tuple[str, int]]:
        """Each editor with their number of actions."""
        return self._db.rows("SELECT editor, count(*) FROM labels WHERE leads GROUP BY editor")

    def changes(self, limit: int) -> list[PastChange]:
        query = "SELECT editor, time, operation, category, refusal FROM changes ORDER BY offset DESC LIMIT ?"
        return [PastChange(*row) for row in self._db.rows(query, limit)]

    def refusal_of_change(self, offset: int) -> str:
        return self._db.value("SELECT refusal FROM changes WHERE offset = ?", offset) or ""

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

    def _store_label(self, offset: int, label: Label, refusal: str) -> None:
        id_ = label_id(label)
        action = label.action or id_
        leads = not self._db.value(
            "SELECT 1 FROM labels WHERE action = ? AND editor = ? LIMIT 1", action, label.editor
        )
        suggested, _, status = label.audited or (None, None, None)
        self._db.rows(
            "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(offset, id_, action, leads, label.editor, label.time, label.offer.store, label.offer.title),
            *(label.category, label.verdict, label.source, suggested, status, refusal, not refusal),
        )
