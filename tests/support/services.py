"""A replica and a desk as processes, and proof that they are at work."""

from stream_topcat.local.process import free_port
from stream_topcat.local.services import fetch, read_metrics
from stream_topcat.records import Status
from tests.support import wait_until
from tests.support.replicas import HOSES, label, offer
from tests.support.wire import predictions_in, publish


class Services:
    """`start` is the fixture of that name."""

    def __init__(self, settings, start, replicas=1):
        self._settings, self._rounds = settings, 0
        self.ports, self.desk_port, self.processes = [free_port() for _ in range(replicas)], free_port(), []
        for port in self.ports:
            self.processes.append(start("run", http_port=port))
            self.wait_until(lambda port=port: fetch(port, "/readyz"))
        self.processes.append(start("desk", desk_port=self.desk_port))
        self.wait_until(lambda: fetch(self.desk_port, "/readyz"))

    def wait_until(self, condition):
        """Fails at once if a process has ended."""

        def holds():
            assert not [process.last_words() for process in self.processes if process.poll() is not None]
            return condition()

        return wait_until(holds, condition, timeout=120, interval=0.3)

    def assert_at_work(self):
        """A new offer reaches the desk as a task, and its label is published and closes the task."""
        self._rounds += 1
        item, before = offer(f"probe-{self._rounds}", f"zzyzx{'q' * self._rounds}"), self._open_tasks()
        publish(self._settings, item)
        self.wait_until(lambda: self._open_tasks() == before + 1)
        publish(self._settings, label(item, HOSES))
        self.wait_until(lambda: predictions_in(self._settings)[item.offer_id].answer.status == Status.EDITOR)
        self.wait_until(lambda: self._open_tasks() == before and not self._desk("lag"))
        self.wait_until(lambda: all(fetch(port, "/readyz") for port in [*self.ports, self.desk_port]))

    def _open_tasks(self):
        return self._desk("open_tasks")

    def _desk(self, name):
        return read_metrics(self.desk_port)[f"topcat_desk_{name}"]
