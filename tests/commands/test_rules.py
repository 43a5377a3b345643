import json
import re

import pytest

from stream_topcat.categoriser import Model
from stream_topcat.cli import fix
from stream_topcat.records import Rule, Status, Verdict
from stream_topcat.stream.kafka.reader import read_all
from tests.support import changed
from tests.support.chaos import avro
from tests.support.replicas import HOSES, KETTLES, TOASTERS, Stage, history, label, offer
from tests.support.wire import events_in

RED, BLUE, STEEL = (offer(n, f"{n} kettle", store_category="Boil") for n in ("red", "blue", "steel"))
GIFT = offer("gift", "red hose", store_category="Gifts > Cards", price=20.0)
ELSEWHERE = offer("red", "red kettle", "shop-b", store_category="Boil")
OFFERS = (RED, BLUE, STEEL, GIFT, ELSEWHERE)


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=1, audit_rate=0)


@pytest.fixture
def paths(stage):
    """Stores the offers. Calling it gives their published paths."""
    stage.publish(*history())
    stage.publish(*OFFERS)
    return lambda: [stage.predictions.of(item).answer.path for item in OFFERS]


def listed(cli, **changes):
    return list(map(json.loads, cli("rule", "list", "--json", **changes).stdout.splitlines()))


def test_a_rule_is_previewed_applied_listed_and_removed(run, stage, settings, paths):
    stage.publish(label(BLUE, HOSES))
    before, written = paths(), len(events_in(settings))
    rule = (
        "rule",
        "add",
        "--words",
        "KETTLE",
        "--store",
        "shop-a",
        "--category",
        TOASTERS,
        "--by",
        "editor-2",
    )
    preview = run(*rule, "--dry-run").stdout
    assert "It matches 3 stored offers, and 2 would change." in preview
    assert f"2  from {KETTLES}" in preview
    assert f"would stay: 1.\n  shop-a/blue  blue kettle: {HOSES}" in preview
    assert len(events_in(settings)) == written

    added = run(*rule)
    id_ = added.stdout.split()[-1]
    assert paths() == [TOASTERS, HOSES, TOASTERS, HOSES, KETTLES]
    assert stage.predictions.of(RED).label_id == id_
    run("rule", "add", "--store", "shop-a", "--store-category", "Boil", "--not-a-product")
    mistyped = run("rule", "add", "--brand", "none", "--always-review")
    assert ["matches no stored offer" in result.stderr for result in (added, mistyped)] == [False, True]
    nothing = mistyped.stdout.split()[-1]
    assert [(r["matches"], r["marks"]) for r in listed(run)] == [
        (3, []),
        (3, ["shadowed"]),
        (0, ["matches nothing"]),
    ]
    assert (
        f'{id_}  If the title has "KETTLE" and the store is "shop-a": file under {TOASTERS}\n    by editor-2'
        in (run("rule", "list").stdout)
    )

    assert "Retracted 1 rule." in run("retract", nothing).stdout
    for found in listed(run):
        run("rule", "remove", found["id"])
    assert paths() == before
    assert "no rule in force" in run("rule", "remove", id_, check=False).output


def test_a_bad_rule_is_refused_with_its_cause_and_nothing_is_written(cli, settings, file):
    cli("taxonomy", "add", "Tea")
    for options, cause in (
        (("--category", "Tea"), "needs a condition"),
        (("--words", "tea", "--category", "Tae"), "unknown category 'Tae'"),
        (("--never-auto", "Tae"), "unknown category 'Tae'"),
        (("--words", "a " * 101, "--category", "Tea"), "limited to 100 words"),
        (("--phrase", "a" * 1_001, "--category", "Tea"), "limited to 1,000 characters"),
        (("--min-price", "nan", "--category", "Tea"), "must be numbers"),
        (("--words", "tea"), "give one of"),
    ):
        assert cause in cli("rule", "add", *options, check=False).stderr
    for text, cause in (
        ("words,category\ntea,Tea\nchai,Tae\n", "line 3: unknown category 'Tae'"),
        ("words,shop,category\ntea,a,Tea\n", "line 2: unknown column 'shop'"),
        ("effect,words\nban,tea\n", "unknown effect 'ban'"),
        ("effect,min_price\nalways_review,cheap\n", "min_price is 'cheap'"),
    ):
        assert cause in cli("rule", "apply", file(text), check=False).stderr
    assert len(events_in(settings)) == 1


