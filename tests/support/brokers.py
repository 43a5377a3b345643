"""Brokers that a test may freeze or kill: one alone, or three with SASL over TLS."""

import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from stream_topcat.local.broker import Broker
from stream_topcat.local.process import LOOPBACK, free_port

USER, PASSWORD = "topcat", "correct-horse-battery"
_CLUSTER_ID = "dG9wY2F0LWludGVyb3AtMQ"


def pause(broker, seconds):
    """Freezes its process. From about ten seconds on, it then finds that it has lost all leaderships."""
    broker._process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        broker._process.send_signal(signal.SIGCONT)


class _Node(Broker):
    def _format(self):
        tool = self._java("kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", "server.properties")
        assert tool.wait() == 0, tool.last_words()
        tool.stop()


@contextmanager
def secured_cluster(folder):
    """Yields three brokers by their ids, and the settings that reach them with SASL over TLS."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -addext subjectAltName=IP:{LOOPBACK}"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
    ports = {node: [free_port() for _ in range(3)] for node in (1, 2, 3)}
    shared = {
        "controller.quorum.voters": ",".join(f"{node}@{LOOPBACK}:{own[2]}" for node, own in ports.items()),
        "offsets.topic.replication.factor": "3",
        "transaction.state.log.replication.factor": "3",
        "transaction.state.log.min.isr": "2",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "keystore.pem"),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
    }
    brokers = {}
    for node, (plain, secure, controller) in ports.items():
        listeners = {"PLAINTEXT": plain, "SASL_SSL": secure, "CONTROLLER": controller}
        own = {
            "node.id": str(node),
            "listeners": ",".join(f"{n}://{LOOPBACK}:{p}" for n, p in listeners.items()),
        }
        brokers[node] = _Node(folder / f"broker-{node}", plain, shared | own, {"SASL_SSL": secure})
    login = {"sasl.mechanism": "PLAIN", "sasl.username": USER, "sasl.password": PASSWORD}
    access = {
        "bootstrap_servers": ",".join(f"{LOOPBACK}:{own[1]}" for own in ports.values()),
        "kafka": {"security.protocol": "SASL_SSL", "ssl.ca.location": str(certificate), **login},
    }
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        for broker in brokers.values():
            stack.callback(lambda broker=broker: hasattr(broker, "_process") and broker.kill())
        list(pool.map(Broker.start, brokers.values()))  # together, as each waits for a quorum
        yield brokers, access
