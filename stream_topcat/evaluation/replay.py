"""Plays labelled offers through a model and its routing, day by day, with simulated editors and no Kafka."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from stream_topcat.categoriser import Model
from stream_topcat.clock import DAY_MS
from stream_topcat.errors import TopcatError
from stream_topcat.evaluation import metrics, systems
from stream_topcat.evaluation.audits import AsReplica, Auditor, BaseRate
from stream_topcat.evaluation.compare import Scored
from stream_topcat.evaluation.drift import DriftKind, invent
from stream_topcat.evaluation.labelled import Fold, Labelled, own_folds
from stream_topcat.evaluation.systems.base import Progress
from stream_topcat.evaluation.systems.topcat import guesses
from stream_topcat.records import Answer, Audited, Event, Label, Offer, Reason, Source, Status

START = 19_000 * DAY_MS
MOST_HELD_OUT = 10_000


@dataclass(frozen=True)
class Plan:
    drift: DriftKind = DriftKind.SPLIT
    days: int = 60
    drift_day: int | None = None
    """By default after a third of the days."""
    changes: int = 3
    """How many pairs of categories, stores or kinds drift."""
    history: float = 0.5
    """The share of the training rows that is imported first. The rest arrives over the days."""
    budget: int | None = None
    """Labels a day, audits included. By default a fifth of a day's offers."""
    delay_days: int = 1
    audit_rate: float = 0.01
    checkpoints: int = 20
    seed: int = 0


class Player(Protocol):
    def learn(self, offers: Sequence[Offer], categories: Sequence[str], time: int = 0) -> Any: ...
    def apply(self, events: Sequence[Event]) -> Any: ...
    def guess(self, offers: Sequence[Offer]) -> list[Answer]: ...


class Checkpoint(NamedTuple):
    """How the held-out offers are answered on the morning of a day. None is a share of no offers."""

    day: int
    labels: int
    affected_labels: int
    """Since the drift."""
    accuracy: float | None
    affected_accuracy: float | None
    other_accuracy: float | None
    auto_share: float | None
    auto_precision: float | None
    affected_auto_share: float | None
    affected_auto_precision: float | None


class Run(NamedTuple):
    system: str
    checkpoints: list[Checkpoint]
    last: Scored

    def summary(self) -> dict[str, Any]:
        return {
            "system": self.system,
            "micro_f1": self.checkpoints[-1].accuracy,
            "checkpoints": [checkpoint._asdict() for checkpoint in self.checkpoints],
        }


class Scenario:
    """What happens on each day. It is the same for every player."""

    def __init__(self, data: Labelled, plan: Plan, fold: Fold | None = None) -> None:
        self.data, self.plan, self.drift = data, plan, invent(plan.drift, data, plan.changes)
        self.drift_day = plan.days // 3 if plan.drift_day is None else plan.drift_day
        if not 0 <= self.drift_day < plan.days:
            raise TopcatError(f"the drift must fall within the {plan.days} days, not on day {self.drift_day}")
        random = np.random.default_rng(plan.seed)
        train, test = (random.permutation(rows).tolist() for rows in fold or own_folds(data)[0])
        imported = {row for row in train[: int(plan.history * len(train))] if self.drift.before[row]}
        self.history, self.held_out = sorted(imported), test[:MOST_HELD_OUT]
        self.arrivals: list[list[int]] = [[] for _ in range(plan.days)]
        traffic = [row for row in train if row not in imported]
        first_days = [0 if self.drift.before[row] else self.drift_day for row in traffic]
        for row, day in zip(traffic, random.integers(np.array(first_days, int), plan.days), strict=True):
            self.arrivals[day].append(row)
        self.audited = random.random(len(data)) < plan.audit_rate
        self.offers_a_day = len(traffic) / plan.days
        self.budget = math.ceil(self.offers_a_day / 5) if plan.budget is None else plan.budget

    def truth(self, row: int, day: int) -> str:
        """Empty while the offer is not on sale."""
        return self.data.categories[row] if day >= self.drift_day else self.drift.before[row] or ""

    def offers(self, rows: Iterable[int]) -> list[Offer]:
        """Each has an id, by which audits are drawn."""
        offers = ((row, self.data.offers[row]) for row in rows)
        return [offer if offer.offer_id else offer._replace(offer_id=str(row)) for row, offer in offers]

    def checkpoint_days(self) -> set[int]:
        even = np.linspace(0, self.plan.days, self.plan.checkpoints + 1).round().astype(int).tolist()
        return {*even, max(0, self.drift_day - 1), self.drift_day}

    def describe(self) -> list[str]:
        return [
            f"Offers imported: {len(self.history):,}. Held out: {len(self.held_out):,}. "
            f"Days: {self.plan.days:,}. New offers a day: {self.offers_a_day:,.0f}.",
            f"Labels a day, at most: {self.budget:,}. Days that a label takes: {self.plan.delay_days}. "
            f"Audits: {100 * self.plan.audit_rate:g}%, and more where topcat lacks evidence.",
            *(f"Day {self.drift_day} ({self.plan.drift}): {line}" for line in self.drift.story),
        ]


def players(
    data: Labelled, half_lives: Iterable[float], targets: Sequence[float], peer: bool
) -> dict[str, Callable[[], Player]]:
    """The model at each half-life and target, and Vowpal Wabbit at each target."""
    found: dict[str, Callable[[], Player]] = {
        f"topcat half-life={half_life:g} target={target:g}": functools.partial(Model, target, half_life)
        for half_life in half_lives
        for target in targets
    }
    for target in targets if peer else ():
        wabbit = systems.load("online.OnlineWabbit")
        found[f"vowpal-wabbit target={target:g}"] = functools.partial(wabbit, data.categories, target)
    return found


