"""A model that follows the label log while it answers."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import structlog

from stream_topcat.categoriser import Model
from stream_topcat.server.models import Busy
from stream_topcat.settings import Settings
from stream_topcat.stream.deployment import with_replicas_model
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.replica.state_folder import make_private_folder

log = structlog.get_logger()

_IDLE_SECONDS = 0.05
_YIELD_SECONDS = 0.002
"""Between the steps of an import, so that a waiting request gets its turn."""
_RETRY_SECONDS = 2
_PATIENCE_SECONDS = 5
_RELEARNING = "the model is learning its imports again"


class Follower:
    """It has read the whole log once it is made. Snapshots wait for its end, as they would delay answers."""

    def __init__(self, settings: Settings) -> None:
        ensure_topics(settings, [settings.topics.labels])
        make_private_folder(folder := settings.state_dir / "serve")
        self._learner = Learner(with_replicas_model(settings), folder / f"{settings.topics.labels}.snapshot")
        log.info("reading the label log", records=self._learner.lag)
        Model().learn(
            ["a title"], ["a category"]
        )  # or the first label would load kernels while requests wait
        self._learner.catch_up()
        if not self.version:
            log.warning(
                "the label log is empty, so no offer gets a category yet", topic=settings.topics.labels
            )
        self._learner.model.categoriser.refresh()
        self._learner.save()
        self._turn, self._busy = threading.Condition(), False

    @property
    def version(self) -> int:
        return self._learner.version

    @property
    def lag(self) -> int:
        return self._learner.lag

    @property
    def following(self) -> bool:
        return not (self._learner.stalled or self._learner.reader.stuck)

    @contextmanager
    def held(self) -> Iterator[Model]:
        with self._turn:
            if not self._turn.wait_for(lambda: not self._busy, _PATIENCE_SECONDS):
                raise Busy(f"{_RELEARNING}; try again shortly")
            yield self._learner.model

    def why_dead(self) -> str:
        """While Kafka is away the model answers as it stands, and a restart would only end that."""
        reader = self._learner.reader
        return "" if reader.outage else reader.stuck

    def why_unready(self) -> str:
        return self.why_dead() or (_RELEARNING if self._busy else "")

    def keep_up(self, stop: threading.Event) -> None:
        with closing(self._learner):
            while not stop.is_set():
                try:
                    stop.wait(_YIELD_SECONDS if self._step() else _IDLE_SECONDS)
                except Unavailable as error:
                    log.warning("cannot read the label log", reason=str(error))
                    stop.wait(_RETRY_SECONDS)
            if not self._busy:
                self._learner.save()

    def _step(self) -> bool:
        """Whether there was anything to do."""
        learner = self._learner
        if not self._busy and not learner.fetch():  # requests need not wait for Kafka
            return False
        with self._turn:
            folded = learner.fold_next()
            self._busy = learner.busy
            if not self._busy:
                learner.model.categoriser.refresh()
                self._turn.notify_all()
        return bool(folded) or self._busy
