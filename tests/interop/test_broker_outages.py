"""A broker that freezes for long, or comes back at another address."""

import pytest

from stream_topcat.local.broker import Broker
from stream_topcat.local.process import LOOPBACK, free_port
from stream_topcat.local.services import fetch, read_metrics
from stream_topcat.settings import Settings
from tests.support.brokers import pause
from tests.support.services import Services

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def own_broker(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        yield broker
        broker.kill()


@pytest.fixture
def spare_port():
    return free_port()


@pytest.fixture
def settings(own_broker, spare_port, tmp_path):
    servers = f"{own_broker.bootstrap_servers},{LOOPBACK}:{spare_port}"
    return Settings(
        bootstrap_servers=servers, state_dir=tmp_path / "state", audit_rate=0, max_poll_seconds=20
    )


def test_work_resumes_after_every_pause(own_broker, settings, start):
    services = Services(settings, start)
    for seconds in (13, 10, 25, 14, 40):
        pause(own_broker, seconds)
        services.assert_at_work()


def test_an_idle_replica_fails_its_checks_while_the_broker_is_gone_and_finds_it_on_another_port(
    own_broker, spare_port, settings, start
):
    services = Services(settings, start)
    services.assert_at_work()
    [port] = services.ports
    own_broker.stop()
    services.wait_until(lambda: not fetch(port, "/healthz"))
    assert read_metrics(port)["topcat_ready"] == 0
    with Broker(own_broker.data_dir, spare_port) as moved:
        services.assert_at_work()
        assert fetch(port, "/healthz")
        moved.kill()
