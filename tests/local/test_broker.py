import signal
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from stream_topcat.errors import TopcatError
from stream_topcat.local import jars
from stream_topcat.local.broker import Broker
from stream_topcat.local.process import LOOPBACK, free_port
from stream_topcat.local.services import start_command
from stream_topcat.settings import Settings
from tests.support import alive, run_cli, wait_until


@pytest.fixture
def empty_site(tmp_path):
    with HTTPServer((LOOPBACK, 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_records_survive_a_kill_and_no_process_is_left(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    folder = tmp_path / "dätä, with spaces"

    def serve():
        port = free_port()
        command = start_command(
            Settings(), tmp_path / "log", "broker", "--port", str(port), "--data-dir", str(folder)
        )
        wait_until(lambda: "ready" in command.output() or command.poll(), command.output, timeout=200)
        family = psutil.Process(command.pid).children(recursive=True)
        assert any(process.name() == "java" for process in family)
        return command, family, {"bootstrap.servers": f"{LOOPBACK}:{port}"}

    command, family, client = serve()
    listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert set(listening) == {LOOPBACK}
    with pytest.raises(TopcatError, match="another broker is using"):
        Broker(folder).start()
    admin = AdminClient(client)
    admin.create_topics([NewTopic("kept", 1)])["kept"].result()
    producer = Producer(client)
    producer.produce("kept", b"still here")
    assert producer.flush(60) == 0
    del admin, producer
    command.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(alive, family)), "the broker to die with its parent")
    command.stop()

    command, family, client = serve()
    consumer = Consumer(client | {"group.id": "reader"})
    consumer.assign([TopicPartition("kept", 0, 0)])
    assert consumer.poll(60).value() == b"still here"
    consumer.close()
    command.terminate()
    assert command.wait(60) == 0
    assert not any(map(alive, family))
    command.stop()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        result = run_cli("broker", "--port", port, "--data-dir", tmp_path, check=False)
    assert result.exit_code == 1
    assert f"port {port} is taken" in result.stderr


def test_a_failed_download_gives_the_alternatives_and_caches_nothing(tmp_path, monkeypatch, empty_site):
    monkeypatch.setattr(jars.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("TOPCAT_MAVEN_URL", f"http://user:secret@{empty_site}")
    result = run_cli("broker", "--port", 0, "--data-dir", tmp_path / "data", check=False)
    assert result.exit_code == 1
    assert "cannot download Apache Kafka" in result.stderr
    assert "TOPCAT_BOOTSTRAP_SERVERS" in result.stderr
    assert "secret" not in result.output
    assert not list((tmp_path / "cache").iterdir())
