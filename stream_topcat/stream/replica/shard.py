"""The one writer of the offers in one partition."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.columnar.encoding import Answers, encode
from stream_topcat.stream.replica.columnar.offers import Offers, digests
from stream_topcat.stream.replica.columnar.published import read_published
from stream_topcat.stream.replica.decide import (
    STATUSES,
    Arrivals,
    Mask,
    OfferStates,
    Writes,
    decide,
    is_live,
    screen,
)
from stream_topcat.stream.replica.offer_cache import FORMAT, Bookmark, OfferCache
from stream_topcat.stream.replica.outbox import Ends, Records
from stream_topcat.stream.replica.recent_inputs import RecentInputs
from stream_topcat.stream.replica.sweep import Sweep
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import SOURCE_TIME_HEADER
from stream_topcat.stream.wire.schemas import RecordType

_REPLAY_RECORDS = 10_000


class ReplicaContext(NamedTuple):
    """What all the partitions of a replica share."""

    settings: Settings
    folder: Path
    cluster: Cluster
    codec: Codec
    learner: Learner
    classifier: Classifier
    predictions: TopicInfo
    tombstone_ms: int
    """How long Kafka keeps a tombstone of the predictions topic, and an offer cache the mark of a delete."""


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
        self.sweep = Sweep(self._cache, context.classifier)

    def close(self) -> None:
        self._stop_reading()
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
                    self._cache.stage(offers, self._cache.states(offers.keys.tolist()), states)
            offset = self._reader.offsets[self._partition]
            as_of = self._started_at if offset >= self._end else bookmark.time
            self._cache.commit(bookmark._replace(offset=offset, time=as_of))
            return f"replaying {self._topics.predictions}[{self._partition}]: at {offset:,} of {self._end:,}"
        if self._recent_inputs.left:
            if inputs := self._recent_inputs.read_next():
                self._screen(inputs.latest())
                self._cache.commit(bookmark)
            return (
                f"reading {self._topics.offers}[{self._partition}] again: {self._recent_inputs.left:,} to go"
            )
        self._stop_reading()
        behind = self._labels_end - self._context.learner.position
        return f"learning labels: {behind:,} to go" if behind > 0 else ""

    def revisit(self, batch: Batch) -> None:
        """Decide again the stored offers that are due."""
        batch.swept = self.sweep.due()
        if batch.swept:
            offers, stored = self._cache.load(batch.swept)
            live = is_live(stored)
            expired = ~live & (stored["since"] < batch.now - self._context.tombstone_ms)
            self._cache.forget(offers.keys[expired].tolist())
            self._settle(offers.take(live), stored[live], batch)

    def receive(self, arrived: Offers, batch: Batch) -> None:
        """Apply input records for offers of this partition."""
        offers = arrived.latest()
        batch.outcomes["outdated"] += arrived.size - offers.size
        stored, arrivals = self._screen(offers)
        batch.outcomes.update({name: int(rows.sum()) for name, rows in arrivals._asdict().items()})
        fresh = arrivals.new | arrivals.changed | arrivals.deleted
        self._settle(offers.take(fresh), stored[fresh], batch)

    def committed(self, batch: Batch, ends: Ends) -> None:
        bookmark = self._cache.bookmark
        if end := ends.get((self._topics.predictions, self._partition)):
            bookmark = bookmark._replace(offset=end, time=batch.now)
        self._cache.commit(bookmark)
        self.sweep.done(batch.swept)

    def aborted(self) -> None:
        self._cache.discard()

    def _settle(self, offers: Offers, stored: OfferStates, batch: Batch) -> None:
        if not offers.size:
            return
        context = self._context
        proposal = context.classifier.propose(offers, stored, context.learner.version, batch.now)
        writes = decide(stored, proposal.states, proposal.evidence)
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

        times = [{SOURCE_TIME_HEADER: b"%d" % time} for time in offers.facts["time"][writes.delist].tolist()]
        return [
            run(self._topics.predictions, writes.prediction, RecordType.PREDICTION),
            run(self._topics.predictions, writes.delist, headers=times),
            run(self._topics.review, writes.task, RecordType.REVIEW_TASK),
            run(self._topics.review, writes.close_task),
        ]

    def _screen(self, offers: Offers) -> tuple[OfferStates, Arrivals]:
        """Also notes the newer time of a re-send, so that a delayed update from before it is ignored."""
        stored, facts = self._cache.states(offers.keys.tolist()), offers.facts
        arrivals = screen(stored, digests(offers.bodies), facts["time"], facts["deleted"])
        if (resent := arrivals.unchanged & (facts["time"] > stored["time"])).any():
            after = stored[resent]
            after["time"] = facts["time"][resent]
            self._cache.stage(offers.take(resent), stored[resent], after)
        return stored, arrivals

    def _usable(self, bookmark: Bookmark, start: int, end: int) -> bool:
        if (bookmark.topic_id, bookmark.format) != (self._context.predictions.id, FORMAT):
            return False
        missed_nothing = end - bookmark.offset <= 1  # its own commit marker
        fresh = self._started_at - bookmark.time < self._context.tombstone_ms // 2
        return start <= bookmark.offset <= end and (fresh or missed_nothing)

    def _stop_reading(self) -> None:
        self._recent_inputs.close()
        if self._reader:
            self._reader.close()
            self._reader = None
