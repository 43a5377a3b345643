import json

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from stream_topcat.categoriser.trust.standings import Tally
from stream_topcat.records import Answer, AutoSwitch, Label, Offer, Status
from stream_topcat.stream.admin.trust_status import precision_finding
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import DeadLetter, Prediction
from stream_topcat.stream.wire.codec import Codec
from tests.support import wait_until
from tests.support.registry import RegistryServer
from tests.support.wire import publish, record, schema_file, single_object

TEA = Offer("Tea", 2.5, "shop-a", "1")


def problems(result):
    found = [f["text"] for f in map(json.loads, result.stdout.splitlines()) if f["level"] == "problem"]
    assert result.exit_code == bool(found)
    return found


@pytest.fixture
def member(settings):
    """A member of the replicas' group, which reads nothing."""
    ensure_topics(settings)
    consumer = clients.consumer(settings)
    consumer.subscribe([settings.topics.offers])
    wait_until(lambda: consumer.poll(0.05) or consumer.assignment())
    yield consumer
    consumer.close()


def test_check_passes_on_an_empty_cluster_and_creates_nothing(cli, settings):
    with RegistryServer() as registry:
        assert cli("check", registry_url=registry.url).stdout.endswith("All is well.\n")
    assert not Cluster(settings).describe(settings.topics)
    assert not registry.subjects


def test_check_prints_the_commands_for_topics_that_we_may_not_create(cli, settings):
    found = problems(cli("check", "--json", check=False, create_topics=False))
    assert len(found) == 5
    assert f"--topic {settings.topics.labels} --partitions 1 " in found[3]
    assert "--config retention.ms=-1" in found[3]


def test_check_reads_real_records_and_says_what_the_mapping_lacks(cli, settings, tmp_path):
    item, topic = record("Item", sku="string", title="string"), f"{settings.topic_prefix}shop"
    Cluster(settings).create([NewTopic(topic, 1, 1)])
    publish(settings, Outgoing(topic, None, single_object(item, {"sku": "1", "title": "Tea"})))
    files, source = [schema_file(tmp_path, item)], {"store": "shop-a"}
    [problem] = problems(cli("check", "--json", check=False, schema_files=files, sources={topic: source}))
    assert "no offer_id at 'offer_id'; the record has the fields sku, title" in problem
    mended = cli("check", schema_files=files, sources={topic: source | {"fields": {"offer_id": "sku"}}})
    assert "shop-a/1: 'Tea'" in mended.stdout


def test_check_goes_on_after_a_registry_that_refuses_us(cli):
    with RegistryServer() as registry:
        registry.outage = 401
        [problem] = problems(cli("check", "--json", check=False, registry_url=registry.url))
    assert "check its credentials" in problem


def test_status_says_that_all_is_well_and_shows_what_is_worth_knowing(cli, settings, member):
    codec, topics = Codec(settings), settings.topics
    publish(settings, Label(TEA, "Drinks"), Label(TEA, ""), AutoSwitch(False))
    publish(
        settings,
        Outgoing(topics.predictions, b"k", codec.encode(Prediction(TEA, Answer("1", "1", 1, Status.EDITOR)))),
        Outgoing(topics.dead_letters, None, codec.encode(DeadLetter("t", 0, 0, "it is JSON"))),
    )
    screen = cli("status").stdout
    for text in (
        "1 running",
        "100% editor",
        "it is JSON",
        "1 refused",
        "switched off",
        "unverified",
        "All is well",
    ):
        assert text in screen
    assert len(screen.splitlines()) <= 24


def test_status_fails_without_a_replica(cli, settings):
    ensure_topics(settings)
    [problem] = problems(cli("status", "--json", "--no-model", check=False))
    assert "none is running" in problem


def test_status_fails_on_late_offers_and_a_paused_partition(cli, settings, member):
    publish(settings, Outgoing(settings.topics.offers, b"k", Codec(settings).encode(TEA), time=1_000))
    paused = TopicPartition(settings.topics.offers, 0, 0, json.dumps({"paused": "most records are JSON"}))
    member.commit(offsets=[paused], asynchronous=False)
    late, pause = problems(cli("status", "--json", "--no-model", check=False))
    assert late.startswith("1 waiting")
    assert pause.endswith("is paused: most records are JSON")


@pytest.mark.parametrize(
    ("right", "audits", "level"), [(1, 5, "note"), (93, 100, "ok"), (930, 1_000, "problem")]
)
def test_low_precision_is_a_problem_only_when_chance_is_no_excuse(right, audits, level):
    assert precision_finding(Tally(audits, right), 0.95).level == level
