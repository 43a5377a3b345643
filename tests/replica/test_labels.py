"""How labels and taxonomy changes reach offers that were classified earlier."""

import pytest

from stream_topcat.records import (
    AutoSwitch,
    Entry,
    Operation,
    Reason,
    Retraction,
    Source,
    Status,
    TaxonomyChange,
    Verdict,
    label_id,
)
from tests.support.replicas import HOSES, KETTLES, TOASTERS, history, key, label, offer

KETTLE, STRANGE = offer(1, "blue kettle m9000"), offer(2, "zzyzx qwv")


@pytest.fixture
def trained(stage):
    """A replica that has answered one offer alone, and asked about another."""
    stage.publish(*history(), KETTLE, STRANGE)
    stage.start()
    stage.settle()
    return stage


def answer(stage, item):
    found = stage.predictions.of(item).answer
    return found.category, found.status


def test_a_label_settles_its_offer_and_the_same_title_in_that_store_without_waiting_for_the_sweep(new_stage):
    stage, elsewhere = new_stage(partitions=2), STRANGE._replace(store="shop-b")
    twins = [STRANGE._replace(offer_id=str(number)) for number in range(2, 12)]
    stage.publish(*twins, elsewhere)
    replica = stage.start()
    stage.settle()
    replica._pace_sweeps = lambda: None
    stage.publisher.publish([decision := label(STRANGE, HOSES)])
    stage.turn_until(lambda: list(stage.review.table()) == [key(elsewhere)])
    assert {answer(stage, twin) for twin in twins} == {(HOSES, Status.EDITOR)}
    assert stage.predictions.of(STRANGE).label_id == label_id(decision)


def test_a_decision_survives_a_new_price_but_not_a_new_title(trained):
    trained.publish(label(STRANGE, HOSES))
    tasks = trained.review.log()
    trained.publish(STRANGE._replace(price=9.5))
    assert (answer(trained, STRANGE), trained.review.log()) == ((HOSES, Status.EDITOR), tasks)
    assert trained.predictions.of(STRANGE).offer.price == 9.5
    trained.publish(STRANGE._replace(title="steel toaster m9001"))
    assert answer(trained, STRANGE) == (TOASTERS, Status.AUTO)


def test_a_label_for_a_deleted_retitled_or_unknown_offer_publishes_nothing(trained):
    trained.publish(STRANGE._replace(deleted=True))
    before = trained.predictions.log()
    trained.publish(*(label(item, HOSES) for item in (STRANGE, offer(1, "an old title"), offer(3, "unsent"))))
    assert trained.predictions.log() == before


def test_a_retraction_gives_the_offer_back_to_the_earlier_label_and_then_to_review(trained):
    first, second = (
        label(STRANGE, HOSES),
        label(STRANGE, "", verdict=Verdict.NOT_A_PRODUCT, editor="editor-2"),
    )
    trained.publish(first, second)
    assert trained.predictions.of(STRANGE).verdict == Verdict.NOT_A_PRODUCT
    trained.publish(Retraction(of_editor="editor-2"))
    assert answer(trained, STRANGE) == (HOSES, Status.EDITOR)
    trained.publish(Retraction(label_id(first)))
    assert answer(trained, STRANGE)[1] == Status.REVIEW
    assert trained.review.of(STRANGE)


def test_a_rename_and_a_merge_reach_answers_and_decisions(trained):
    trained.publish(label(STRANGE, KETTLES))
    trained.publish(TaxonomyChange(Operation.RENAME, KETTLES, "Boilers"))
    assert {p.answer.path for p in trained.predictions.table().values()} == {"Kitchen > Boilers"}
    trained.publish(TaxonomyChange(Operation.MERGE, KETTLES, TOASTERS))
    assert answer(trained, KETTLE) == (TOASTERS, Status.AUTO)
    assert answer(trained, STRANGE) == (TOASTERS, Status.EDITOR)


