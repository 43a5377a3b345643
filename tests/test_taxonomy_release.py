import csv

import pytest

from stream_topcat import TopcatError
from stream_topcat.feeds.matches import read_matches, write_matches
from stream_topcat.records import Entry
from stream_topcat.taxonomy import Taxonomy
from stream_topcat.taxonomy_changes import difference
from stream_topcat.taxonomy_release import changes, propose

OLD = [
    *(
        "Sports",
        "Sports > Cycling",
        "Sports > Cycling > Helmets",
        "Sports > Cycling > Bells",
        "Sports > Helmets",
    ),
    *("Food", "Food > Cakes", "Food > Tea", "Food > Tea > Oolong", "Food > Infusions", "Gone"),
]
NEW = [
    *("Sports", "Sports > Outdoors > Cycling", "Sports > Outdoors > Cycling > Helmets", "Sports > Helmets"),
    *("Sports > Outdoors > Cycling > Bells & Horns", "Work > Helmets", "Food", "Food > Tea"),
    *("Food > Coffee Cakes", "Food > Rooibos"),
]
RELEASE = [Entry(path, str(number)) for number, path in enumerate(NEW)]


@pytest.fixture
def taxonomy():
    taxonomy = Taxonomy()
    for path in OLD:
        taxonomy.admit(path)
    return taxonomy


def proposed(taxonomy, titles=None):
    return propose(taxonomy, difference(taxonomy, RELEASE), titles or {})


def apply(taxonomy, file):
    differences = difference(taxonomy, RELEASE)
    events = changes(taxonomy, differences, read_matches(file, taxonomy, differences))
    for event in events:
        taxonomy.apply(event)
    return events


def test_names_and_parents_find_the_successors(taxonomy):
    assert {match.old.path: match.new for match in proposed(taxonomy)} == {
        "Sports > Cycling": "Sports > Outdoors > Cycling",
        "Sports > Cycling > Helmets": "Sports > Outdoors > Cycling > Helmets",
        "Sports > Cycling > Bells": "Sports > Outdoors > Cycling > Bells & Horns",
        "Food > Cakes": "Food",
        "Food > Tea > Oolong": "Food > Tea",
        "Food > Infusions": "Food",
        "Gone": "",
    }


@pytest.mark.parametrize(
    ("titles", "successor"),
    [(["Rooibos vanilla", "Rooibos 80 g", "Red rooibos"], "Food > Rooibos"),
     (["Mint bags", "Mint loose", "Fennel tea bags", "Verbena tea loose"], "Food > Tea")],
)  # fmt: skip
def test_labelled_offers_find_a_successor_with_another_name(taxonomy, titles, successor):
    tea = ["Assam bags", "Assam loose", "Mint tea bags", "Mint tea loose"]
    matches = proposed(taxonomy, {"Food > Infusions": titles, "Food > Tea": tea})
    [match] = [match for match in matches if match.old.path == "Food > Infusions"]
    assert match.new == successor and "similar offers" in match.why


def test_applied_matches_keep_ids_and_leave_nothing_to_do_again(taxonomy, tmp_path):
    write_matches(file := tmp_path / "matches.csv", proposed(taxonomy), {})
    apply(taxonomy, file)
    assert {category.path for category in taxonomy} == {*NEW, "Gone"}
    assert taxonomy.live("2").id == "Sports > Cycling > Helmets"
    assert taxonomy.live("Food > Tea > Oolong").id == "Food > Tea"
    assert apply(taxonomy, file) == []


def test_matches_also_mend_a_release_that_was_loaded_without_them(taxonomy, tmp_path):
    for event in difference(taxonomy, RELEASE).changes():
        taxonomy.apply(event)
    write_matches(file := tmp_path / "matches.csv", proposed(taxonomy), {})
    apply(taxonomy, file)
    assert {category.path for category in taxonomy} == {*NEW, "Gone"}
    assert taxonomy.live("Sports > Cycling > Helmets").id == "2"


def test_a_person_may_name_an_id_retire_or_keep(taxonomy, tmp_path):
    rows = [["New", "Old"], ["9", "Food > Infusions"], ["Retire", "Gone"], ["", "Food > Cakes"]]
    with (file := tmp_path / "matches.csv").open("w", newline="") as text:
        csv.writer(text, delimiter=";").writerows(rows)
    apply(taxonomy, file)
    assert taxonomy.live("Food > Infusions").path == "Food > Rooibos"
    assert (taxonomy.find("Gone").state, taxonomy.find("Food > Cakes").state) == ("retired", "live")


@pytest.mark.parametrize(
    ("rows", "message"),
    [("Gone,Nowhere", "line 2: 'Nowhere' is not in"), ("Gnoe,Food", "unknown category 'Gnoe'"),
     ("Food > Tea,Food", "is in the taxonomy file"), ("Gone,Food\nGone,Sports", "line 3: .* another match")],
)  # fmt: skip
def test_a_mistake_in_the_matches_is_refused_with_its_line(taxonomy, tmp_path, rows, message):
    (file := tmp_path / "matches.csv").write_text(f"old,new\n{rows}\n")
    with pytest.raises(TopcatError, match=message):
        apply(taxonomy, file)
