import json

import pytest
from prometheus_client import REGISTRY

from stream_topcat.categoriser import Model
from stream_topcat.records import Audited, Reason, Source, Status
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.replica import metrics
from tests.support.chaos import avro
from tests.support.replicas import HOSES, KETTLES, NOUNS, history, label, offer

STORE = "new-shop"


def open_audits(settings):
    tasks = {
        m.key(): avro.decode("review_task", m.value()) for m in read_all(settings, settings.topics.review)
    }
    return [task for task in tasks.values() if task and task["audited"]]


def answer_audits(stage, count, right):
    """As an editor whose tool has only the schemas of release 0.1.0."""
    tasks = stage.turn_until(lambda: open_audits(stage.settings))[:count]
    for task in tasks:
        answered = task["audited"]["category"]
        category = answered if right else KETTLES if answered == HOSES else HOSES
        fields = {name: task[name] for name in ("store", "offer_id", "title", "audited")}
        fields |= {"category": category, "editor": "editor-1", "source": "audit"}
        stage.write_raw(stage.settings.topics.labels, (None, avro.encode("format-1/label", fields)))
    stage.settle()


def test_a_store_goes_from_probation_to_refuted_and_back(cli, stage):
    def standing():
        [row] = map(json.loads, cli("store", "list", "--json").stdout.splitlines())
        return row["standing"], row["auto_share"] > 0

    def said(subject):
        findings = map(json.loads, cli("status", "--json", "--standings", check=False).stdout.splitlines())
        return [(f["level"], f["text"]) for f in findings if f["subject"] == subject]

    def await_refuted(count):
        series = "topcat_standings", {"kind": "store", "level": "refuted"}
        stage.turn_until(lambda: REGISTRY.get_sample_value(*series) == count)

    assert "more audits" in said("auto")[0][1]
    stage.publish(*history())
    nouns = list(NOUNS.values())
    stage.publish(*(offer(n, f"red {nouns[n % 3]} m{n}", STORE) for n in range(300)))
    assert standing() == ("probation", True)

    answer_audits(stage, 3, right=False)
    assert standing() == ("refuted", False)
    reasons = {prediction.answer.reason for prediction in stage.predictions.table().values()}
    assert Reason.NO_EVIDENCE in reasons
    level, text = said("store")[0]
    assert level == "problem"
    assert text.startswith(f"{STORE}: refuted, 0.000 (0.000 to 0.562) over 3 audits; in review until 30 more")
    assert "% on probation, refuted or unchecked" in said("in review")[0][1]
    assert "30 to clear what is refuted" in said("audits")[0][1]
    await_refuted(1)
    named = {"kind": "store", "name": STORE, "level": "refuted"}
    assert REGISTRY.get_sample_value("topcat_standing_audits", named) == 3

    for _ in range(10):
        if standing()[0] == "refuted":
            answer_audits(stage, 30, right=True)
    assert standing() == ("probation", True)
    await_refuted(0)
    assert REGISTRY.get_sample_value("topcat_standing_audits", named) is None
    precision = REGISTRY.get_sample_value("topcat_audited_precision")
    assert f"{precision:.3f}" in said("precision")[0][1]


def test_only_so_many_stores_have_series_of_their_own():
    model, checked = Model(), Audited(KETTLES, 1.0, Status.AUTO)
    model.apply(history())
    items = [offer(n, f"red kettle m{n}", f"shop-{n}") for n in range(2 * metrics.MOST_NAMED)]
    model.apply([label(item, KETTLES, source=Source.AUDIT, audited=checked) for item in items])
    metrics.describe_trust(model)
    [family] = metrics.STANDING_AUDITS.collect()
    assert sum(sample.labels["kind"] == "store" for sample in family.samples) == metrics.MOST_NAMED
    assert REGISTRY.get_sample_value("topcat_audited_precision") == pytest.approx(1)
