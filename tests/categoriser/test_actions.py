"""An action is applied whole or not at all, and once."""

import pytest

from stream_topcat import Label, Offer, Rule, TaxonomyChange
from stream_topcat.records import Action, Entry, Expectations, Expected, NotThisCategory, Operation
from tests.support.models import cells, edits, offers_of


def test_an_action_applies_once_and_one_retraction_takes_all_of_it_back(model, unseen):
    offers, category = offers_of(unseen), unseen[0][1]
    before = model.predict(offers)
    vetoes = (NotThisCategory(offers[9], before[9].category),)
    action = Action(
        "a", labels=tuple(edits(unseen[:5])), vetoes=vetoes, rules=(Rule(words="zorb", category=category),)
    )
    assert [outcome[:2] for outcome in model.apply([action, action])] == [(True, ""), (False, "")]
    assert [answer.status for answer in model.predict([*offers[:5], Offer("zorb")])] == ["editor"] * 6
    assert model.retract("a") == 7
    assert [answer[:2] for answer in model.predict(offers)] == [answer[:2] for answer in before]
    assert (model.rules(), model.vetoed(offers[9])) == ([], [])


@pytest.mark.parametrize(
    "fault",
    [
        {"retractions": ("no such id",)},
        {"rules": (Rule(category="Nowhere", words="a"),)},
        {"expects": Expectations(taxonomy_revision=0)},
        {"change": TaxonomyChange(Operation.RETIRE, "Nowhere")},
        {"labels": (Label(Offer("good"), "New"), Label(Offer(" "), "New"))},
    ],
)
def test_one_fault_refuses_the_whole_action_and_every_repeat_of_it(model, fault):
    before = model.stats()
    first, again = model.apply([Action("a", **{"labels": (Label(Offer("good"), "New"),)} | fault)] * 2)
    assert first.refusal == again.refusal != ""
    assert model.stats() == before


def test_an_action_is_stale_once_another_editor_has_decided_one_of_its_offers(model, unseen):
    rows = unseen[:3]
    expects = Expectations(tuple(Expected(offer) for offer, _ in rows))
    model.apply(edits(rows[1:2], editor="editor-2"))
    [outcome] = model.apply([Action("a", labels=tuple(edits(rows)), expects=expects)])
    assert (outcome.applied, outcome.stale) == (False, (rows[1][0],))


def test_labels_may_name_the_category_that_their_action_adds(model):
    model.load_taxonomy([category.path for category in model.taxonomy])
    change = TaxonomyChange(Operation.ADD, entries=(Entry("New"),))
    model.apply([Action("a", labels=(Label(Offer("zorb"), "New"),), change=change)])
    assert model.predict([Offer("zorb")])[0][:4] == ("New", "New", 1, "editor")


def test_a_bulk_fix_decides_its_offers_and_teaches_nothing(model, unseen):
    category, offers = unseen[0][1], offers_of(unseen)
    before = cells(model), model.guess(offers[500:]), model.standings().overall
    model.apply([Action("a", labels=tuple(Label(offer, category) for offer in offers[:500]), bulk=True)])
    assert {answer[:4] for answer in model.predict(offers[:500])} == {(category, category, 1, "editor")}
    assert (cells(model), model.guess(offers[500:]), model.standings().overall) == before


def test_not_this_category_takes_one_suggestion_from_one_offer(model, unseen):
    offer = next(
        o for o, a in zip(offers_of(unseen), model.predict(offers_of(unseen)), strict=True) if not a.reason
    )
    twin, [before] = offer._replace(offer_id="twin"), model.predict([offer])
    model.apply([Action("a", vetoes=(NotThisCategory(offer, before.category),))])
    now, unchanged = model.predict([offer, twin])
    assert (now.status, now.category) == ("review", before.alternatives[0].category)
    assert (unchanged, model.vetoed(offer)) == (before, [before.category])


def test_an_entry_of_an_unknown_kind_is_not_counted_as_applied(model):
    [outcome] = model.apply([object()])
    assert (outcome.applied, "no kind of entry" in outcome.refusal) == (False, True)
