import json

import pytest

from stream_topcat.records import AutoSwitch, Label, Offer
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support.wire import events_in, publish

DAY = 86_400_000


def label(title, category, editor="editor-1", time=DAY, id=""):
    return Label(Offer(title, None, "shop-a", title), category, editor, time=time, id=id)


@pytest.fixture
def tree(cli, settings):
    """Two labelled categories. Calling it gives each live path's id and label count."""
    ensure_topics(settings)
    publish(settings, label("Sencha", "Drinks > Tea", id="first"), label("Mocha", "Drinks > Coffee"))

    def show(*under):
        rows = map(json.loads, cli("taxonomy", "show", "--json", *under).stdout.splitlines())
        return {row["path"]: (row["id"], row["labels"]) for row in rows}

    return show


def test_changes_keep_ids_and_labels(cli, tree):
    cli("taxonomy", "add", "Food > Cake", "--id", "7")
    assert "Drinks > Tea  ->  Hot > Tea (1 label)" in cli("taxonomy", "rename", "Drinks", "Hot").stdout
    cli("taxonomy", "move", "7", "")
    assert "is merged into Hot > Tea" in cli("taxonomy", "merge", "Hot > Coffee", "Hot > Tea").stdout
    assert tree() == {"Cake": ("7", 0), "Hot > Tea": ("Drinks > Tea", 2)}
    cli("taxonomy", "split", "Hot > Tea", "Hot > Green", "Hot > Black")
    cli("taxonomy", "retire", "Cake")
    assert list(tree()) == list(tree("Hot")) == ["Hot > Black", "Hot > Green"]


def test_a_dry_run_or_a_refused_change_writes_nothing(cli, settings, tree):
    assert (
        "Drinks > Tea (1 label) is retired" in cli("taxonomy", "retire", "Drinks > Tea", "--dry-run").stdout
    )
    refused = cli("taxonomy", "merge", "Drinks > Tae", "Drinks > Coffee", check=False)
    assert refused.output == "Error: unknown category 'Drinks > Tae'; the nearest is 'Drinks > Tea'\n"
    assert "the nearest is 'Drinks > Coffee'" in cli("taxonomy", "show", "coffee", check=False).output
    assert "'Drinks' is a branch" in cli("taxonomy", "retire", "Drinks", check=False).output
    assert (refused.exit_code, len(events_in(settings))) == (1, 2)


def test_a_change_names_the_rules_that_lapse_with_it(cli, tree, file):
    id_ = cli("rule", "add", "--words", "sencha", "--category", "Drinks > Tea").stdout.split()[-1]
    for change, lapses in (
        (("retire", "Drinks > Tea"), True),
        (("split", "Drinks > Tea", "Drinks > Tea", "Drinks > Chai"), True),
        (("apply", file("Drinks > Coffee\n"), "--retire-missing"), True),
        (("merge", "Drinks > Tea", "Drinks > Coffee"), False),
        (("retire", "Drinks > Coffee"), False),
    ):
        assert (f"! {id_} lapses" in cli("taxonomy", *change, "--dry-run").stdout) == lapses


def test_apply_shows_the_difference_loads_the_file_and_then_has_nothing_to_do(cli, settings, tree, file):
    path = file("# Google\n1 - Drinks > Tea\n2 - Drinks > Juice\n", "tree.txt")
    assert cli("taxonomy", "apply", path, "--dry-run").stdout.startswith(
        "+ Drinks > Juice\n- Drinks > Coffee\n"
    )
    assert len(events_in(settings)) == 2
    cli("taxonomy", "apply", path, "--retire-missing")
    assert tree() == {"Drinks > Juice": ("2", 0), "Drinks > Tea": ("Drinks > Tea", 1)}
    written = events_in(settings)
    cli("taxonomy", "apply", path)
    assert events_in(settings) == written


def test_labels_follow_the_matches_of_a_new_release(cli, settings, tree, file, tmp_path):
    release, matches = file("1 - Pantry > Tea\n2 - Pantry > Juice\n", "tree.txt"), tmp_path / "matches.csv"
    cli("taxonomy", "apply", release, "--propose", matches)
    assert len(events_in(settings)) == 2
    assert "exists already" in cli("taxonomy", "apply", release, "--propose", matches, check=False).output
    text = matches.read_text("utf-8-sig")
    assert "Drinks > Tea,Pantry > Tea,1,same name" in text
    matches.write_text(text.replace("Drinks > Coffee,,", "Drinks > Coffee,1,"))
    dry_run = cli("taxonomy", "apply", release, "--matches", matches, "--dry-run").stdout
    assert "~ Drinks > Coffee  ->  Pantry > Tea" in dry_run
    cli("taxonomy", "apply", release, "--matches", matches)
    assert tree() == {"Pantry > Juice": ("2", 0), "Pantry > Tea": ("Drinks > Tea", 2)}
    cli("taxonomy", "retire", "Pantry > Juice")
    assert "= Pantry > Juice stays retired" in cli("taxonomy", "apply", release, "--dry-run").stdout


def test_refused_lists_typos_and_unreadable_records_without_their_control_characters(
    cli, settings, tree, file
):
    cli("taxonomy", "apply", file("Drinks > Tea\n", "tree.txt"))
    publish(settings, label("Assam", "Drinks > Tae", editor="\x1b[2J"))
    publish(settings, Outgoing(settings.topics.labels, None, b"{}"))
    assert cli("taxonomy", "refused").stdout.splitlines() == [
        r"offset 3, \x1b[2J on 'Assam': unknown category 'Drinks > Tae'",
        'offset 4: it looks like JSON text, not Avro; a source can have format = "json"',
    ]


def test_retract_takes_back_one_label_or_an_editors_labels_in_a_range(cli, settings, tree):
    publish(settings, *(label(f"Latte {day}", "Drinks > Coffee", "editor-2", day * DAY) for day in (1, 2, 3)))
    second_day = ("--editor", "editor-2", "--since", "1970-01-03", "--until", "1970-01-04")
    assert "Would retract 1 label." in cli("retract", *second_day, "--dry-run").stdout
    assert "Latte 2" in cli("retract", *second_day).stdout
    assert "Sencha" in cli("retract", "first").stdout
    assert tree() == {"Drinks > Coffee": ("Drinks > Coffee", 3)}


@pytest.mark.parametrize(
    "arguments", [(), ("first", "--editor", "editor-1"), ("absent",), ("--editor", "absent")]
)
def test_a_retraction_that_is_ambiguous_or_matches_nothing_fails(cli, tree, arguments):
    assert cli("retract", *arguments, check=False).exit_code
    assert [count for _, count in tree().values()] == [1, 1]


def test_auto_writes_the_switch_but_not_to_topics_that_a_typo_names(cli, settings):
    assert "does not exist" in cli("auto", "off", check=False).output
    ensure_topics(settings)
    cli("auto", "off", "--by", "editor-1")
    [switch] = events_in(settings)
    assert switch == AutoSwitch(False, "editor-1", switch.time)
