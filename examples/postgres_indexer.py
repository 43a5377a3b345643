"""Keeps the PostgreSQL table `predictions` equal to the topic. It needs nothing of ours but schemas/.

    pip install confluent-kafka fastavro "psycopg[binary]"
    PGDATABASE=shop python examples/postgres_indexer.py

Rows and Kafka offsets are stored in one database transaction, so it may be killed at any moment. Run one.
"""

import io
import json
import os
from pathlib import Path

import fastavro
import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient
from fastavro.schema import fingerprint, to_parsing_canonical_form

KAFKA = {"bootstrap.servers": os.environ.get("TOPCAT_BOOTSTRAP_SERVERS", "127.0.0.1:9092")}
TOPIC = os.environ.get("TOPCAT_TOPIC_PREFIX", "topcat.") + "predictions"
SCHEMA = fastavro.parse_schema(
    json.loads((Path(__file__).parents[1] / "schemas/prediction.avsc").read_text())
)
HEAD = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO"))
FIELDS = ("store", "offer_id", "title", "category", "path", "status", "confidence")

TABLES = """
CREATE TABLE IF NOT EXISTS predictions (
    key bytea PRIMARY KEY, store text, offer_id text, title text,
    category text, path text, status text, confidence float8);
CREATE TABLE IF NOT EXISTS prediction_offsets (
    partition int PRIMARY KEY, next bigint, topic_id text, stored_at timestamptz DEFAULT now())
"""


def resume(db):
    """Where to read each partition. It starts afresh if the topic is new or may have dropped deletes."""
    admin = AdminClient(KAFKA)
    topic = admin.describe_topics(TopicCollection([TOPIC]))[TOPIC].result()
    db.execute(TABLES)
    usable = "bool_and(topic_id = %s) AND max(stored_at) > now() - interval '6 days'"  # tombstones last 7
    if not db.execute(f"SELECT {usable} FROM prediction_offsets", [str(topic.topic_id)]).fetchone()[0]:
        db.execute("TRUNCATE predictions, prediction_offsets")
    offsets = dict(db.execute("SELECT partition, next FROM prediction_offsets"))
    places = [TopicPartition(TOPIC, p.id, offsets.get(p.id, OFFSET_BEGINNING)) for p in topic.partitions]
    return str(topic.topic_id), places


def row(key, value):
    if not value.startswith(HEAD):
        raise ValueError("another schema or framing; with a registry, use Confluent's AvroDeserializer here")
    record = fastavro.schemaless_reader(io.BytesIO(value[len(HEAD) :]), SCHEMA)
    values = (record[name] for name in FIELDS)
    return [key, *(v.replace("\0", "") if isinstance(v, str) else v for v in values)]  # text holds no NUL


def store(db, topic_id, messages):
    latest = {message.key(): message.value() for message in messages}  # None: the offer is delisted
    offsets = {message.partition(): message.offset() + 1 for message in messages}
    with db.transaction(), db.cursor() as cursor:
        cursor.execute("DELETE FROM predictions WHERE key = ANY(%s)", [list(latest)])
        with cursor.copy("COPY predictions FROM STDIN") as copy:
            for key, value in latest.items():
                if value is not None:
                    copy.write_row(row(key, value))
        cursor.execute("DELETE FROM prediction_offsets WHERE partition = ANY(%s)", [list(offsets)])
        cursor.executemany(
            "INSERT INTO prediction_offsets VALUES (%s, %s, %s)", [(*at, topic_id) for at in offsets.items()]
        )


def main():
    reading = {"isolation.level": "read_committed", "auto.offset.reset": "error", "enable.auto.commit": False}
    consumer = Consumer(KAFKA | reading | {"group.id": f"{TOPIC}-to-postgres"})
    with psycopg.connect(autocommit=True) as db:  # PGHOST, PGUSER and the like say where
        topic_id, places = resume(db)
        consumer.assign(places)
        while True:
            messages = consumer.consume(5_000, 0.5)
            for message in messages:
                if message.error():
                    raise KafkaException(message.error())
            if messages:
                store(db, topic_id, messages)


if __name__ == "__main__":
    main()
