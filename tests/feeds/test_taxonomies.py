import pytest

from stream_topcat import TopcatError
from stream_topcat.feeds.taxonomies import difference, read_taxonomy
from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import Taxonomy


@pytest.fixture
def entries(tmp_path):
    def read(text):
        (tmp_path / "taxonomy.txt").write_text(text, "utf-8-sig")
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
     ("1\tA\n", "several columns"), ("id,path\n1,A\n", "several columns")],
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
