"""The one writer of the offers in one partition."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.columns import STORE
from stream_topcat.settings import Settings
from stream_topcat.stream.deployment import present_origin
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo
from stream_topcat.stream.kafka.commit_note import Origin
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.clocks import clock_headers, in_order
from stream_topcat.stream.replica.columnar.encoding import Answers, encode
from stream_topcat.stream.replica.columnar.offers import Offers, pieces
from stream_topcat.stream.replica.columnar.published import read_published
from stream_topcat.stream.replica.decide import (
    STATUSES,
    Arrivals,
    Mask,
    OfferStates,
    Writes,
    decide,
    is_live,
    is_waiting,
    screen,
)
from stream_topcat.stream.replica.offer_cache import FORMAT, WAITING_OFFERS, Bookmark, OfferCache, Span
from stream_topcat.stream.replica.outbox import Ends, Records
from stream_topcat.stream.replica.recent_inputs import RecentInputs
from stream_topcat.stream.replica.sweep import Sweep
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import ORIGIN_HEADER, SOURCE_TIME_HEADER, HeaderList
from stream_topcat.stream.wire.schemas import RecordType

_REPLAY_RECORDS = 10_000
_TASKS_AT_ONCE = 2_000


class ReplicaContext(NamedTuple):
    """What all the partitions of a replica share."""

    settings: Settings
    folder: Path
    cluster: Cluster
    codec: Codec
    learner: Learner
    classifier: Classifier
    topics: dict[str, TopicInfo]
    """Ours, as they were at the start."""
    tombstone_ms: int
    """How long Kafka keeps a tombstone of the predictions topic, and an offer cache the mark of a delete."""
    dead_letter_bytes: int
    """The largest record that the dead-letter topic takes."""

    @property
    def predictions(self) -> TopicInfo:
        return self.topics[self.settings.topics.predictions]

    def origin(self) -> Origin:
        return present_origin(self.settings, self.topics, self.learner.version)


@dataclass
class Batch:
    """What one partition adds to a transaction."""

    now: int
    offset: int
    """The input offset to commit."""
    records: list[Records] = field(default_factory=list)
    swept: list[bytes] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    outdated: Counter[str] = field(default_factory=Counter)
    """By store, the updates that arrived after a later one."""
    lost_tasks: Span | None = None
    """The shard's, once this batch is committed."""


