"""Child processes that never outlive their parent."""

import contextlib
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"

# Its input ends when the parent dies, by whatever signal. It then kills its process group.
_WATCHDOG = "import os; os.read(0, 1); os.killpg(0, 9)"


class Child(subprocess.Popen[bytes]):
    """A process that writes to `log` and is killed when this one dies.

    It has a process group of its own, so Ctrl-C reaches only the parent, which stops its children in order.
    """

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log
        self._watchdog = subprocess.Popen(
            [sys.executable, "-ISc", _WATCHDOG], stdin=subprocess.PIPE, process_group=0
        )
        with log.open("wb") as output:
            super().__init__(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                process_group=self._watchdog.pid,
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def last_words(self, lines: int = 12) -> str:
        return "\n".join(self.output().splitlines()[-lines:])

    def stop(self, grace_seconds: float = 30) -> int:
        """Send SIGTERM, then SIGKILL after the grace time. Returns the exit status."""
        try:
            self.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.send_signal(signal.SIGCONT)
                self.wait(grace_seconds)
        finally:
            self._watchdog.communicate()
        return self.wait()


def free_port(wanted: int = 0) -> int:
    """`wanted` if nothing listens on it, or any free port for 0. Raises `OSError` if it is taken."""
    with socket.create_server((LOOPBACK, wanted)) as probe:
        return int(probe.getsockname()[1])


def interrupt_on_signals() -> None:
    """Make SIGTERM and a closed terminal act like Ctrl-C, so that `with` blocks stop their children."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
