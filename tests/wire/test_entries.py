from dataclasses import replace

import pytest

from stream_topcat.errors import Refused
from stream_topcat.records import (
    MAX_ACTION_ITEMS,
    Action,
    Audited,
    AutoSwitch,
    Expectations,
    Expected,
    Label,
    Offer,
    Operation,
    Retraction,
    Source,
    Status,
    TaxonomyChange,
    labels_of,
)
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType, schema
from tests.support.wire import NEW_ENTRIES, events_in, message, publish, single_object

CODEC = Codec(Settings())
TEA = Label(Offer("Tea", None, "shop-a", "1"), "Drinks")
OLD_ENTRIES = [
    TEA._replace(time=5),
    Label(TEA.offer, "Drinks", time=5, source=Source.AUDIT, audited=Audited("1", 0.9, Status.AUTO)),
    Retraction("action-1", time=5),
    TaxonomyChange(Operation.RENAME, "Drinks", "Beverages", time=5),
    AutoSwitch(False, time=5),
]
RELEASED_PREFIX = bytes.fromhex("c301638f7bf4d9ab82a6")


def test_only_new_kinds_of_entry_leave_the_released_form(settings):
    ensure_topics(settings, [settings.topics.labels])
    publish(settings, *OLD_ENTRIES, *NEW_ENTRIES)
    assert events_in(settings) == OLD_ENTRIES + NEW_ENTRIES
    forms = [
        (dict(record.headers())["topcat-format"], record.value().startswith(RELEASED_PREFIX))
        for record in read_all(settings, settings.topics.labels)
    ]
    assert forms == [(b"1", True)] * len(OLD_ENTRIES) + [(b"2", False)] * len(NEW_ENTRIES)


def test_the_source_bulk_travels_only_as_an_actions_flag():
    bulk = TEA._replace(source=Source.BULK)
    action = Action("a", time=5, labels=(bulk,), bulk=True)
    assert labels_of(CODEC.event(message(CODEC.encode(action)))) == labels_of(action)
    for wrong in bulk, replace(action, bulk=False):
        with pytest.raises(Refused, match="only the labels of a bulk action"):
            CODEC.encode(wrong)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"labels": (TEA,) * MAX_ACTION_ITEMS, "retractions": ("x",)}, "5,001 items; the limit is 5,000"),
        ({"expects": Expectations((Expected(TEA.offer),) * 5_001)}, "5,001 expected decisions"),
        ({"labels": (Label(Offer("緑" * 2_000), "Tea"),) * 700}, "bytes; the limit is 4,194,304"),
    ],
)
def test_an_action_past_a_cap_is_refused_with_the_cause(parts, cause):
    with pytest.raises(Refused, match=cause):
        CODEC.encode(Action("a", **parts))


def test_another_writers_action_past_the_cap_is_refused_when_read():
    blank = dict.fromkeys(("store", "offer_id", "title", "category", "editor"), "")
    action = {"whole_action": {"id": "a", "retractions": ["x"] * 5_001}}
    with pytest.raises(Refused, match="5,001 items"):
        CODEC.event(message(single_object(schema(RecordType.LABEL), blank | action)))
