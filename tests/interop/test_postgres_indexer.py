"""The example indexer against a real PostgreSQL."""

import os
import sys
from contextlib import contextmanager, suppress

import psycopg
import pytest

from stream_topcat.local.process import Child
from stream_topcat.local.services import variables
from tests.support import ROOT, wait_until
from tests.support.replicas import HOSES, Stage, history, label, many_offers, offer
from tests.support.servers import postgres
from tests.support.wire import predictions_in


@pytest.fixture
def database(monkeypatch):
    with postgres() as where:
        for name, value in where.items():
            monkeypatch.setenv(name, value)
        with psycopg.connect(autocommit=True) as connection:
            yield connection


def test_the_table_equals_the_topic_through_deletes_kills_and_a_repartition(
    database, settings, cli, tmp_path
):
    @contextmanager
    def indexer():
        command = [sys.executable, ROOT / "examples/postgres_indexer.py"]
        child = Child(command, tmp_path / "indexer.log", env=os.environ | variables(settings))
        try:
            yield
            assert child.poll() is None
        finally:
            child.kill()
            child.stop(0)
            print(child.output())

    def table():
        with suppress(psycopg.errors.UndefinedTable):
            return set(database.execute("SELECT offer_id, title, path, status FROM predictions"))

    def assert_equal(count):
        found = predictions_in(settings).items()
        wanted = {
            (name, p.offer.title.replace("\0", ""), p.answer.path, p.answer.status) for name, p in found
        }
        assert len(wanted) == count
        wait_until(lambda: table() == wanted, interval=0.2)

    items = [*many_offers(20_000), offer("odd", "'); DROP TABLE predictions; --\0\t\\N")]
    with Stage(settings) as stage:
        replica = stage.start()
        stage.publish(*history(60), *items)
        with indexer():
            wait_until(table)  # and is killed part of the way
        stage.publish(*(item._replace(deleted=True) for item in items[:100]), label(items[200], HOSES))
        with indexer():
            assert_equal(19_901)
            stage.publish(items[0], items[101]._replace(deleted=True), items[102]._replace(title="blue hose"))
            assert_equal(19_901)
        stage.publish(items[103]._replace(deleted=True))
        stage.stop(replica)
    cli("repartition", 7)
    with indexer():
        assert_equal(19_900)
