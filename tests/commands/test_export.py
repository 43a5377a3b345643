import csv
import io
import json
from dataclasses import replace

import pytest
from pyarrow import parquet

from stream_topcat.records import (
    Action,
    Answer,
    AutoSwitch,
    Entry,
    Expectations,
    Expected,
    Label,
    NotThisCategory,
    Offer,
    Operation,
    Retraction,
    Rule,
    Status,
    StorePause,
    TaxonomyChange,
    rule_id,
)
from stream_topcat.stream.admin.archive import read_archive, write_archive
from stream_topcat.stream.admin.erasure import without
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import Prediction
from stream_topcat.stream.wire.codec import Codec
from tests.support import changed
from tests.support.registry import RegistryServer
from tests.support.wire import NEW_ENTRIES, events_in, publish

EVENTS = [
    TaxonomyChange(Operation.ADD, entries=(Entry("Tea", "1"),), editor="editor-2", time=1),
    Label(Offer("Sencha", 2.5, "shop-a", "1"), "1", "editor-1", time=2),
    Label(Offer("Assam", None, "shop-b", "2"), "1", "editor-1", time=3),
    Label(Offer("Mocha", None, "shop-a", "3"), "1", "editor-2", time=4),
    Retraction(of_editor="editor-2", editor="editor-1", time=5),
    AutoSwitch(False, "editor-1", 6),
]


@pytest.fixture
def archive(tmp_path):
    with (tmp_path / "labels.avro").open("wb") as file:
        write_archive(file, EVENTS)
    return tmp_path / "labels.avro"


def test_labels_written_through_a_registry_are_restored_without_one(cli, settings, tmp_path):
    ensure_topics(settings)
    with RegistryServer() as registry:
        framed = changed(settings, registry_url=registry.url)
        publish(framed, *NEW_ENTRIES, *EVENTS, Label(Offer("No time of its own"), "1"))
        original = events_in(framed)
        publish(settings, Outgoing(settings.topics.labels, None, b"rubbish"))
        result = cli("export", "labels", tmp_path / "out.avro", registry_url=registry.url)
    assert f"Offset {len(original)} is unreadable" in result.stderr
    new_log = f"{settings.topic_prefix}restored"
    cli("restore", tmp_path / "out.avro", labels_topic=new_log)
    assert events_in(changed(settings, labels_topic=new_log)) == original


def test_an_export_can_leave_out_an_editor_and_a_store(cli, settings, archive):
    cli("restore", archive)
    cli("export", "labels", archive, "--without-editor", "editor-2", "--without-store", "shop-b")
    assert list(read_archive(archive)) == [replace(EVENTS[0], editor=""), EVENTS[1], EVENTS[5]]


def test_a_category_outlives_the_left_out_label_that_created_it():
    labels = [Label(Offer(title), "Tea", "editor-2", time=1) for title in ("Sencha", "Assam")]
    rename = TaxonomyChange(Operation.RENAME, "Tea", "Teas")
    added = TaxonomyChange(Operation.ADD, entries=(Entry("Tea"),), time=1)
    assert list(without([*labels, rename], ["editor-2"], [])) == [added, rename]


def test_an_erased_editor_and_store_leave_actions_and_rules_too():
    sencha, assam = EVENTS[1].offer, EVENTS[2].offer
    labels = Label(sencha, "1"), Label(assam, "1")
    unseen = Expectations((Expected(sencha), Expected(assam)))
    both = Action("a", "editor-1", 2, labels, vetoes=(NotThisCategory(assam, "1"),), expects=unseen)
    erased = Action("b", "editor-2", 3, (Label(Offer("Mocha", None, "shop-a", "3"), "Coffee"),))
    rule = Rule(category="1", words="tea", editor="editor-2", time=4)
    rest = [
        Action("c", "editor-1", 5, retractions=("b",)),
        StorePause("shop-b"),
        replace(rule, store="shop-b"),
    ]
    assert list(without([EVENTS[0], both, erased, rule, *rest], ["editor-2"], ["shop-b"]))[1:] == [
        Action("a", "editor-1", 2, labels[:1]),
        TaxonomyChange(Operation.ADD, entries=(Entry("Coffee"),), time=3),
        replace(rule, id=rule_id(rule), editor=""),
    ]


def test_an_erasure_neither_revives_a_refused_action_nor_upsets_one_that_applied():
    mocha = EVENTS[3]._replace(id="mocha")
    refused, applied = (
        Action(
            id_,
            "editor-1",
            5,
            (Label(mocha.offer, "1"),),
            expects=Expectations((Expected(mocha.offer, saw),)),
        )
        for id_, saw in (("a", ""), ("b", "mocha"))
    )
    left = list(without([EVENTS[0], mocha, refused, applied], ["editor-2"], []))
    assert left[1:] == [replace(applied, expects=Expectations())]


def test_a_failed_export_leaves_the_last_one_in_place(cli, settings, archive):
    ensure_topics(settings)
    publish(settings, Outgoing(settings.topics.labels, None, b"?", (("topcat-format", b"3"),)))
    assert "upgrade" in cli("export", "labels", archive, check=False).stderr
    assert list(read_archive(archive)) == EVENTS


def test_an_interrupted_restore_goes_on_where_it_stopped(cli, settings, archive):
    ensure_topics(settings)
    publish(settings, *EVENTS[:2])
    assert "Restored 4 records" in cli("restore", archive).stdout
    assert "Restored 0 records" in cli("restore", archive).stdout
    assert events_in(settings) == EVENTS


def test_restore_writes_nothing_from_a_damaged_file_or_into_another_log(cli, settings, archive, file):
    cut = archive.with_name("cut.avro")
    cut.write_bytes(archive.read_bytes()[:-30])
    assert "is damaged" in cli("restore", cut, check=False).stderr
    assert "was not written by" in cli("restore", file("id,title\n"), check=False).stderr
    publish(settings, EVENTS[1])
    assert "holds other labels" in cli("restore", archive, check=False).stderr
    assert events_in(settings) == [EVENTS[1]]


def test_the_export_of_predictions_has_the_latest_of_each_live_offer(cli, settings, tmp_path):
    def answer(id_, category):
        prediction = Prediction(Offer("=Tea", 2.5, "a", id_), Answer(category, "Path", 0.5, Status.AUTO))
        return Outgoing(settings.topics.predictions, f"a/{id_}".encode(), Codec(settings).encode(prediction))

    ensure_topics(settings)
    publish(
        settings,
        answer("1", "old"),
        answer("2", "x"),
        answer("1", "new"),
        answer("2", "x")._replace(value=None),
    )
    [row] = csv.DictReader(io.StringIO(cli("export", "predictions").stdout))
    assert (row["offer_id"], row["title"], row["category"], row["status"]) == ("1", "'=Tea", "new", "auto")
    cli("export", "predictions", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["title"] == "=Tea"
    cli("export", "predictions", tmp_path / "out.parquet")
    [row] = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (row["title"], row["price"], row["alternatives"], row["time"].year) == ("=Tea", 2.5, [], 1970)
