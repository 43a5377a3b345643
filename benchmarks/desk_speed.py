"""How long does each page of the desk take, over HTTP, with a small and a large queue?

    python -m benchmarks.desk_speed

The desk is a process of its own on the real broker. Offers are generated. A model that has imported five
labels for each category writes their predictions, and a review task for every one of them.
The large queue is timed twice: at rest, and while the desk takes in rewritten tasks and predictions.
"""

import itertools
import random
import re
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import numpy as np
import psutil

from stream_topcat.categoriser import Model
from stream_topcat.local.broker import Broker
from stream_topcat.local.services import start_command
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import (
    Alternative,
    Entry,
    Label,
    Operation,
    Reason,
    Source,
    Status,
    TaxonomyChange,
    offer_key,
)
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import Prediction, ReviewTask
from stream_topcat.taxonomy import leaf_name, parent_path
from tests.support import wait_until
from tests.support.desk import signed_in, wait_for_desk

LABELS_PER_CATEGORY = 5
REWRITES_PER_SECOND = 1_000


def fill(settings, publisher, synthetic, tasks):
    """Publish the labels, then a task and a prediction for each offer. Returns the offers and those two."""
    count, now = len(synthetic.paths) * LABELS_PER_CATEGORY, int(time.time() * 1000)
    labels = [Label(offer, path, source=Source.IMPORT, time=now) for offer, path in synthetic.labelled(count)]
    publisher.publish([TaxonomyChange(Operation.LOAD, entries=tuple(map(Entry, synthetic.paths))), *labels])
    model = Model()
    model.apply(labels)
    offers, records = [offer for offer, _ in synthetic.labelled(tasks, start=count)], []
    for offer, answer in zip(offers, model.predict(offers), strict=True):
        answer = answer._replace(status=Status.REVIEW, reason=answer.reason or Reason.UNSURE)
        guesses = (Alternative(answer.category, answer.path, answer.confidence), *answer.alternatives)
        task = ReviewTask(offer, answer.reason, guesses, opened_at=now - random.randrange(10**9))
        key, encode = offer_key(offer.store, offer.offer_id), publisher.codec.encode
        records.append(Outgoing(settings.topics.review, key, encode(task)))
        records.append(
            Outgoing(settings.topics.predictions, key, encode(Prediction(offer, answer, time=now)))
        )
    publisher.write(records)
    return offers, records


@contextmanager
def rewriting(publisher, records):
    def rewrite():
        source = itertools.cycle(records)
        while not stop.wait(0.1):
            publisher.write(itertools.islice(source, 2 * REWRITES_PER_SECOND // 10))

    stop, thread = threading.Event(), threading.Thread(target=rewrite)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Editor:
    def __init__(self, url, token):
        self._url, self._session = url, signed_in(url, token, "editor-1")
        self.seconds = defaultdict(list)

    def ask(self, name, route, body=None, **arguments):
        start = time.perf_counter()
        response = self._session.request(
            "GET" if body is None else "POST", self._url + route, arguments, json=body
        )
        self.seconds[name].append(time.perf_counter() - start)
        response.raise_for_status()
        return response

    def visit_everything(self, offer, path):
        """Searches use what a typist has after each key, so some are a single letter."""

        def typed(text):
            return text[: random.randint(1, len(text))]

        def tickets(response):
            return re.findall(r'data-ticket="(\w+)"', "".join(response.json()["cards"]))

        card = tickets(self.ask("Next card", "/api/deal", {}))
        self.ask("Taxonomy search", "/api/categories", q=typed(leaf_name(path)))
        self.ask("Catalogue search", "/catalogue", q=typed(offer.title))
        self.ask("Catalogue search, filtered", "/catalogue", q=typed(offer.title), path=parent_path(path))
        action = uuid.uuid4().hex
        self.ask("Save", "/api/decide", {"id": action, "tickets": card, "category": path})
        if random.random() < 0.2:
            self.ask("Undo", "/api/undo", {"action": action})
        self.ask("Batch page", "/batch")
        if batch := tickets(self.ask("Next batch", "/api/deal-batch", {"category": path})):
            self._session.post(f"{self._url}/api/release", json={"tickets": batch})
        self.ask("History", "/history")
        self.ask("Taxonomy tree", "/taxonomy", path=path)
        self.ask("Preview of a split", "/taxonomy", path=path, operation="split", target="One\nAnother")
        self.ask("Dashboard", "/dashboard")


def time_pages(link, offers, paths, rounds):
    editor = Editor(*link)
    for _ in range(rounds):
        editor.visit_everything(random.choice(offers), random.choice(paths))
    return {name: np.percentile(seconds, [50, 95]) * 1000 for name, seconds in editor.seconds.items()}


@contextmanager
def started_desk(settings, what):
    start, desk = time.perf_counter(), start_command(settings, settings.state_dir / "desk.log", "desk")
    try:
        link, process = wait_for_desk(desk), psutil.Process(desk.pid)
        cost = f"{sum(process.cpu_times()[:2]):.1f} s of CPU, {process.memory_info().rss / 1e6:.0f} MB"
        print(f"{what}: ready in {time.perf_counter() - start:.1f} s ({cost})", flush=True)
        with signed_in(*link, "editor-1") as session:
            wait_until(
                lambda: not session.get(f"{link[0]}/api/banner").json()["text"], timeout=600, interval=0.5
            )
        print(f"{what}: its model has learned after {time.perf_counter() - start:.1f} s", flush=True)
        yield link
    finally:
        desk.stop()


def measure(settings, tasks, categories, rounds, *, busy_too):
    """Yields a heading and the times of each page under it."""
    ensure_topics(settings)
    synthetic, size = SyntheticOffers(categories), f"{tasks:,} tasks, {categories:,} categories"
    with Publisher(settings) as publisher:
        offers, records = fill(settings, publisher, synthetic, tasks)
        with started_desk(settings, f"{size}, no cache") as link:
            yield size, time_pages(link, offers, synthetic.paths, rounds)
            if busy_too:
                with rewriting(publisher, records):
                    yield (
                        f"and {REWRITES_PER_SECOND:,} rewritten a second",
                        time_pages(link, offers, synthetic.paths, rounds),
                    )
        with started_desk(settings, f"{size}, from the cache"):
            pass


@click.command()
@click.option("--tasks", default=200_000, show_default=True, help="Open tasks in the large queue.")
@click.option("--categories", default=10_000, show_default=True, help="Categories in the large taxonomy.")
@click.option("--rounds", default=100, show_default=True, help="Visits to each page.")
@click.option("--bootstrap-servers", help="A broker to use in place of a fresh local one.")
def main(tasks, categories, rounds, bootstrap_servers):
    random.seed(0)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = bootstrap_servers or stack.enter_context(Broker(folder / "kafka")).bootstrap_servers
        columns = {}
        for size, busy_too in (((1_000, 50), False), ((tasks, categories), True)):
            prefix = f"desk-speed-{uuid.uuid4().hex[:8]}."
            settings = Settings(bootstrap_servers=servers, topic_prefix=prefix, state_dir=folder, desk_port=0)
            columns |= measure(settings, *size, rounds, busy_too=busy_too)
    print(f"\n| Median / 95th percentile, ms | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in next(iter(columns.values())):
        cells = (
            "{:.0f} / {:.0f}".format(*times[name]) if name in times else "" for times in columns.values()
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
