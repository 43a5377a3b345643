"""Kafka clients, configured from the settings.

Later layers win: our defaults, the caller's `defaults`, the user's `kafka`, the promises, the caller's `own`.
"""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.settings.cluster import PROMISED
from stream_topcat.stream.kafka.support import client_fault, login_fault

type Config = Mapping[str, Any]

_SECRET = re.compile(r"password|passphrase|secret|\.pem$|jaas|oauthbearer\.config")
_COMMON = {
    "client.id": "stream-topcat",
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
    # After an outage, the default drops the known brokers but keeps the group's coordinator cached.
    # `send_offsets_to_transaction` then waits for that one past any timeout (librdkafka issue 5511).
    "metadata.recovery.strategy": "none",
}
_PRODUCER = {"compression.type": "lz4", "linger.ms": 5}
_CONSUMER = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100, "fetch.error.backoff.ms": 100}

log = structlog.get_logger()


def producer(settings: Settings, own: Config | None = None, defaults: Config | None = None) -> Producer:
    return _client(Producer, settings, {**_PRODUCER, **(defaults or {})}, own or {})


def consumer(settings: Settings, own: Config | None = None, defaults: Config | None = None) -> Consumer:
    own = {"group.id": settings.group, "auto.offset.reset": "earliest", **(own or {})}
    return _client(Consumer, settings, {**_CONSUMER, **(defaults or {})}, own)


def admin(settings: Settings, own: Config | None = None) -> AdminClient:
    """Its logs are at debug level, since whoever asks it a question reports the failure."""
    own = {"logger": _Log(settings, quiet=True), "enable.idempotence": False, **(own or {})}
    return _client(AdminClient, settings, {}, own)


def onlooker(settings: Settings, group: str) -> Consumer:
    """A consumer that only asks for the group's offsets. It does not wait for open transactions to end."""
    own = {"group.id": group, "isolation.level": "read_uncommitted", "logger": _Log(settings, quiet=True)}
    return consumer(settings, own)


def discard(consumer: Consumer) -> None:
    """Close a consumer without waiting: one that is stuck may take long over it."""
    threading.Thread(target=consumer.close, name="closing-consumer", daemon=True).start()


def without_secrets(text: str, settings: Settings) -> str:
    for name, value in settings.kafka.items():
        if _SECRET.search(name) and value:
            text = text.replace(value.get_secret_value(), "[hidden]")
    return text


def _client[Client](
    make: Callable[[dict[str, Any]], Client], settings: Settings, defaults: Config, own: Config
) -> Client:
    if fault := login_fault(settings):
        raise TopcatError(f"wrong setting: kafka: {fault}")
    users = {name: value.get_secret_value() for name, value in settings.kafka.items()}
    fixed = {"bootstrap.servers": settings.bootstrap_servers, "logger": _Log(settings), **PROMISED}
    try:
        return make({**_COMMON, **defaults, **users, **fixed, **own})
    except (KafkaException, TypeError, ValueError) as error:
        cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
        raise TopcatError(f"wrong setting: kafka: {without_secrets(client_fault(cause), settings)}") from None


class _Log:
    """Takes the place of a `logging.Logger` for librdkafka."""

    def __init__(self, settings: Settings, quiet: bool = False) -> None:
        self._settings = settings
        self._quiet = quiet

    def log(self, level: int, template: str, *arguments: Any) -> None:
        line = template % arguments
        if line.startswith("CONFWARN") and "will be ignored by this" in line:
            return  # one table serves producers and consumers
        routine = self._quiet or level < logging.WARNING or "Coordinator load in progress" in line
        write = log.debug if routine else log.warning
        write("kafka client", detail=without_secrets(line, self._settings))
