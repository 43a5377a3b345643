"""The manual's recipe, with real PostgreSQL, Kafka Connect and Debezium."""

import re
import tomllib

import psycopg
import pytest

from stream_topcat.stream.kafka.cluster import Cluster
from tests.support import ROOT, changed, wait_until
from tests.support.replicas import Stage
from tests.support.servers import debezium, postgres
from tests.support.wire import predictions_in

pytestmark = pytest.mark.timeout(900)


def test_rows_become_offers_and_deletes_delist_them(settings, tmp_path, monkeypatch):
    recipe = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/sources.md").read_text(), re.S))
    prefix = settings.topic_prefix
    sources = {prefix + topic: source for topic, source in tomllib.loads(recipe["toml"])["sources"].items()}

    def listed():
        return {(p.offer.store, p.offer.title, p.offer.price) for p in predictions_in(settings).values()}

    with postgres() as where:
        for name, value in where.items():
            monkeypatch.setenv(name, value)
        connector = f"{recipe['properties']}topic.prefix={prefix}db\n"
        with psycopg.connect(autocommit=True) as db:
            db.execute(recipe["sql"])
            db.execute("INSERT INTO products VALUES (1, 'shop-a', 'Tea', 12.99, '2020-01-01 12:00')")
            with debezium(settings.bootstrap_servers, where, connector, tmp_path):
                wait_until(lambda: Cluster(settings).describe(sources), timeout=300, interval=1)
                with Stage(changed(settings, sources=sources)) as stage:
                    stage.start()
                    stage.turn_until(lambda: listed() == {("shop-a", "Tea", 12.99)})
                    assert predictions_in(settings)["1"].offer.updated_at == 1_577_880_000_000
                    db.execute("INSERT INTO products VALUES (2, 'shop-b', 'Thé', 0.5, NULL)")
                    db.execute("UPDATE products SET price = 1300 WHERE id = 2")
                    db.execute("DELETE FROM products WHERE id = 1")
                    stage.turn_until(lambda: listed() == {("shop-b", "Thé", 1300)})
                    assert not stage.dead_letters.log()
