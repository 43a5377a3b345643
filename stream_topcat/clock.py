"""The wall clock, for the edges. The model and `decide` are given the time."""

import time

DAY_MS = 86_400_000


def now() -> int:
    """Milliseconds since 1970."""
    return time.time_ns() // 1_000_000
