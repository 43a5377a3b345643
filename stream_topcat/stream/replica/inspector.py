"""Looks for faults of the deployment that do not stop a running replica, so that an alert can fire."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.deployment import disagreements, lost_labels
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import topic_faults
from stream_topcat.stream.replica import metrics

log = structlog.get_logger()

_EVERY_SECONDS = 15


@contextmanager
def inspecting(settings: Settings) -> Iterator[None]:
    done = threading.Event()

    def keep_inspecting() -> None:
        cluster, known = Cluster(settings), set[str]()
        while not done.wait(_EVERY_SECONDS):
            with suppress(TopcatError):  # the health checks report an outage
                known = inspect(settings, cluster, known)

    threading.Thread(target=keep_inspecting, name="inspector", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def inspect(settings: Settings, cluster: Cluster, known: set[str]) -> set[str]:
    """The faults, of which those not `known` are logged."""
    found = cluster.describe(settings.topics)
    faults = {
        *topic_faults(settings, cluster, settings.topics, found),
        *lost_labels(settings, cluster, found),
        *disagreements(settings, cluster, as_replica=True),
    }
    for fault in faults - known:
        log.error("the deployment is misconfigured", reason=fault)
    metrics.MISCONFIGURED.set(len(faults))
    return faults
