"""Sources in a running replica: the manual's example, dead letters and a registry that denies a schema."""

import re
import tomllib

import pytest

from stream_topcat.stream.replica import partition
from stream_topcat.stream.wire import registry as registry_client
from tests.support import ROOT
from tests.support.registry import RegistryServer
from tests.support.replicas import Stage
from tests.support.wire import body, by_id, create_source, predictions_in, record


def test_the_manuals_json_source_is_checked_answered_and_replayed(settings, cli):
    page = (ROOT / "docs/sources.md").read_text()
    [good], [toml, _] = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("json", "toml"))
    [mapping] = tomllib.loads(toml)["sources"].values()
    settings = create_source(settings, **mapping)
    [topic] = settings.sources
    french = good.replace("42", "43").replace('"de"', '"fr"')
    gone = good.replace("42", "44").replace("ACTIVE", "DISCONTINUED")
    with Stage(settings) as stage:
        stage.write_raw(topic, (None, good))
        assert "shop-a/42: 'Sencha 100 g' at 6.5" in cli("check", sources=settings.sources).stdout
        stage.write_raw(topic, (None, good.replace("42", "44")), (None, french), (None, "{"), (None, gone))
        stage.start()
        stage.settle()
        assert [(name, p.offer.currency) for name, p in predictions_in(settings).items()] == [("42", "EUR")]
        assert [letter.reason[:11] for _, letter in stage.dead_letters.log()] == [
            "no title at",
            "it is not J",
        ]

        mapping["fields"]["title"] += "|names.fr"
        assert "Replayed 1 dead letter" in cli("dead-letters", "replay", sources={topic: mapping}).stdout
        stage.settle()
        assert predictions_in(settings).keys() == {"42", "43"}


@pytest.mark.parametrize("granted", [True, False])
def test_a_replica_waits_a_while_for_a_schema_that_the_registry_withholds(new_settings, monkeypatch, granted):
    monkeypatch.setattr(partition, "_OUTAGE_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr(registry_client, "_REFUSAL_SECONDS", 0)
    schema = record("Item", offer_id="string", title="string")
    with RegistryServer() as registry:
        settings = create_source(new_settings(registry_url=registry.url, partitions=1), store="shop-a")
        [topic] = settings.sources
        entry = registry.add(f"{topic}-value", schema)
        registry.denied.add(entry["id"])
        with Stage(settings) as stage:
            stage.write_raw(topic, (None, by_id(entry) + body(schema, {"offer_id": "1", "title": "Tea"})))
            stage.start()
            stage.turn_until(
                lambda: any(
                    "may not read" in c.metadata for c in stage.cluster.commits(settings.group, topic)
                )
            )
            if granted:
                registry.denied.clear()
            else:
                monkeypatch.setattr(partition, "_WITHHELD_SECONDS", 0)
            stage.settle()
            assert (len(stage.predictions.log()), len(stage.dead_letters.log())) == (granted, not granted)
