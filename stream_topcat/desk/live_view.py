"""The desk's view of the topics: its cache, its own model and the queue, kept up to date."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeGuard

import structlog

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.trust.standings import Standings
from stream_topcat.columns import OfferColumns
from stream_topcat.desk.cache.database import Database
from stream_topcat.desk.cache.filler import Filler
from stream_topcat.desk.cache.history import History
from stream_topcat.desk.cache.listings import Listings
from stream_topcat.desk.cache.mirror import TopicMirror, noted_offsets
from stream_topcat.desk.cache.tasks import Tasks, TaskState
from stream_topcat.desk.category_tree import CategoryTree, labels_in, summaries
from stream_topcat.desk.queue.dealer import Dealer
from stream_topcat.desk.queue.ranking import ModelSummary
from stream_topcat.desk.titles import title_id
from stream_topcat.desk.warmup import warm_up
from stream_topcat.errors import TopcatError
from stream_topcat.records import Action, Decision, Event, Label, Offer, Source
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.learner import Folded, Learner
from stream_topcat.stream.outputs import ReviewTask
from stream_topcat.stream.wire.codec import Codec

IDLE_SECONDS = 0.05
STARTING_STEPS = 10
MODEL_WAIT_SECONDS = 0.04
"""A page goes without the model rather than wait for a refit."""
PATIENT_SECONDS = 1
"""For what a page would be poorer without."""
AWAIT_SECONDS = 10

log = structlog.get_logger()


class CacheLost(Exception):
    """The cache was deleted under a running desk. A new `LiveView` builds it again."""


class LiveView:
    """One thread calls `run`. Any other may read the parts and call `model` and `wait_for`."""

    def __init__(self, settings: Settings, folder: Path, stack: ExitStack) -> None:
        self._settings = settings
        self._db, codec, topics = Database(folder / "cache.sqlite"), Codec(settings), settings.topics
        stack.callback(self._db.close)
        self._learner = stack.enter_context(self._resume(folder / "model.snapshot"))
        self._review = stack.enter_context(TopicMirror(settings, topics.review, codec.review_task, self._db))
        self._predictions = stack.enter_context(
            TopicMirror(settings, topics.predictions, codec.prediction, self._db)
        )
        self._sources = (self._learner, self._review, self._predictions)
        self._filler: Filler | None = None
        if Filler.pays(self._learner.lag, self._predictions.lag):
            self._filler = stack.enter_context(closing(Filler(settings, folder / "cache.sqlite")))
        self._model_lock, self._progress = threading.Lock(), threading.Condition()
        self._checked_at, self.version = 0.0, self._learner.version
        """The pages show the label log up to this offset."""
        self.tasks, self.listings, self.history = Tasks(self._db), Listings(self._db), History(self._db)
        self.dealer = Dealer(self.tasks, settings.desk_audit_share)
        self.tree = CategoryTree(self._learner.model.taxonomy)
        self.auto_enabled = self._learner.model.auto_enabled
        self.paused_stores = set(self._learner.model.paused_stores)
        self._standings: tuple[int, Standings | None] = -1, None
        self._opened = self._ranked_with_model = False
        self.learning = True
        """The model knows every decision, but has many labels yet to learn from."""

    @property
    def ready(self) -> bool:
        return self._opened and self._db.exists

    @property
    def stuck(self) -> str:
        """Why the desk is behind and not moving, if it is."""
        reasons = (source.reader.stuck for source in self._sources if not source.reader.outage)
        return next(filter(None, reasons), "") if self._opened else ""

    @property
    def outage(self) -> str:
        """Why Kafka does not answer, if it does not."""
        return self._learner.reader.outage

    @property
    def lag(self) -> int:
        return sum(source.lag for source in self._sources)

    @property
    def stalled(self) -> str:
        """Why the desk cannot follow the topics just now, if it cannot."""
        return next((source.stalled for source in self._sources if source.stalled), "")

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set() and self._db.exists:
                if not self._take_in():
                    stop.wait(IDLE_SECONDS)
        except sqlite3.DatabaseError:
            if self._db.exists:
                raise
        finally:
            self._opened = False
            self._db.close()
        if not self._db.exists:
            raise CacheLost("it has been deleted")
        with self._model_lock:
            self._learner.save()

    def _take_in(self) -> bool:
        """Take in one batch of each topic. False if there was nothing."""
        if self._filler and self._filler.done:
            self._filler = None
            self._predictions.resume()
        tasks, predictions = self._review.changes(), {} if self._filler else self._predictions.changes()
        with self._db.connection:
            cards = self._follow_labels()
            cards |= self.tasks.store(tasks, self._states)
            self.listings.store(predictions)
            moved = self._note_positions()
        if self._opened and cards:
            self.dealer.refresh(cards)
        with self._progress:
            self.version = self.dealer.seen = self._learner.version
            self._progress.notify_all()
        if not (self._opened or self._filler) and all(source.caught_up for source in self._sources):
            self._open()  # last, as pages may be asked for at once
        if self._opened:  # after the commit: the snapshot must not be ahead of the cache
            with self._model_lock:
                self._learner.save_if_due()
        return moved or (self._opened and self._learner.busy)

    @contextmanager
    def model(self, wait_seconds: float = MODEL_WAIT_SECONDS) -> Iterator[Model | None]:
        """The model for this thread alone, or None while it is busy."""
        held = not self.learning and self._model_lock.acquire(timeout=wait_seconds)
        try:
            yield self._learner.model if held and not self._learner.busy else None
        finally:
            if held:
                self._model_lock.release()

    @contextmanager
    def awaited_model(self) -> Iterator[Model]:
        """For a page that cannot go without it."""
        deadline = time.monotonic() + AWAIT_SECONDS
        with self._progress:
            self._progress.wait_for(lambda: not self.learning, AWAIT_SECONDS)
        with self.model(max(deadline - time.monotonic(), MODEL_WAIT_SECONDS)) as model:
            if model is None:
                raise TopcatError("the model is busy learning; try again in a moment")
            yield model

    def standings(self) -> Standings | None:
        """The model's. While it is busy they are the last that it gave, if any."""
        if self._standings[0] < self.version:
            with self.model(PATIENT_SECONDS) as model:
                if model:
                    self._standings = self._learner.version, model.standings()
        return self._standings[1]

    def wait_for(self, offset: int, seconds: float) -> bool:
        """Wait so long at most for the pages to show this record of the label log. True if they do."""
        with self._progress:
            return self._progress.wait_for(lambda: self.version > offset, seconds)

    def decisions(self, offers: Sequence[Offer]) -> list[Decision | None]:
        """The label that stands for each offer."""
        if not offers:
            return []
        model = self._learner.model
        with self._model_lock:
            rows = model.decided(OfferColumns.of(offers)).tolist()
            return [model.decision(row) if row >= 0 else None for row in rows]

    def _resume(self, snapshot: Path) -> Learner:
        """A learner that is not ahead of the cache, both emptied first if the cache cannot be trusted."""
        topics = self._settings.topics
        names = (topics.labels, topics.review, topics.predictions)
        found = ensure_topics(self._settings, names)
        origin = [[found[name].id, found[name].partitions] for name in names]
        if self._db.is_sound() and self._db.note("origin") == origin and self._missed_nothing():
            learner = Learner(self._settings, snapshot=snapshot)
            if learner.version <= self._db.note("labels read", 0):
                return learner
            learner.close()
        log.info("building the desk's cache from the topics")
        snapshot.unlink(missing_ok=True)
        self._db.start_afresh()
        with self._db.connection:
            self._db.set_note("origin", origin)
            self._db.set_note("current_at", time.time())
        return Learner(self._settings, snapshot=snapshot)

    def _missed_nothing(self) -> bool:
        """False if a topic was cut, or compaction may have removed tombstones that the cache has not seen."""
        cluster, age = Cluster(self._settings), (time.time() - self._db.note("current_at", 0)) * 1000
        for topic in (self._settings.topics.review, self._settings.topics.predictions):
            starts, ends = cluster.start_offsets(topic), cluster.end_offsets(topic)
            offsets = noted_offsets(self._db, topic) or {}
            cut = any(not starts[p] <= offset <= ends[p] for p, offset in offsets.items())
            if cut or age > cluster.tombstone_ms(topic) / 2:
                return False
        return True

    def _note_positions(self) -> bool:
        """False if no topic has moved."""
        if learned := self._learner.version != self.version:
            self._db.set_note("labels read", self._learner.version)
        moved = any([learned, self._review.note_position(), self._predictions.note_position()])
        if self.ready and time.time() - self._checked_at > 60 and not self.lag:
            self._checked_at = time.time()
            self._db.set_note("current_at", self._checked_at)
        return moved

    def _follow_labels(self) -> set[int]:
        model, before = self._learner.model, self.tree.taxonomy
        with self._model_lock:
            records = self._fold()
            if model.taxonomy.revision != self.tree.taxonomy.revision:
                self.tree = CategoryTree(model.taxonomy)
            self.auto_enabled, self.paused_stores = model.auto_enabled, set(model.paused_stores)
            learned = (records or self.learning) and self._opened and self._summarise()
        if learned and not self._ranked_with_model:
            self.dealer.refresh()
            self._ranked_with_model = True
        self.history.store(records, summaries(before, records))
        titles = {offer.title for _, event, _ in records for offer in _judged_in(event)}
        lapses = not all(_only_adds(event) for _, event, outcome in records if outcome.applied)
        return self.tasks.recheck(titles, self._states, lapses=lapses) if titles or lapses else set()

    def _states(self, tasks: Sequence[ReviewTask]) -> list[TaskState]:
        titles = [title_id(task.offer.title) for task in tasks]
        unticked, decisions = (
            self.history.ever_unticked(titles),
            self.decisions([task.offer for task in tasks]),
        )
        return [
            TaskState(by_editor(decision), title in unticked and self._is_vetoed(task))
            for task, title, decision in zip(tasks, titles, decisions, strict=True)
        ]

    def _is_vetoed(self, task: ReviewTask) -> bool:
        category = self.tree.live(task.suggestions[0].category) if task.suggestions else None
        with self._model_lock:
            return category is not None and category.id in self._learner.model.vetoed(task.offer)

    def _fold(self) -> list[Folded]:
        """Before the desk opens, reading the log comes first: pages can go without the model's guesses."""
        if self._opened:
            return self._learner.fold_next()
        # Long steps keep the desk and the filler from waiting for each other's transactions.
        return [record for _ in range(STARTING_STEPS) for record in self._learner.fold_unlearned()]

    def _summarise(self) -> bool:
        """Tell the dealer of the model. False if that would first have to learn many labels."""
        model, self.learning = self._learner.model, self._learner.busy
        threshold = self.dealer.model_summary.threshold if self.learning else model.threshold
        self.dealer.model_summary = ModelSummary(threshold, model.label_counts())
        return not self.learning

    def _open(self) -> None:
        warm_up()
        with self._model_lock:
            self._ranked_with_model = self._summarise()
        self.dealer.refresh()
        self.tree.search("", 1)
        self._opened = True
        log.info("ready", open_tasks=self.tasks.count())


def by_editor(decision: Decision | None) -> TypeGuard[Decision]:
    return decision is not None and decision.source is not Source.IMPORT


def _judged_in(event: Event | None) -> list[Offer]:
    """The offers that an editor has labelled or unticked."""
    offers = [label.offer for label in labels_in(event) if label.source is not Source.IMPORT]
    return offers + ([veto.offer for veto in event.vetoes] if isinstance(event, Action) else [])


def _only_adds(event: Event | None) -> bool:
    """Whether all that was decided or unticked before it still is."""
    return not (event.retractions or event.change) if isinstance(event, Action) else isinstance(event, Label)
