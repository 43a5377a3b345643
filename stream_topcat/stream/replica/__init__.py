"""One replica: it learns from the label log, and owns its share of the offers."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import structlog

from stream_topcat.settings import Settings
from stream_topcat.stream.cluster import Cluster
from stream_topcat.stream.codec import Codec
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.health import Health, serve_health
from stream_topcat.stream.replica.loop import Replica
from stream_topcat.stream.replica.outbox import Outbox
from stream_topcat.stream.replica.process import Place, Stop, claim_place
from stream_topcat.stream.replica.shard import Context
from stream_topcat.stream.replica.warmup import warm_up
from stream_topcat.stream.schemas import Kind
from stream_topcat.stream.topics import ensure_topics

log = structlog.get_logger()


def run(settings: Settings, outbox: Callable[[Settings, str], Outbox] = Outbox) -> None:
    """Serve until SIGTERM or Ctrl-C. It takes over the process's signals, so call it in the main thread."""
    stop, health = Stop(), Health(settings.max_poll_seconds)
    with claim_place(settings) as place, serve_health(settings, health) as port:
        (place.folder / "port").write_text(str(port))
        ensure_topics(settings)
        log.info("starting", replica=place.id, folder=str(place.folder), http_port=port)
        with open_replica(settings, place, health, outbox) as replica:
            warm_up()
            gc.freeze()  # or every full collection would walk the compiler's objects again
            stop.grace_seconds = settings.stop_grace_seconds
            while not stop.requested:
                replica.turn()
            health.report("stopping")
    log.info("stopped")


@contextmanager
def open_replica(
    settings: Settings, place: Place, health: Health, outbox: Callable[[Settings, str], Outbox] = Outbox
) -> Iterator[Replica]:
    """A replica that works whenever its `turn` is called. The topics must exist."""
    writer = outbox(settings, f"{settings.group}-{place.id}")
    with suppress(Unavailable):  # early, as it ends a transaction that a crash left open and others wait for
        writer.connect()
    with Learner(settings) as learner:
        with closing(Replica(_context(settings, place.folder, learner), writer, health)) as replica:
            yield replica
        learner.save()


def _context(settings: Settings, folder: Path, learner: Learner) -> Context:
    cluster, codec, predictions = Cluster(settings), Codec(settings), settings.topics.predictions
    for kind in (Kind.OFFER, Kind.PREDICTION, Kind.REVIEW_TASK, Kind.DEAD_LETTER):
        codec.prefix(kind)  # registered now, so that writing never waits for the registry
    tombstone_ms = int(cluster.configs(predictions)["delete.retention.ms"])
    classifier = Classifier(learner.model, settings.audit_rate)
    return Context(
        settings, folder, cluster, codec, learner, classifier, cluster.topic(predictions), tombstone_ms
    )
