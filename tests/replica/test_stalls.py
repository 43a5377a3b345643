"""A replica that stops moving recovers, or says so."""

import pytest
from confluent_kafka import TopicPartition
from prometheus_client import REGISTRY

from stream_topcat.stream.kafka import progress
from stream_topcat.stream.replica import loop
from stream_topcat.stream.replica.health import Health
from tests.support import wait_until
from tests.support.replicas import history, many_offers, offer


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "LOOK_SECONDS", 0.1)


def test_a_replica_whose_consumer_has_stopped_fetching_takes_a_new_one(stage, monkeypatch):
    monkeypatch.setattr(loop, "STUCK_SECONDS", 2)
    replica = stage.start()
    stage.publish(offer(1))
    replica._consumer.pause([TopicPartition(stage.settings.topics.offers, 0)])
    stage.publish(offer(2))
    assert [name for name, _ in stage.predictions.log()] == [b"shop-a/1", b"shop-a/2"]


def test_the_gauges_tell_the_truth_while_the_loop_stands_still(stage, monkeypatch):
    def gauges():
        return [REGISTRY.get_sample_value(f"topcat_{name}") for name in ("ready", "offer_lag", "label_lag")]

    stage.start()
    stage.turn_until(lambda: gauges() == [1, 0, 0])
    monkeypatch.setattr(progress, "STUCK_SECONDS", 0.5)
    stage.publisher.publish([*many_offers(20), *history(3)])
    wait_until(lambda: gauges() == [0, 20, 3], gauges)
    stage.turn_until(lambda: gauges() == [1, 0, 0])


def test_a_loop_that_turns_but_stays_stuck_fails_its_liveness_check():
    health = Health(0.2)
    health.report("")
    health.why_stuck = lambda: "cannot reach Kafka"
    assert (health.why_unready(), health.why_dead()) == ("cannot reach Kafka", "")
    assert wait_until(lambda: health.beat() or health.why_dead()) == "cannot reach Kafka"
    health.why_stuck = str
    assert health.why_unready() == ""
