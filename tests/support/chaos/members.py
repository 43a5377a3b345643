"""A replica's process, and what can be done to it."""

import contextlib
import http.client
import os
import shutil
import signal
import sys
import time
from pathlib import Path

from stream_topcat.local.process import LOOPBACK, Child
from stream_topcat.local.services import read_metrics, variables

MOMENTS = ("records", "offsets", "commit")
"""A trap springs just after a transaction has sent these."""

_ROOT = Path(__file__).parents[3]


class Member:
    """It has a state folder of its own, as on a host of its own."""

    def __init__(self, settings, folder, transactions):
        self.name, self._folder = folder.name, folder
        self._state, self._trap = folder / "state", folder / "trap"
        own = {"TOPCAT_STATE_DIR": str(self._state), "TOPCAT_HTTP_PORT": "0"}
        self._variables = {k: v for k, v in os.environ.items() if not k.startswith("TOPCAT_")}
        self._variables |= variables(settings) | own
        self._arguments = [self._trap] if transactions else [self._trap, "--no-transactions"]
        self.process, self.starts = None, 0
        self._wakes_at = None
        folder.mkdir(parents=True)

    def start(self):
        self.starts += 1
        for stale in self._state.glob("*/port"):
            stale.unlink()
        command = [sys.executable, "-m", "tests.support.chaos.replica", *self._arguments]
        self.process = Child(command, self._folder / f"{self.starts}.log", env=self._variables, cwd=_ROOT)

    def stop(self, grace_seconds=30):
        process, self.process, self._wakes_at = self.process, None, None
        return process.stop(grace_seconds) if process else 0

    def kill(self):
        self.process.kill()
        self.stop()

    def wake_after(self, seconds):
        self._wakes_at = time.monotonic() + seconds

    def wake_if_due(self):
        if self._wakes_at and time.monotonic() > self._wakes_at:
            self.process.send_signal(signal.SIGCONT)
            self._wakes_at = None

    def log_stack(self):
        if self.process:
            self.process.send_signal(signal.SIGUSR1)

    def set_trap(self, moment, number):
        (draft := self._trap.with_suffix(".draft")).write_text(f"{moment} {int(number)}")
        draft.replace(self._trap)

    @property
    def trapped(self):
        return not self._trap.exists()

    @property
    def ready(self):
        if self._wakes_at:
            return False
        with contextlib.suppress(OSError, StopIteration, ValueError, http.client.HTTPException):
            port = int(next(self._state.glob("*/port")).read_text())
            with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=1)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
        return False

    @property
    def model_version(self):
        with contextlib.suppress(OSError, StopIteration, ValueError):
            if not self._wakes_at:
                port = int(next(self._state.glob("*/port")).read_text())
                return read_metrics(port).get("topcat_model_version", -1)
        return -1

    def wipe(self):
        shutil.rmtree(self._state)

    def damage(self, chance):
        """Cut, scribble on or remove about a third of the files of its offer caches and snapshot."""
        files = [path for path in sorted(self._state.rglob("*")) if path.is_file() and path.stat().st_size]
        for path in chance.sample(files, (len(files) + 2) // 3):
            data = path.read_bytes()
            at = chance.randrange(len(data))
            scribbled = data[:at] + chance.randbytes(16) + data[at + 16 :]
            if (damaged := chance.choice([data[:at], scribbled, scribbled, None])) is None:
                path.unlink()
            else:
                path.write_bytes(damaged)
