"""`python -m tests.support.faulty_replica FILE`: a replica whose transactions stall while FILE exists."""

import sys
import time
from pathlib import Path

from stream_topcat.logs import configure_logs
from stream_topcat.settings import load_settings
from stream_topcat.stream.replica import run
from stream_topcat.stream.replica.outbox import Outbox


def interrupted(interrupt):
    """An outbox that calls `interrupt()` in each transaction, after its records and before its offsets."""

    class Interrupted(Outbox):
        def commit(self, records, offsets, group):
            def then_interrupt():
                yield from records
                self._producer.flush()
                interrupt()

            return super().commit(then_interrupt(), offsets, group)

    return Interrupted


def _stall(flag):
    while Path(flag).exists():
        time.sleep(0.05)


if __name__ == "__main__":
    configure_logs()
    run(load_settings(), interrupted(lambda: _stall(sys.argv[1])))
