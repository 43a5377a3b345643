"""Bytes as other people's producers write them, and topics as lists."""

import io
import json
import uuid

import fastavro
from confluent_kafka import Message
from confluent_kafka.admin import NewTopic

from stream_topcat.records import (
    Action,
    Audited,
    Effect,
    Entry,
    Expectations,
    Expected,
    Label,
    NotThisCategory,
    Offer,
    Operation,
    Rule,
    Source,
    Status,
    StorePause,
    TaxonomyChange,
    Verdict,
)
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import fingerprint
from tests.support import changed

_TEA = Offer("Thé vert", 3.5, "shop-a", "1", "Brand", "Teas", "EUR", "https://example.com/1", False, 99)
NEW_ENTRIES = [
    Action(
        "action-1",
        "editor-1",
        5,
        labels=(
            Label(_TEA, "Tea", source=Source.AUDIT, id="own", audited=Audited("1", 0.9, Status.AUTO)),
            Label(Offer("Gift card"), "", verdict=Verdict.NOT_A_PRODUCT),
        ),
        retractions=("earlier",),
        change=TaxonomyChange(Operation.ADD, entries=(Entry("Tea"),), literal=True),
        vetoes=(NotThisCategory(_TEA, "Coffee"),),
        expects=Expectations((Expected(_TEA, "earlier"),), 0),
        rules=(Rule(category="Tea", store="shop-a", store_branch="Teas"),),
    ),
    Action("action-2", "editor-1", 5, (Label(_TEA, "Tea"),), bulk=True),
    Rule(Effect.NEVER_AUTO, "Tea", *"abcdefgh", 0.0, 2.5, "rule-1", "editor-1", 5),
    StorePause("shop-a", False, "editor-1", 5),
    TaxonomyChange(Operation.RENAME, "Tea", "Teas", (), "editor-1", 5, literal=True),
]
"""Each kind of entry that needs format 2."""


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def body(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def single_object(schema, value):
    return b"\xc3\x01" + fingerprint(schema) + body(schema, value)


def by_id(entry):
    return b"\x00" + entry["id"].to_bytes(4)


def by_guid(entry):
    return b"\x01" + uuid.UUID(entry["guid"]).bytes


def schema_file(folder, schema):
    path = folder / f"{schema['name']}.avsc"
    path.write_text(json.dumps(schema))
    return path


def message(value, key=None, topic="topcat.offers", headers=None, time=1_000):
    return Message(topic, 0, 7, key, value, headers, timestamp=(1, time))


def publish(settings, *records):
    """Our records, or `Outgoing` bytes."""
    with Publisher(settings) as publisher:
        return (publisher.write if isinstance(records[0], Outgoing) else publisher.publish)(records)


def offers_in(settings):
    return list(map(Codec(settings).offer, read_all(settings, settings.topics.offers)))


def events_in(settings):
    return list(map(Codec(settings).event, read_all(settings, settings.topics.labels)))


def predictions_in(settings):
    """The current predictions, by offer id."""
    codec = Codec(settings)
    latest = {m.key(): codec.prediction(m) for m in read_all(settings, settings.topics.predictions)}
    return {p.offer.offer_id: p for p in latest.values() if p}


def create_source(settings, **mapping):
    """The settings, with a source on a new topic."""
    topic = f"{settings.topic_prefix}products"
    Cluster(settings).create([NewTopic(topic, 1, 1)])
    return changed(settings, sources={topic: mapping})
