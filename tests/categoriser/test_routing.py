import math

import numpy as np
import pytest

from stream_topcat import Label, Model, Offer
from stream_topcat.categoriser.holds import Hold
from stream_topcat.evaluation.metrics import expected_calibration_error
from stream_topcat.records import Audited, AutoSwitch, Source
from tests.support.models import START, accuracy, edits, offers_of
from tests.support.replicas import history as easy_history


def audits(model, labelled, wrong_every):
    """Audits of the model's own answers, of which one in so many finds a mistake."""
    answers = model.predict(offers_of(labelled))
    return [
        Label(
            offer,
            category if i % wrong_every else "Elsewhere",
            "editor-1",
            Source.AUDIT,
            START,
            audited=Audited(answer.category, answer.confidence, answer.status),
        )
        for i, ((offer, category), answer) in enumerate(zip(labelled, answers, strict=True), 1)
    ]


@pytest.mark.parametrize("target", [0.9, 0.98])
def test_auto_answers_meet_the_target_and_confidence_is_calibrated(history, unseen, target):
    model = Model(target_precision=target)
    model.learn(*zip(*history, strict=True))
    answers = model.predict(offers_of(unseen))
    right = np.array(
        [answer.category == category for answer, (_, category) in zip(answers, unseen, strict=True)]
    )
    auto = np.array([answer.status == "auto" for answer in answers])
    assert 0.5 < auto.mean() < 1
    assert right[auto].mean() >= target - 0.01
    assert expected_calibration_error([answer.confidence for answer in answers], right) < 0.03


def test_a_sorted_file_learns_as_well_as_a_shuffled_one(model, history, unseen):
    from_sorted = Model()
    from_sorted.learn(*zip(*sorted(history, key=lambda row: row[1]), strict=True))
    assert accuracy(from_sorted, unseen) == pytest.approx(accuracy(model, unseen), abs=0.015)


def test_a_later_import_of_other_categories_does_not_push_the_first_out(model, history, unseen):
    first = set(sorted({category for _, category in history})[::2])
    in_two = Model()
    for wanted in (True, False):
        in_two.learn(*zip(*(row for row in history if (row[1] in first) == wanted), strict=True))
    earlier = [row for row in unseen if row[1] in first]
    assert accuracy(in_two, earlier) > accuracy(model, earlier) - 0.1


def test_no_category_then_one_then_a_new_one_that_sorts_first():
    model, lamp = Model(), Offer("desk lamp")
    assert model.predict([lamp])[0][:5] == (None, None, 0, "review", "no_evidence")
    model.learn([lamp], ["Lamps"])
    assert [(answer.category, answer.status) for answer in model.guess([lamp])] == [("Lamps", "review")]
    model.learn([Offer("green apples")], ["Apples"])
    assert [answer.category for answer in model.predict([lamp, Offer("apples")])] == ["Lamps", "Apples"]


@pytest.mark.parametrize("title", ["qzxv wvkj", "", "!!!", "500", "🙂"])
def test_a_title_of_unknown_words_is_never_auto_but_gets_a_guess(model, title):
    [answer] = model.predict([Offer(title, 10.0, "shop-a")])
    assert (answer.status, answer.reason, answer.ancestor) == ("review", "unknown_words", None)
    assert answer.category


def test_a_mostly_unknown_title_must_meet_the_target_by_itself(history):
    model = Model(target_precision=0.8)
    model.learn(*zip(*history, strict=True))
    words = sorted({word for offer, _ in history for word in offer.title.split() if word.isalpha()})
    answers = model.predict(Offer(f"Zorvex Quibble {word}") for word in words)
    doubtful = [answer for answer in answers if model.threshold < answer.confidence < 0.8]
    assert {answer.reason for answer in doubtful} == {"unknown_words"}


def test_one_label_for_a_new_category_wins_similar_offers_but_not_auto(model):
    model.apply(edits([(Offer("Zorblat hoverboard deluxe"), "Sport > Hoverboards")]))
    [answer] = model.predict([Offer("Zorblat hoverboard")])
    assert (answer.category, answer.reason) == ("Sport > Hoverboards", "few_examples")


def test_an_offer_whose_category_was_retired_fits_no_category(model, unseen):
    retired = unseen[0][1]
    for category in model.taxonomy.under(retired.split(" > ")[0]):
        model.retire(category.id)
    answers = model.predict([offer for offer, category in unseen if category == retired])
    assert not any(answer.category == retired for answer in answers)
    assert np.mean([answer.status == "review" for answer in answers]) > 0.8
    assert any(answer.reason == "fits_no_category" for answer in answers)


def test_an_unsure_leaf_names_an_ancestor_that_is_right(model, unseen):
    named = [(a, c) for a, (_, c) in zip(model.predict(offers_of(unseen)), unseen, strict=True) if a.ancestor]
    assert len(named) > 20
    assert all(a.status == "review" and a.path.startswith(a.ancestor + " > ") for a, _ in named)
    assert np.mean([category.startswith(a.ancestor) for a, category in named]) > 0.9


def test_an_easy_history_does_not_set_the_threshold_above_the_target():
    model = Model()
    model.apply(easy_history())
    assert model.threshold == pytest.approx(0.9)


def test_review_labels_alone_allow_no_auto(history):
    model = Model()
    model.apply(edits(history[:1_000]))
    assert model.threshold == math.inf


def test_audits_that_find_many_mistakes_raise_the_threshold(model, unseen):
    before = model.threshold
    model.apply(audits(model, unseen[:150], wrong_every=3))
    assert model.threshold > max(before, 0.95)
    assert model.stats().audits_right < 0.7 * model.stats().audits
    model.retract_editor("editor-1")
    assert (model.threshold, model.stats().audits) == (before, 0)


def test_one_unlucky_audit_does_not_stop_auto(model, unseen):
    before = model.threshold
    model.apply(audits(model, unseen[:12], wrong_every=12))
    assert model.threshold == pytest.approx(before, abs=0.05)


def test_the_switch_stops_auto_and_allows_it_again(model, unseen):
    before = model.predict(offers_of(unseen))
    assert any(answer.status == "auto" for answer in before)
    model.apply([AutoSwitch(False)])
    reasons = [answer.reason for answer in model.predict(offers_of(unseen))]
    assert reasons == [answer.reason or "auto_off" for answer in before]
    model.apply([AutoSwitch(True)])
    assert model.predict(offers_of(unseen)) == before


def test_a_refuted_store_is_never_called_new(model, unseen):
    own = [pair for pair in unseen if pair[0].store == unseen[0][0].store]
    model.apply(audits(model, own[:8], wrong_every=1))
    whys = {model.explain(offer).why for offer, _ in own}
    assert Hold.STORE_REFUTED.sentence in whys
    assert Hold.PROBATION.sentence not in whys


def test_the_advice_names_audits_when_they_have_raised_the_bar(model, unseen):
    model.apply(audits(model, unseen[:200], wrong_every=3))
    assert "audits found more mistakes than history did" in model.standings().advice
