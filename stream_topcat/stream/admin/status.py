"""Whether all is well, judged from the topics and the replicas' group."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from confluent_kafka import TopicPartition

from stream_topcat.errors import Refused
from stream_topcat.records import Status
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.findings import Finding, Level, guarded
from stream_topcat.stream.admin.review_reasons import causes
from stream_topcat.stream.deployment import answer_settings, disagreements, start_faults
from stream_topcat.stream.kafka.cluster import Cluster, TopicInfo
from stream_topcat.stream.kafka.commit_note import CommitNote
from stream_topcat.stream.kafka.reader import Reader, read_tail
from stream_topcat.stream.kafka.topics import topic_faults
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import record_time

if TYPE_CHECKING:
    from stream_topcat.stream.learner import Learner

_TAIL = 1_000
_STORES_SHOWN = 10
_CAUSES_SHOWN = 3
_LATE_MS = 5 * 60_000
_RECENT_MS = 3_600_000


def stream_status(settings: Settings, now: int) -> Iterator[Finding]:
    """Raises `TopcatError` if the cluster cannot be reached, or has none of our topics."""
    cluster, codec = Cluster(settings), Codec(settings)
    names = [*settings.topics, *settings.sources]
    if not (found := cluster.describe(names)):
        cluster.topic(settings.topics.labels)
    yield from (Finding(Level.PROBLEM, "topics", f) for f in topic_faults(settings, cluster, names, found))
    yield from (Finding(Level.PROBLEM, "topics", f) for f in start_faults(settings, cluster, found))
    if members := cluster.members(settings.group):
        yield Finding(Level.OK, "replicas", f"{members} running")
    else:
        yield Finding(Level.PROBLEM, "replicas", "none is running; start one with `stream-topcat run`")
    commits = {
        topic: cluster.commits(settings.group, topic) for topic in (settings.topics.offers, *settings.sources)
    }
    notes = [CommitNote.read(commit.metadata) for commit in commits[settings.topics.offers]]
    yield from guarded("replicas", _agreement(settings, cluster, notes))
    yield from _lost_tasks(settings, found, notes)
    for topic, committed in commits.items():
        yield from guarded("offers", _input(settings, cluster, topic, committed, now))
    yield from _outdated(notes, now)
    yield from guarded("predictions", _predictions(settings, codec, now))
    yield from guarded("dead letters", _dead_letters(settings, codec, now))


def model_status(learner: Learner) -> Iterator[Finding]:
    stats = learner.model.stats()
    size = f"{stats.labels:,} labels, {stats.categories:,} categories, {stats.bytes / 1e6:,.0f} MB"
    yield Finding(Level.OK, "model", f"version {learner.version:,}: {size}")
    if learner.refusals:
        offset, reason = learner.refusals[-1]
        yield Finding(Level.NOTE, "labels", f"{learner.refused:,} refused; the last, at {offset}: {reason}")


def _input(
    settings: Settings, cluster: Cluster, topic: str, commits: list[TopicPartition], now: int
) -> Iterator[Finding]:
    starts, done = cluster.start_offsets(topic), {commit.partition: commit.offset for commit in commits}
    with Reader(settings, topic, {p: max(start, done.get(p, 0)) for p, start in starts.items()}) as reader:
        waiting = reader.lag
        oldest = _oldest_unread(reader)
    if oldest is None:
        yield Finding(Level.OK, "offers", f"nothing is waiting in {topic}")
    else:
        age = now - oldest
        level = Level.PROBLEM if age > _LATE_MS else Level.OK
        yield Finding(level, "offers", f"{waiting:,} waiting in {topic}, for {_span(age)}")
    for commit in commits:
        if reason := CommitNote.read(commit.metadata).paused:
            yield Finding(Level.PROBLEM, "offers", f"{topic}[{commit.partition}] is paused: {reason}")
        if commit.offset + 1 < starts[commit.partition]:  # one offset may be a transaction's marker
            yield Finding(
                Level.PROBLEM, "offers", f"{topic}[{commit.partition}] lost offers before they were read"
            )


def _oldest_unread(reader: Reader) -> int | None:
    """The earliest time among the partitions' next records. Lag proves nothing: markers use offsets too."""
    firsts: dict[int | None, int] = {}
    for batch in reader.drain():
        for message in batch:
            firsts.setdefault(message.partition(), record_time(message))
        if all(p in firsts or offset >= reader.ends[p] for p, offset in reader.offsets.items()):
            break
    return min(firsts.values(), default=None)


