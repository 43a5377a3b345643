"""What operators do by mistake. A replica refuses or repairs, and `check` and `status` say the same."""

import os
import stat

import pytest
from confluent_kafka import TopicPartition

from stream_topcat.errors import TopcatError
from stream_topcat.records import Status
from stream_topcat.stream.admin import repair
from stream_topcat.stream.kafka import clients, progress
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.kafka.topics import ensure_topics, new_topics
from stream_topcat.stream.replica import metrics, shard
from stream_topcat.stream.replica.inspector import inspect
from tests.support.replicas import HOSES, history, key, label, many_offers, offer
from tests.support.wire import predictions_in, publish

DECIDED, WAITING = offer("decided", "zzyzx qwv"), offer("waiting", "qwv xyzzy")


@pytest.fixture
def used(stage):
    """A deployment with answers, an editor's decision and an open task, whose replica has stopped."""
    replica = stage.start()
    stage.publish(*history(30), label(DECIDED, HOSES), DECIDED, WAITING)
    stage.stop(replica)
    return stage


@pytest.fixture
def refuses(stage, cli):
    """Asserts that `run`, `check` and `status` all fail with this text."""

    def check(text, **changes):
        with pytest.raises(TopcatError, match=text):
            stage.start(**changes)
        for command in ("check", "status"):
            result = cli(command, check=False, **changes)
            assert (result.exit_code, text in result.output) == (1, True), result.output

    return check


def statuses(settings):
    return {name: prediction.answer.status for name, prediction in predictions_in(settings).items()}


def open_tasks(settings):
    latest = {message.key(): message.value() for message in read_all(settings, settings.topics.review)}
    return {name for name, value in latest.items() if value}


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_mistyped_label_topic_is_refused_and_not_created(used, refuses):
    typo, snapshot = f"{used.settings.topic_prefix}lables", next(used.settings.state_dir.glob("*.snapshot"))
    before = snapshot.read_bytes()
    refuses("Correct labels_topic", labels_topic=typo)
    assert not used.cluster.describe([typo])
    assert snapshot.read_bytes() == before
    assert statuses(used.settings)["decided"] == Status.EDITOR


@pytest.mark.parametrize("group_id", ["", "a group that knows nothing"])
def test_another_label_log_is_refused_even_if_it_is_longer(used, refuses, group_id):
    used.cluster.delete(used.settings.topics.labels)
    ensure_topics(used.settings)
    publish(used.settings, *history(60))
    refuses("made from another label log", group_id=group_id and used.settings.topic_prefix + "new")


def test_a_trimmed_label_log_is_refused_although_the_snapshot_has_its_labels(used, refuses):
    admin = clients.admin(used.settings)
    [deleting] = admin.delete_records([TopicPartition(used.settings.topics.labels, 0, 5)]).values()
    deleting.result()
    refuses("labels 0 to 4 are lost")


def test_an_editor_is_erased_by_the_manuals_procedure(used, refuses, cli, tmp_path):
    new_log = {"labels_topic": f"{used.settings.topic_prefix}labels-2"}
    publish(used.settings, label(WAITING, HOSES, editor="editor-2"))
    cli("export", "labels", tmp_path / "labels.avro", "--without-editor", "editor-1")
    cli("restore", tmp_path / "labels.avro", **new_log)
    refuses("stream-topcat adopt", **new_log)
    cli("adopt", **new_log)
    used.start(**new_log)
    used.turn_until(lambda: statuses(used.settings) == {"decided": Status.REVIEW, "waiting": Status.EDITOR})
    assert "stop the replicas first" in cli("adopt", check=False).output


def test_the_tasks_of_a_deleted_review_topic_are_written_again(used, cli, monkeypatch):
    monkeypatch.setattr(shard, "_TASKS_AT_ONCE", 7)
    replica = used.start()
    used.publish(*many_offers(50))
    used.stop(replica)
    tasks, answers = open_tasks(used.settings), used.predictions.log()
    used.cluster.delete(used.settings.topics.review)
    ensure_topics(used.settings)
    assert "lacks open tasks" in cli("status", "--no-model", check=False).stdout
    replica = used.start()
    used.turn_until(lambda: open_tasks(used.settings))
    used.stop(replica)  # half-way
    used.start()
    used.settle()
    assert len(tasks) > 20
    assert (open_tasks(used.settings), used.predictions.log()) == (tasks, answers)
    cli("status", "--no-model")


def test_lost_predictions_are_refused_until_adopted_and_then_come_back(used, refuses, cli):
    before = statuses(used.settings)
    used.cluster.delete(used.settings.topics.predictions)
    refuses("is not the topic that holds the answers")
    ensure_topics(used.settings)
    refuses("is not the topic that holds the answers")
    assert "run `stream-topcat adopt` first" in cli("repartition", 2, check=False).output
    assert "Closed 1 tasks" in cli("adopt").stdout
    used.start()
    used.settle()
    assert (statuses(used.settings), open_tasks(used.settings)) == (before, {key(WAITING)})


@pytest.mark.parametrize("role", ["predictions", "review", "labels"])
def test_a_running_replica_stops_when_a_topic_is_deleted(stage, monkeypatch, role):
    monkeypatch.setattr(progress, "LOOK_SECONDS", 0.1)
    stage.start()
    stage.settle()
    stage.cluster.delete(topic := getattr(stage.settings.topics, role))
    with pytest.raises(TopcatError, match=f"{topic} has been deleted"):
        stage.turn_until(lambda: False)


