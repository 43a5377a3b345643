"""Our topics: how they are created, and what must be true of them."""

from collections.abc import Iterable, Iterator

from confluent_kafka.admin import NewTopic

from stream_topcat.clock import DAY_MS
from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo

MAX_EVENT_BYTES = 8 << 20
"""A whole taxonomy is one record of the label log, so that it is loaded at once or not at all."""

COPIES = 3

_BATCH_BYTES, _CAUTIOUS_BATCH_BYTES = 900_000, 16_384
_TABLE = {"cleanup.policy": "compact"}
_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def required_configs(settings: Settings) -> dict[str, dict[str, str]]:
    """With any other value, Kafka would delete answers or labels."""
    topics = settings.topics
    return {topics.predictions: _TABLE, topics.review: _TABLE, topics.labels: _FOR_EVER}


def _advised_configs(settings: Settings) -> dict[str, dict[str, str]]:
    topics = settings.topics
    tombstones = {"delete.retention.ms": str(7 * DAY_MS)}
    return {
        topics.offers: {"cleanup.policy": "delete", "retention.ms": str(7 * DAY_MS)},
        topics.predictions: tombstones,
        topics.review: tombstones,
        topics.labels: {"max.message.bytes": str(MAX_EVENT_BYTES)},
        topics.dead_letters: {"cleanup.policy": "delete", "retention.ms": str(30 * DAY_MS)},
    }


def ensure_topics(settings: Settings, needed: Iterable[str] | None = None) -> dict[str, TopicInfo]:
    """Create our missing topics, if allowed, and raise `TopcatError` unless the needed ones are fit for use.

    By default all ours and the sources are needed. While the needed ones exist, no other is touched.
    """
    cluster = Cluster(settings)
    names = [*settings.topics, *settings.sources] if needed is None else list(needed)
    found = cluster.describe(names)
    if settings.create_topics and any(name in settings.topics and name not in found for name in names):
        if new := missing_topics(settings, cluster, cluster.describe(settings.topics)):
            cluster.create(new)
        found = cluster.describe(names)
    if faults := list(topic_faults(settings, cluster, names, found)):
        raise TopcatError("; ".join(faults))
    return found


def missing_topics(settings: Settings, cluster: Cluster, found: dict[str, TopicInfo]) -> list[NewTopic]:
    """A broker that is down counts, or a topic made during its outage would have too few copies for good."""
    absent = next((name for name in settings.topics if name not in found), None)
    return new_topics(settings, found, cluster.most_copies(absent, COPIES)) if absent else []


def new_topics(settings: Settings, found: dict[str, TopicInfo], brokers: int) -> list[NewTopic]:
    """Ours that are not among `found`. They take the partition count of their fellows that are."""
    keyed = _keyed(settings)
    partitions = next((found[name].partitions for name in keyed if name in found), settings.partitions)
    copies = settings.replication_factor or min(COPIES, brokers)
    durable = {"min.insync.replicas": "2"} if copies >= 3 else {}
    required = required_configs(settings)
    return [
        NewTopic(
            name,
            partitions if name in keyed else 1,
            copies,
            config=required.get(name, {}) | advised | durable,
        )
        for name, advised in _advised_configs(settings).items()
        if name not in found
    ]


def topic_faults(
    settings: Settings, cluster: Cluster, names: Iterable[str], found: dict[str, TopicInfo]
) -> Iterator[str]:
    """What would break a promise, each with its remedy."""
    for name in names:
        if name in settings.sources and name not in found:
            yield f"the source topic {name} does not exist"
        elif name not in found:
            yield f"the topic {name} does not exist; `stream-topcat check` prints the command that creates it"
    for name, required in required_configs(settings).items():
        actual = cluster.configs(name) if name in found else {}
        for key, value in required.items():
            if actual.get(key, value) != value:
                yield f"{name} has {key}={actual[key]}, so Kafka would delete from it; set {key}={value}"
    labels = found.get(settings.topics.labels)
    if labels and labels.partitions != 1:
        yield f"{settings.topics.labels} has {labels.partitions} partitions; labels need one, for one order"
    counts = {name: found[name].partitions for name in _keyed(settings) if name in found}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        advice = repartition_advice(max(counts.values()))
        yield f"these topics need equal numbers of partitions, but {listed}. {advice}"


def repartition_advice(count: int) -> str:
    return f"Stop the replicas and run `stream-topcat repartition {count}`"


def batch_limit(settings: Settings, cluster: Cluster, names: Iterable[str]) -> dict[str, int]:
    """The client setting that keeps a producer's batches within what these topics take."""
    try:
        limit = cluster.max_message_bytes(cluster.describe(names)) * 9 // 10  # compression can add a little
    except TopcatError:  # a producer need not be allowed to ask
        limit = _CAUTIOUS_BATCH_BYTES
    chosen = settings.kafka.get("batch.size")
    wanted = chosen.get_secret_value() if chosen else str(_BATCH_BYTES)
    return {"batch.size": min(int(wanted), limit)} if wanted.isdecimal() else {}


def _keyed(settings: Settings) -> tuple[str, ...]:
    """The topics in which an offer has the same partition."""
    return settings.topics.offers, settings.topics.predictions, settings.topics.review
