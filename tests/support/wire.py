"""Bytes as other people's producers write them, and topics as lists."""

import io
import json
import uuid

import fastavro
from confluent_kafka import Message

from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import fingerprint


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