def test_a_partition_added_under_a_replica_stops_it_and_repartition_keeps_every_answer(used, refuses, cli):
    settings, items = used.settings, many_offers(200)
    replica = used.start()
    used.publish(*items[:100], offer("gone", deleted=True))
    used.cluster.grow(settings.topics.offers, 2)
    publish(settings, *items[100:])
    with pytest.raises(TopcatError, match="had 1 partitions and now has 2"):
        used.turn_until(lambda: False)
    used.stop(replica)
    assert sum(used.cluster.end_offsets(settings.topics.offers).values()) < 400
    refuses("stream-topcat repartition 2")

    before, tasks = predictions_in(settings), open_tasks(settings)
    cli("repartition", 3)
    assert (predictions_in(settings), open_tasks(settings)) == (before, tasks)
    assert used.cluster.configs(settings.topics.predictions)["cleanup.policy"] == "compact"
    cli("check")
    used.start()
    publish(settings, DECIDED._replace(price=2.0), WAITING._replace(deleted=True))
    used.settle()
    after = predictions_in(settings)
    assert after.keys() == {item.offer_id for item in [*items, DECIDED]}
    assert (after["decided"].offer.price, after["decided"].answer.status) == (2.0, Status.EDITOR)
    homes = {(m.key(), m.partition()) for m in read_all(settings, settings.topics.predictions)}
    assert (len(homes), {home for _, home in homes}) == (len(dict(homes)), {0, 1, 2})
    assert key(WAITING) not in open_tasks(settings)


def test_an_interrupted_repartition_loses_nothing_and_keeps_replicas_out(used, refuses, cli):
    before, copies = predictions_in(used.settings), iter([True, False])

    def fail_in_the_second_copy(_):
        if not next(copies):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(repair.repartition(used.settings, 2, fail_in_the_second_copy))
    refuses("half copied")
    cli("repartition", 2)
    assert predictions_in(used.settings) == before
    assert "cannot take any away" in cli("repartition", 1, check=False).output
    cli("repartition", 1, offers_topic=f"{used.settings.topic_prefix}offers-2")
    assert predictions_in(used.settings) == before


def test_partitions_added_to_all_three_topics_are_refused(used, refuses):
    for topic in used.settings.topics[:3]:
        used.cluster.grow(topic, 2)
    refuses("had 1 partitions and now has 2")


@pytest.mark.parametrize("other", ["target_precision", "group_id"])
def test_replicas_that_disagree_keep_serving_while_status_and_a_gauge_say_so(new_stage, cli, other):
    stage = new_stage(partitions=2)
    first = stage.start()
    stage.settle()
    stray = stage.start(**{other: 0.8 if other == "target_precision" else stage.settings.topic_prefix + "b"})
    stage.turn_until(lambda: inspect(stage.settings, stage.cluster, set()))
    result = cli("status", "--no-model", check=False)
    assert (result.exit_code, other in result.stdout, metrics.MISCONFIGURED._value.get()) == (1, True, 1)
    stage.publish(WAITING)
    stage.turn_until(lambda: stage.predictions.of(WAITING))
    stage.stop(stray)
    stage.turn_until(lambda: not inspect(stage.settings, stage.cluster, set()), [first])


def test_commands_that_only_read_leave_the_state_folder_alone(used, cli):
    publish(used.settings, *history(10_100))
    before = files(used.settings.state_dir)
    assert "they run with target_precision=0.95" in cli("status", check=False, target_precision=0.8).stdout
    cli("check")
    assert files(used.settings.state_dir) == before


def test_topics_with_a_small_limit_on_messages_take_every_offer_and_dead_letter(settings, new_stage):
    topics = new_topics(settings, {}, 1)
    for topic in topics:
        topic.config["max.message.bytes"] = str(32 << 10)
    Cluster(settings).create(topics)
    stage = new_stage()
    stage.publish(*many_offers(3_000))
    stage.write_raw(settings.topics.offers, (os.urandom(12_000), os.urandom(20_000)))
    stage.start()
    stage.settle()
    assert (len(stage.predictions.log()), len(stage.dead_letters.log())) == (3_000, 1)


def test_tombstones_that_are_kept_for_ever_count_as_a_long_time(settings, monkeypatch):
    monkeypatch.setattr(
        Cluster, "configs", lambda *_: {"delete.retention.ms": "-1"}
    )  # Kafka itself refuses it
    assert Cluster(settings).tombstone_ms("any") > 100 * 365 * 86_400_000


def test_a_state_folder_that_cannot_be_made_fails_check_as_it_fails_run(stage, cli, tmp_path):
    (tmp_path / "file").touch()
    wrong = {"state_dir": tmp_path / "file" / "state"}
    with pytest.raises(TopcatError, match="is not a folder"):
        stage.start(**wrong)
    result = cli("check", check=False, **wrong)
    assert (result.exit_code, "is not a folder" in result.stdout) == (1, True)


def test_only_its_owner_may_enter_a_replicas_folders(stage, tmp_path):
    (tmp_path / "old" / "replica-0").mkdir(0o755, parents=True)
    for name in ("old", "new"):
        replica = stage.start(state_dir=tmp_path / name)
        stage.publish(WAITING)
        stage.stop(replica)
    folders = [tmp_path / "new", *tmp_path.glob("*/replica-0"), *tmp_path.glob("*/replica-0/catalog-0")]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700] * 5
