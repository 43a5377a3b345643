import pytest

from stream_topcat.desk.category_tree import CategoryTree, ChangeSummary
from stream_topcat.errors import Refused
from stream_topcat.records import Operation
from stream_topcat.taxonomy import Taxonomy

PATHS = [
    "Home > Café > Cups",
    "Home > Café > Cup Holders",
    "Home > Lamps",
    "Cups and Medals > Gold",
    "Hiccups",
]


@pytest.fixture
def tree():
    taxonomy = Taxonomy()
    for path in PATHS:
        taxonomy.admit(path)
    return CategoryTree(taxonomy)


def test_search_puts_the_exact_name_first_then_word_starts_in_the_last_part(tree):
    assert tree.search("cups", 9) == ["Home > Café > Cups", "Cups and Medals > Gold", "Hiccups"]
    assert tree.search("hold CAFE", 9) == ["Home > Café > Cup Holders"]
    assert tree.search("home", 1, parents=True) == ["Home"]


def test_counts_add_up_the_tree(tree):
    totals = tree.totals({PATHS[0]: 1, PATHS[1]: 2, PATHS[2]: 4})
    assert (totals["Home > Café"], totals["Home"], totals["Hiccups"]) == (3, 7, 0)


def test_a_wide_parent_shows_the_page_that_holds_the_selected_child(tree):
    nodes = [(node.path, node.hidden) for node in tree.nodes("Home > Lamps", 0, limit=1)]
    assert nodes == [("Home", 0), ("Home > Lamps", 0), ("Home", 1), ("", 2)]


@pytest.mark.parametrize(
    ("operation", "path", "target", "results", "shown"),
    [
        ("add", "Home", "Rugs\r\n\r\n", ["Home > Rugs"], "Home > Rugs"),
        ("rename", "Home > Café", "Bar", ["Home > Bar > Cups", "Home > Bar > Cup Holders"], "Home > Bar"),
        ("move", "Home > Lamps", "", ["Lamps"], "Lamps"),
        ("merge", "Home > Lamps", "Hiccups", ["Home > Lamps"], "Hiccups"),
        ("split", "Home > Lamps", "Lamps\nBulbs", ["Home > Lamps", "Home > Bulbs"], "Home"),
        ("retire", "Hiccups", "", ["Hiccups"], ""),
    ],
)
def test_a_preview_lists_what_would_change_and_changes_nothing(tree, operation, path, target, results, shown):
    change = tree.change(Operation(operation), path, target)
    effects = tree.effects(change)
    assert [effect.after.path for effect in effects] == results
    assert ChangeSummary.of(change, effects).path == shown
    assert [category.path for category in tree.taxonomy] == PATHS


@pytest.mark.parametrize(
    ("operation", "target", "why"),
    [("split", "Lamps", "two different"), ("rename", "Lamps", "nothing"), ("merge", "Lmps", "unknown")],
)
def test_a_preview_says_why_a_change_is_impossible(tree, operation, target, why):
    with pytest.raises(Refused, match=why):
        tree.effects(tree.change(Operation(operation), "Home > Lamps", target))
