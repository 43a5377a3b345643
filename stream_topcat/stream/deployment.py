"""Whether the topics, the replicas and these settings belong together. `run`, `check` and `status` all ask.

Each topic may be fine by itself, while a replica that used them together would blank or double answers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.settings import Settings
from stream_topcat.settings.model import ModelSettings
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo
from stream_topcat.stream.kafka.commit_note import CommitNote, Origin
from stream_topcat.stream.kafka.reader import read_tail
from stream_topcat.stream.kafka.topics import repartition_advice
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import ORIGIN_HEADER, header

type Topics = Mapping[str, TopicInfo]

COPY_SUFFIX, COPIED_SUFFIX = ".repartition-copy", ".repartition-copied"
"""`repartition` keeps a topic's records in the first. While the second exists, only that copy is whole."""

_ADOPT = "stop the replicas and run `stream-topcat adopt`"
_TAIL_SPANS = (100, 10_000, 1 << 62)
"""Markers, aborted records and tombstones may fill the end of a partition."""


def answer_settings(settings: Settings) -> dict[str, str]:
    """The settings in which all replicas must agree."""
    values = settings.model_options() | {"audit_rate": settings.audit_rate}
    return {name: str(value) for name, value in values.items()}


def with_replicas_model(settings: Settings) -> Settings:
    """The model's settings that were not given are those on which the replicas agree, if any have run."""
    try:
        notes = commit_notes(Cluster(settings), settings.group, settings.topics.offers).values()
    except TopcatError:  # reading the label log needs no right to the replicas' group
        return settings
    noted = {
        name: {note.settings[name] for note in notes if name in note.settings}
        for name in ModelSettings.model_fields.keys() - settings.model_fields_set
    }
    agreed = ModelSettings.model_validate(
        {name: min(found) for name, found in noted.items() if len(found) == 1}
    )
    return settings.model_copy(update=agreed.model_dump(exclude_unset=True))


def commit_notes(cluster: Cluster, group: str, topic: str) -> dict[int, CommitNote]:
    return {c.partition: CommitNote.read(c.metadata) for c in cluster.commits(group, topic)}


def present_origin(settings: Settings, found: Topics, model_version: int = 0) -> Origin:
    """What answers made now would come from. The id of a missing topic is empty."""
    absent = TopicInfo("", 0)
    labels, predictions = (
        found.get(t, absent) for t in (settings.topics.labels, settings.topics.predictions)
    )
    return Origin(
        partitions=predictions.partitions,
        labels_id=labels.id,
        predictions_id=predictions.id,
        model_version=model_version,
    )


def start_faults(settings: Settings, cluster: Cluster, found: Topics) -> list[str]:
    """Why no replica may start on these topics, each with its way out. Ask before creating missing ones."""
    topics = settings.topics
    if unfinished := list(unfinished_repartition(settings, cluster)):
        return unfinished
    noted = list(commit_notes(cluster, settings.group, topics.offers).values())
    origins: list[Origin] = [*noted]
    if not any(note.labels_id for note in noted):  # a new group, expired offsets or an earlier release
        published = published_origins(settings) if topics.predictions in found else []
        origins += published
        if noted and not published and _nothing_written(settings, cluster, found):
            origins.append(Origin(predictions_id="another"))
    # Read after the origins, so that no replica can have gone further.
    log_end = cluster.end_offsets(topics.labels)[0] if topics.labels in found else 0
    present = present_origin(settings, found, log_end)
    faults = [fault for origin in origins for fault in origin_faults(settings, origin, present)]
    return list(dict.fromkeys([*lost_labels(settings, cluster, found), *faults]))


