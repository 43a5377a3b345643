"""A replica as a process: its identity on the host, and how it stops."""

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
from stream_topcat.stream.replica.state_folder import folder_faults, make_private_folder

log = structlog.get_logger()


class ReplicaIdentity(NamedTuple):
    id: str
    """Unique in the cluster, and the same after a restart."""
    folder: Path


@contextmanager
def claim_identity(settings: Settings) -> Iterator[ReplicaIdentity]:
    """Lock the folder of `replica_id`, or else the first one that no running replica has."""
    for name in [settings.replica_id] if settings.replica_id else map(str, itertools.count()):
        folder = settings.state_dir / f"replica-{name}"
        for fault in folder_faults(folder):
            raise TopcatError(fault)
        make_private_folder(folder)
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
            yield ReplicaIdentity(settings.replica_id or f"{socket.gethostname()}-{token}", folder)
            return
    raise TopcatError(f"the replica {settings.replica_id} is running already; choose another replica_id")


class Stop:
    """SIGTERM and Ctrl-C. A thread keeps the deadline: Python runs no handler while a Kafka call blocks."""

    def __init__(self) -> None:
        self.requested = False
        self.grace_seconds = 0.0
        """How long after a signal the process is ended. At zero, there is nothing to finish."""
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        os.read(self._signals, 1)
        self.requested = True
        log.info("stopping")
        if not self.grace_seconds:
            os._exit(0)
        time.sleep(self.grace_seconds)
        log.error("could not stop in time; uncommitted work will be redone", seconds=self.grace_seconds)
        os._exit(1)
