"""One replica: it learns from the label log, and owns its share of the offers."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import structlog

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.deployment import start_faults
from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import ensure_topics, topic_faults
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.columnar import sources
from stream_topcat.stream.replica.health import Health, serve_health
from stream_topcat.stream.replica.inspector import inspecting
from stream_topcat.stream.replica.loop import Replica
from stream_topcat.stream.replica.outbox import Outbox
from stream_topcat.stream.replica.process import ReplicaIdentity, Stop, claim_identity
from stream_topcat.stream.replica.shard import ReplicaContext
from stream_topcat.stream.replica.warmup import warm_up
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType

log = structlog.get_logger()


def run(settings: Settings, outbox: Callable[[Settings, str], Outbox] = Outbox) -> None:
    """Serve until SIGTERM or Ctrl-C. It takes over the process's signals, so call it in the main thread."""
    os.umask(0o077)  # RocksDB has no setting for the mode of its files
    stop, health = Stop(), Health(settings.max_poll_seconds)
    with claim_identity(settings) as identity, serve_health(settings, health) as port:
        (identity.folder / "port").write_text(str(port))
        log.info("starting", replica=identity.id, folder=str(identity.folder), http_port=port)
        with (
            _with_remedy(settings),
            open_replica(settings, identity, health, outbox) as replica,
            inspecting(settings),
        ):
            warm_up()
            if settings.sources:
                sources.warm_up()
            gc.freeze()  # or every full collection would walk the compiler's objects again
            stop.grace_seconds = settings.stop_grace_seconds
            while not stop.requested:
                replica.turn()
            health.report("stopping")
    log.info("stopped")


@contextmanager
def open_replica(
    settings: Settings,
    identity: ReplicaIdentity,
    health: Health,
    outbox: Callable[[Settings, str], Outbox] = Outbox,
) -> Iterator[Replica]:
    """A replica that works whenever its `turn` is called. Raises `TopcatError` if the topics are unfit."""
    cluster = Cluster(settings)
    if faults := start_faults(settings, cluster, cluster.describe(settings.topics)):
        raise TopcatError("; ".join(faults))
    ensure_topics(settings)
    writer = outbox(settings, f"{settings.group}-{identity.id}")
    with suppress(Unavailable):  # early, as it ends a transaction that a crash left open and others wait for
        writer.connect()
    with Learner(settings) as learner:
        with closing(
            Replica(_context(settings, cluster, identity.folder, learner), writer, health)
        ) as replica:
            yield replica
        learner.save()


@contextmanager
def _with_remedy(settings: Settings) -> Iterator[None]:
    """When a topic changes under the replica, also say what a restart would refuse, and the way out."""
    try:
        yield
    except Gap as gap:
        faults = [str(gap)]
        with suppress(TopcatError):
            cluster = Cluster(settings)
            found = cluster.describe(settings.topics)
            faults += start_faults(settings, cluster, found) or topic_faults(settings, cluster, found, found)
        raise Gap("; ".join(faults)) from None


def _context(settings: Settings, cluster: Cluster, folder: Path, learner: Learner) -> ReplicaContext:
    codec, topics = Codec(settings), settings.topics
    for kind in (RecordType.OFFER, RecordType.PREDICTION, RecordType.REVIEW_TASK, RecordType.DEAD_LETTER):
        codec.prefix(kind)  # registered now, so that writing never waits for the registry
    return ReplicaContext(
        settings,
        folder,
        cluster,
        codec,
        learner,
        Classifier(learner.model.categoriser, settings.audit_rate),
        {name: cluster.topic(name) for name in topics},
        cluster.tombstone_ms(topics.predictions),
        cluster.max_message_bytes([topics.dead_letters]),
    )
