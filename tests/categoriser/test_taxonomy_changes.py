from collections import Counter

import numpy as np
import pytest

from stream_topcat import Label, Model, Offer, TopcatError
from stream_topcat.columns import OfferColumns
from stream_topcat.records import Entry
from tests.support.models import accuracy, edits, offers_of


@pytest.fixture(scope="module")
def pair(history):
    """The two largest categories that have different parents, so that they can be told apart."""
    first, *others = (category for category, _ in Counter(c for _, c in history).most_common())
    return first, next(other for other in others if other.split(" > ")[0] != first.split(" > ")[0])


@pytest.fixture(scope="module")
def merged_file(history, pair, tmp_path_factory):
    model, path = Model(), tmp_path_factory.mktemp("merged") / "model"
    model.learn(offers_of(history), ["Old" if category in pair else category for _, category in history])
    model.save(path)
    return path


@pytest.fixture
def merged(merged_file):
    """A model that learned the pair as one category, "Old"."""
    return Model.load(merged_file)


def teach(model, unseen, names, each):
    """Labels some offers under new names. Returns the other offers of those categories, and all the rest."""
    rows = [[(offer, name) for offer, c in unseen if c == category] for category, name in names.items()]
    model.apply(edits(row for some in zip(*(part[:each] for part in rows), strict=True) for row in some))
    return [row for part in rows for row in part[each:]], [row for row in unseen if row[1] not in names]


def decision(model, offer):
    [row] = model.decided(OfferColumns.of([offer]))
    return model.decision(row).category if row >= 0 else None


def test_rename_and_move_change_paths_but_not_ids(model, unseen):
    offer, category = next(row for row in unseen if accuracy(model, [row]))
    model.rename(category, "Renamed")
    model.move(category, "Clearance > All")
    [answer] = model.predict([offer])
    assert (answer.category, answer.path) == (category, "Clearance > All > Renamed")


def test_a_merge_needs_no_labels_and_late_ones_follow_it(model, history, unseen, pair):
    counts = model.label_counts()
    model.merge(*pair)
    assert accuracy(model, [(offer, pair[1]) for offer, category in unseen if category in pair]) > 0.85
    assert decision(model, next(offer for offer, category in history if category == pair[0])) == pair[1]
    model.apply([Label(late := Offer("late label"), pair[0], "editor-1")])
    assert decision(model, late) == pair[1]
    assert model.label_counts()[pair[1]] == counts[pair[0]] + counts[pair[1]] + 1


@pytest.mark.parametrize("heirs", [("Left", "Right"), ("Old", "Right")])
def test_an_announced_split_is_learned_from_ten_labels_each(model, merged, unseen, pair, heirs):
    merged.split("Old", heirs)
    family, others = teach(merged, unseen, dict(zip(pair, heirs, strict=True)), 10)
    assert accuracy(merged, family) > 0.9 * accuracy(model, [row for row in unseen if row[1] in pair])
    assert accuracy(merged, others) > accuracy(model, others) - 0.015


@pytest.mark.parametrize("heirs", [("Left", "Right"), ("Old", "Right")])
def test_a_split_that_nobody_announced_is_found_and_a_retraction_undoes_it(
    model, merged, unseen, pair, heirs
):
    before = [answer.category for answer in merged.predict(offers_of(unseen))]
    family, _ = teach(merged, unseen, dict(zip(pair, heirs, strict=True)), 25)
    assert accuracy(merged, family) > 0.9 * accuracy(model, [row for row in unseen if row[1] in pair])
    merged.retract_editor("editor-1")
    assert (
        np.mean([a.category == c for a, c in zip(merged.predict(offers_of(unseen)), before, strict=True)])
        > 0.99
    )


def test_new_categories_that_resemble_an_old_one_do_not_take_it_over(model, unseen, pair):
    own = [row for row in unseen if row[1] == pair[0]]
    word, before = own[0][0].title, accuracy(model, own[1:])
    model.apply(
        edits((Offer(f"{word} {kind} {i}"), kind) for i in range(25) for kind in ("sticker", "manual"))
    )
    assert accuracy(model, own[1:]) > before - 0.1


def test_heirs_wait_for_labels_and_old_decisions_lapse(merged, history, unseen, pair):
    labelled = next(offer for offer, category in history if category in pair)
    merged.split("Old", ["Left", "Right"])
    answers = merged.predict([offer for offer, category in unseen if category in pair])
    assert {answer.reason for answer in answers if answer.category in ("Left", "Right")} == {"split"}
    assert decision(merged, labelled) is None
    assert "was split into" in merged.apply([Label(labelled, "Old")])[0].refusal


def test_an_heir_can_be_split_again_and_merged_back(merged, unseen, pair):
    merged.split("Old", ["Left", "Right"])
    family, _ = teach(merged, unseen, {pair[0]: "Left", pair[1]: "Right"}, 10)
    before = accuracy(merged, family)
    merged.split("Left", ["Left 1", "Left 2"])
    merged.merge("Left 2", "Left 1")
    assert accuracy(
        merged, [(offer, name.replace("Left", "Left 1")) for offer, name in family]
    ) == pytest.approx(before, abs=0.02)


def test_once_a_taxonomy_is_loaded_a_typo_creates_nothing():
    model = Model()
    model.load_taxonomy([Entry("Audio > Players", "233")])
    outcomes = model.apply(
        edits([(Offer("one"), "Audio>Players"), (Offer("two"), "233"), (Offer("three"), "Audio > Playres")])
    )
    assert [outcome.refusal for outcome in outcomes] == ["", "", "unknown category 'Audio > Playres'"]
    assert model.label_counts() == {"233": 2}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model.merge("A > a", "A > a"), "one category already"),
        (lambda model: model.merge("A > a", "C"), "unknown category"),
        (lambda model: model.split("A > a", ["A > c"]), "at least two"),
        (lambda model: model.split("A > a", "A > c"), "not one string"),
        (lambda model: model.rename("A > a", "b"), "exists already"),
        (lambda model: model.move("A", "A > a"), "under itself"),
        (lambda model: model.add("A > b"), "exists already"),
        (lambda model: model.retract("nothing"), "no label has the id"),
    ],
)
def test_a_refused_change_names_its_cause_and_changes_nothing(change, cause):
    model = Model()
    model.learn([Offer("one"), Offer("two")], ["A > a", "A > b"])
    before = model.taxonomy.dump()
    with pytest.raises(TopcatError, match=cause):
        change(model)
    assert model.taxonomy.dump() == before
