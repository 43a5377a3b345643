"""One Apache Kafka node in KRaft mode, on loopback."""

import base64
import fcntl
import socket
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from stream_topcat.errors import TopcatError
from stream_topcat.local.jars import java_command
from stream_topcat.local.process import LOOPBACK, Child, free_port

_START_SECONDS = 180
_CONFIG = "server.properties"

_JAVA_OPTIONS = (
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler would take a core from the replica for minutes
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "--enable-native-access=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    "-Djava.io.tmpdir=.",  # compression libraries unpack themselves there, and stay after a kill
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)

_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "log.dirs": "topics",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",  # a topic made by accident would have the wrong retention
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
    "log.index.size.max.bytes": str(1 << 20),
    "num.network.threads": "2",
    "num.io.threads": "4",
}


class Broker:
    """Keeps its topics in `data_dir`, and can be started again after `stop` or `kill`.

    Port 0 picks a free one. `extra_listeners` maps a protocol, such as `SASL_PLAINTEXT`, to its port.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int = 0,
        extra_properties: Mapping[str, str] | None = None,
        extra_listeners: Mapping[str, int] | None = None,
    ) -> None:
        self.data_dir = data_dir
        self.port = port or free_port()
        self.bootstrap_servers = f"{LOOPBACK}:{self.port}"
        self._listeners = {"PLAINTEXT": self.port, **(extra_listeners or {})}
        self._extra_properties = dict(extra_properties or {})
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once the broker answers clients."""
        with ExitStack() as running:
            self._claim(running)
            self._write_config()
            if not (self.data_dir / "topics" / "meta.properties").exists():
                self._format()
            self._process = self._java("kafka.Kafka", _CONFIG)
            running.callback(self._process.stop)
            self._await_answer()
            self._running = running.pop_all()

    def stop(self) -> None:
        self._running.close()

    def kill(self) -> None:
        """Stop as a crash would."""
        self._process.kill()
        self.stop()

    def wait(self) -> None:
        """Block while the broker runs, and raise `TopcatError` if it ends by itself."""
        self._process.wait()
        raise _failure("stopped", self._process)

    def _claim(self, running: ExitStack) -> None:
        self.data_dir.mkdir(parents=True, exist_ok=True)
        lock = running.enter_context((self.data_dir / "broker.lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TopcatError(f"another broker is using {self.data_dir}; choose another --data-dir") from None
        try:
            free_port(self.port)
        except OSError:
            raise TopcatError(f"port {self.port} is taken or not allowed; choose another --port") from None

    def _write_config(self) -> None:
        controller = f"{LOOPBACK}:{free_port()}"
        listeners = ",".join(f"{name}://{LOOPBACK}:{port}" for name, port in self._listeners.items())
        protocols = ",".join(f"{name}:{name}" for name in self._listeners)
        properties = _PROPERTIES | {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{controller}",
            **self._extra_properties,
        }
        (self.data_dir / _CONFIG).write_text("".join(f"{k}={v}\n" for k, v in properties.items()))

    def _format(self) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = self._java("kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c", _CONFIG)
        try:
            if tool.wait():
                raise _failure("could not format its folder", tool)
        finally:
            tool.stop()

    def _java(self, *arguments: str) -> Child:
        command = [*java_command(), *_JAVA_OPTIONS, *arguments]
        return Child(command, self.data_dir / "broker.log", cwd=self.data_dir)

    def _await_answer(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._listens():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise _failure("did not start", self._process)
            time.sleep(0.05)

    def _listens(self) -> bool:
        """Kafka opens its port as the last step of starting."""
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


def _failure(what: str, process: Child) -> TopcatError:
    lines = [line for line in process.output().splitlines() if not line.startswith("\t")]  # no Java stacks
    return TopcatError(f"the broker {what}. Its log, {process.log}, ends:\n" + "\n".join(lines[-5:]))
