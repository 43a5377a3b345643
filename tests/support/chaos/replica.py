"""`stream-topcat run`, with a trap that lands a signal at an exact moment of a transaction.

Usage: python -m tests.support.chaos.replica TRAP_FILE [--no-transactions]

When the trap file appears, holding a moment and a signal's number, the next transaction that forwards or
rejects a record removes the file and sends its own process that signal.
"""

import faulthandler
import os
import signal
import sys
from pathlib import Path

from stream_topcat.errors import TopcatError
from stream_topcat.logs import configure_logs
from stream_topcat.settings import load_settings
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.replica import run
from stream_topcat.stream.replica.outbox import Outbox


class TrappedProducer:
    """With `plain`, records bypass the transaction, which leaves the usual at-least-once consumer."""

    def __init__(self, producer, plain, topics, trap):
        self._producer, self._trap = producer, trap
        self._writer = producer if plain is None else plain
        self._telling = {topics.offers, topics.dead_letters}
        self._written = set()

    def __getattr__(self, name):
        return getattr(self._producer, name)

    def begin_transaction(self):
        self._written.clear()
        self._producer.begin_transaction()

    def produce(self, topic, *arguments, **options):
        self._written.add(topic)
        self._writer.produce(topic, *arguments, **options)

    def send_offsets_to_transaction(self, *arguments):
        if self._writer is not self._producer:
            self._writer.flush()
        self._reach("records")
        self._producer.send_offsets_to_transaction(*arguments)
        self._reach("offsets")

    def commit_transaction(self, *arguments):
        self._producer.commit_transaction(*arguments)
        self._reach("commit")

    def _reach(self, moment):
        if self._written & self._telling and self._trap.exists():
            wanted, number = self._trap.read_text().split()
            if wanted == moment:
                self._writer.flush(10)
                self._trap.unlink()
                os.kill(os.getpid(), int(number))


class TrappedOutbox(Outbox):
    def _new_producer(self):
        plain = clients.producer(self._settings) if "--no-transactions" in sys.argv else None
        return TrappedProducer(super()._new_producer(), plain, self._settings.topics, Path(sys.argv[1]))


if __name__ == "__main__":
    faulthandler.register(signal.SIGUSR1)  # so that a run that hangs can log where
    configure_logs()
    try:
        run(load_settings(), outbox=TrappedOutbox)
    except TopcatError as error:
        sys.exit(str(error))
