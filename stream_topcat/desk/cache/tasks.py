"""Open review tasks in the cache. A card is the tasks that one decision answers."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from pydantic import TypeAdapter

from stream_topcat.desk.cache.database import AMONG, Database
from stream_topcat.desk.titles import short_hash, title_id
from stream_topcat.records import MAX_ACTION_ITEMS, Reason
from stream_topcat.stream.outputs import ReviewTask

_TASK = TypeAdapter(ReviewTask, config={"ser_json_inf_nan": "constants"})
_BY_REASON = "FROM tasks INDEXED BY tasks_by_reason WHERE kind = 'review' AND NOT answered"


class TaskKind(StrEnum):
    REVIEW = "review"
    AUDIT = "audit"
    SUSPECT = "suspect"


class TaskState(NamedTuple):
    """What the label log says of a task."""

    answered: bool = False
    """An editor's label stands for its offer."""
    vetoed: bool = False
    """An editor has unticked it for its first suggestion."""


type States = Callable[[Sequence[ReviewTask]], Sequence[TaskState]]


class TaskGroup(NamedTuple):
    """The tasks of a card that share a store, an exact title and a brand, which one label settles."""

    key: bytes
    task: ReviewTask
    offers: int


class WaitingCard(NamedTuple):
    card: int
    title: str
    store: str
    offers: int
    category: str
    """The model's first suggestion."""
    confidence: float


def kind_of(task: ReviewTask) -> TaskKind:
    if task.reason is Reason.SUSPECT:
        return TaskKind.SUSPECT
    return TaskKind.AUDIT if task.reason is Reason.AUDIT or task.audited else TaskKind.REVIEW