def replay(scenario: Scenario, name: str, player: Player, progress: Progress = lambda _: None) -> Run:
    """`progress` advances by one step a day."""
    history = scenario.history
    player.learn(scenario.offers(history), [scenario.truth(row, -1) for row in history], time=START)
    office, measured, checkpoints = _Office(scenario, player), scenario.checkpoint_days(), []
    for day in range(scenario.plan.days + 1):
        if day == scenario.drift_day:
            office.announce(day)
        if day in measured:
            checkpoint, scored = office.measure(name, day)
            checkpoints.append(checkpoint)
        if day < scenario.plan.days:
            office.work(day)
            progress(1)
    return Run(name, checkpoints, scored)


class _Office:
    """The review queue and its editors, who never err.

    They take audits for up to half their day, then splits, then the newest tasks, then more audits. Oldest
    first, a backlog would hide every drift.
    """

    def __init__(self, scenario: Scenario, player: Player) -> None:
        self.scenario, self.player = scenario, player
        self.auditor: Auditor = (
            AsReplica(player, scenario.plan.audit_rate, scenario.offers)
            if isinstance(player, Model)
            else BaseRate(scenario.audited)
        )
        self.audits: deque[int] = deque()
        self.taken: set[int] = set()
        """The offers that have had a task or an audit."""
        self.splits: list[int] = []
        self.unsure: list[int] = []
        self.automatic: list[int] = []
        self.on_the_way: deque[list[tuple[int, Label]]] = deque([] for _ in range(scenario.plan.delay_days))
        self.labels = self.affected_labels = 0

    def announce(self, day: int) -> None:
        """After a change of the taxonomy, all stored offers are scored again, as a replica's sweep does."""
        if changes := self.scenario.drift.announcements:
            self.player.apply([replace(change, time=START + day * DAY_MS) for change in changes])
            stored = [*self.splits, *self.unsure, *self.automatic]
            self.splits, self.unsure, self.automatic = [], [], []
            for row, answer in self._answers(stored):
                self._route(row, answer)

    def work(self, day: int) -> None:
        for row, answer in self._answers(self.scenario.arrivals[day]):
            self._route(row, answer)
        drawn = [row for row in self.auditor.draw(self.scenario.arrivals[day]) if row not in self.taken]
        self.audits += drawn
        self.taken.update(drawn)
        self.on_the_way.append([(row, self._label(row, day, audited)) for row, audited in self._tasks()])
        arrived = self.on_the_way.popleft()
        self.player.apply([label for _, label in arrived])
        self.auditor.close([row for row, _ in arrived])
        self.labels += len(arrived)
        if day - self.scenario.plan.delay_days >= self.scenario.drift_day:
            self.affected_labels += sum(self.scenario.drift.affected[row] for row, _ in arrived)

    def measure(self, name: str, day: int) -> tuple[Checkpoint, Scored]:
        scenario = self.scenario
        rows = [row for row in scenario.held_out if scenario.truth(row, day)]
        found = guesses(self.player.guess(scenario.offers(rows)))
        scored = Scored(name, [scenario.truth(row, day) for row in rows], found, probabilities=True)
        right, auto = scored.right, np.array(found.auto, np.bool_)
        affected = np.array([scenario.drift.affected[row] for row in rows], np.bool_)
        accuracies = right, right[affected], right[~affected]
        shares = map(metrics.share, (*accuracies, auto, right[auto], auto[affected], right[auto & affected]))
        return Checkpoint(day, self.labels, self.affected_labels, *shares), scored

    def _answers(self, rows: list[int]) -> Iterable[tuple[int, Answer]]:
        return zip(rows, self.player.guess(self.scenario.offers(rows)), strict=True)

    def _route(self, row: int, answer: Answer) -> None:
        if answer.status is Status.AUTO:
            self.automatic.append(row)
        else:
            (self.splits if answer.reason is Reason.SPLIT else self.unsure).append(row)

    def _tasks(self) -> list[tuple[int, Audited | None]]:
        """A day's work. A task that the model has since become sure of costs nothing: a sweep closes it."""
        budget = self.scenario.budget
        tasks = self._audits(math.ceil(budget / 2))
        for queue in (self.splits, self.unsure):
            while front := [queue.pop() for _ in range(min(budget - len(tasks), len(queue)))]:
                for row, answer in self._answers([row for row in front if row not in self.taken]):
                    if answer.status is Status.AUTO or (
                        queue is self.splits and answer.reason is not Reason.SPLIT
                    ):
                        self._route(row, answer)
                    else:
                        tasks.append((row, None))
                        self.taken.add(row)
        return tasks + self._audits(budget - len(tasks))

    def _audits(self, most: int) -> list[tuple[int, Audited | None]]:
        rows = [self.audits.popleft() for _ in range(min(most, len(self.audits)))]
        return [(row, Audited(a.category, a.confidence, a.status)) for row, a in self._answers(rows)]

    def _label(self, row: int, day: int, audited: Audited | None) -> Label:
        [offer], category = self.scenario.offers([row]), self.scenario.truth(row, day)
        source = Source.AUDIT if audited else Source.EDITOR
        return Label(offer, category, "editor-1", source, START + day * DAY_MS, audited=audited)
