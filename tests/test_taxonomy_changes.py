import random
from contextlib import suppress

import pytest

from stream_topcat.errors import Refused
from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import Taxonomy
from stream_topcat.taxonomy_changes import apply_with_effects, unambiguous


def worded(line):
    """`add: A`, `rename: A, B` or `split: A, B, C`."""
    operation, _, rest = line.partition(": ")
    first, *others = rest.split(", ")
    if operation == "add":
        return TaxonomyChange(Operation.ADD, entries=tuple(map(Entry, [first, *others])))
    if operation == "split":
        return TaxonomyChange(Operation.SPLIT, first, entries=tuple(map(Entry, others)))
    return TaxonomyChange(Operation(operation), first, *others)


def after(lines):
    taxonomy = Taxonomy()
    for line in lines.split("; "):
        effects = apply_with_effects(taxonomy, unambiguous(taxonomy, worded(line)))
    return taxonomy, effects


@pytest.mark.parametrize(
    ("lines", "paths"),
    [
        (
            "add: Dairy > Yogurt; rename: Dairy > Yogurt, Yoghurt; "
            "add: Dairy > Yogurt; rename: Dairy > Yogurt, Skyr",
            ["Dairy > Yoghurt", "Dairy > Skyr"],
        ),
        ("add: A > B; rename: A > B, C; add: A > B > X; rename: A > B, D", ["A > C", "A > D > X"]),
        ("add: A > B; rename: A > B, C; add: A > B > X; move: A > B, E", ["A > C", "E > B > X"]),
        ("add: A, X; rename: A, B; add: A; move: X, A", ["B", "A > X", "A"]),
        ("add: A, C; rename: A, B; split: C, A, D", ["B", "A", "D"]),
        ("add: A, B, C; merge: A, B; split: C, A, D", ["B", "A", "D"]),
        ("add: A; rename: A, B; split: B, A, B", ["B", "A"]),
        ("add: A; split: A, A, B; retire: A", ["B"]),
        ("add: A, C; rename: A, B; add: A; merge: A, C", ["B", "C"]),
        ("add: A; rename: A, B; add: A; retire: A", ["B"]),
        ("add: A; rename: A, B; rename: A, C", ["C"]),
        ("add: Drinks > Tea; add: drinks > Juice", ["Drinks > Tea", "Drinks > Juice"]),
        ("add: Drinks > Tea, Cola; move: Cola, DRINKS", ["Drinks > Tea", "Drinks > Cola"]),
        ("add: Drinks > tea; rename: Drinks > tea, drinks > Tea", ["Drinks > Tea"]),
    ],
)
def test_a_name_means_the_path_that_a_person_sees(lines, paths):
    assert [category.path for category in after(lines)[0]] == paths


def test_a_twin_that_differs_only_in_case_is_refused():
    with pytest.raises(Refused, match="exists already"):
        after("add: Drinks; add: drinks")


def test_an_heir_may_be_named_by_its_id():
    taxonomy, _ = after("add: A")
    taxonomy.apply(TaxonomyChange(Operation.ADD, entries=(Entry("B", "17"),)))
    [effect] = apply_with_effects(taxonomy, unambiguous(taxonomy, worded("split: A, A, 17")))
    assert (effect.fate, effect.successors) == ("split", ["A", "B"])


def test_a_retired_category_passes_nothing_to_the_heirs_of_an_earlier_split():
    [effect] = after("add: A; split: A, A, B; retire: A")[1]
    assert (effect.fate, effect.successors) == ("retired", [])


def test_a_stored_change_keeps_the_meaning_that_it_had():
    taxonomy, _ = after("add: Dairy > Yogurt; rename: Dairy > Yogurt, Yoghurt; add: Dairy > Yogurt")
    taxonomy.apply(worded("rename: Dairy > Yogurt #1, Skyr"))
    assert [category.path for category in taxonomy] == ["Dairy > Skyrt", "Dairy > Yogurt"]


@pytest.mark.parametrize("seed", range(20))
def test_a_change_does_the_same_whatever_the_categories_were_once_called(seed):
    chance, taxonomy, names = random.Random(seed), Taxonomy(), ["A", "B", "C", "A > B", "B > C", "A > B > C"]
    for _ in range(60):
        fresh = Taxonomy()
        for category in taxonomy:
            fresh.admit(category.path)
        present = [category.path for category in taxonomy] or names
        path, other, new = chance.choice(present), chance.choice(present), chance.sample(names, 2)
        lines = [f"add: {new[0]}", f"rename: {path}, {new[0]}", f"split: {path}, {new[0]}, {new[1]}"]
        line = chance.choice([*lines, f"move: {path}, {other}", f"merge: {path}, {other}", f"retire: {path}"])
        for each in (taxonomy, fresh):
            with suppress(Refused):
                each.apply(unambiguous(each, worded(line)))
        assert {c.path for c in taxonomy} == {c.path for c in fresh}, line
