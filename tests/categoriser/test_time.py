"""Decay, and how much a label weighs."""

import math

import pytest

from stream_topcat import Label, Model, Offer
from tests.support.models import DAY, START, accuracy, cells, edits


def daily(title, category, days, first_day=0):
    return [
        Label(Offer(f"{title} {day}"), category, "editor-1", time=START + day * DAY)
        for day in range(first_day, first_day + days)
    ]


def mass(model, category):
    return max(count for (_, found), count in cells(model).items() if found == category)


def test_absurd_dates_erase_nothing(history, unseen):
    model = Model(half_life_days=30)
    model.learn(*zip(*history, strict=True), time=START)
    before = accuracy(model, unseen[400:]), mass(model, history[0][1])
    times = [START + 60_000 * DAY, 1, START * 1_000, -START, START]
    model.apply(Label(*row, "editor-1", time=times[i % 5]) for i, row in enumerate(unseen[:400]))
    assert accuracy(model, unseen[400:]) > before[0] - 0.01
    assert mass(model, history[0][1]) >= before[1]


def test_a_holiday_costs_at_most_a_day_and_the_clock_then_goes_on():
    model = Model(half_life_days=100)
    model.apply(daily("old", "Old", 1) + daily("new", "New", 1, first_day=20))
    assert mass(model, "Old") == pytest.approx(0.5 ** (1 / 100))
    model.apply(daily("new", "New", 116, first_day=5_000))
    assert mass(model, "Old") == pytest.approx(0.5, abs=0.01)


def test_faded_cells_are_dropped_but_a_category_with_no_new_labels_keeps_its_own():
    model, sizes = Model(half_life_days=16), []
    model.apply(daily("theremin", "Easy", 5))
    for year in range(1, 4):
        model.apply(daily("lamp", "Hard", 400, first_day=400 * year))
        sizes.append(model.stats().features)
    assert sizes[2] < 1.5 * sizes[0]
    assert model.predict([Offer("theremin")])[0].category == "Easy"


@pytest.mark.parametrize(("half_life", "larger"), [(50, "Phones"), (math.inf, "Fruit")])
def test_new_labels_outweigh_old_ones_only_with_decay(half_life, larger):
    """The paper's formula answers from the counts alone, where the combiner follows recent labels too."""
    model = Model(half_life_days=half_life, formula="paper")
    model.apply(daily("apple", "Fruit", 200) + daily("apple", "Phones", 100, first_day=200))
    assert max(("Fruit", "Phones"), key=lambda category: mass(model, category)) == larger
    assert model.predict([Offer("apple")])[0].category == larger


def test_the_default_formula_follows_a_word_whose_meaning_has_moved():
    model = Model(half_life_days=50)
    model.apply(daily("apple", "Fruit", 200) + daily("apple", "Phones", 100, first_day=200))
    assert model.predict([Offer("apple")])[0].category == "Phones"


def test_a_bulk_action_and_a_repeated_title_cannot_swamp_the_tables():
    model = Model()
    model.apply(edits([(Offer(f"lamp {i}"), "Bulk") for i in range(1_000)], action="one click"))
    model.apply(edits([(Offer("same title", offer_id=str(i)), "Repeated") for i in range(1_000)]))
    assert 20 < mass(model, "Bulk") < 110
    assert 20 < mass(model, "Repeated") < 50


def test_one_editors_labels_are_retracted_by_time():
    model = Model()
    model.apply(daily("lamp", "Lamps", 10) + edits([(Offer("torch"), "Lamps")], "editor-2", START + 3 * DAY))
    assert model.retract_editor("editor-1", since=START + 2 * DAY, until=START + 5 * DAY) == 3
    assert model.label_counts() == {"Lamps": 8}
