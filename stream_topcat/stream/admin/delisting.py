"""Delisting what a whole feed lacks, or all of a store.

It is worked out here from the predictions, since no replica knows the whole of a store.
"""

import itertools
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from stream_topcat.errors import TopcatError
from stream_topcat.records import Offer, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.admin.predictions import Advance, live_records, store_part
from stream_topcat.stream.admin.sorted_table import Lookup, Pair, PairSpool, SortedTable
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.wire import bulk, framing
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import split_key
from stream_topcat.stream.wire.schemas import RecordType

_BATCH = 2_000
_LOOK_SECONDS = 0.1
_PATIENCE_TIMEOUTS = 8
"""Replicas may stand still for so many times `timeout_seconds`, as they do while they start."""
_DELETED = b""
_TAIL_BYTES = 2
"""What follows an offer's content if it has no time: a null, and the flag `deleted`."""


class Shortfall(NamedTuple):
    store: str
    absent: int
    live: int


class Comparison(NamedTuple):
    new: int
    changed: int
    unchanged: int
    deleted: int
    """The live offers that the feed itself marks as deleted."""
    shortfalls: list[Shortfall]
    """For each store, how many of its live offers the feed lacks."""

    @property
    def absent(self) -> int:
        return sum(shortfall.absent for shortfall in self.shortfalls)


class WholeFeed(ExitStack):
    """All that some stores sell, held on disk. Add the offers, `compare`, then send the records."""

    def __init__(self, settings: Settings, codec: Codec, started: int) -> None:
        super().__init__()
        self._settings, self._codec, self._started = settings, codec, started
        self._records, self._absent = (self.enter_context(PairSpool()) for _ in range(2))
        self._contents, self._kept = (self.enter_context(SortedTable()) for _ in range(2))
        self.stores: set[str] = set()

    def add(self, offers: Iterable[Offer]) -> None:
        """If `offers` raises an error, those before it have been added."""
        batch: list[Offer] = []
        try:
            for offer in offers:
                batch.append(offer)
                if len(batch) == _BATCH:
                    full, batch = batch, []
                    self._add(full)
        finally:
            self._add(batch)

    def keep(self, store: str, offer_id: str) -> None:
        """The store still sells this offer, though it cannot be sent."""
        self._kept.update([(offer_key(store, offer_id), b"")])

    def compare(self, advance: Advance) -> Comparison:
        """Waits until the replicas have answered all that was sent before."""
        await_replicas(self._settings)
        counts, live, absent = Counter[str](), Counter[bytes](), Counter[bytes]()
        self._absent.add(self._match(advance, counts, live, absent))
        shortfalls = [Shortfall(split_key(store + b"/")[0], n, live[store]) for store, n in absent.items()]
        return Comparison(
            counts["new"], counts["changed"], counts["unchanged"], counts["deleted"], shortfalls
        )

    def offers(self) -> Iterator[Outgoing]:
        topic = self._settings.topics.offers
        return (Outgoing(topic, key, value) for key, value in self._records.pairs())

    def deletes(self) -> Iterator[Outgoing]:
        """They bear the time at which the feed was started, so an update sent since then outranks them."""
        for key, _ in self._absent.pairs():
            store, offer_id = split_key(key)
            value = self._codec.encode(Offer("", store=store, offer_id=offer_id, deleted=True))
            yield Outgoing(self._settings.topics.offers, key, value, time=self._started)

    def _add(self, offers: list[Offer]) -> None:
        keys = [offer_key(offer.store, offer.offer_id) for offer in offers]
        values = list(map(self._codec.encode, offers))
        skip = len(self._codec.prefix(RecordType.OFFER))
        contents = (_content(offer, value[skip:]) for offer, value in zip(offers, values, strict=True))
        self._records.add(zip(keys, values, strict=True))
        self._contents.update(list(zip(keys, contents, strict=True)))
        self.stores.update(offer.store for offer in offers)

    def _match(
        self, advance: Advance, counts: Counter[str], live: Counter[bytes], absent: Counter[bytes]
    ) -> Iterator[Pair]:
        """Walks the feed beside the predictions, counting, and gives the keys that the feed lacks."""
        published = Cluster(self._settings).describe([self._settings.topics.predictions])
        stored = live_records(self._settings, advance, self.stores) if published else iter(())
        key, prediction = next(stored, (None, b""))
        kept = Lookup(self._kept)
        for own_key, content in itertools.chain(self._contents, [(None, _DELETED)]):
            while key is not None and (own_key is None or key < own_key):
                live[store_part(key)] += 1
                if kept.get(key) is None:
                    absent[store_part(key)] += 1
                    yield key, None
                key, prediction = next(stored, (None, b""))
            if key is None or key != own_key:
                counts["new"] += content != _DELETED
                continue
            live[store_part(key)] += 1
            same = framing.split(prediction)[1].startswith(content)
            counts["deleted" if content == _DELETED else "unchanged" if same else "changed"] += 1
            key, prediction = next(stored, (None, b""))


def _content(offer: Offer, body: bytes) -> bytes:
    """The bytes of the offer's fields, less its time. The body of its prediction starts with the same."""
    if offer.deleted:
        return _DELETED
    timeless = body if offer.updated_at is None else bulk.offer_body(offer._replace(updated_at=None))
    return timeless[:-_TAIL_BYTES]


def await_replicas(settings: Settings) -> None:
    """Returns once all that has been sent is answered. Raises `TopcatError` if replicas stand still."""
    cluster, offers = Cluster(settings), settings.topics.offers
    for topic in (*settings.sources, offers, offers):  # a record may be forwarded, once, to its own partition
        _await_commits(settings, cluster, topic)


def _await_commits(settings: Settings, cluster: Cluster, topic: str) -> None:
    starts, ends = cluster.start_offsets(topic), cluster.end_offsets(topic)
    reached, unread_at, moved_at = None, None, time.monotonic()
    while True:
        committed = cluster.committed(settings.group, topic)
        offsets = {p: max(start, committed.get(p, 0)) for p, start in starts.items()}
        behind = {p: offset for p, offset in offsets.items() if offset < ends[p]}
        if not behind:
            return
        if behind != reached:
            reached, moved_at = behind, time.monotonic()
        elif behind != unread_at:
            if not _has_records(settings, topic, behind, ends):
                return
            unread_at = behind
        elif time.monotonic() - moved_at > _PATIENCE_TIMEOUTS * settings.timeout_seconds:
            raise TopcatError(
                f"offers are waiting in {topic} and no replica is reading them, so the live offers are not "
                "known. Nothing was sent. `stream-topcat status` says why"
            )
        time.sleep(_LOOK_SECONDS)


def _has_records(settings: Settings, topic: str, offsets: dict[int, int], ends: dict[int, int]) -> bool:
    """Offsets alone prove nothing, as transactions' markers use them too."""
    with Reader(settings, topic, offsets) as reader:
        reader.ends = ends
        messages = itertools.chain.from_iterable(reader.drain())
        return any((message.offset() or 0) < ends[message.partition() or 0] for message in messages)
