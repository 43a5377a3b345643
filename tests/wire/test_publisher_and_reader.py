import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from stream_topcat.errors import TopcatError
from stream_topcat.local.process import free_port
from stream_topcat.records import AutoSwitch, Entry, Offer, Operation, TaxonomyChange
from stream_topcat.stream.faults import Gap, Unavailable
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import Reader, read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import changed, wait_until
from tests.support.wire import events_in, offers_in, publish


@pytest.fixture
def log(settings):
    """A topic with one partition and the broker's default limits."""
    Cluster(settings).create([NewTopic(settings.topics.labels, 1, 1)])
    return settings.topics.labels


def transaction(settings, topic, value):
    producer = clients.producer(settings, {"transactional.id": f"{topic}-{value}"})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, value)
    producer.flush()
    return producer


def values(reader):
    return [message.value() for batch in reader.drain() for message in batch]


def test_a_queue_of_ten_loses_none_of_many_offers(settings):
    ensure_topics(settings)
    offers = [Offer(f"Tea {n}", None, "shop-a", str(n)) for n in range(500)]
    tight = changed(settings, kafka={"queue.buffering.max.messages": 10, "linger.ms": 0})
    assert publish(tight, *offers).count == 500
    assert sorted(offers_in(settings)) == sorted(offers)


def test_keys_go_to_the_partitions_that_javas_client_chooses(settings):
    Cluster(settings).create([NewTopic(settings.topics.offers, 7, 1)])
    murmur2 = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}  # from Kafka's own tests
    publish(settings, *(Outgoing(settings.topics.offers, key, b"") for key in murmur2))
    found = {message.key(): message.partition() for message in read_all(settings, settings.topics.offers)}
    assert found == {key: (value & 0x7FFFFFFF) % 7 for key, value in murmur2.items()}


def test_threads_that_share_a_publisher_each_get_their_own_offset(settings, log):
    with Publisher(settings) as publisher, ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(lambda n: publisher.publish([AutoSwitch(True, str(n))]), range(20)))
    events = events_in(settings)
    assert [events[receipt.offset].editor for receipt in receipts] == [str(n) for n in range(20)]


def test_a_taxonomy_of_two_megabytes_is_one_record_even_under_default_limits(settings, log):
    entries = tuple(
        Entry(f"Home > Kitchen > Tools > Sort {n} > Kind {n}", str(n), f"gid://x/{n}") for n in range(30_000)
    )
    change = TaxonomyChange(Operation.LOAD, entries=entries, time=1)
    publish(settings, change)
    assert events_in(settings) == [change]


def test_a_write_that_kafka_refuses_is_an_error(settings, log):
    with pytest.raises(TopcatError, match=f"cannot write to {log}: .*too large"):
        publish(settings, Outgoing(log, None, os.urandom(2_000_000)))


def test_a_write_that_kafka_never_acknowledges_is_an_error(settings):
    nowhere = changed(settings, bootstrap_servers=f"127.0.0.1:{free_port()}")
    with Publisher(nowhere, timeout_seconds=0.3) as publisher, pytest.raises(Unavailable, match="timed out"):
        publisher.publish([AutoSwitch(False)])


def test_a_reader_catches_up_with_a_log_that_is_empty_or_ends_in_a_marker(settings, log):
    with Reader(settings, log) as reader:
        assert reader.caught_up
        transaction(settings, log, b"kept").commit_transaction()
        transaction(settings, log, b"aborted").abort_transaction()
        wait_until(lambda: reader.mark_end() or reader.ends == {0: 4})
        assert not reader.caught_up
        assert values(reader) == [b"kept"]
        assert (reader.offsets, reader.lag) == ({0: 4}, 0)


def test_a_reader_is_not_caught_up_while_an_open_transaction_hides_a_later_record(settings, log):
    producer = transaction(settings, log, b"open")
    publish(settings, Outgoing(log, None, b"later"))
    with Reader(settings, log) as reader:
        assert reader.poll(timeout=0.5) == []
        assert not reader.caught_up
        producer.abort_transaction()
        assert values(reader) == [b"later"]


def test_a_reader_names_lost_records_rather_than_skip_them(settings, log):
    publish(settings, *(Outgoing(log, None, b"%d" % n) for n in range(6)))
    admin = clients.admin(settings)
    for future in admin.delete_records([TopicPartition(log, 0, 4)]).values():
        future.result()
    with pytest.raises(Gap, match="records 1 to 3 of"):
        Reader(settings, log, {0: 1})
    with pytest.raises(Gap, match="now ends at 6"):
        Reader(settings, log, {0: 9})
    assert [message.value() for message in read_all(settings, log)] == [b"4", b"5"]


def test_a_reader_stops_when_its_topic_is_made_again(settings, log):
    publish(settings, Outgoing(log, None, b"first"))
    admin = clients.admin(settings)
    with Reader(settings, log) as reader:
        assert values(reader) == [b"first"]
        admin.delete_topics([log])[log].result()
        wait_until(lambda: not Cluster(settings).describe([log]))
        Cluster(settings).create([NewTopic(log, 1, 1)])
        with pytest.raises(Gap, match="made again"):
            reader.mark_end()
        with pytest.raises(Gap, match=r"no longer has|made again"):
            wait_until(reader.poll)
