"""What does an offer cost by HTTP, in a frame and in a file? `source_speed` has Avro and JSON topics.

    python -m benchmarks.ways_in --data data

The server has one core, and the client another. It answers from a file, then following the label log.
"""

import csv
import http.client
import json
import os
import statistics
import tempfile
import time
from contextlib import ExitStack, chdir, closing
from pathlib import Path

import click
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.commands import new_settings, service, time_command
from benchmarks.sets import train_and_test, with_sets
from stream_topcat import Label, Model
from stream_topcat.local.broker import Broker
from stream_topcat.local.kernels import compile_kernels
from stream_topcat.local.process import LOOPBACK, free_port
from stream_topcat.local.services import fetch, forget_variables
from stream_topcat.records import Source
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.topics import ensure_topics

FIELDS = ("offer_id", "title", "price", "store", "brand", "store_category")
BATCH = 1_000


def round_trips(port, batches):
    """Seconds until each answer is read, over one connection."""
    seconds = []
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as connection:
        for body in [json.dumps(batch).encode() for batch in batches]:
            started = time.perf_counter()
            connection.request("POST", "/predict", body)
            response = connection.getresponse()
            text = response.read()
            seconds.append(time.perf_counter() - started)
            assert response.status == 200, text
    return np.array(seconds)


def time_server(settings, options, rows, requests):
    port, cores = free_port(), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})  # the server inherits it
    try:
        with service(settings, f"serve --port {port} {options}", lambda _: fetch(port, "/readyz")):
            os.sched_setaffinity(0, {min(cores)})
            single = 1_000 * round_trips(port, [[row] for row in rows[:requests]])
            starts = range(0, min(len(rows), 10 * requests) - BATCH + 1, BATCH)
            rate = BATCH / round_trips(port, [rows[start : start + BATCH] for start in starts]).mean()
    finally:
        os.sched_setaffinity(0, cores)
    median, slow = np.percentile(single, [50, 99])
    return f"one offer {median:.2f} ms, 99th percentile {slow:.2f} ms; batches {rate:,.0f} offers a second"


def time_library(model, offers, rows, rounds):
    forms = {
        "Offers": offers,
        "pandas": pd.DataFrame(rows),
        "Polars": pl.DataFrame(rows, infer_schema_length=None),
        "dicts": rows,
    }
    costs = {name: [] for name in forms}
    for _ in range(rounds):
        for name, form in forms.items():
            started = time.process_time()
            model.predict(form)
            costs[name].append(1e6 * (time.process_time() - started) / len(rows))
    return ", ".join(f"{name} {statistics.median(found):.1f} µs" for name, found in costs.items())


def time_file(settings, rows):
    with Path("offers.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, FIELDS)
        writer.writeheader()
        writer.writerows(rows)
    cost = time_command(settings, "predict offers.csv --model model --output answers.csv")
    return f"{cost}; {1e6 * cost.cpu_seconds / len(rows):.1f} µs of CPU an offer, start-up included"


def measure(settings, train, test, count, requests, rounds):
    (model := Model()).learn(train.offers, train.categories)
    model.save("model")
    offers = [test.offers[n % len(test)]._replace(offer_id=f"new-{n}") for n in range(count)]
    rows = [{name: getattr(offer, name) for name in FIELDS} for offer in offers]
    yield "Model.predict", time_library(model, offers[:20_000], rows[:20_000], rounds)
    yield f"predict, {count:,} rows", time_file(settings, rows)
    yield "serve --model", time_server(settings, "--model model", rows, requests)
    ensure_topics(settings)
    with Publisher(settings) as publisher:
        pairs = zip(train.offers, train.categories, strict=True)
        publisher.publish(Label(offer, category, "import", Source.IMPORT) for offer, category in pairs)
    yield "serve, following", time_server(settings, "", rows, requests)


@click.command(help=__doc__, context_settings={"show_default": True})
@with_sets("bigbasket")
@click.option("--offers", default=120_000, help="The held-out offers are repeated to make so many.")
@click.option("--requests", default=5_000, help="Of one offer each. A hundredth as many batches follow.")
@click.option("--rounds", default=5)
@click.option("--bootstrap-servers", help="A throwaway Kafka to use, in place of a new one.")
def main(data, names, offers, requests, rounds, bootstrap_servers):
    forget_variables()
    compile_kernels()
    data = data.resolve()
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="topcat-ways-in-")))
        running.enter_context(chdir(folder))
        servers = bootstrap_servers or running.enter_context(Broker(folder / "kafka")).bootstrap_servers
        for name in names:
            click.echo(name)
            for way, figures in measure(
                new_settings(servers), *train_and_test(data, name), offers, requests, rounds
            ):
                click.echo(f"  {way:<24}{figures}")


if __name__ == "__main__":
    main()
