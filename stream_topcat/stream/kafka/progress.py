"""Notices that a consumer has stopped, which the Kafka client itself never reports.

After a broker has been frozen or has moved, the client may wait for good while it looks healthy. So a thread
with a connection of its own asks where the topics end, and compares that with how far the consumer has read.
"""

import threading
import time
from collections.abc import Collection, Mapping

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Gap
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo

type Offsets = Mapping[tuple[str, int], int]
"""By topic and partition."""

LOOK_SECONDS = 1.5
STUCK_SECONDS = 15
"""A consumer that is behind and has not moved for this long is stuck."""
OPEN_TRANSACTION_SECONDS = 90
"""Longer than Kafka lets a transaction stay open by default."""
_LOOKS_BEFORE_DELETED = 3
"""A broker that is starting may not know a topic yet."""


class ProgressMonitor:
    """The consumer's thread calls `report`, `check_topics` and `reason_to_reconnect`. Any may read the rest.

    The consumer reads the topics named in `read`, and `topics` must stay as they are given. If it is behind
    and has not moved for `patience_seconds`, it is told to reconnect, and then has twice as long.
    """

    def __init__(
        self,
        settings: Settings,
        read: Collection[str],
        topics: Mapping[str, TopicInfo],
        patience_seconds: float,
    ) -> None:
        self._settings, self._read, self._topics = settings, read, topics
        self._first_patience = self._patience = patience_seconds
        self._positions: Offsets = {}
        self._ends: Offsets = {}
        self._unread_since: dict[tuple[str, int], float] = {}
        """For each partition that has not moved since committed records were seen ahead of it."""
        self._hidden_since: dict[tuple[str, int], float] = {}
        """The same, where an open transaction hides those records."""
        self._failure = self._change = ""
        self._was_away, self._misses = False, 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._run, name="progress-monitor", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def lag(self, positions: Offsets) -> int:
        """Offsets past these positions, as of the last look. It grows while the consumer stands still."""
        return sum(max(self._ends.get(at, 0) - offset, 0) for at, offset in positions.items() if offset >= 0)

    @property
    def outage(self) -> str:
        """Why Kafka did not answer the last look, or nothing if it did."""
        return self._failure

    @property
    def stuck(self) -> str:
        """Why the consumer does not follow its topics, or nothing if it does."""
        if unread := self._longest(self._unread_since, STUCK_SECONDS):
            unread = f"{unread}, though it has unread records"
        if hidden := self._longest(self._hidden_since, OPEN_TRANSACTION_SECONDS):
            hidden = f"{hidden}: a transaction may be stuck open"
        return self._change or self._failure or unread or hidden

    def report(self, positions: Offsets, busy: bool = False) -> None:
        """The next offset of each partition that should move. If a poll was full, others wait their turn."""
        with self._lock:
            for at, offset in self._positions.items():
                if busy or positions.get(at) != offset:
                    self._unread_since.pop(at, None)
                    self._hidden_since.pop(at, None)
            self._positions = positions

    def check_topics(self) -> None:
        """Raises `Gap` once a topic has been deleted, made again or given more partitions."""
        if self._change:
            raise Gap(self._change)

    def reason_to_reconnect(self) -> str:
        """Ask after a poll and its `report`. A reason is given once."""
        if self._failure:
            return ""
        if self._was_away:
            self._was_away = False
            return "Kafka answers again"
        if not self._unread_since:
            self._patience = self._first_patience
        elif reason := self._longest(self._unread_since, self._patience):
            self._patience *= 2
            return reason
        return ""

    def _longest(self, waits: dict[tuple[str, int], float], least_seconds: float) -> str:
        with self._lock:
            since, (topic, partition) = min(((t, at) for at, t in waits.items()), default=(None, ("", 0)))
        if since is None or (seconds := time.monotonic() - since) < least_seconds:
            return ""
        return f"reading {topic}[{partition}] has not moved for {seconds:.0f} s"

    def _run(self) -> None:
        cluster = None
        while not self._closed.wait(LOOK_SECONDS):
            try:
                cluster = cluster or Cluster(self._settings)
                self._look(cluster)
                self._failure = ""
            except TopcatError as error:
                self._failure, self._was_away = str(error), True
                with self._lock:
                    self._unread_since.clear()
                    self._hidden_since.clear()

    def _look(self, cluster: Cluster) -> None:
        found = cluster.describe({*self._topics, *self._read})
        self._compare(found)
        read = found.keys() & self._read
        places = [(topic, partition) for topic in read for partition in range(found[topic].partitions)]
        self._ends = cluster.ends(places)
        if any(offset < self._ends.get(at, 0) for at, offset in self._positions.items()):
            self._note_waits(cluster.ends(places, committed_only=True))

    def _compare(self, found: Mapping[str, TopicInfo]) -> None:
        missing = self._topics.keys() - found.keys()
        self._misses = self._misses + 1 if missing else 0
        if self._misses >= _LOOKS_BEFORE_DELETED:
            self._change = f"the topic {min(missing)} has been deleted"
        for name in self._topics.keys() & found.keys():
            self._change = topic_change(name, self._topics[name], found[name]) or self._change

    def _note_waits(self, committed_ends: Offsets) -> None:
        with self._lock:
            for at in self._positions.keys() & committed_ends.keys():
                if self._positions[at] < committed_ends[at]:
                    self._unread_since.setdefault(at, time.monotonic())
                elif self._positions[at] < self._ends[at]:
                    self._hidden_since.setdefault(at, time.monotonic())


def topic_change(name: str, before: TopicInfo, now: TopicInfo) -> str:
    """What has happened to a topic that its readers cannot follow, if anything."""
    if now.id != before.id:
        return f"the topic {name} has been deleted and made again"
    if now.partitions > before.partitions:
        return f"{name} had {before.partitions} partitions and now has {now.partitions}"
    return ""
