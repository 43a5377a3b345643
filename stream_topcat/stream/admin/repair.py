"""Changes to a deployment whose replicas are stopped: `adopt` and `repartition`."""

from collections.abc import Callable, Iterator
from typing import Any

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.deployment import (
    COPIED_SUFFIX,
    COPY_SUFFIX,
    commit_notes,
    lost_labels,
    present_origin,
    published_origins,
    unfinished_repartition,
)
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.commit_note import CommitNote
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import Reader, read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.wire.envelope import ORIGIN_HEADER, record_time

type Advance = Callable[[int], None]

_SUSPECT = b"%suspect/"


def adopt(settings: Settings) -> Iterator[str]:
    """Let replicas go on with the label log and predictions topic of these settings. Says what it did."""
    cluster, topics = _stopped(settings), settings.topics
    if topics.labels not in (found := cluster.describe(topics)):
        raise TopcatError(f"{topics.labels} does not exist; `stream-topcat restore` an export into it first")
    for fault in (*unfinished_repartition(settings, cluster), *lost_labels(settings, cluster, found)):
        raise TopcatError(fault)
    found = ensure_topics(settings, topics)
    present, notes = present_origin(settings, found), commit_notes(cluster, settings.group, topics.offers)
    offsets = cluster.start_offsets(topics.offers)
    other_answers = any(note.predictions_id not in ("", present.predictions_id) for note in notes.values())
    if notes and (other_answers or not any(cluster.end_offsets(topics.predictions).values())):
        closed = _close_unanswered_tasks(settings)
        notes = {}
        yield f"Closed {closed:,} tasks of offers whose answers are lost."
        yield f"Replicas will read {topics.offers} from its start. Send the feeds again for older offers."
    else:
        offsets |= cluster.committed(settings.group, topics.offers)
    changes = present.model_dump(exclude={"partitions"})  # only `repartition` may change that
    unnoted = CommitNote(partitions=max((o.partitions for o in published_origins(settings)), default=0))
    _commit(settings, cluster, offsets, {p: notes.get(p, unnoted).changed(**changes) for p in offsets})
    length = cluster.end_offsets(topics.labels)[0]
    yield f"The next replica will decide every offer again from the {length:,} records of {topics.labels}."


def repartition(settings: Settings, count: int, advance: Advance) -> Iterator[str]:
    """Give the topics that are keyed by offer `count` partitions. After an interruption, run it again.

    `offers` only grows, so producers may go on: an offer that is in another's partition is forwarded.
    """
    cluster, topics = _stopped(settings), settings.topics
    offers = cluster.describe([topics.offers]).get(topics.offers)
    if offers and offers.partitions > count:
        raise TopcatError(
            f"{topics.offers} has {offers.partitions} partitions, and Kafka cannot take any away. Once the "
            "replicas have read all of it, set offers_topic to a new name, move the producers to it "
            "and run this again."
        )
    notes = commit_notes(cluster, settings.group, topics.offers)
    if not any(unfinished_repartition(settings, cluster)):
        present = cluster.topic(topics.predictions)
        lost = any(
            note.predictions_id not in ("", present.id) and note.model_version for note in notes.values()
        )
        if lost and not any(cluster.end_offsets(topics.predictions).values()):
            raise TopcatError(f"{topics.predictions} has lost its answers; run `stream-topcat adopt` first")
    for topic in (topics.predictions, topics.review):
        copied = _rekey(settings, cluster, topic, count, advance)
        yield f"{topic} has {count} partitions and its {copied:,} records."
    if offers and offers.partitions < count:
        cluster.grow(topics.offers, count)
    found = ensure_topics(settings, topics)
    # The label log stays the one that the answers were made from, whatever the settings name.
    newest = max(notes.values(), key=lambda note: note.model_version, default=CommitNote())
    changes = {"partitions": count, "predictions_id": found[topics.predictions].id}
    note = CommitNote(labels_id=newest.labels_id, model_version=newest.model_version).changed(**changes)
    offsets = cluster.start_offsets(topics.offers) | cluster.committed(settings.group, topics.offers)
    _commit(settings, cluster, offsets, dict.fromkeys(offsets, note))
    yield f"{topics.offers} has {count} partitions. Start the replicas, the desk and the indexers."


def _stopped(settings: Settings) -> Cluster:
    cluster = Cluster(settings)
    if members := cluster.members(settings.group):
        raise TopcatError(f"stop the replicas first: the group {settings.group} still has {members}")
    return cluster


def _commit(
    settings: Settings, cluster: Cluster, offsets: dict[int, int], notes: dict[int, CommitNote]
) -> None:
    commits = [TopicPartition(settings.topics.offers, p, at, notes[p].text()) for p, at in offsets.items()]
    cluster.set_commits(settings.group, commits)


def _close_unanswered_tasks(settings: Settings) -> int:
    topics, open_tasks = settings.topics, {}
    for message in read_all(settings, topics.review):
        open_tasks[message.key() or b""] = message.value() is not None
    for message in read_all(settings, topics.predictions):
        open_tasks.pop(message.key() or b"", None)
    keys = (key for key, is_open in open_tasks.items() if is_open and not key.startswith(_SUSPECT))
    with Publisher(settings) as publisher:
        return publisher.write(Outgoing(topics.review, key, None) for key in keys).count


def _rekey(settings: Settings, cluster: Cluster, topic: str, count: int, advance: Advance) -> int:
    """Make a compacted topic anew with its records, each in the partition of its key.

    Moving keys within the topic would not do: a reader might meet the tombstone in the old partition last.
    """
    copy, whole = topic + COPY_SUFFIX, topic + COPIED_SUFFIX

    def like(name: str, model: str) -> NewTopic:
        return NewTopic(
            name, count, cluster.topic(model).replication_factor, config=cluster.own_configs(model)
        )

    if not cluster.describe([whole]):
        cluster.delete(copy)
        cluster.create([like(copy, topic)])
        _copy(settings, topic, copy, advance)
        cluster.create([NewTopic(whole, 1, cluster.topic(topic).replication_factor)])
    cluster.delete(topic)
    cluster.create([like(topic, copy)])
    if cluster.topic(topic).partitions != count:
        raise TopcatError(f"something else has just created {topic}. Stop the desk, and run this again.")
    copied = _copy(settings, copy, topic, advance)
    cluster.delete(whole)
    cluster.delete(copy)
    return copied


def _copy(settings: Settings, source: str, target: str, advance: Advance) -> int:
    def records(reader: Reader) -> Iterator[Outgoing]:
        for batch in reader.drain():
            for message in batch:
                listed: Any = message.headers() or ()
                headers = tuple(item for item in listed if item[0] != ORIGIN_HEADER)
                yield Outgoing(target, message.key(), message.value(), headers, record_time(message))
            advance(len(batch))

    with Reader(settings, source) as reader, Publisher(settings) as publisher:
        return publisher.write(records(reader)).count
