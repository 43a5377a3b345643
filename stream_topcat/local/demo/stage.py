"""The demo's broker, replica and desk, and what has come back from them."""

import math
import secrets
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from pydantic import SecretStr

from stream_topcat.errors import TopcatError
from stream_topcat.local.broker import Broker
from stream_topcat.local.demo.screen import Screen
from stream_topcat.local.process import LOOPBACK, Child, free_port
from stream_topcat.local.services import fetch, forget_variables, read_metrics, start_command
from stream_topcat.records import Event, Status
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import Prediction, ReviewTask

_SAMPLES = 6
_STALL_SECONDS = 600
_SWEEP_RATE = 100_000


class Stage:
    """Everything that it starts ends with `running`, and its files are deleted."""

    def __init__(self, running: ExitStack, screen: Screen) -> None:
        self._running, self._screen = running, screen
        self._folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="topcat-demo-")))
        self._services: dict[str, Child] = {}
        self._desk_token = secrets.token_urlsafe(24)
        self._readers: list[Reader] = []
        self._latest: deque[Prediction] = deque(maxlen=_SAMPLES)
        self.predictions: dict[bytes, Prediction] = {}
        self.tasks: dict[bytes, ReviewTask] = {}
        self.statuses: Counter[Status] = Counter()

    def start(self) -> None:
        """Returns once a replica is ready."""
        compiler = Child([sys.executable, "-m", "stream_topcat.local.kernels"], self._folder / "kernels.log")
        self._running.callback(compiler.stop, 0)
        self._screen.progress("starting Kafka")
        kafka = self._running.enter_context(Broker(self._folder / "kafka"))
        self._running.callback(kafka.kill)  # nothing is kept, so a clean stop would only take time
        self._screen.say(f"Apache Kafka is listening on {kafka.bootstrap_servers}.")
        self._connect(kafka.bootstrap_servers)
        if "Compiling" in compiler.output():
            self._screen.say("Compiling the model's kernels. This happens once, and takes about a minute.")
            self.until(lambda: compiler.poll() is not None, lambda: "compiling")
        self._serve("run", self._metrics_port)
        self._screen.say(
            f"A replica is ready, with metrics at http://{LOOPBACK}:{self._metrics_port}/metrics."
        )

    def serve_desk(self) -> str:
        """Returns the link that signs an editor in, once the desk has caught up."""
        self._serve("desk", self.settings.desk_port)
        return f"http://{LOOPBACK}:{self.settings.desk_port}/sign-in?token={self._desk_token}"

    def teach(self, events: Iterable[Event]) -> None:
        """Append to the label log, and wait until the replica has applied it to every stored offer."""
        end = self.publisher.publish(events).offset + 1
        self.until(
            lambda: self.metric("topcat_model_version") >= end,
            lambda: f"learning: {self.metric('topcat_model_version'):,.0f} of {end:,} records",
        )
        self.until(lambda: not self.metric("topcat_sweeping"), self.counts)
        self.read_to_end()

    def read_to_end(self) -> None:
        for reader in self._readers:
            reader.mark_end()
        self.until(lambda: all(reader.caught_up for reader in self._readers), self.counts)

    def until(
        self, done: Callable[[], bool], doing: Callable[[], str], note: Callable[[], str] = str
    ) -> None:
        """Follow the topics, showing `doing` and `note`. Gives up if `doing` stays the same for long."""
        line, changed_at = "", time.monotonic()
        while not done():
            self.follow()
            if line != (line := doing()):
                changed_at = time.monotonic()
            elif time.monotonic() - changed_at > _STALL_SECONDS:
                raise TopcatError(f"the demo is stuck at: {line}")
            self.show("; ".join(filter(None, (line, note()))))

    def show(self, line: str) -> None:
        self._screen.progress(line, self._latest)

    def follow(self) -> None:
        """Read what has arrived, waiting a moment if nothing has."""
        for name, child in self._services.items():
            if child.poll() is not None:
                raise TopcatError(f"`stream-topcat {name}` stopped. Its log ends:\n{child.last_words()}")
        codec, (predictions, review) = self.publisher.codec, self._readers
        for message in predictions.poll(5_000, 0.05):
            self._note(message.key() or b"", codec.prediction(message))
        for message in review.poll(5_000, 0):
            if task := codec.review_task(message):
                self.tasks[message.key() or b""] = task
            else:
                self.tasks.pop(message.key() or b"", None)

    def counts(self) -> str:
        shares = ", ".join(f"{self.statuses[s]:,} {s}" for s in (Status.AUTO, Status.REVIEW, Status.EDITOR))
        return f"{len(self.predictions):,} offers: {shares}"

    def metric(self, name: str) -> float:
        """NaN if the replica does not answer."""
        return read_metrics(self._metrics_port).get(name, math.nan)

    def _connect(self, bootstrap_servers: str) -> None:
        forget_variables()
        self._metrics_port = free_port()
        self.settings = Settings(
            bootstrap_servers=bootstrap_servers,
            state_dir=self._folder / "state",
            partitions=2,
            timeout_seconds=60,  # a first run compiles on every core
            sweep_rate=_SWEEP_RATE,
            http_port=self._metrics_port,
            desk_token=SecretStr(self._desk_token),
            desk_port=_usual_port(Settings.model_fields["desk_port"].default),
        )
        ensure_topics(self.settings)
        enter, topics = self._running.enter_context, self.settings.topics
        self.publisher = enter(Publisher(self.settings))
        self._readers = [enter(Reader(self.settings, name)) for name in (topics.predictions, topics.review)]

    def _serve(self, command: str, port: int) -> None:
        child = start_command(self.settings, self._folder / f"{command}.log", command)
        self._services[command] = child
        self._running.callback(child.stop, 0)
        self.until(lambda: bool(fetch(port, "/readyz")), lambda: f"starting `stream-topcat {command}`")

    def _note(self, key: bytes, prediction: Prediction | None) -> None:
        if earlier := self.predictions.pop(key, None):
            self.statuses[earlier.answer.status] -= 1
        if prediction:
            self.predictions[key] = prediction
            self.statuses[prediction.answer.status] += 1
            self._latest.append(prediction)


def _usual_port(port: int) -> int:
    try:
        return free_port(port)
    except OSError:
        return free_port()