def _agreement(settings: Settings, cluster: Cluster, notes: list[CommitNote]) -> Iterator[Finding]:
    yield from (Finding(Level.PROBLEM, "replicas", fault) for fault in disagreements(settings, cluster))
    for name, value in answer_settings(settings).items():
        if (
            theirs := {note.settings[name] for note in notes if name in note.settings}
        ) and value not in theirs:
            yield Finding(
                Level.NOTE, "replicas", f"they run with {name}={min(theirs)}, and this command with {value}"
            )


def _lost_tasks(
    settings: Settings, found: dict[str, TopicInfo], notes: list[CommitNote]
) -> Iterator[Finding]:
    review = settings.topics.review
    if review in found and any(note.review_id not in ("", found[review].id) for note in notes):
        yield Finding(
            Level.PROBLEM, "review", f"{review} lacks open tasks until a replica has written them again"
        )


def _outdated(notes: list[CommitNote], now: int) -> Iterator[Finding]:
    if counts := [note.outdated for note in notes if note.outdated.current(now)]:
        stores = sum((Counter(part.stores) for part in counts), Counter[str]())
        listed = ", ".join(f"{count:,} from {store}" for store, count in stores.most_common(_STORES_SHOWN))
        total, span = sum(part.total for part in counts), _span(now - min(part.since for part in counts))
        yield Finding(
            Level.NOTE,
            "outdated",
            f"{total:,} updates dropped in the last {span}, as later ones were known: {listed}",
        )


def _predictions(settings: Settings, codec: Codec, now: int) -> Iterator[Finding]:
    latest = {message.key(): message for message in read_tail(settings, settings.topics.predictions, _TAIL)}
    answers = [p.answer for p in map(codec.prediction, latest.values()) if p]
    counts = Counter(answer.status for answer in answers)
    if not counts:
        yield Finding(Level.NOTE, "predictions", "none yet")
        return
    shares = ", ".join(
        f"{counts[s] / counts.total():.0%} {s}" for s in (Status.AUTO, Status.REVIEW, Status.EDITOR)
    )
    age = _span(now - max(map(record_time, latest.values())))
    yield Finding(Level.OK, "predictions", f"{shares} of the latest {counts.total():,}; the last {age} ago")
    if found := causes(Counter(a.reason for a in answers if a.status is Status.REVIEW and a.reason)):
        listed = "; ".join(f"{cause.share:.0%} {cause.words}" for cause in found[:_CAUSES_SHOWN])
        yield Finding(Level.OK, "in review", listed)


def _dead_letters(settings: Settings, codec: Codec, now: int) -> Iterator[Finding]:
    reasons = Counter[str]()
    for message in read_tail(settings, settings.topics.dead_letters, _TAIL):
        if record_time(message) > now - _RECENT_MS:
            with suppress(Refused):
                reasons[codec.dead_letter(message).reason] += 1
    if reasons:
        [(reason, _)] = reasons.most_common(1)
        text = f"at least {reasons.total():,} in the last hour; most often: {reason}"
        yield Finding(Level.NOTE, "dead letters", text)
    else:
        yield Finding(Level.OK, "dead letters", "none in the last hour")


def _span(milliseconds: int) -> str:
    return str(timedelta(seconds=max(milliseconds, 0) // 1000))
