"""A figure that takes a pass over a topic or the catalogue, and is therefore kept for a while."""

import threading
import time
from collections.abc import Callable

KEPT_FOR = 10
"""Times as long as it took to work out, so that it takes a tenth of a core at most."""
CHEAP_SECONDS = 2
"""One that takes less is always fresh."""


class SlowFigure[T]:
    """Thread-safe. Those who ask at the same time wait for one pass."""

    def __init__(self, work_out: Callable[[], T]) -> None:
        self._work_out, self._lock = work_out, threading.Lock()
        self._kept: tuple[object, T] | None = None
        self._expires = 0.0

    def get(self, key: object = None) -> T:
        """A figure that was worked out under another `key` is not reused."""
        with self._lock:
            started = time.monotonic()
            if self._kept is None or self._kept[0] != key or started >= self._expires:
                self._kept = key, self._work_out()
                took = time.monotonic() - started
                self._expires = started + KEPT_FOR * took if took > CHEAP_SECONDS else 0.0
            return self._kept[1]
