import threading

import pytest
from confluent_kafka import TopicPartition

from stream_topcat.categoriser.storage import archive
from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.learner import Learner
from stream_topcat.stream.wire.envelope import FORMAT_HEADER
from tests.support import changed, wait_until
from tests.support.replicas import HOSES, history, label, offer

PROBES = [offer(1, "blue kettle"), offer(2, "large hose toaster")]


def learn(settings, snapshot=None):
    """Where a learner starts, and what it answers once it has caught up and saved."""
    with Learner(settings, snapshot) as learner:
        started_at = learner.version
        learner.catch_up()
        learner.save()
        return started_at, learner.model.predict(PROBES)


def test_a_snapshot_and_the_rest_of_the_log_give_the_same_model_as_the_whole_log(stage, tmp_path):
    labels = list(history(300))
    stage.publish(*labels[:100])
    learn(stage.settings)
    stage.publish(*labels[100:])
    resumed, whole = learn(stage.settings), learn(stage.settings, tmp_path / "missing")
    assert (resumed, whole[0]) == ((100, whole[1]), 0)


@pytest.mark.parametrize("fault", ["emptied", "flipped", "other topic", "other settings"])
def test_an_unusable_snapshot_is_rebuilt_from_the_log(stage, new_stage, tmp_path, fault):
    snapshot, settings = tmp_path / "snapshot", stage.settings
    stage.publish(*history(100))
    _, answers = learn(settings, snapshot)
    data = bytearray(snapshot.read_bytes())
    data[len(data) // 2] ^= 1
    if fault == "other topic":
        other = new_stage(topic_prefix=f"{settings.topic_prefix}other.")
        other.publish(label(offer(1), HOSES))
        learn(other.settings, snapshot)
    elif fault == "other settings":
        learn(changed(settings, half_life_days=1), snapshot)
    else:
        snapshot.write_bytes(data if fault == "flipped" else b"")
    assert learn(settings, snapshot) == (0, answers)
    assert learn(settings, snapshot) == (100, answers)


def test_while_a_snapshot_is_written_offers_are_answered_and_labels_wait(stage, monkeypatch):
    labels, go_on, write = list(history(200)), threading.Event(), archive.write
    monkeypatch.setattr(archive, "write", lambda *given: go_on.wait(30) and write(*given))
    stage.publish(*labels[:100])
    with Learner(changed(stage.settings, snapshot_seconds=0)) as learner:
        learner.catch_up()
        learner.save_if_due()
        stage.publish(*labels[100:])
        wait_until(learner.fetch)
        assert (learner.fold_next(), learner.version) == ([], 100)
        assert learner.model.predict(PROBES)[0].category
        go_on.set()
        learner.catch_up()
        answers = learner.model.predict(PROBES)
    assert learn(stage.settings) == (100, answers)


def test_a_snapshot_that_cannot_be_written_stops_nothing(stage, tmp_path):
    (tmp_path / "file").touch()
    stage.publish(*history(3))
    assert learn(stage.settings, tmp_path / "file" / "snapshot")[0] == 0


@pytest.mark.parametrize(("ending", "labels"), [("empty", 0), ("commit", 1), ("abort", 0)])
def test_a_replica_gets_ready_however_the_log_ends(stage, ending, labels):
    if ending != "empty":
        producer = clients.producer(stage.settings, {"transactional.id": stage.settings.topic_prefix})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(stage.settings.topics.labels, stage.codec.encode(label(offer(1), HOSES)))
        producer.flush()
        getattr(producer, f"{ending}_transaction")()
    replica = stage.start()
    stage.turn_until(lambda: not replica._health.why_unready())
    assert replica._learner.model.stats().labels == labels


def test_labels_lost_after_the_snapshot_stop_the_learner_and_are_named(stage):
    labels, admin = list(history(600)), clients.admin(stage.settings)
    stage.publish(*labels[:100])
    learn(stage.settings)
    stage.publish(*labels[100:])
    [deleting] = admin.delete_records([TopicPartition(stage.settings.topics.labels, 0, 500)]).values()
    deleting.result()
    with pytest.raises(Gap, match="labels 100 to 499 are lost"):
        learn(stage.settings)


def test_a_newer_format_stalls_the_learner_and_is_never_skipped(stage):
    stage.publish(*history(2))
    stage.write_raw(stage.settings.topics.labels, (None, b"from the future"), headers={FORMAT_HEADER: b"99"})
    stage.publish(label(offer(1), HOSES))
    with Learner(stage.settings) as learner:
        with pytest.raises(Unavailable, match="upgrade"):
            learner.catch_up()
        assert (learner.fold_next(), learner.version, learner.caught_up) == ([], 2, False)
