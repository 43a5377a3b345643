import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import NewTopic

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import ensure_topics, new_topics
from tests.support import changed


def test_replicas_that_start_together_get_the_same_topics_with_the_right_retention(settings):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(ensure_topics, [settings] * 2)
    assert first == second
    assert [first[name].partitions for name in settings.topics] == [2, 2, 2, 1, 1]
    configs = [Cluster(settings).configs(name) for name in settings.topics]
    assert [c["cleanup.policy"] for c in configs] == ["delete", "compact", "compact", "delete", "delete"]
    assert (configs[3]["retention.ms"], configs[3]["retention.bytes"]) == ("-1", "-1")


@pytest.mark.parametrize(
    ("brokers", "chosen", "copies"), [(1, None, 1), (2, None, 2), (9, None, 3), (9, 5, 5)]
)
def test_the_replication_factor_suits_the_cluster(brokers, chosen, copies):
    for topic in new_topics(Settings(replication_factor=chosen), {}, brokers):
        assert topic.replication_factor == copies
        assert topic.config.get("min.insync.replicas") == ("2" if copies >= 3 else None)


def test_new_topics_take_the_partition_count_of_an_offers_topic_that_exists(settings):
    Cluster(settings).create([NewTopic(settings.topics.offers, 3, 1)])
    assert list(ensure_topics(settings, [settings.topics.offers])) == [settings.topics.offers]
    assert len(Cluster(settings).describe(settings.topics)) == 1
    assert ensure_topics(settings)[settings.topics.predictions].partitions == 3


def test_with_creation_switched_off_a_missing_topic_is_an_error(settings):
    with pytest.raises(TopcatError, match=f"{settings.topics.labels} does not exist"):
        ensure_topics(changed(settings, create_topics=False))
    assert not Cluster(settings).describe(settings.topics)


def test_every_fault_of_topics_made_by_hand_is_named_with_its_remedy(settings):
    topics = settings.topics
    Cluster(settings).create([NewTopic(name, 1 if name == topics.offers else 2, 1) for name in topics])
    with pytest.raises(TopcatError) as caught:
        ensure_topics(changed(settings, sources={"absent-source": {}}))
    for text in (
        "set cleanup.policy=compact",
        "set retention.ms=-1",
        "labels need one",
        "equal numbers",
        "absent-source",
    ):
        assert text in str(caught.value)


def test_a_server_that_listens_and_never_answers_is_named():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(TopcatError, match=f"cannot reach Kafka at {address}"):
            ensure_topics(Settings(bootstrap_servers=address, timeout_seconds=0.3))
