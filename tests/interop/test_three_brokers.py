"""The main job on three brokers, with SASL over TLS."""

import pytest

from stream_topcat.local.services import read_metrics
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.wire.codec import Codec
from tests.support import changed
from tests.support.brokers import PASSWORD, secured_cluster
from tests.support.replicas import key, many_offers
from tests.support.services import Services
from tests.support.wire import predictions_in

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def cluster(tmp_path):
    with secured_cluster(tmp_path) as started:
        yield started


@pytest.fixture
def settings(cluster, tmp_path):
    return Settings(**cluster[1], state_dir=tmp_path / "state", timeout_seconds=20)


def test_each_offer_is_answered_once_although_a_leader_is_killed(cluster, settings, start, cli):
    brokers, items, topics = cluster[0], many_offers(20_000), settings.topics
    services = Services(settings, start, replicas=2)
    assert {info.replication_factor for info in Cluster(settings).describe(topics).values()} == {3}
    services.assert_at_work()
    leader = clients.admin(settings).list_topics(timeout=30).topics[topics.labels].partitions[0].leader

    def killing_half_way():
        yield from items[:10_000]
        services.wait_until(lambda: len(predictions_in(settings)) > 1)
        yield from items[10_000:15_000]
        brokers[leader].kill()
        yield from items[15_000:]

    with Publisher(settings, timeout_seconds=120) as publisher:
        publisher.publish(killing_half_way())
    services.wait_until(lambda: len(predictions_in(settings)) == len(items) + 1)
    codec = Codec(settings)
    messages = [m for m in read_all(settings, topics.predictions) if b"probe" not in m.key()]
    answered = [(m.key(), codec.prediction(m).audit) for m in messages]  # opening an audit writes it again
    assert (len(set(answered)), {name for name, _ in answered}) == (len(answered), set(map(key, items)))

    during_outage = ensure_topics(changed(settings, topic_prefix="later."))
    assert {info.replication_factor for info in during_outage.values()} == {3}

    services.wait_until(lambda: read_metrics(services.desk_port)["topcat_desk_open_tasks"] == len(items))
    services.assert_at_work()
    brokers[leader].start()
    services.assert_at_work()
    assert cli("status").stdout.endswith("All is well.\n")
    assert cli("check").stdout.endswith("All is well.\n")
    assert not any(PASSWORD in process.output() for process in services.processes)
