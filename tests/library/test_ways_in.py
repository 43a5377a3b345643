"""Avro, JSON, HTTP, a file and a frame all reach the one answering object."""

import json

import pandas as pd
import polars as pl
import pytest

from stream_topcat import Model
from stream_topcat.records import Label, Rule, Source, StorePause
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.topics import ensure_topics
from tests.support import wait_until
from tests.support.http import Client
from tests.support.replicas import Stage, label
from tests.support.wire import create_source, predictions_in


def gist(fields):
    names = ("category", "path", "status", "reason", "ancestor", "verdict", "label_id")
    return *(fields[name] or None for name in names), round(fields["confidence"], 6)


@pytest.fixture
def settings(new_settings):
    return create_source(new_settings(partitions=1, audit_rate=0), format="json")


def test_every_way_in_gives_the_same_answers(settings, labelled, offers, cli, start, tmp_path):
    [source], records = settings.sources, [offer._asdict() for offer in offers]
    last, category = offers[-1], labelled[0][1]
    with Stage(settings) as stage:
        stage.publish(*(Label(offer, path, "import", Source.IMPORT) for offer, path in labelled[:1_200]))
        stage.start(target_precision=0.9)  # `serve` and `export model` must find this out
        stage.publish(last._replace(offer_id="first"))
        server = Client(start("serve", "--port", 0))
        assert server.predict(offers[:1])[0]["status"] == "editor"
        stage.publish(
            Rule(words="wireless", category=category), StorePause("shop-b"), label(last, category, id="late")
        )
        wait_until(lambda: server.predict([last])[0]["label_id"] == "late")

        def published():
            found = predictions_in(settings)
            return [found[offer.offer_id].answer._asdict() for offer in offers]

        stage.write_raw(source, *((None, json.dumps(record)) for record in records))
        stage.settle()
        ways = {"JSON": published(), "HTTP": server.predict(offers)}
        stage.publish(*(offer._replace(deleted=True) for offer in offers))
        assert predictions_in(settings).keys() == {"first"}
        stage.publish(*offers)
        avro = published()

    cli("export", "model", model := tmp_path / "model")
    pd.DataFrame(records).to_csv(file := tmp_path / "offers.csv", index=False)
    ways["a file"] = map(
        json.loads, cli("predict", file, "--model", model, "--format", "jsonl").stdout.splitlines()
    )
    for library in (pd, pl):
        ways[library.__name__] = Model.load(model).predict(library.read_csv(file)).to_arrow().to_pylist()
    for name, answers in ways.items():
        assert list(map(gist, answers)) == list(map(gist, avro)), name
    assert {answer["status"] for answer in avro} == {"auto", "review", "editor"}
    assert any(answer["label_id"].startswith("rule") for answer in avro)
    assert server.process.stop() == 0


def test_an_empty_label_log_has_no_model_to_export(cli, settings, tmp_path):
    assert "does not exist" in cli("export", "model", tmp_path / "model", check=False).stderr
    assert not Cluster(settings).describe(settings.topics)
    ensure_topics(settings)
    assert "no model yet" in cli("export", "model", tmp_path / "model", check=False).stderr
    assert not (tmp_path / "model").exists()
