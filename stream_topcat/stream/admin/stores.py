"""What the topics hold of each store."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from stream_topcat.errors import Refused
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.predictions import Advance, live_columns
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.wire.envelope import split_key


@dataclass
class StoreFacts:
    statuses: Counter[str] = field(default_factory=Counter)
    """Its live offers."""
    last_change: int = 0
    """The latest time at which one of those was added or changed."""
    dead_letters: int = 0


def store_facts(settings: Settings, advance: Advance) -> dict[str, StoreFacts]:
    stores = defaultdict[str, StoreFacts](StoreFacts)
    names = ("store", "status", "updated_at")
    for columns in live_columns(settings, names, advance):
        for store, status, updated_at in zip(*columns.values(), strict=True):
            facts = stores[store]
            facts.statuses[status] += 1
            facts.last_change = max(facts.last_change, updated_at or 0)
    for store, count in dead_letter_counts(settings).items():
        stores[store].dead_letters = count
    return stores


def dead_letter_counts(settings: Settings) -> Counter[str]:
    """By store."""
    counts = Counter[str]()
    for message in read_all(settings, settings.topics.dead_letters):
        with suppress(Refused):  # its key names no store
            counts[split_key(message.key() or b"")[0]] += 1
    return counts
