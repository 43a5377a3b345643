"""What a source in the user's own schema costs a replica, as a share of a new offer in ours.

One replica takes each way in by turns, with titles that its model has not seen.
"""

import io
import json
from contextlib import ExitStack
from pathlib import Path

import click
import fastavro
from confluent_kafka.admin import NewTopic

from benchmarks.stream_rig import Line, Supply, broker, describe, median_cost, say
from benchmarks.stream_speed import read_set
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.wire.schemas import fingerprint
from tests.support import changed
from tests.support.wire import record, schema_file

TEXTS = dict.fromkeys(("sku", "shop", "name", "maker", "crumbs"), "string")
SCHEMA = fastavro.parse_schema(record("Item", **TEXTS, amount=["null", "double"], stock="int"))
FIELDS = {
    "offer_id": "sku",
    "store": "shop",
    "title": "name",
    "brand": "maker",
    "store_category": "crumbs",
    "price": "amount",
}
HEAD = b"\xc3\x01" + fingerprint(SCHEMA)


def row(offer):
    return {path: getattr(offer, name) for name, path in FIELDS.items()} | {"stock": 12}


def as_avro(offer):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, SCHEMA, row(offer))
    return HEAD + body.getvalue()


def as_json(offer):
    return json.dumps(row(offer)).encode()


def as_change(offer):
    return json.dumps({"before": None, "after": row(offer), "op": "c", "ts_ms": 0}).encode()


WAYS = {
    "avro": (as_avro, {}),
    "json": (as_json, {"format": "json"}),
    "debezium": (as_change, {"format": "json", "envelope": "debezium"}),
}


def measure(servers, history, unseen, offers, rounds):
    with ExitStack() as stack:
        line = Line(stack, servers, Supply(unseen))
        settings = line.settings
        topics = {way: settings.topic_prefix + way for way in WAYS}
        Cluster(settings).create([NewTopic(topic, settings.partitions) for topic in topics.values()])
        sources = {topics[way]: source | {"fields": FIELDS} for way, (_, source) in WAYS.items()}
        line.settings = changed(settings, sources=sources, schema_files=[schema_file(line.folder, SCHEMA)])
        line.start_replica()
        line.import_history(history)
        line.wait_for_model(len(history))
        supplies = {"ours": (line.supply, settings.topics.offers)}
        supplies |= {way: (Supply(unseen, write), topics[way]) for way, (write, _) in WAYS.items()}
        costs = {(way, case): [] for way in supplies for case in ("new offers", "unchanged re-sends")}
        line.cost(line.fresh(offers // 5))
        for _ in range(rounds):
            for way, (line.supply, line.topic) in supplies.items():
                numbers = line.fresh(offers)
                costs[way, "new offers"].append(line.cost(numbers))
                costs[way, "unchanged re-sends"].append(line.cost(numbers))
        assert not line.metric("topcat_dead_letters_total")
    base = median_cost(costs["ours", "new offers"]).cpu
    for (way, case), measured in costs.items():
        say(f"{way}, {case}", f"{describe(measured)}  {median_cost(measured).cpu / base:.2f}×")


@click.command(help=__doc__)
@click.option(
    "--data", type=click.Path(exists=True, path_type=Path), help="Without it, offers are generated."
)
@click.option("--set", "name", default="bigbasket", help="NAME.csv.gz in --data.")
@click.option("--offers", default=100_000, help="Offers in each round.")
@click.option("--rounds", default=3)
@click.option("--bootstrap-servers", help="A broker to use in place of a fresh local one.")
def main(data, name, offers, rounds, bootstrap_servers):
    with broker(bootstrap_servers) as servers:
        measure(servers, *read_set(data, name), offers, rounds)


if __name__ == "__main__":
    main()