class Tasks:
    def __init__(self, database: Database) -> None:
        self._db = database

    def store(self, tasks: Mapping[bytes, ReviewTask | None], states: States) -> set[int]:
        """Open, replace or (for None) close tasks. Returns the cards that changed."""
        delete = "DELETE FROM tasks WHERE key = ? RETURNING card"
        cards = {card for key in tasks for card in self._db.column(delete, key)}
        opened = {key: task for key, task in tasks.items() if task}
        found = states(list(opened.values()))
        rows = [_row(key, task, state) for (key, task), state in zip(opened.items(), found, strict=True)]
        self._db.each("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        return cards | {row[1] for row in rows}

    def recheck(self, titles: Collection[str], states: States, *, lapses: bool) -> set[int]:
        """Ask again about the tasks with these titles, and with `lapses` the answered and the vetoed.

        Returns their cards.
        """
        select = "SELECT key, card, task FROM tasks WHERE kind != 'suspect' AND"
        rows = self._db.rows(f"{select} title_id {AMONG}", json.dumps([title_id(t) for t in titles]))
        for flag in TaskState._fields if lapses else ():
            rows += self._db.rows(f"{select} {flag}")
        found = states([_TASK.validate_json(task) for _, _, task in rows])
        flags = [(*state, row[0]) for state, row in zip(found, rows, strict=True)]
        self._db.each("UPDATE tasks SET answered = ?, vetoed = ? WHERE key = ?", flags)
        return {card for _, card, _ in rows}

    def waiting(self, cards: Collection[int] | None = None) -> list[WaitingCard]:
        """These cards, or all, as the ranking sees them. Audits are not ranked."""
        rows = self._db.rows(
            f"""SELECT card, title, store, count(*), category, confidence, min(opened_at) FROM tasks
                WHERE NOT answered AND kind != 'audit' {"" if cards is None else f"AND card {AMONG}"}
                GROUP BY card""",
            *([] if cards is None else [json.dumps(list(cards))]),
        )
        return [WaitingCard(*row[:-1]) for row in rows]

    def strange(self, limit: int) -> list[WaitingCard]:
        """The cards of the latest tasks that seem to fit no category."""
        query = f"SELECT card {_BY_REASON} AND reason = ? ORDER BY opened_at DESC LIMIT ?"
        return self.waiting(set(self._db.column(query, Reason.FITS_NO_CATEGORY, limit)))

    def reasons(self) -> Counter[Reason]:
        rows = self._db.rows(f"SELECT reason, count(*) {_BY_REASON} GROUP BY 1")
        return Counter({Reason(reason): tasks for reason, tasks in rows})

    def groups(self, card: int) -> list[TaskGroup]:
        rows = self._db.rows(
            """SELECT key, task, count(*), min(opened_at) FROM tasks WHERE card = ? AND NOT answered
               GROUP BY store, title, brand ORDER BY 4, 1 LIMIT ?""",
            card,
            MAX_ACTION_ITEMS,  # the rest come as a card again
        )
        return [TaskGroup(key, _TASK.validate_json(task), offers) for key, task, offers, _ in rows]

    def still_open(self, cards: Collection[int]) -> set[int]:
        query = """SELECT value FROM json_each(?)
                   WHERE EXISTS (SELECT 1 FROM tasks WHERE card = value AND NOT answered)"""
        return set(self._db.column(query, json.dumps(list(cards))))

    def audits(self, limit: int, without: Collection[int]) -> list[int]:
        """Cards are hashes, so their order is a shuffle."""
        return self._db.column(
            f"""SELECT card FROM tasks INDEXED BY audits
                WHERE kind = 'audit' AND NOT answered AND card NOT {AMONG} ORDER BY card LIMIT ?""",
            json.dumps(list(without)),
            limit,
        )

    def suggested_as(self, category: str, limit: int, without: Collection[int]) -> list[int]:
        """The cards that suggest this category first and are not unticked for it, likeliest first."""
        return self._db.column(
            f"""SELECT DISTINCT card FROM tasks
                WHERE kind = 'review' AND NOT answered AND category = ? AND card NOT {AMONG}
                    AND card NOT IN (SELECT card FROM tasks WHERE vetoed AND category = ?)
                ORDER BY confidence DESC LIMIT ?""",
            category,
            json.dumps(list(without)),
            category,
            limit,
        )

    def commonest_suggestions(self, limit: int) -> list[tuple[str, int]]:
        """Categories, each with the tasks that its batches would hold."""
        query = """SELECT category, count(*) FROM tasks
                   WHERE kind = 'review' AND NOT answered AND category > '' GROUP BY 1"""
        unticked = """SELECT category, count(*) FROM tasks INDEXED BY tasks_by_card
                      WHERE kind = 'review' AND NOT answered
                          AND (card, category) IN (SELECT card, category FROM tasks WHERE vetoed)
                      GROUP BY 1"""
        counts = Counter(dict(self._db.rows(query)))
        return (counts - Counter(dict(self._db.rows(unticked)))).most_common(limit)

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM tasks INDEXED BY tasks_by_age WHERE NOT answered"))

    def count_between(self, times: Sequence[float]) -> list[int]:
        """How many tasks were opened between each of these rising times and the next."""
        query = "SELECT count(*) FROM tasks WHERE NOT answered AND opened_at >= ? AND opened_at < ?"
        return [self._db.value(query, start, end) for start, end in pairwise(times)]

    def oldest(self) -> int | None:
        return self._db.value("SELECT min(opened_at) FROM tasks WHERE NOT answered AND opened_at > 0")


def _row(key: bytes, task: ReviewTask, state: TaskState) -> tuple:
    offer, kind, title = task.offer, kind_of(task), title_id(task.offer.title)
    # A task that an undo opens again must be the same card, whenever its replica gets round to it.
    card = title if kind is TaskKind.REVIEW else short_hash(b"%d %b" % (title, key))
    category, _, confidence = task.suggestions[0] if task.suggestions else ("", "", 0.0)
    if kind is TaskKind.SUSPECT:  # a doubt about the label that stands
        state = TaskState()
    product = (offer.store, offer.title, offer.brand)
    return (
        key,
        card,
        kind,
        title,
        *product,
        category,
        confidence,
        task.opened_at,
        task.reason,
        *state,
        _TASK.dump_json(task),
    )
