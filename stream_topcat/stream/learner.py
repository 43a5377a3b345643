"""The model as a fold over the label log, with a snapshot on disk as its cache."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any, NamedTuple, Self

import structlog

from stream_topcat.categoriser import Model, storage
from stream_topcat.categoriser.storage import archive
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Event, Outcome
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.wire.codec import Codec

log = structlog.get_logger()

_STEP_RECORDS = 1_000
_STEP_LABELS = 5_000
_DRAIN_POLL_SECONDS, _QUIET_SECONDS, _DRAIN_SECONDS = 0.05, 0.5, 60.0
_RETRY_SECONDS = 2
_SNAPSHOT_RECORDS = 10_000


class Folded(NamedTuple):
    offset: int
    event: Event | None
    """None for a record that cannot be read."""
    outcome: Outcome


class Learner:
    """Follows the label log in bounded steps. The topics must exist. Not thread-safe.

    The default snapshot is shared by every process on the host: any offset of one log is a valid start.
    """

    def __init__(self, settings: Settings, snapshot: Path | None = None) -> None:
        self._settings = settings
        self._topic = settings.topics.labels
        self._snapshot = snapshot or settings.state_dir / f"{self._topic}.snapshot"
        self._codec = Codec(settings)
        self.model = Model(**settings.model_options())
        self.version = 0
        """The offset after the last record folded."""
        self.refused = 0
        self.refusals: deque[tuple[int, str]] = deque(maxlen=10)
        """The offsets and reasons of the last records refused."""
        self.stalled = ""
        """Why the next record cannot be read yet."""
        self._unfolded: deque[Any] = deque()
        self._retry_at, self._draining = 0.0, False
        self._folded_at = self._busy_since = time.monotonic()
        self._writer, self._writing = ThreadPoolExecutor(1, "snapshot"), Future[None]()
        self._writing.set_result(None)
        self._resume(Cluster(settings))
        self._saved_version, self._saved_at = self.version, time.monotonic()
        self.reader = Reader(settings, self._topic, {0: self.version})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._writer.shutdown()
        self.reader.close()

    @property
    def caught_up(self) -> bool:
        """Whether it has folded all that the log held at the start, or at the last `catch_up`."""
        return self.reader.caught_up and not self._unfolded

    @property
    def position(self) -> int:
        """The next offset to fold. Unlike `version`, it also moves past transaction markers."""
        return self._unfolded[0].offset() if self._unfolded else self.reader.offsets[0]

    @property
    def lag(self) -> int:
        return self.reader.lag + len(self._unfolded)

    @property
    def busy(self) -> bool:
        """Whether the model must learn its imports again in a new order, which any answer would wait for."""
        return self.model.categoriser.model.trainer.backlog > _STEP_LABELS

    def fold_next(self, timeout: float = 0.0) -> list[Folded]:
        """Fold the next records, and learn a bounded number of labels. Raises `Gap` if some have been lost.

        Each stretch of an import that came sorted makes the model start again, so it waits for the last.
        """
        teaching = self.busy and not self._draining
        folded = [] if teaching else self.fold_unlearned(_DRAIN_POLL_SECONDS if self._draining else timeout)
        now = time.monotonic()
        if not self.busy:
            self._busy_since = now
        self._folded_at = now if folded else self._folded_at
        self._draining = (
            self.busy and now - self._folded_at < _QUIET_SECONDS and now - self._busy_since < _DRAIN_SECONDS
        )
        if not self._draining:
            self.model.categoriser.model.trainer.catch_up(_STEP_LABELS)
        return folded

    def fetch(self, timeout: float = 0.0) -> bool:
        """Whether records wait to be folded. It does not touch the model."""
        if not self._unfolded:
            self._unfolded.extend(self.reader.poll(_STEP_RECORDS, timeout))
        return bool(self._unfolded)

    def fold_unlearned(self, timeout: float = 0.0) -> list[Folded]:
        """Fold the next records. The model learns from their labels when it is next needed."""
        self.fetch(timeout)
        if time.monotonic() < self._retry_at or not self._writing.done():
            time.sleep(timeout)
            return []
        records = self._read()
        if not records:
            return []
        outcomes = iter(self.model.apply([item for _, item in records if not isinstance(item, str)]))
        folded = [
            Folded(offset, None, Outcome(False, item))
            if isinstance(item, str)
            else Folded(offset, item, next(outcomes))
            for offset, item in records
        ]
        refusals = [(offset, outcome.refusal) for offset, _, outcome in folded if outcome.refusal]
        self.refused += len(refusals)
        self.refusals.extend(refusals)
        self.version = folded[-1].offset + 1
        return folded

    def catch_up(self, progress: Callable[[int], None] | None = None) -> None:
        """Fold up to the log's present end. Raises `Unavailable` if the learner stalls."""
        self.reader.mark_end()
        while not self.caught_up:
            folded = self.fold_unlearned(0.1)
            if self.stalled:
                raise Unavailable(self.stalled)
            if progress:
                progress(len(folded))

    def save_if_due(self) -> None:
        """Save when the snapshot is old, or the log has doubled: a long import saves only a few times."""
        doubled = self.version - self._saved_version >= max(_SNAPSHOT_RECORDS, self._saved_version)
        if (
            doubled or time.monotonic() - self._saved_at >= self._settings.snapshot_seconds
        ) and not self.busy:
            self._start_saving()

    def save(self) -> None:
        """Write the snapshot if the model has changed. A failure is logged, as it loses nothing."""
        self._start_saving()
        self._writing.result()

    def _start_saving(self) -> None:
        """A thread writes it. Meanwhile the model goes on answering, and the next records wait."""
        if self.version != self._saved_version:
            progress = {"version": self.version, "refused": self.refused, "refusals": list(self.refusals)}
            note = {"origin": self._origin, **progress}
            contents = storage.contents(self.model.categoriser, self.model.options, note)
            self._writing = self._writer.submit(self._write, contents)
        self._saved_version, self._saved_at = self.version, time.monotonic()

    def _write(self, contents: archive.Arrays) -> None:
        try:
            archive.write(self._snapshot, contents)
        except (OSError, TopcatError) as error:
            log.warning("cannot write the snapshot", path=str(self._snapshot), reason=str(error))

    def _resume(self, cluster: Cluster) -> None:
        topic_id = cluster.topic(self._topic).id
        self._origin = {"topic": topic_id, "release": package_version("stream-topcat")}
        if self._snapshot.exists():
            log_end = cluster.end_offsets(self._topic)[0]
            try:
                self._load(log_end)
            except TopcatError as error:
                log.warning("rebuilding the model from the label log", reason=str(error))
        start = cluster.start_offsets(self._topic)[0]
        if start > self.version:
            raise Gap(
                f"labels {self.version} to {start - 1} are lost: {self._topic} now starts at offset {start}. "
                "Restore an export of the labels into a new topic that is kept for ever."
            )

    def _load(self, log_end: int) -> None:
        options, note = storage.peek(self._snapshot)
        if not isinstance(note, dict) or note.get("origin") != self._origin:
            raise Refused("the snapshot is from another topic or release")
        if options != self.model.options:
            raise Refused("the snapshot has other model settings")
        if note["version"] > log_end:
            raise Refused("the snapshot is ahead of the log")
        self.model, self.version, self.refused = Model.load(self._snapshot), note["version"], note["refused"]
        self.refusals.extend(map(tuple, note["refusals"]))

    def _read(self) -> list[tuple[int, Event | str]]:
        """The offsets and events, or refusals, of the unfolded records, up to one that must wait."""
        records: list[tuple[int, Event | str]] = []
        while self._unfolded:
            message = self._unfolded[0]
            try:
                records.append((message.offset(), self._codec.event(message)))
            except Refused as error:
                records.append((message.offset(), str(error)))
            except Unavailable as error:
                self._stall(f"waiting at offset {message.offset()} of {self._topic}: {error}")
                break
            self._unfolded.popleft()
            self.stalled = ""
        return records

    def _stall(self, reason: str) -> None:
        if reason != self.stalled:
            log.warning("the learner is stalled", reason=reason)
        self.stalled, self._retry_at = reason, time.monotonic() + _RETRY_SECONDS