def test_rules_go_to_a_file_and_back(cli, settings, tmp_path):
    cli("taxonomy", "add", "Drinks > Tea", "--id", "7")
    cli("rule", "add", "--phrase", '=thé, "vert"', "--min-price", "0", "--category", "7")
    cli("rule", "add", "--never-auto", "Drinks")
    rules = [found["description"] for found in listed(cli)]
    cli("rule", "export", exported := tmp_path / "rules.csv")
    assert "'=thé" in exported.read_text("utf-8-sig")
    assert "0 added, 2 in force already" in cli("rule", "apply", exported).stdout
    for found in listed(cli):
        cli("rule", "remove", found["id"])
    cli("rule", "add", "--words", "gift", "--not-a-product")
    assert (
        "2 added, 0 in force already, 1 removed" in cli("rule", "apply", exported, "--remove-missing").stdout
    )
    assert [found["description"] for found in listed(cli)] == rules
    exported.write_text("effect,words\nalways_review,чай зелёный листовой в подарочной коробке\n", "cp1251")
    assert "was read as" in cli("rule", "apply", exported, "--dry-run").stderr
    assert "чай" in cli("rule", "apply", exported, "--dry-run", "--encoding", "cp1251").stdout
    cli("taxonomy", "retire", "7")
    assert "lapsed" in listed(cli)[0]["marks"]


def test_rules_survive_a_wiped_disk_and_a_restore_and_released_clients_read_their_answers(
    run, stage, settings, paths, tmp_path
):
    run("rule", "add", "--words", "steel", "--category", HOSES)
    run("rule", "add", "--store-branch", "gifts", "--not-a-product")
    run("rule", "add", "--words", "blue", "--always-review")
    run("store", "pause", "shop-b")

    def answers(of):
        return {key: (a.path, a.status, a.reason, a.verdict, a.label_id) for key, (_, a, *_) in of.items()}

    expected = answers(stage.predictions.table())
    read = {
        m.key(): avro.decode("prediction", m.value()) for m in read_all(settings, settings.topics.predictions)
    }
    assert (read[b"shop-a/steel"]["path"], read[b"shop-a/gift"]["verdict"]) == (HOSES, "not_a_product")
    assert read[b"shop-a/blue"]["reason"] == read[b"shop-b/red"]["reason"] == "auto_off"

    stage.stop(*stage.replicas)
    stage.start(state_dir=tmp_path / "empty")
    stage.publish(*(item._replace(price=1.0) for item in OFFERS))
    assert answers(stage.predictions.table()) == expected

    run("export", "labels", archive := tmp_path / "labels.avro")
    other = {"topic_prefix": f"{settings.topic_prefix}copy.", "state_dir": tmp_path / "other"}
    run("restore", archive, **other)
    with Stage(changed(settings, **other)) as copy:
        copy.start()
        copy.publish(*OFFERS)
        assert answers(copy.predictions.table()) == expected


def test_a_stores_categories_are_listed_and_mapped_from_a_proposal(run, stage, paths, tmp_path):
    stage.publish(offer("mixed", "red toaster", store_category="Gifts > Cards"))
    stage.publish(*(offer(n, f"small kettle m{n}", store_category="Boil") for n in range(2)))
    proposal = tmp_path / "mappings.csv"
    screen = run("store", "categories", "shop-a", "--propose", proposal).stdout
    assert re.search(
        rf"(?s)5  Boil  ->  suggested: {KETTLES} \(100% agree\).*small kettle.*2  Gifts.*50% agree; mixed",
        screen,
    )
    assert "1 added" in run("rule", "apply", proposal).stdout
    assert [stage.predictions.of(item).answer.status is Status.EDITOR for item in OFFERS] == [1, 1, 1, 0, 0]
    assert "Boil  ->  mapped by rule-" in run("store", "categories", "shop-a").stdout


def test_explain_gives_the_rule_in_words(cli, tmp_path):
    model = Model()
    model.add("Restricted", id="17")
    id_ = model.add_rule(Rule(words="e-liquid", category="17"))
    model.save(path := tmp_path / "model")
    shown = cli("explain", "Mint E-Liquid", "--model", path).stdout
    assert f'Rule {id_}: If the title has "e-liquid": file under Restricted.' in shown


def test_a_fix_shows_its_count_asks_and_has_one_undo(run, stage, settings, paths, monkeypatch):
    before, written = paths(), len(events_in(settings))
    search = ("fix", "--words", "red", "--from", "Kitchen", "--category", TOASTERS)
    assert "matches 2 stored offers" in run(*search, input="n\n", check=False).stdout
    with monkeypatch.context() as patch:
        patch.setattr(fix, "MAX_ACTION_ITEMS", 1)
        assert "2 offers match" in run(*search, "--yes", check=False).stderr
    assert len(events_in(settings)) == written

    undo = run(*search, "--yes").stdout.split()[-2:]
    [action] = events_in(settings)[written:]
    assert action.bulk
    assert paths() == [TOASTERS, KETTLES, KETTLES, HOSES, TOASTERS]
    run(*undo)
    assert paths() == before
    run("fix", "--min-price", "10", "--not-a-product", "--yes")
    assert stage.predictions.of(GIFT).verdict is Verdict.NOT_A_PRODUCT