@pytest.mark.parametrize(
    "change",
    [
        TaxonomyChange(
            Operation.SPLIT, KETTLES, entries=(Entry("Kitchen > Gas"), Entry("Kitchen > Electric"))
        ),
        TaxonomyChange(Operation.RETIRE, KETTLES),
    ],
    ids=["split", "retire"],
)
def test_the_end_of_a_category_reopens_its_answers_and_decisions(trained, change):
    trained.publish(label(STRANGE, KETTLES))
    trained.publish(change)
    assert set(trained.review.table()) == {key(KETTLE), key(STRANGE)}
    answers = trained.predictions.table()
    assert {key(KETTLE), key(STRANGE)} <= set(answers)
    assert all(p.answer.category != KETTLES for p in answers.values())


def test_the_queue_drains_as_the_model_learns_and_then_the_sweep_writes_nothing(stage):
    items = [offer(number, f"blue kettle m{9000 + number}") for number in range(50)]
    known = offer(7, "red kettle m0", "archive")
    stage.start()
    stage.publish(*items, known)
    assert len(stage.review.table()) == 51
    stage.publish(*history())
    assert {answer(stage, item) for item in items} == {(KETTLES, Status.AUTO)}
    assert (answer(stage, known), stage.review.table()) == ((KETTLES, Status.EDITOR), {})
    before = stage.predictions.log()
    stage.publish(label(offer(99, "green hose reel"), HOSES))
    assert stage.predictions.log() == before


def test_the_auto_switch_withdraws_old_and_new_answers_and_can_be_undone(trained):
    later = offer(3, "green hose m9002")
    trained.publish(AutoSwitch(False))
    trained.publish(later)
    assert {trained.review.of(item).reason for item in (KETTLE, later)} == {Reason.AUTO_OFF}
    assert {p.answer.status for p in trained.predictions.table().values()} == {Status.REVIEW}
    trained.publish(AutoSwitch(True))
    assert [answer(trained, item) for item in (KETTLE, later)] == [
        (KETTLES, Status.AUTO),
        (HOSES, Status.AUTO),
    ]
    assert list(trained.review.table()) == [key(STRANGE)]


def test_an_audit_stays_open_through_sweeps_until_it_is_answered(stage):
    stage.start(audit_rate=0.2)
    stage.publish(*(offer(number, f"blue kettle m{9000 + number}") for number in range(200)))
    sampled = {name for name, prediction in stage.predictions.table().items() if prediction.audit}
    stage.publish(*history())
    audits = stage.review.table()
    assert len(sampled) > 20
    assert set(audits) >= sampled
    assert {(t.reason, t.audited.category, t.audited.status) for t in audits.values()} == {
        (Reason.AUDIT, KETTLES, Status.AUTO)
    }
    stage.publish(*(label(t.offer, KETTLES, source=Source.AUDIT, audited=t.audited) for t in audits.values()))
    assert not set(stage.review.table()) & set(audits)


def test_a_poison_record_in_the_label_log_is_a_counted_no_op(trained):
    [replica] = trained.replicas
    cut = trained.codec.encode(label(KETTLE, HOSES))[:-3]
    trained.write_raw(trained.settings.topics.labels, (None, b"poison"), (b"k", None), (None, cut))
    trained.publish(label(offer(5, " "), HOSES), label(STRANGE, HOSES))
    assert (answer(trained, KETTLE), answer(trained, STRANGE)) == (
        (KETTLES, Status.AUTO),
        (HOSES, Status.EDITOR),
    )
    assert (replica._learner.refused, replica._learner.version) == (4, 605)


def test_an_import_that_comes_sorted_is_learned_again_in_steps_and_then_reaches_stored_offers(
    stage, monkeypatch
):
    monkeypatch.setattr("stream_topcat.stream.learner._STEP_LABELS", 100)
    replica = stage.start()
    stage.publish(KETTLE)
    stage.publisher.publish(sorted(history(), key=lambda imported: imported.category))
    stage.turn_until(lambda: replica._learner.busy)
    stage.turn_until(lambda: answer(stage, KETTLE) == (KETTLES, Status.AUTO))
    assert not replica._learner.busy
