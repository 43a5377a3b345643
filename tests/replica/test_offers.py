"""What becomes of input records."""

import io
import json
import time
import zlib

import fastavro
import pytest
from confluent_kafka.admin import NewTopic

from stream_topcat.records import Reason, Status
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.replica import metrics
from stream_topcat.stream.replica.rejects import RejectCircuitBreaker
from stream_topcat.stream.wire.schemas import fingerprint
from tests.support.replicas import KETTLES, history, key, many_offers, offer


def test_sure_offers_are_answered_and_the_others_wait_for_an_editor(stage):
    sure, strange = offer(1, "blue kettle m9000"), offer(2, "zzyzx qwv")
    stage.start()
    stage.publish(*history())
    stage.publish(sure, strange)
    prediction = stage.predictions.of(sure)
    assert (prediction.answer.category, prediction.answer.status) == (KETTLES, Status.AUTO)
    assert prediction.model_version == 600
    assert stage.predictions.of(strange).answer.status == Status.REVIEW
    assert {name: task.reason for name, task in stage.review.table().items()} == {
        key(strange): Reason.UNKNOWN_WORDS
    }


def test_bad_records_become_dead_letters_once_and_their_neighbours_are_classified(stage):
    first, last = (stage.codec.encode(offer(number)) for number in (1, 2))
    bad = [b'{"title": "kettle"}', b"\0\0\0", first[:-4], first + b"\0\0"]
    stage.write_raw(stage.settings.topics.offers, *((b"k", value) for value in (first, *bad, last)))
    replica = stage.start()
    stage.settle()
    stage.write_raw(stage.settings.topics.offers, (None, b"only rubbish"))
    stage.settle()
    stage.stop(replica)
    stage.start()
    stage.settle()
    letters = [letter for _, letter in stage.dead_letters.log()]
    assert [(letter.offset, letter.value) for letter in letters] == [*enumerate(bad, 1), (6, b"only rubbish")]
    assert all(letter.reason and letter.topic == stage.settings.topics.offers for letter in letters)
    assert [name for name, _ in stage.predictions.log()] == [b"shop-a/1", b"shop-a/2"]


def test_a_null_deletes_and_an_empty_value_is_rejected_and_both_are_committed(stage):
    topic = stage.settings.topics.offers
    stage.start()
    stage.publish(offer(1), offer(2))
    stage.write_raw(topic, (b"shop-a/1", None), (b"shop-a/2", b""))
    stage.settle()
    assert list(stage.predictions.table()) == list(stage.review.table()) == [b"shop-a/2"]
    assert [letter.offset for _, letter in stage.dead_letters.log()] == [3]
    assert stage.cluster.committed(stage.settings.group, topic) == {0: 4}


def test_a_cut_character_a_binary_key_and_a_huge_record_stop_nothing(stage):
    cut = stage.codec.encode(offer(1, "kettle ??")).replace(b"??", "水".encode()[:2])
    records = (b"shop-a/1", cut), (b"\xff\0", stage.codec.encode(offer(2))), (b"\xff\0", None)
    stage.write_raw(stage.settings.topics.offers, *records, (b"k", b"x" * 990_000))
    stage.start()
    stage.settle()
    assert [p.offer.title for p in stage.predictions.table().values()] == ["kettle \ufffd", "red kettle"]
    binary_key, huge = (letter for _, letter in stage.dead_letters.log())
    assert "UTF-8" in binary_key.reason
    assert huge.truncated


def test_a_tiny_producer_queue_loses_nothing(stage):
    stage.start(kafka={"queue.buffering.max.messages": 10, "linger.ms": 0})
    stage.publish(*many_offers(5_000))
    assert len(stage.predictions.log()) == len(stage.predictions.table()) == 5_000


def test_a_feed_sent_twice_writes_nothing_the_second_time(stage):
    feed = [*many_offers(300), offer("gone", deleted=True)]
    topics = stage.settings.topics.predictions, stage.settings.topics.review
    stage.start()
    stage.publish(*feed)
    stage.predictions.log(), stage.review.log()  # waits for the commit markers
    ends, unchanged = list(map(stage.cluster.end_offsets, topics)), metrics.OFFERS["unchanged"]._value.get()
    stage.publish(*feed)
    assert list(map(stage.cluster.end_offsets, topics)) == ends
    assert metrics.OFFERS["unchanged"]._value.get() == unchanged + len(feed)


def test_a_new_owner_knows_the_time_of_a_resend_that_wrote_nothing(stage, tmp_path):
    first = stage.start()
    stage.publish(offer(1, updated_at=1_000))
    stage.publish(offer(1, updated_at=3_000))
    stage.stop(first)
    stage.start(state_dir=tmp_path)
    stage.publish(offer(1, updated_at=2_000, deleted=True))
    assert stage.predictions.of(offer(1))


