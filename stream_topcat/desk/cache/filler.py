"""A process that fills the cache's listings on another core, while the desk's own learns the label log."""

import multiprocessing
import os
import signal
import sqlite3
from contextlib import suppress
from pathlib import Path

from stream_topcat.desk.cache.database import Database
from stream_topcat.desk.cache.listings import Listings
from stream_topcat.desk.cache.mirror import TopicMirror
from stream_topcat.errors import TopcatError
from stream_topcat.logs import configure_logs
from stream_topcat.settings import Settings
from stream_topcat.stream.wire.codec import Codec

WORTH_RECORDS = 20_000
"""With fewer labels or predictions to read, a second process would take longer to start than it saves."""


class Filler:
    """Its progress is in the cache, so however it ends, a new mirror of the topic can go on from there."""

    def __init__(self, settings: Settings, cache: Path) -> None:
        self._process = multiprocessing.get_context("spawn").Process(
            target=_fill, args=(settings, cache), daemon=True
        )
        self._process.start()

    @staticmethod
    def pays(labels: int, predictions: int) -> bool:
        return min(labels, predictions) >= WORTH_RECORDS and (os.process_cpu_count() or 1) > 1

    @property
    def done(self) -> bool:
        return not self._process.is_alive()

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _fill(settings: Settings, cache: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the desk gets it too, and ends this process
    configure_logs(settings.log_level)
    database, desk = Database(cache), multiprocessing.parent_process()
    listings = Listings(database)
    with (
        suppress(TopcatError, sqlite3.DatabaseError),  # the desk meets the same fault, and reports it
        TopicMirror(settings, settings.topics.predictions, Codec(settings).prediction, database) as mirror,
    ):
        while not (mirror.caught_up or mirror.stalled):
            changes = mirror.changes(timeout=0.1)
            if not (desk and desk.is_alive()):
                return
            with database.connection:
                listings.store(changes)
                mirror.note_position()
