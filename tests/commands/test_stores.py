import gzip
import json

import pytest

from stream_topcat.records import Reason
from stream_topcat.stream.admin.delisting import WholeFeed
from stream_topcat.stream.kafka.publisher import Outgoing
from tests.support.replicas import KETTLES, label, offer
from tests.support.wire import offers_in

OTHER = offer(9, store="shop/a2")
FULL = ("--store", "shop/a", "--full")


@pytest.fixture
def settings(new_settings):
    return new_settings(partitions=2, audit_rate=0)


@pytest.fixture
def feed(file):
    return lambda *rows: file("id,title,price\n" + "".join(f"{row}\n" for row in rows))


@pytest.fixture
def live(run, stage, feed):
    """Lists four offers. Calling it gives the ids of those of their store, and checks the other store's."""
    stage.publish(OTHER)
    first = run("send", feed(*(f"{n},Tea {n},1" for n in range(1, 5))), *FULL)
    assert "4 new, 0 changed, 0 unchanged, 0 delisted." in first.stdout

    def ids():
        assert stage.predictions.of(OTHER)
        return "".join(sorted(p.offer.offer_id for p in stage.predictions.table().values())).removesuffix("9")

    return ids


def test_a_whole_feed_delists_what_it_lacks_but_keeps_a_bad_row(run, feed, live):
    arguments = ("send", feed("1,Tea 1,1", "2,Tea 2,5", "3,,1", "5,Tea 5,1"), *FULL)
    counts = "1 new, 1 changed, 1 unchanged, 1 delisted.\nThe file lacks 1 of the 4 offers of 'shop/a'."
    assert counts in run(*arguments, "--dry-run").stdout
    assert live() == "1234"
    assert counts in run(*arguments).stdout
    assert live() == "1235"
    run("send", feed(*(f"{n},Tea {n},1" for n in range(1, 6))), *FULL)
    assert live() == "12345"


def test_a_doubtful_file_delists_nothing(run, feed, live, tmp_path):
    nameless = run("send", feed("1,Tea 1,1", "2,Tea 2,1", "5,Tea 5,1", ",,7"), *FULL, check=False)
    assert (nameless.exit_code, "no readable id" in nameless.stderr) == (1, True)
    assert live() == "12345"
    rows = "id,title,price\n" + "".join(f"1,Tea {n * 7919 % 10007},1\n" for n in range(5_000))
    (cut := tmp_path / "cut.csv.gz").write_bytes(gzip.compress(rows.encode())[:-100])
    assert run("send", cut, *FULL, "--allow-mass-delisting", check=False).exit_code == 1
    assert live() == "12345"


def test_over_half_of_a_store_goes_only_when_that_is_allowed(run, feed, live):
    stopped = run("send", feed("1,Tea 1,1", "5,Tea 5,1"), *FULL, check=False)
    assert "3 of the 4 offers of 'shop/a'" in stopped.stderr
    assert "4 of the 4" in run("send", feed(), *FULL, check=False).stderr
    assert live() == "1234"
    run("send", feed("1,Tea 1,1", "2,Tea 2,1"), *FULL)
    assert live() == "12"
    run("send", feed("5,Tea 5,1"), *FULL, "--allow-mass-delisting")
    assert live() == "5"


def test_a_whole_feed_is_not_compared_with_predictions_that_are_behind(cli, settings, feed):
    cli("send", feed("1,Tea 1,1"), *FULL)
    waited = cli("send", feed("2,Tea 2,1"), *FULL, check=False, timeout_seconds=0.5)
    assert "no replica is reading them" in waited.stderr
    assert len(offers_in(settings)) == 1


def test_an_update_sent_since_the_feed_started_outranks_its_delete(stage, settings, live):
    started = stage.predictions.of(OTHER).time
    with WholeFeed(settings, stage.codec, started - 1) as nothing:
        nothing.stores.add("shop/a")
        assert nothing.compare(lambda _: None).absent == 4
        stage.publisher.write(nothing.deletes())
    stage.settle()
    assert live() == "1234"


def test_a_store_is_listed_paused_resumed_and_purged(run, stage, settings, live):
    decided, ruled = offer(1, "Tea 1", "shop/a"), offer(2, "Tea 2", "shop/a")
    stage.publisher.write([Outgoing(settings.topics.offers, b"shop%2Fa/7", b"not Avro")])
    stage.publish(label(decided, KETTLES))
    run("rule", "add", "--words", "tea", "--category", KETTLES)
    assert not run("store", "pause", "shop/a").stderr
    assert [stage.predictions.of(item).answer.reason for item in (decided, ruled)] == [None, Reason.AUTO_OFF]
    rows = map(json.loads, run("store", "list", "--json").stdout.splitlines())
    assert [(r["store"], r["offers"], r["dead_letters"], r["paused"], r["standing"]) for r in rows] == [
        ("shop/a", 4, 1, True, "probation"),
        ("shop/a2", 1, 0, False, "probation"),
    ]
    assert "paused; probation, no audits" in run("store", "list").stdout
    run("store", "resume", "shop/a")
    assert stage.predictions.of(ruled).answer.reason is None
    assert "is not paused" in run("store", "resume", "shop/a", check=False).stderr

    assert "4 live offers" in run("store", "purge", "shop/a", check=False).stdout
    assert live() == "1234"
    run("store", "purge", "shop/a", "--yes")
    assert live() == ""