def origin_faults(settings: Settings, made: Origin, present: Origin) -> Iterator[str]:
    """Why answers that were `made` so cannot be carried on. `present.model_version` is the log's end."""
    topics = settings.topics
    other_log = made.labels_id not in ("", present.labels_id)
    if made.model_version and (other_log or made.model_version > present.model_version):
        state = f"ends at offset {present.model_version:,}" if present.labels_id else "does not exist"
        yield (
            f"the answers in {topics.predictions} were made from {'another' if other_log else 'a longer'} "
            f"label log than {topics.labels}, which {state}. Correct labels_topic, or `stream-topcat "
            f"restore` an export of the labels. Once it is the log that you want, {_ADOPT}"
        )
    if made.predictions_id not in ("", present.predictions_id):
        yield (
            f"{topics.predictions} is not the topic that holds the answers of the group {settings.group}. "
            f"Correct predictions_topic. If it was deleted, {_ADOPT}, then send the feeds again"
        )
    elif present.partitions and made.partitions not in (0, present.partitions):
        yield (
            f"{topics.predictions} had {made.partitions} partitions and now has {present.partitions}, so "
            f"offers would get a second answer. {repartition_advice(present.partitions)}"
        )


def lost_labels(settings: Settings, cluster: Cluster, found: Topics) -> Iterator[str]:
    labels = settings.topics.labels
    if labels in found and (start := cluster.start_offsets(labels)[0]):
        yield (
            f"labels 0 to {start - 1} are lost: {labels} now starts at offset {start}. Set labels_topic to "
            f"a new name, `stream-topcat restore` an export of the labels, then {_ADOPT}"
        )


def unfinished_repartition(settings: Settings, cluster: Cluster) -> Iterator[str]:
    for topic in (settings.topics.predictions, settings.topics.review):
        with suppress(TopcatError):  # we may not be allowed to ask; the topic's new id stops a replica anyway
            if cluster.describe([topic + COPIED_SUFFIX]):
                yield f"{topic} is half copied. Run `stream-topcat repartition` again"


def disagreements(settings: Settings, cluster: Cluster, as_replica: bool = False) -> Iterator[str]:
    """How running replicas contradict each other. None of them can tell which is right, so all go on."""
    values = defaultdict[str, set[str]](set)
    noted = [note.settings for note in commit_notes(cluster, settings.group, settings.topics.offers).values()]
    for one_replicas in [*noted, answer_settings(settings)] if as_replica else noted:
        for name, value in one_replicas.items():
            values[name].add(value)
    for name, found in values.items():
        if len(found) > 1:
            listed = " and ".join(sorted(found))
            yield f"replicas differ in {name} ({listed}), so answers flip as partitions move"
    for group in sorted(cluster.groups_reading(settings.topics.offers) - {settings.group}):
        if _writes_our_answers(settings, cluster, group):
            yield (
                f"some replicas are in the group {group}, not {settings.group}, so each offer may be "
                "answered twice. Give all the same group_id"
            )


def _writes_our_answers(settings: Settings, cluster: Cluster, group: str) -> bool:
    """A second deployment may read the same offers, if it has predictions of its own."""
    ours = ("", cluster.topic(settings.topics.predictions).id)
    notes = commit_notes(cluster, group, settings.topics.offers).values()
    return any(note.partitions and note.predictions_id in ours for note in notes)


def published_origins(settings: Settings) -> list[Origin]:
    """What the last predictions say of themselves."""
    codec, origins, versions = Codec(settings), {}, []
    for span in _TAIL_SPANS:
        for message in read_tail(settings, settings.topics.predictions, span):
            if text := header(message.headers(), ORIGIN_HEADER):
                origins[message.partition()] = Origin.read(text)
            with suppress(Refused):
                if prediction := codec.prediction(message):
                    versions.append(prediction.model_version)
        if origins or versions:
            return list(origins.values()) or [Origin(model_version=max(versions))]
    return []


def _nothing_written(settings: Settings, cluster: Cluster, found: Topics) -> bool:
    """Whether offers were read, and yet have neither an answer nor a dead letter."""
    outputs = found.keys() & {settings.topics.predictions, settings.topics.dead_letters}
    written = any(any(cluster.end_offsets(topic).values()) for topic in outputs)
    read = any(cluster.committed(settings.group, settings.topics.offers).values())
    return read and (settings.topics.predictions not in found or not written)
