"""One pause of a broker of its own. tests/interop/ has the long ones."""

import pytest

from stream_topcat.local.broker import Broker
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support.brokers import pause
from tests.support.services import Services


@pytest.fixture
def own_broker(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        yield broker
        broker.kill()


@pytest.fixture
def settings(own_broker, tmp_path):
    return Settings(
        bootstrap_servers=own_broker.bootstrap_servers, state_dir=tmp_path / "state", partitions=2
    )


@pytest.mark.slow
def test_a_decision_is_published_after_the_broker_was_frozen(own_broker, settings, start):
    ensure_topics(settings)  # so the replica asks for its group's offsets before any coordinator is ready
    services = Services(settings, start)
    pause(own_broker, 13)
    services.assert_at_work()
