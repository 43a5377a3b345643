"""Imports are compared with the labels that stand, and may come in any order."""

from collections import Counter

import pytest

from stream_topcat import Label, Model, Offer, taxonomy
from stream_topcat.records import Source
from tests.support.models import accuracy, edits, offers_of, precision


def learn(model, rows):
    return model.learn(*zip(*rows, strict=True))


def answered(model, *offers):
    return [answer.category if answer.status == "editor" else None for answer in model.predict(offers)]


def imports(rows, editor="import:file"):
    return [Label(offer, category, editor, Source.IMPORT) for offer, category in rows]


def test_an_import_that_was_retracted_can_be_made_again(history):
    model = Model()
    model.apply(imports(history[:1_000]))
    before = model.stats().labels
    model.retract_editor("import:file")
    assert (model.stats().labels, len(model.taxonomy)) == (0, 0)
    assert learn(model, history[:1_000]).new == before
    assert learn(model, history[:1_000])[:3] == (0, 0, before)
    assert model.stats().labels == before


@pytest.mark.parametrize("offer_id", ["7", ""])
def test_the_latest_import_decides_even_if_an_earlier_one_said_the_same(offer_id):
    model, offer = Model(), Offer("green tea", store="shop-a", offer_id=offer_id)
    counts = [learn(model, [(offer, category)])[:3] for category in "ABAA"]
    assert counts == [(1, 0, 0), (0, 1, 0), (0, 1, 0), (0, 0, 1)]
    assert answered(model, offer) == ["A"]


def test_a_column_that_is_added_later_is_learned():
    model, offer = Model(), Offer("cat treats", store="shop-a", offer_id="7")
    learn(model, [(offer, "Pets")])
    assert learn(model, [(offer._replace(brand="Acme"), "Pets")]).changed == 1
    assert model.stats().labels == 1
    assert answered(model, offer._replace(offer_id="8", brand="Other")) == ["Pets"]
    assert any(part.kind == "brand" for part in model.explain(offer._replace(brand="Acme")).parts)


@pytest.mark.parametrize("with_ids", [True, False])
def test_within_a_file_the_later_row_wins_and_the_counts_add_up(with_ids):
    model = Model()
    offers = [Offer(f"item {n}", store="shop-a", offer_id=str(n) * with_ids) for n in range(200)]
    rows = [(offer, category) for category in ("Old", "New") for offer in offers]
    assert sum(learn(model, rows)) == len(rows)
    assert set(answered(model, *offers)) == {"New"}
    assert learn(model, rows)[:2] == (0, 0)


def test_a_decision_outlives_case_spaces_and_entities_but_not_another_title_or_brand():
    model, offer = Model(), Offer("Salt & Pepper S21+", store="shop-a", offer_id="1", brand="Acme")
    model.apply(edits([(offer, "Spices")]))
    same = [offer._replace(title=title) for title in (" salt  &amp; PEPPER s21+ ", "Salt\xa0& Pepper S21+")]
    assert answered(model, *same, offer._replace(offer_id="2", brand="")) == ["Spices"] * 3
    others = offer._replace(title="Salt & Pepper S21"), offer._replace(offer_id="2", brand="Other")
    assert answered(model, *others) == [None, None]


@pytest.mark.parametrize("key", [lambda row: row[1], lambda row: row[1].split(" > ")[0]])
def test_imports_that_come_sorted_are_learned_as_well_as_shuffled_ones(model, history, unseen, key):
    from_sorted = Model()
    from_sorted.apply(imports(sorted(history, key=key)))
    assert accuracy(from_sorted, unseen) > accuracy(model, unseen) - 0.015
    assert precision(from_sorted, unseen) > 0.94


def test_a_later_import_of_one_category_leaves_the_others_alone(history, unseen, more_history):
    largest, model = Counter(category for _, category in history).most_common(1)[0][0], Model()
    others = [row for row in unseen if row[1] != largest]
    learn(model, history)
    before = accuracy(model, others), precision(model, others)
    learn(model, [row for row in more_history if row[1] == largest])
    assert (accuracy(model, others), precision(model, others)) == pytest.approx(before, abs=0.015)


def test_retracted_and_retired_categories_make_room_for_others(monkeypatch):
    monkeypatch.setattr(taxonomy, "MAX_CATEGORIES", 3)
    model, rows = Model(), [(Offer(f"item {n}"), f"Category {n}") for n in range(7)]
    assert [bool(outcome.refusal) for outcome in model.apply(imports(rows[:4]))] == [False] * 3 + [True]
    model.retract_editor("import:file")
    learn(model, rows[3:6])
    model.retire("Category 3")
    learn(model, rows[6:])
    assert {answer.category for answer in model.guess(offers_of(rows))} <= {c.id for c in model.taxonomy}
    assert sorted(category.id for category in model.taxonomy) == ["Category 4", "Category 5", "Category 6"]


def test_offers_labelled_against_the_model_stay_among_the_heirs_of_a_split(model, unseen):
    tea = unseen[0][1]
    offers = [offer for offer, category in unseen if category.split(" > ")[0] != tea.split(" > ")[0]][:20]
    model.apply(edits((offer, tea) for offer in offers))
    model.split(tea, ["Green", "Black"])
    answers = model.predict(offers)
    assert {answer.category for answer in answers} <= {"Green", "Black"}
    assert {(answer.status, answer.reason) for answer in answers} == {("review", "split")}


def test_a_split_whose_heirs_are_merged_again_leaves_nothing_to_divide(model, unseen):
    category, before = unseen[0][1], accuracy(model, unseen)
    for number in range(30):
        model.split(category, [category, f"Heir {number}"])
        model.merge(f"Heir {number}", category)
    assert accuracy(model, unseen) == before
    assert model.categoriser.model.announced == []
