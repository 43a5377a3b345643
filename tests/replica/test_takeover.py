"""Partitions changing hands, and catalogs that cannot be trusted."""

import shutil

import pytest

from stream_topcat.records import Operation, Status, TaxonomyChange
from stream_topcat.stream.replica import metrics
from stream_topcat.stream.replica.offer_cache import OfferCache
from stream_topcat.stream.replica.outbox import Outbox, OutcomeUnknown
from tests.support.faulty_replica import interrupted
from tests.support.replicas import HOSES, KETTLES, history, key, label, many_offers, offer

IMPATIENT = {"session_timeout_seconds": 3, "max_poll_seconds": 3}


def once(*actions):
    """A hook that performs each action in its `pending` list the next time that it is called."""

    def perform():
        while perform.pending:
            perform.pending.pop()()

    perform.pending = list(actions)
    return perform


def test_a_transaction_aborted_in_a_rebalance_is_redone_whole(new_stage):
    stage, items, interrupt = new_stage(partitions=2), many_offers(400), once()
    first = stage.start(interrupted(interrupt))
    stage.settle()
    aborted = metrics.TRANSACTIONS["aborted"]._value.get()

    def second_joins():
        second = stage.start()
        stage.turn_until(lambda: second._assigned, [second])

    interrupt.pending.append(second_joins)
    stage.publisher.publish(items)
    stage.turn_until(lambda: not interrupt.pending, [first])
    stage.settle()
    assert metrics.TRANSACTIONS["aborted"]._value.get() > aborted
    assert sorted(name for name, _ in stage.predictions.log()) == sorted(map(key, items))


def test_a_replica_that_wakes_in_the_middle_of_a_sweep_cannot_overwrite_the_new_owner(stage):
    kept, gone = offer(1, "blue kettle m9000"), offer(2, "green kettle m9001")
    pause = once()

    class Sleeper(Outbox):
        def commit(self, *batch):
            pause()
            return super().commit(*batch)

    def second_takes_over():
        stage.publisher.publish([label(kept, HOSES), gone._replace(deleted=True)])
        stage.settle([stage.start()])

    stage.publish(*history(), kept, gone)
    first = stage.start(Sleeper, **IMPATIENT)
    stage.settle()
    pause.pending.append(second_takes_over)
    stage.publisher.publish([TaxonomyChange(Operation.RENAME, KETTLES, "Boilers")])
    stage.turn_until(lambda: not pause.pending, [first])
    for _ in ("as it wakes", "once it has rejoined"):
        answers = [prediction.answer for prediction in stage.predictions.table().values()]
        assert [(answer.category, answer.status) for answer in answers] == [(HOSES, Status.EDITOR)]
        stage.settle()


def test_a_new_owner_whose_learner_is_behind_waits_for_it(stage):
    item = offer(1, "zzyzx qwv")
    first = stage.start()
    stage.publish(item)
    second = stage.start()
    stage.turn_until(lambda: second._assigned)
    second._learner.fold_next = lambda timeout: []
    stage.publisher.publish([label(item, HOSES)])
    stage.settle([first])
    stage.stop(first)
    before = stage.predictions.log()
    stage.publisher.publish([item._replace(price=2.0)])
    stage.turn_until(lambda: second._health.why_unready() == "learning labels: 1 to go")
    for _ in range(10):
        second.turn()
    assert stage.predictions.log() == before
    del second._learner.fold_next
    stage.settle()
    assert {p.answer.status for _, p in stage.predictions.log()[len(before) :]} == {Status.EDITOR}


def test_labels_given_while_no_replica_ran_reach_their_offers(stage):
    replica = stage.start()
    stage.publish(offer(1))
    stage.stop(replica)
    stage.publish(label(offer(1), HOSES))
    replica = stage.start()
    replica._pace_sweeps = lambda: None
    stage.turn_until(lambda: stage.predictions.of(offer(1)).answer.status == Status.EDITOR)
    assert stage.review.table() == {}


def test_after_a_commit_of_unknown_outcome_nothing_is_written_twice(stage):
    def lose_the_answer():
        raise OutcomeUnknown("timed out")

    after_commit, items = once(lose_the_answer), many_offers(100)

    class Unsure(Outbox):
        def commit(self, *batch):
            ends = super().commit(*batch)
            after_commit()
            return ends

    stage.start(Unsure)
    stage.publish(*items)
    stage.publish(*items)
    assert not after_commit.pending
    assert len(stage.predictions.log()) == len(items)


def flip_bytes(folder, pattern):
    for path in folder.glob(pattern):
        data = bytearray(path.read_bytes())
        data[len(data) // 4] ^= 0xFF
        path.write_bytes(data)


def rebookmark(folder, **changes):
    """Leaves a catalog that has lost its rows, so that trusting it would show."""
    catalog = OfferCache(folder)
    bookmark = catalog.bookmark._replace(**changes)
    catalog.wipe()
    catalog.commit(bookmark)
    catalog.close()


FAULTS = {
    "wiped": shutil.rmtree,
    "flipped rows": lambda folder: flip_bytes(folder, "*.sst"),
    "flipped files": lambda folder: flip_bytes(folder, "[CMOr]*"),
    "other topic": lambda folder: rebookmark(folder, topic_id="other"),
    "ahead": lambda folder: rebookmark(folder, offset=10**9),
    "too old": lambda folder: rebookmark(folder, time=1, offset=400),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_catalog_that_cannot_be_trusted_is_rebuilt_from_the_predictions(stage, fault):
    items, deleted = many_offers(500), offer("gone", deleted=True, updated_at=20)
    replica = stage.start()
    stage.publish(*items, deleted)
    stage.stop(replica)
    before = stage.predictions.log()
    FAULTS[fault](stage.settings.state_dir / "replica-0" / "catalog-0")
    stage.start()
    stage.publish(*items, deleted._replace(deleted=False, updated_at=10))
    assert stage.predictions.log() == before


def test_a_returning_owner_learns_what_happened_meanwhile(stage, tmp_path):
    for state_dir, title in [(stage.settings.state_dir, "one"), (tmp_path, "two")] * 2:
        replica = stage.start(state_dir=state_dir)
        stage.publish(offer(1, title))
        stage.stop(replica)
    assert [p.offer.title for _, p in stage.predictions.log()] == ["one", "two", "one", "two"]
