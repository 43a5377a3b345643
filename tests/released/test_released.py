"""What release 0.1.0 stored opens whole, and means what it meant. README.md describes the files."""

import csv
import json
from pathlib import Path

import avro.schema
import fastavro
import pytest

from stream_topcat import Label, Model, Offer
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.settings import Settings
from stream_topcat.stream.wire.codec import Codec
from tests.support import ROOT
from tests.support.wire import events_in, message

FOLDER = Path(__file__).parent
RELEASED = json.loads((FOLDER / "answers.json").read_bytes())
CODEC = Codec(Settings())


def messages(name):
    with (FOLDER / name).open("rb") as file:
        return [
            message(r["value"], r["key"], headers=list(r["headers"].items()), time=r["timestamp"])
            for r in fastavro.reader(file)
        ]


def in_shape_of(released, value):
    """`value` as JSON, with only the fields that the release had: a record may gain others."""
    match released:
        case dict():
            return {name: in_shape_of(part, getattr(value, name)) for name, part in released.items()}
        case list():
            return [in_shape_of(*pair) for pair in zip(released, value, strict=True)]
    return value


def decisions(model, offers):
    """For each offer, the id, category and verdict of the label that stands for it."""
    rows = model.decided(OfferColumns.of(offers)).tolist()
    found = (model.decision(row) if row >= 0 else None for row in rows)
    return [[d.label_id, d.category, d.verdict] if d else [None] * 3 for d in found]


@pytest.fixture(scope="module")
def events():
    log = messages("label-log.avro")
    return [CODEC.event(record) for offset, record in enumerate(log) if offset not in RELEASED["unreadable"]]


@pytest.fixture(params=["label log", "model file", "model file, saved again"])
def model(request, events, tmp_path):
    if request.param == "label log":
        model = Model()
        model.apply(events)
        return model
    model = Model.load(FOLDER / "format-1.model")
    assert model.note == {"saved by": "0.1.0"}
    if request.param == "model file":
        return model
    model.save(tmp_path / "model")
    return Model.load(tmp_path / "model")


def test_each_kind_of_entry_reads_as_it_did(events):
    for offset, kind, fields in RELEASED["entries"]:
        assert (type(events[offset]).__name__, in_shape_of(fields, events[offset])) == (kind, fields)
    [offset] = RELEASED["unreadable"]
    with pytest.raises(Refused):
        CODEC.event(messages("label-log.avro")[offset])


def test_the_same_entries_are_repeats_and_the_same_are_refused(events):
    outcomes = list(enumerate(Model().apply(events)))
    assert [offset for offset, o in outcomes if o.refusal] == RELEASED["refused"]
    assert [offset for offset, o in outcomes if not (o.applied or o.refusal)] == RELEASED["repeats"]


def test_the_taxonomy_is_the_same_and_old_names_lead_where_they_did(model):
    assert {category.id: category.path for category in model.taxonomy} == RELEASED["taxonomy"]
    assert model.label_counts() == RELEASED["label_counts"]
    for name, id_ in RELEASED["names"].items():
        [outcome] = model.apply([Label(Offer("Any title"), name)])
        assert (model.taxonomy.live(name).id if outcome.applied else None) == id_


def test_every_offer_keeps_its_decision(model, events):
    offers = [events[offset].offer for offset, *_ in RELEASED["decisions"]]
    assert decisions(model, offers) == [decision for _, *decision in RELEASED["decisions"]]


def test_accuracy_is_no_more_than_half_a_point_lower(model):
    with (FOLDER / "held-out.csv").open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    answers = model.predict(Offer(t, float(price) if price else None, *rest) for t, price, *rest, _ in rows)
    right = sum(answer.category == row[-1] for answer, row in zip(answers, rows, strict=True))
    assert right / len(rows) >= RELEASED["accuracy"] - 0.005


def test_old_labels_are_known_again_and_can_be_taken_back(model, events):
    labels = [e for n, e in enumerate(events) if isinstance(e, Label) and n not in RELEASED["refused"]]
    assert not any(outcome.applied or outcome.refusal for outcome in model.apply(labels))
    assert (model.retract("own-id-1"), model.retract_editor("editor-3")) == (1, 2)


def test_the_model_goes_on_learning(model):
    model.learn([Offer(f"ridge tent {size} person") for size in range(2, 8)], ["1003"] * 6)
    assert model.predict([Offer("green ridge tent")])[0].category == "tents"


def test_the_export_restores_the_whole_log(cli, settings, events):
    cli("restore", FOLDER / "label-export.avro")
    assert events_in(settings) == events


@pytest.mark.parametrize(("name", "read"), [("predictions", "prediction"), ("review_tasks", "review_task")])
def test_published_records_read_as_they_did(name, read):
    records = list(map(getattr(CODEC, read), messages(f"{name.replace('_', '-')}.avro")))
    assert in_shape_of(RELEASED[name], records) == RELEASED[name]


@pytest.mark.parametrize(
    ("name", "fingerprint"), [("prediction", "5873f95abb06dbb4"), ("review_task", "eb7fd9defb01f730")]
)
def test_the_schemas_that_released_readers_check_keep_their_fingerprints(name, fingerprint):
    schema = avro.schema.parse((ROOT / "schemas" / f"{name}.avsc").read_text("utf-8"))
    assert schema.fingerprint().hex() == fingerprint
