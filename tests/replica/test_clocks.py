"""Which update of an offer stands, whatever its producer's clocks say."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from stream_topcat import clock
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.replica import recent_inputs
from stream_topcat.stream.replica.clocks import CLOCKS, believed, in_order
from tests.support.replicas import key, offer

MINUTE, HOUR = 60_000, 3_600_000
T = clock.now() // 1000 * 1000 - 10 * MINUTE + 500
TOMBSTONE, DELETED = "tombstone", "deleted"

# Each update is a title, its `updated_at` and its record's timestamp. The case ends with what must stand.
CASES = {
    "zone ahead, then an update": ([("a", T + 9 * HOUR, T), ("b", T + 1, T + 1)], "b"),
    "zone ahead, then a delete": ([("a", T + 9 * HOUR, T), (DELETED, T + 1, T + 1)], None),
    "zone ahead, then a tombstone": ([("a", T + 9 * HOUR, T), (TOMBSTONE, None, T + 1)], None),
    "timestamp ahead": ([("a", None, T), ("b", None, T + HOUR), ("c", None, T + 1)], "c"),
    "timestamp ahead comes last": ([("a", None, T), ("b", None, T + HOUR)], "b"),
    "both ahead": ([("a", T + HOUR, T + HOUR), ("b", T, T)], "b"),
    "microseconds": ([("a", T * 1000, T), ("b", None, T + 1)], "b"),
    "seconds after milliseconds": ([("a", T, T), ("b", T // 1000, T + 1)], "b"),
    "older seconds": ([("a", T, T), ("b", T // 1000 - 1, T + 1)], "a"),
    "seconds after none": ([("a", None, T), ("b", T // 1000 - 60, T + 1)], "b"),
    "seconds after a tombstone": ([(TOMBSTONE, None, T), ("b", T // 1000 - 60, T + 1)], "b"),
    "listed again": ([("a", T - HOUR, T), (TOMBSTONE, None, T + 1), ("a", T - HOUR, T + 2)], "a"),
    "older than its last version": ([("a", T - 5, T), (TOMBSTONE, None, T + 1), ("b", T - 6, T + 2)], None),
    "sent before the tombstone": ([("a", T - 5, T), (TOMBSTONE, None, T + 2), ("b", T - 4, T + 1)], None),
    "older than a stated delete": ([("a", T - 9, T), (DELETED, T - 1, T + 1), ("b", T - 5, T + 2)], None),
    "stated times outrank timestamps": ([("a", T - 5, T + 1), ("b", T - 4, T), ("c", T - 6, T + 2)], "b"),
    "timestamps decide a mixed pair": ([("a", None, T + 1), ("b", T, T)], "a"),
}


@pytest.mark.parametrize("way", ["in one batch", "through takeovers", "forwarded"])
def test_the_right_update_stands(new_stage, tmp_path, monkeypatch, way):
    monkeypatch.setattr(recent_inputs, "TAIL_RECORDS", 0)  # so a new owner has only the predictions to go by
    stage = new_stage(partitions=2 if way == "forwarded" else 1)
    producer, topic = clients.producer(stage.settings), stage.settings.topics.offers
    for turn in range(3):
        for number, (name, (updates, _)) in enumerate(CASES.items()):
            for title, updated_at, sent in updates[turn : turn + 1]:
                item = offer(name, title, updated_at=updated_at, deleted=title == DELETED)
                value = None if title == TOMBSTONE else stage.codec.encode(item)
                place = (number + turn) % stage.settings.partitions
                producer.produce(topic, value, key(item), place, timestamp=sent)
        assert producer.flush(30) == 0
        if way != "in one batch" or turn == 2:
            replica = stage.start(state_dir=tmp_path / str(turn))
            stage.settle()
            stage.stop(replica)
    found = {p.offer.offer_id: p.offer for p in stage.predictions.table().values()}
    assert {name: item.title for name, item in found.items()} == {n: t for n, (_, t) in CASES.items() if t}
    assert all(T - HOUR <= item.updated_at <= clock.now() for item in found.values())


TIMES = st.sampled_from([0, T // 1000, T - 1, T, T + 1, T + HOUR])


@budget(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(TIMES, TIMES, st.booleans()), min_size=2, max_size=6), st.integers(1, 5))
def test_batching_changes_nothing_and_no_update_blocks_the_future(updates, cut):
    updated_at, sent, deletes = map(np.array, zip(*updates, strict=True))
    clocks, same = believed(updated_at, sent, T + 2), np.zeros(len(updates), np.int64)
    whole = in_order(np.zeros(1, CLOCKS), same, clocks, deletes)
    first = in_order(np.zeros(1, CLOCKS), same[:cut], clocks[:cut], deletes[:cut])
    second = in_order(first.clocks, same[cut:], clocks[cut:], deletes[cut:])
    assert second.clocks == whole.clocks
    assert [*first.outdated, *second.outdated] == list(whole.outdated)
    for stated in (0, T + 3):
        honest = believed(np.array([stated]), np.array([T + 3]), T + 3)
        assert not in_order(whole.clocks, same[:1], honest, deletes[:1]).outdated[0]


def test_status_counts_outdated_updates_by_store_across_owners(stage, cli):
    stores = ["shop-a", "shop-a", "shop-b"]
    for _ in range(2):
        replica = stage.start()
        stage.publish(*(offer(n, "new", store, updated_at=T) for n, store in enumerate(stores)))
        stage.publish(*(offer(n, "old", store, updated_at=T - 1) for n, store in enumerate(stores)))
        stage.stop(replica)
    screen = cli("status", "--no-model", check=False).stdout
    assert "6 updates dropped" in screen
    assert "4 from shop-a, 2 from shop-b" in screen
