"""Whether a replica could run with these settings. No topic or schema is created, and no record written."""

import errno
import socket
from collections import Counter
from collections.abc import Iterator
from typing import Any

from confluent_kafka.admin import AclOperation, NewTopic

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Offer
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.findings import Finding, Level, guarded
from stream_topcat.stream.deployment import start_faults
from stream_topcat.stream.faults import explained
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo
from stream_topcat.stream.kafka.reader import read_tail
from stream_topcat.stream.kafka.support import service_faults
from stream_topcat.stream.kafka.topics import COPIES, missing_topics, topic_faults
from stream_topcat.stream.replica.state_folder import folder_faults
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType, schema


def check(settings: Settings, sample: int) -> Iterator[Finding]:
    """Raises `TopcatError` if the cluster cannot be reached. `sample` is per partition."""
    for fault in service_faults(settings):
        raise TopcatError(fault)
    cluster, codec = Cluster(settings), Codec(settings)
    brokers = cluster.brokers()
    yield Finding(Level.OK, "connection", f"{settings.bootstrap_servers} answers; brokers: {brokers}")
    found = cluster.describe([*settings.topics, *settings.sources])
    yield from guarded("topics", _topics(settings, cluster, found, brokers))
    yield from guarded("topics", _history(settings, cluster, found))
    yield from guarded("permissions", _permissions(settings, cluster, found))
    yield from _host(settings)
    yield from guarded("group", _group(settings, cluster))
    yield from guarded("transactions", _transactions(settings))
    yield from guarded("registry", _registry(codec))
    for topic in (settings.topics.offers, *settings.sources, settings.topics.labels):
        if topic in found:
            yield from guarded(topic, _records(settings, codec, topic, sample))


def _topics(
    settings: Settings, cluster: Cluster, found: dict[str, TopicInfo], brokers: int
) -> Iterator[Finding]:
    missing = missing_topics(settings, cluster, found)
    for new in missing:
        if settings.create_topics:
            yield Finding(Level.NOTE, new.topic, "does not exist yet; `stream-topcat run` creates it")
        else:
            yield Finding(Level.PROBLEM, new.topic, f"is missing. Create it: {_command(settings, new)}")
    faults = list(topic_faults(settings, cluster, settings.sources, found))
    yield from (Finding(Level.PROBLEM, "topics", fault) for fault in faults)
    ours = [name for name in settings.topics if name in found]
    if ours and not faults:
        yield Finding(Level.OK, "topics", f"{len(ours)} of {len(settings.topics)} exist, with safe settings")
    for name in ours:
        if (copies := found[name].replication_factor) < min(settings.replication_factor or COPIES, brokers):
            yield Finding(Level.NOTE, name, f"is kept on only {copies} of the {brokers} brokers")
    if missing and settings.create_topics:
        cluster.create(missing, dry_run=True)


def _history(settings: Settings, cluster: Cluster, found: dict[str, TopicInfo]) -> Iterator[Finding]:
    yield from (Finding(Level.PROBLEM, "topics", fault) for fault in start_faults(settings, cluster, found))


def _permissions(settings: Settings, cluster: Cluster, found: dict[str, TopicInfo]) -> Iterator[Finding]:
    for name in found:
        only_read = name == settings.topics.labels or name in settings.sources
        needed = [AclOperation.READ] if only_read else [AclOperation.READ, AclOperation.WRITE]
        if denied := cluster.forbidden(name, needed):
            listed = " or ".join(operation.name.lower() for operation in denied)
            yield Finding(
                Level.PROBLEM, name, f"this user may not {listed} it; see the ACLs in docs/clusters.md"
            )


def _host(settings: Settings) -> Iterator[Finding]:
    for fault in folder_faults(settings.state_dir / f"replica-{settings.replica_id or 0}"):
        yield Finding(Level.PROBLEM, "state_dir", fault)
    host, port = settings.http_host, settings.http_port or 0
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        # In a replica's container, that replica has the port.
        level = (
            Level.NOTE if error.errno == errno.EADDRINUSE and _port_is_a_replicas(settings) else Level.PROBLEM
        )
        yield Finding(
            level, "http", f"cannot listen on {host}:{port}: {error.strerror}; set http_host or http_port"
        )


def _port_is_a_replicas(settings: Settings) -> bool:
    return any(
        file.read_text() == str(settings.http_port) for file in settings.state_dir.glob("replica-*/port")
    )


def _command(settings: Settings, new: NewTopic) -> str:
    configs = "".join(f" --config {key}={value}" for key, value in (new.config or {}).items())
    return (
        f"kafka-topics.sh --bootstrap-server {settings.bootstrap_servers} --create --topic {new.topic} "
        f"--partitions {new.num_partitions} --replication-factor {new.replication_factor}{configs}"
    )


def _group(settings: Settings, cluster: Cluster) -> Iterator[Finding]:
    yield Finding(Level.OK, "group", f"{settings.group}; members: {cluster.members(settings.group)}")


def _transactions(settings: Settings) -> Iterator[Finding]:
    with explained("start transactions"):
        producer = clients.producer(settings, {"transactional.id": f"{settings.group}.%check"})
        producer.init_transactions(settings.timeout_seconds)
    yield Finding(Level.OK, "transactions", f"allowed for ids that start with {settings.group}")


def _registry(codec: Codec) -> Iterator[Finding]:
    if registry := codec.schemas.registry:
        subjects = codec.schemas.subjects
        absent = [name for kind, name in subjects.items() if registry.find(name, _first(kind)) is None]
        yield Finding(Level.OK, "registry", f"{registry.url} answers")
        if absent:
            yield Finding(Level.NOTE, "registry", f"the first write registers {', '.join(absent)}")


def _first(kind: RecordType) -> dict[str, Any]:
    """The schema of a topic's usual first record."""
    return schema(kind, 1) if kind is RecordType.LABEL else schema(kind)


def _records(settings: Settings, codec: Codec, topic: str, sample: int) -> Iterator[Finding]:
    decode = codec.event if topic == settings.topics.labels else codec.offer
    good, reasons = [], Counter[str]()
    for message in read_tail(settings, topic, sample):
        try:
            good.append(decode(message))
        except Refused as error:
            reasons[str(error)] += 1
    if good or not reasons:
        yield Finding(Level.OK, topic, f"records read: {len(good):,}" if good else "is empty")
    if offers := [record for record in good if isinstance(record, Offer) and not record.deleted]:
        last = offers[-1]
        price = "with no price" if last.price is None else f"at {last.price}"
        yield Finding(Level.OK, topic, f"such as {last.store}/{last.offer_id}: {last.title[:80]!r} {price}")
        if all(offer.price is None for offer in offers):
            yield Finding(Level.NOTE, topic, "no offer has a price; map the price field, or set price_scale")
    # A bad label stays in the log for ever and changes nothing, so there is nothing left to fix.
    level = Level.NOTE if topic == settings.topics.labels and good else Level.PROBLEM
    total = len(good) + reasons.total()
    for reason, count in reasons.most_common(3):
        yield Finding(level, topic, f"{count:,} of the last {total:,} records are unreadable: {reason}")
