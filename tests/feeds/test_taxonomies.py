import json

import pytest

from stream_topcat import TopcatError
from stream_topcat.feeds.taxonomies import admitted, read_taxonomy
from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import Taxonomy
from stream_topcat.taxonomy_changes import difference
from tests.feeds.files import table, xls, xlsx


@pytest.fixture
def entries(tmp_path):
    def read(text):
        (tmp_path / "taxonomy.txt").write_bytes(text.encode("utf-8-sig") if isinstance(text, str) else text)
        return read_taxonomy(tmp_path / "taxonomy.txt")

    return read


def load(taxonomy, entries, **options):
    result = difference(taxonomy, entries)
    for change in result.changes(**options):
        taxonomy.apply(change)
    return result


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "# Version\r\n1 - Pets\r\n\r\n32 - Pets > Cats - Big\r\n",
            [Entry("Pets", "1"), Entry("Pets > Cats - Big", "32")],
        ),
        (
            "gid://shopify/Category/ap-1   : Pets > Cats",
            [Entry("Pets > Cats", "ap-1", "gid://shopify/Category/ap-1")],
        ),
        ("Baby>Bébé\n3 - 6 months\nBaby > Bébé\n", [Entry("Baby > Bébé"), Entry("3 - 6 months")]),
    ],
)
def test_googles_shopifys_and_plain_files_are_read(entries, text, expected):
    assert entries(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("# only this\n", "from 1 to"), ("1 - A\n1 - B\n", "lines 1 and 2"), ("A\n" + "B > " * 20, "line 2"),
     ("id,title,price\n1,Mug,5\n", "file of offers"), ("1,Mug,4.5\n2,Cup,3\n", "not a taxonomy"),
     ("Nr;Titel;Preis\nA1;Tasse;4,5\nA2;Topf;3\n", "not a taxonomy"), ("<rss/>", "XML is not a taxonomy"),
     ('{"products": [{"id": 1}]}', "not a taxonomy"), ("1,A,,C\n", "line 1 has an empty level"),
     ("n/a,A,\n2,A,B\n3,A,C\n", "line 1 has 'n/a'"), ("some words " * 8, "sentences"),
     ("id,parent,name\n1,2,A\n2,1,B\n", "its own ancestor")],
)  # fmt: skip
def test_a_wrong_file_is_refused_with_the_line(entries, text, message):
    with pytest.raises(TopcatError, match=message):
        entries(text)


def test_a_new_release_shows_what_is_new_moved_and_gone(entries):
    load(taxonomy := Taxonomy(), entries("1 - Pets\n2 - Pets > Cats\n3 - Toys\n"))
    release = entries("1 - Pets\n2 - Animals > Cats\n4 - Books\n")
    result = load(taxonomy, release, retire_missing=True)
    assert list(result.lines()) == ["+ Books", "~ Pets > Cats  ->  Animals > Cats", "- Toys"]
    assert {c.id: c.path for c in taxonomy} == {"1": "Pets", "2": "Animals > Cats", "4": "Books"}
    assert difference(taxonomy, release).changes(retire_missing=True) == []


def test_a_category_made_by_labels_keeps_its_id_and_answers_to_the_files(entries):
    (taxonomy := Taxonomy()).admit("Pets > Cats")
    load(taxonomy, entries("2 - Pets > Cats\n"))
    load(taxonomy, entries("2 - Animals > Cats\n"))
    assert [(c.id, c.path) for c in taxonomy] == [("Pets > Cats", "Animals > Cats")]
    assert taxonomy.loaded and taxonomy.live("2").id == "Pets > Cats"


def test_applying_a_file_again_undoes_no_merge(entries):
    for text in ("1 - Cats\n2 - Kittens\n", "Cats\nKittens\n"):
        load(taxonomy := Taxonomy(), entries(text))
        taxonomy.apply(TaxonomyChange(Operation.MERGE, "Kittens", "Cats"))
        assert difference(taxonomy, entries(text)).changes() == []


LEVELS = [[10, "Food, Drink", "", ""], [20, "Food, Drink", "Tea", ""], [22, "Food, Drink", "Tea", "Green"]]
PATHS = {"10": "Food, Drink", "20": "Food, Drink > Tea", "22": "Food, Drink > Tea > Green"}
GID = "gid://shopify/TaxonomyCategory/"
IN_COLUMNS = {
    "csv": lambda: table(LEVELS),
    "tabs": lambda: table(LEVELS, delimiter="\t"),
    "header": lambda: table([["ID", "Level 1", "Level 2", "Level 3"], *LEVELS], delimiter=";"),
    "title and gaps": lambda: table([["Export"], LEVELS[0], [""] * 4, *LEVELS[1:]]),
    "from a data frame": lambda: table([[float(row[0]), *row[1:]] for row in LEVELS]),
    "xls": lambda: xls(LEVELS),
    "xlsx": lambda: xlsx(Taxonomy=LEVELS),
    "paths": lambda: table([["id", "path"], *PATHS.items()]),
    "parents": lambda: 'id,parent_id,name\n22,20,Green\n10,,"Food, Drink"\n20,10,Tea\n',
    "shopify json": lambda: json.dumps({"verticals": [{"name": "Food", "categories": [
        {"id": GID + id_, "attributes": [{"id": "a", "name": "Colour"}], "full_name": path}
        for id_, path in PATHS.items()
    ]}]}, indent=1),
}  # fmt: skip


@pytest.mark.parametrize("form", IN_COLUMNS)
def test_a_taxonomy_in_columns_or_json_is_read(entries, form):
    assert {entry.id: entry.path for entry in entries(IN_COLUMNS[form]())} == PATHS


@pytest.mark.parametrize("text", [table([row[1:] for row in LEVELS]), "\n".join(PATHS.values())])
def test_commas_separate_levels_only_in_a_table(entries, text):
    assert entries(text) == [Entry(path) for path in PATHS.values()]


def test_one_path_under_two_ids_answers_to_both(entries):
    file = entries("20 - Tools > Rollers\n21 - Tools > Rollers\n")
    assert len(load(taxonomy := Taxonomy(), file).added) == 1
    assert taxonomy.live("20") == taxonomy.live("21") and len(taxonomy) == 1
    assert difference(taxonomy, file).changes() == []


@pytest.mark.parametrize("text", ["1 - Tea\n2 - Mugs\n3 - Hats\n", "Tea\nMugs\nHats\n"])
def test_applying_a_file_again_undoes_no_split_or_retirement(entries, text):
    load(taxonomy := Taxonomy(), entries(text))
    taxonomy.apply(TaxonomyChange(Operation.SPLIT, "Tea", entries=(Entry("Green"), Entry("Black"))))
    taxonomy.apply(TaxonomyChange(Operation.RETIRE, "Mugs"))
    again = difference(taxonomy, entries(text))
    assert list(again.lines()) == ["= Tea stays split", "= Mugs stays retired"]
    assert again.changes(retire_missing=True) == []
    for change in difference(taxonomy, entries(text), revive=True).changes():
        taxonomy.apply(change)
    assert [c.path for c in taxonomy] == ["Tea", "Mugs", "Hats", "Green", "Black"]


def test_labels_take_the_spelling_of_the_categories_in_use(read):
    taxonomy = Taxonomy()
    for path in ("Drinks > Tea", "Audio | Video"):
        taxonomy.admit(path)
    rows = read("title,category\nA,DRINKS>TEA\nB,drinks > Juice\nC,Audio | Video\n", labelled=True).rows
    categories = [row.category for row in admitted(rows, taxonomy, pytest.fail)]
    assert categories == ["Drinks > Tea", "Drinks > Juice", "Audio | Video"]