def test_an_older_update_is_ignored_even_after_a_resend_or_a_delete(stage):
    stage.start()
    stage.publish(offer(1, "kettle", updated_at=10), offer(2, updated_at=10))
    stage.publish(offer(1, "kettle", updated_at=30), offer(2, deleted=True, updated_at=30))
    stage.publish(offer(1, "toaster", updated_at=20), offer(2, updated_at=20))
    stage.publish(offer(3, "newer", updated_at=2), offer(3, "older", updated_at=1))
    assert [p.offer.title for p in stage.predictions.table().values()] == ["kettle", "newer"]
    stage.publish(offer(2, updated_at=40))
    assert stage.predictions.of(offer(2))


def test_offers_sent_by_two_partitioners_have_one_answer_in_the_partition_of_their_key(new_stage):
    stage, items = new_stage(partitions=3), [offer("x" * length, store="a/b%") for length in range(1, 25)]
    topics, long_ago = stage.settings.topics, time.time_ns() // 1_000_000 - 60_000
    stage.publish(*items)
    with Reader(stage.settings, topics.offers) as reader:
        homes = {message.key(): message.partition() for batch in reader.drain() for message in batch}
    other = clients.producer(stage.settings)
    for number, item in enumerate(items):
        value, when = stage.codec.encode(item._replace(title="second")), long_ago if number % 2 else 0
        other.produce(topics.offers, value, key(item), zlib.crc32(key(item)) % 3, timestamp=when)
    other.flush()
    stage.start(), stage.start()
    stage.settle()
    assert [stage.predictions.of(item).offer.title for item in items] == ["second", "red kettle"] * 12
    with Reader(stage.settings, topics.predictions) as reader:
        assert {(m.key(), m.partition()) for batch in reader.drain() for m in batch} == set(homes.items())


def test_a_users_own_topic_is_forwarded_and_never_written_to(new_stage, settings, tmp_path):
    source = f"{settings.topic_prefix}products"
    fields = [{"name": name, "type": "string"} for name in ("sku", "name")]
    schema, body = {"type": "record", "name": "Product", "fields": fields}, io.BytesIO()
    (tmp_path / "product.avsc").write_text(json.dumps(schema))
    fastavro.schemaless_writer(body, schema, {"sku": "7", "name": "kettle"})
    Cluster(settings).create([NewTopic(source, 1, 1)])
    mapping = {"store": "shop-b", "fields": {"offer_id": "sku", "title": "name"}}
    stage = new_stage(sources={source: mapping}, schema_files=[tmp_path / "product.avsc"])
    stage.write_raw(source, (b"7", b"\xc3\x01" + fingerprint(schema) + body.getvalue()))
    stage.start()
    stage.settle()
    assert stage.predictions.table()[b"shop-b/7"].offer.title == "kettle"
    stage.write_raw(source, (b"7", None))
    stage.settle()
    assert (stage.predictions.table(), stage.cluster.end_offsets(source)) == ({}, {0: 2})


def test_a_partition_of_rubbish_pauses_says_why_and_goes_on(stage):
    stage.write_raw(stage.settings.topics.offers, *((b"shop-%d/1" % (n % 5), b"{}") for n in range(400)))
    replica = stage.start(reject_pause_seconds=3600)
    stage.turn_until(lambda: [p.state for p in replica._partitions.values()] == ["paused"])
    [partition] = replica._partitions.values()
    [committed] = replica._consumer.committed([partition._at()])
    assert "records were rejected: it looks like JSON" in json.loads(committed.metadata)["paused"]
    stage.publisher.publish([offer(1)])
    for _ in range(10):
        replica.turn()
    assert not stage.predictions.table()
    partition._paused_until = 0
    stage.settle()
    assert (len(stage.predictions.log()), len(stage.dead_letters.log())) == (1, 400)
    assert json.loads(replica._consumer.committed([partition._at()])[0].metadata)["paused"] == ""


def test_one_stores_rubbish_does_not_stop_the_others(stage):
    stage.write_raw(stage.settings.topics.offers, *((b"shop-b/%d" % n, b"{}") for n in range(1_000)))
    untitled = ((None, stage.codec.encode(offer(n, "", "shop-b"))) for n in range(1_000))
    stage.write_raw(stage.settings.topics.offers, *untitled)
    stage.start(reject_pause_seconds=3600, batch_size=500)
    stage.publish(offer(1))
    assert stage.predictions.of(offer(1))


@pytest.mark.parametrize(("accepted", "pauses"), [(0, 7), (101, 0)])
def test_pauses_grow_rarer_and_need_most_records_to_be_bad(accepted, pauses):
    watch = RejectCircuitBreaker()
    assert sum(bool(watch.judge(accepted, [None] * 100)) for _ in range(300)) == pauses
