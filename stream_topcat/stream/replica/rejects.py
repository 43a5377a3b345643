"""When a partition should pause because most of its records are rejected."""

from collections import Counter
from collections.abc import Iterable

_FIRST_ALLOWANCE = 200


class RejectCircuitBreaker:
    """Judges a partition's records a stretch at a time.

    The store with the most rejects is left out of the count, so one store alone never causes a pause.
    The allowance doubles after each pause, so good records behind any amount of rubbish are reached.
    """

    def __init__(self) -> None:
        self._allowance = _FIRST_ALLOWANCE
        self._accepted = 0
        self._rejected: Counter[bytes | None] = Counter()

    def judge(self, accepted: int, rejected_keys: Iterable[bytes | None]) -> str:
        """Count some more records, and return why to pause now, if at all."""
        self._accepted += accepted
        self._rejected.update(
            key.partition(b"/")[0] if key and b"/" in key else None for key in rejected_keys
        )
        worst = max((count for store, count in self._rejected.items() if store is not None), default=0)
        rejected, reason = self._rejected.total() - worst, ""
        if rejected + self._accepted < self._allowance:
            return reason
        if rejected > self._accepted:
            total = self._rejected.total()
            reason = f"{total:,} of the last {total + self._accepted:,} records were rejected"
        self._allowance = 2 * max(self._allowance, rejected) if reason else _FIRST_ALLOWANCE
        self._accepted = 0
        self._rejected.clear()
        return reason
