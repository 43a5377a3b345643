"""What a replica commits beside each input offset: for the partition's next owner, and for `status`."""

import json
from collections import Counter
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from stream_topcat.clock import DAY_MS

_STORES_KEPT, _STORE_CHARS = 10, 40
"""Kafka keeps 4,096 bytes with an offset."""


class Origin(BaseModel):
    """What a partition's answers were made from, and written to. An empty field is not known."""

    model_config = ConfigDict(frozen=True)

    partitions: int = 0
    labels_id: str = ""
    predictions_id: str = ""
    model_version: int = 0

    @classmethod
    def read(cls, text: str | bytes | None) -> Self:
        try:
            return cls.model_validate_json(text or "{}")
        except ValidationError:  # another tool may have set the offset
            return cls()

    def text(self) -> str:
        return json.dumps(self.model_dump(), ensure_ascii=False)


class OutdatedCounts(BaseModel):
    """The updates dropped since a time, and the stores with the most. Counting starts again after a day."""

    since: int = 0
    total: int = 0
    stores: dict[str, int] = {}

    def current(self, now: int) -> bool:
        return now - self.since < DAY_MS

    def plus(self, stores: Counter[str], now: int) -> OutdatedCounts:
        start = self if self.current(now) else OutdatedCounts(since=now)
        counts = Counter(start.stores)
        for store, count in stores.items():
            counts[store[:_STORE_CHARS]] += count
        most = dict(counts.most_common(_STORES_KEPT))
        return OutdatedCounts(since=start.since, total=start.total + stores.total(), stores=most)


class CommitNote(Origin):
    paused: str = ""
    """Why the partition is paused."""
    review_id: str = ""
    """The review topic that holds all of the partition's open tasks."""
    settings: dict[str, str] = {}
    """Those of its owner that shape answers."""
    outdated: OutdatedCounts = OutdatedCounts()

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
