import base64
import json

import pytest

from stream_topcat.clock import now
from stream_topcat.records import Offer
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import DeadLetter
from stream_topcat.stream.wire.codec import Codec
from tests.support.replicas import Stage
from tests.support.wire import offers_in, publish, record, schema_file, single_object

ITEM = record("Item", sku="string", title="string")
VALUE = single_object(ITEM, {"sku": "1", "title": "Tea"})


@pytest.fixture(autouse=True)
def letters(settings):
    ensure_topics(settings)
    both = [
        DeadLetter("shop", 2, 40, "no schema has the fingerprint", None, VALUE, time=5_000),
        DeadLetter("other", 0, 41, "it looks like JSON", b"\xff\x1b", b"{}", time=6_000),
    ]
    publish(
        settings, *(Outgoing(settings.topics.dead_letters, None, Codec(settings).encode(x)) for x in both)
    )


def test_list_shows_origin_and_reason_and_can_be_narrowed(cli):
    first, second = cli("dead-letters", "list").stdout.splitlines()
    assert first.endswith("shop[2]@40  (no key)  no schema has the fingerprint")
    assert r"other[0]@41  \xff\x1b" in second
    assert cli("dead-letters", "list", "--last", 1).stdout.splitlines() == [second]
    assert cli("dead-letters", "list", "--reason", "json").stdout.splitlines() == [second]
    assert not cli("dead-letters", "list", "--since", "2999-01-01").stdout
    as_json = json.loads(cli("dead-letters", "list", "--topic", "shop", "--json").stdout)
    assert base64.b64decode(as_json["value"]) == VALUE


def test_replay_sends_on_what_the_mended_settings_can_read_with_its_original_time(cli, settings, tmp_path):
    source = {"store": "shop-a", "fields": {"offer_id": "sku"}}
    mended = {"schema_files": [schema_file(tmp_path, ITEM)], "sources": {"shop": source}}
    assert "Replayed 0" in cli("dead-letters", "replay").stdout
    assert "Would replay 1" in cli("dead-letters", "replay", "--dry-run", **mended).stdout
    assert "1 still unreadable" in cli("dead-letters", "replay", **mended).stderr
    assert offers_in(settings) == [Offer("Tea", None, "shop-a", "1", updated_at=5_000)]


def test_a_replayed_offer_is_classified_unless_it_has_been_delisted_since(cli, settings, tmp_path):
    mine = record("Mine", store="string", offer_id="string", title="string")
    values = [single_object(mine, {"store": "shop-a", "offer_id": n, "title": "Tea"}) for n in "12"]
    with Stage(settings) as stage:
        stage.start()
        stage.write_raw(settings.topics.offers, *((None, value) for value in values), timestamp=now() - 1_000)
        stage.publish(Offer("", store="shop-a", offer_id="2", deleted=True))
        assert (
            "Replayed 2" in cli("dead-letters", "replay", schema_files=[schema_file(tmp_path, mine)]).stdout
        )
        stage.settle()
        assert list(stage.predictions.table()) == [b"shop-a/1"]