class Shard:
    """Make it only after the last owner's final transaction has ended, and `restore` it before use."""

    def __init__(self, context: ReplicaContext, partition: int, committed: int, now: int) -> None:
        self._context, self._partition, self._started_at = context, partition, now
        self._topics = topics = context.settings.topics
        start = context.cluster.start_offsets(topics.predictions)[partition]
        end = context.cluster.end_offsets(topics.predictions)[partition]
        self._labels_end = context.cluster.end_offsets(topics.labels)[0]
        first_input = context.cluster.start_offsets(topics.offers)[partition]
        self._recent_inputs = RecentInputs(context.settings, context.codec, partition, first_input, committed)
        self._cache = OfferCache(context.folder / f"catalog-{partition}")
        if not self._usable(self._cache.bookmark, start, end):
            self._cache.wipe()
            self._cache.commit(Bookmark(context.predictions.id, start))
        self._end = end
        self._reader: Reader | None = None
        self.lost_tasks: Span | None = None
        """The waiting offers whose tasks must be written again, as the review topic has lost them."""
        self.sweep = Sweep(self._cache, context.classifier, context.predictions.partitions)

    @property
    def stuck(self) -> str:
        """Why the takeover cannot read its topics, if it cannot. Any thread may ask."""
        return (reader.stuck if (reader := self._reader) else "") or self._recent_inputs.stuck

    def reopen_tasks(self) -> None:
        self.lost_tasks = WAITING_OFFERS

    def close(self) -> None:
        self._recent_inputs.close()
        self._close_reader()
        self._cache.close()

    def restore(self) -> str:
        """Replay some more predictions. Says what it still lacks of the last owner's answers and labels."""
        bookmark = self._cache.bookmark
        if bookmark.offset < self._end:
            if self._reader is None:
                offsets = {self._partition: bookmark.offset}
                self._reader = Reader(self._context.settings, self._topics.predictions, offsets)
            if messages := self._reader.poll(_REPLAY_RECORDS, 0.02):
                for offers, states in read_published(messages, self._context.codec):
                    self._cache.stage(offers, self._cache.states(offers), states)
            offset = self._reader.offsets[self._partition]
            as_of = self._started_at if offset >= self._end else bookmark.time
            self._cache.commit(bookmark._replace(offset=offset, time=as_of))
            return f"replaying {self._topics.predictions}[{self._partition}]: at {offset:,} of {self._end:,}"
        self._close_reader()
        if self._recent_inputs.left:
            if inputs := self._recent_inputs.read_next():
                self._screen(inputs)
                self._cache.commit(bookmark)
            return (
                f"reading {self._topics.offers}[{self._partition}] again: {self._recent_inputs.left:,} to go"
            )
        self._recent_inputs.close()
        behind = self._labels_end - self._context.learner.position
        return f"learning labels: {behind:,} to go" if behind > 0 else ""

    def revisit(self, batch: Batch) -> None:
        """Decide again the stored offers that are due."""
        if self.lost_tasks:
            keys, batch.lost_tasks = self._cache.scan(self.lost_tasks, _TASKS_AT_ONCE)
            self._settle(*self._cache.load(keys), batch, reopen=True)
        batch.swept = self.sweep.due()
        if batch.swept:
            offers, stored = self._cache.load(batch.swept)
            live = is_live(stored)
            expired = ~live & (stored["since"] < batch.now - self._context.tombstone_ms)
            self._cache.forget(offers.take(expired), stored[expired])
            self._settle(offers.take(live), stored[live], batch)

    def receive(self, arrived: Offers, batch: Batch) -> None:
        """Apply input records for offers of this partition."""
        offers, stored, arrivals, outdated = self._screen(arrived)
        batch.outcomes["outdated"] += arrived.size - offers.size
        if outdated.any():
            stores = pieces(arrived.columns.data.tobytes(), *arrived.columns.spans[outdated, STORE].T)
            batch.outdated.update(map(bytes.decode, stores))
        batch.outcomes.update({name: int(rows.sum()) for name, rows in arrivals._asdict().items()})
        fresh = arrivals.new | arrivals.changed | arrivals.deleted
        self._settle(offers.take(fresh), stored[fresh], batch)

    def committed(self, batch: Batch, ends: Ends) -> None:
        bookmark = self._cache.bookmark
        if end := ends.get((self._topics.predictions, self._partition)):
            bookmark = bookmark._replace(offset=end, time=batch.now)
        self._cache.commit(bookmark)
        self.sweep.done(batch.swept)
        self.lost_tasks = batch.lost_tasks

    def aborted(self) -> None:
        self._cache.discard()

    def _settle(self, offers: Offers, stored: OfferStates, batch: Batch, reopen: bool = False) -> None:
        if not offers.size:
            return
        context = self._context
        proposal = context.classifier.propose(offers, stored, context.learner.version, batch.now)
        proposal.states["clocks"] = offers.clocks
        self.sweep.open_audits(offers, proposal.states)
        writes = decide(stored, proposal.states, proposal.evidence)
        self.sweep.note_audits(offers, proposal, stored, writes.states)
        if reopen:
            writes = writes._replace(task=is_waiting(writes.states))
        batch.records += self._records(offers, writes, proposal.answers)
        published = writes.states["status"][writes.prediction]
        batch.statuses.update({status: int((published == code).sum()) for code, status in STATUSES.items()})
        changed = writes.prediction | writes.delist | writes.task
        self._cache.stage(offers.take(changed), stored[changed], writes.states[changed])

    def _records(self, offers: Offers, writes: Writes, answers: Answers) -> list[Records]:
        def run(topic: str, rows: Mask, kind: RecordType | None = None, headers: Any = None) -> Records:
            """Tombstones, unless a kind is given."""
            keys = offers.keys[rows].tolist()
            values: Sequence[bytes | None] = [None] * len(keys)
            if kind and keys:
                values = encode(kind, self._context.codec.prefix(kind), offers, rows, writes.states, answers)
            return Records(topic, self._partition, keys, values, headers)

        answered: list[HeaderList] = clock_headers(offers.clocks[writes.prediction])
        if answered:
            answered[-1] = [*answered[-1], (ORIGIN_HEADER, self._context.origin().text().encode())]
        times = offers.facts["time"][writes.delist].tolist()
        delisted = [
            [(SOURCE_TIME_HEADER, b"%d" % time), *clocks]
            for time, clocks in zip(times, clock_headers(offers.clocks[writes.delist]), strict=True)
        ]
        return [
            run(self._topics.predictions, writes.prediction, RecordType.PREDICTION, answered),
            run(self._topics.predictions, writes.delist, headers=delisted),
            run(self._topics.review, writes.task, RecordType.REVIEW_TASK),
            run(self._topics.review, writes.close_task),
        ]

    def _screen(self, arrived: Offers) -> tuple[Offers, OfferStates, Arrivals, Mask]:
        """The updates that stand, their offers' stored states, what each is, and which arrivals are outdated.

        It also notes the newer clocks of a re-send, so that a delayed update from before it is ignored.
        """
        distinct, offer_of = _distinct(arrived)
        stored = self._cache.states(distinct)
        ordered = in_order(stored["clocks"], offer_of, arrived.clocks, arrived.facts["deleted"])
        updated = ordered.latest >= 0
        offers, stored = arrived.take(ordered.latest[updated]), stored[updated]
        offers.clocks[:] = ordered.clocks[updated]
        arrivals = screen(stored, offers.facts["content"], offers.facts["deleted"])
        if (resent := arrivals.unchanged & (offers.clocks != stored["clocks"])).any():
            after = stored[resent]
            after["time"], after["clocks"] = offers.facts["time"][resent], offers.clocks[resent]
            self._cache.note_resent(offers.take(resent), stored[resent], after)
        return offers, stored, arrivals, ordered.outdated

    def _usable(self, bookmark: Bookmark, start: int, end: int) -> bool:
        if (bookmark.topic_id, bookmark.format) != (self._context.predictions.id, FORMAT):
            return False
        missed_nothing = end - bookmark.offset <= 1  # its own commit marker
        fresh = self._started_at - bookmark.time < self._context.tombstone_ms // 2
        return start <= bookmark.offset <= end and (fresh or missed_nothing)

    def _close_reader(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None


def _distinct(offers: Offers) -> tuple[Offers, NDArray[np.int64]]:
    """Each offer once, and for each of those given its place among them."""
    if np.diff(np.sort(offers.facts["identity"])).all():
        return offers, np.arange(offers.size)
    _, firsts, places = np.unique(offers.facts["identity"], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return offers.take(firsts[order]), np.argsort(order)[places]
