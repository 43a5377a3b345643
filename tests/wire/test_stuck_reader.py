"""A reader notices that it is behind and not moving. tests/interop/ has the faults that cause it."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic

from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka import clients, progress
from stream_topcat.stream.kafka import reader as reader_module
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.reader import Reader
from tests.support import wait_until
from tests.support.wire import publish


@pytest.fixture
def reader(settings, monkeypatch):
    monkeypatch.setattr(progress, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr(reader_module, "_PATIENCE_SECONDS", 0.5)
    Cluster(settings).create([NewTopic(settings.topics.labels, 1, 1)])
    with Reader(settings, settings.topics.labels) as opened:
        yield opened


def test_a_reader_whose_client_has_stopped_fetching_reconnects_and_misses_nothing(settings, reader):
    publish(settings, Outgoing(reader.topic, None, b"first"))
    assert [message.value() for message in wait_until(reader.poll)] == [b"first"]
    reader._consumer.pause([TopicPartition(reader.topic, 0)])
    publish(settings, Outgoing(reader.topic, None, b"second"))
    assert [message.value() for message in wait_until(reader.poll)] == [b"second"]
    assert (reader.stuck, reader.lag) == ("", 0)


def test_a_reader_that_nobody_polls_tells_its_lag_and_that_it_is_stuck(settings, reader, monkeypatch):
    monkeypatch.setattr(progress, "STUCK_SECONDS", 0.3)
    publish(settings, *[Outgoing(reader.topic, None, b"unread")] * 3)
    wait_until(lambda: reader.lag == 3)
    assert "has not moved" in wait_until(lambda: reader.stuck)
    wait_until(lambda: reader.poll() and not reader.lag)
    assert reader.stuck == ""


def test_an_open_transaction_is_named_and_is_no_reason_to_reconnect(settings, reader, monkeypatch):
    monkeypatch.setattr(progress, "OPEN_TRANSACTION_SECONDS", 1)
    producer, consumer = clients.producer(settings, {"transactional.id": reader.topic}), reader._consumer
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(reader.topic, b"open")
    producer.flush()
    reader.mark_end()
    with pytest.raises(Unavailable, match="a transaction may be stuck open"):
        list(reader.drain())
    assert reader._consumer is consumer
    producer.abort_transaction()


@pytest.mark.parametrize("change", ["has been deleted", "now has 2"])
def test_an_idle_reader_stops_when_its_topic_changes(settings, reader, change):
    admin = clients.admin(settings)
    if change == "has been deleted":
        admin.delete_topics([reader.topic])[reader.topic].result()
    else:
        admin.create_partitions([NewPartitions(reader.topic, 2)])[reader.topic].result()
    assert change in wait_until(lambda: reader.stuck)
    with pytest.raises(Gap, match=change):
        reader.poll()
