"""A replica as a process: its place on the host, and how it stops."""

import fcntl
import hashlib
import itertools
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import structlog

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings

log = structlog.get_logger()


class Place(NamedTuple):
    id: str
    """Unique in the cluster, and the same after a restart."""
    folder: Path


@contextmanager
def claim_place(settings: Settings) -> Iterator[Place]:
    """Lock the folder of `replica_id`, or else the first one that no running replica has."""
    for name in [settings.replica_id] if settings.replica_id else map(str, itertools.count()):
        folder = settings.state_dir / f"replica-{name}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a+b") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            # The host's name and the path alone would not tell two containers on the host's network apart.
            if not lock.tell():
                lock.write(os.urandom(16).hex().encode())
            lock.seek(0)
            token = hashlib.sha256(lock.read(32) + os.fsencode(folder.resolve())).hexdigest()[:12]
            yield Place(settings.replica_id or f"{socket.gethostname()}-{token}", folder)
            return
    raise TopcatError(f"the replica {settings.replica_id} is running already; choose another replica_id")


def stop_on_signals(grace_seconds: float) -> threading.Event:
    """SIGTERM or Ctrl-C sets the event, and ends the process if it is still there after the grace time.

    A thread keeps the deadline, since Python runs no signal handler while a Kafka call blocks.
    """
    stopping = threading.Event()
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)

    def watch() -> None:
        os.read(signals, 1)
        stopping.set()
        log.info("stopping")
        time.sleep(grace_seconds)
        log.error("could not stop cleanly in time; uncommitted work will be redone", seconds=grace_seconds)
        os._exit(1)

    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=watch, daemon=True).start()
    return stopping
