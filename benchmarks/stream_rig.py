"""What the stream benchmarks share. Contenders get one core; the broker and the sender get the others."""

import os
import re
import statistics
import tempfile
import time
import urllib.request
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import platformdirs
import psutil
from prometheus_client.parser import text_string_to_metric_families

from stream_topcat import clock
from stream_topcat.local.broker import Broker
from stream_topcat.local.services import start_command
from stream_topcat.logs import configure_logs
from stream_topcat.model.shuffle import shuffled
from stream_topcat.records import Label, Source, offer_key
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.wire.codec import Codec

CACHE = platformdirs.user_cache_path("stream-topcat") / "benchmarks"
_CORES = sorted(os.sched_getaffinity(0))
_ID = b"##########"


class Cost(NamedTuple):
    """Microseconds for each offer."""

    cpu: float
    wall: float


class Supply:
    """Any number of offers, made by giving a pool of them distinct ids, in no order, over and over."""

    def __init__(self, offers, encode=None):
        self.offers, encode = offers, encode or Codec(Settings()).encode
        self.repriced, self._encode = {}, encode
        """New prices, by the offers' numbers."""
        marked = (offer._replace(offer_id=_ID.decode()) for offer in offers)
        self._parts = [(offer_key(o.store, ""), *encode(o).split(_ID, 1)) for o in marked]

    def record(self, number):
        key, head, tail = self._parts[number % len(self._parts)]
        offer_id = b"%010d" % (number * 2_654_435_761 % 2**32)
        if number in self.repriced:
            offer = self.offers[number % len(self.offers)]
            price = (offer.price or 0) + self.repriced[number]
            return key + offer_id, self._encode(offer._replace(offer_id=offer_id.decode(), price=price))
        return key + offer_id, head + offer_id + tail


class Line:
    """Topics of its own, and the processes that serve them."""

    def __init__(self, stack, servers, supply, **changes):
        self.supply, self.sent, self.children, self._stack = supply, 0, [], stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="topcat-benchmark-")))
        own = {"topic_prefix": f"bench-{uuid.uuid4().hex[:8]}.", "state_dir": self.folder}
        self.settings = Settings(bootstrap_servers=servers, **own | changes)
        ensure_topics(self.settings)
        self._cluster = Cluster(self.settings)
        self.topic = self.settings.topics.offers
        """Where offers are sent."""
        self.producer = clients.producer(self.settings)

    def launch(self, start):
        """`start(log)` makes a `Child`, which inherits the contenders' core."""
        others = os.sched_getaffinity(0)
        os.sched_setaffinity(0, _CORES[-1:])
        child = start(self.folder / f"{uuid.uuid4().hex}.log")
        os.sched_setaffinity(0, others)
        self.children.append(child)
        self._stack.callback(child.stop, 0)
        return child

    def start_replica(self):
        """Returns the seconds until it is ready."""
        started = time.monotonic()
        child = self.launch(lambda log: start_command(self.settings, log, "run"))
        self.wait(lambda: '"ready"' in child.output())
        return time.monotonic() - started

    def stop(self):
        while self.children:
            self.children.pop().stop()

    def wait(self, condition, interval=0.02):
        while not condition():
            for child in self.children:
                if child.poll() is not None:
                    raise SystemExit(f"a contender stopped:\n{child.last_words()}")
            time.sleep(interval)

    def metric(self, name, child=0):
        port = re.search(r'"http_port": (\d+)', self.children[child].output())[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def import_history(self, labelled):
        now = clock.now()
        with Publisher(self.settings) as publisher:
            rows = (labelled[row] for row in shuffled(len(labelled)))
            publisher.publish(Label(*row, source=Source.IMPORT, time=now) for row in rows)

    def wait_for_model(self, version):
        self.wait(lambda: self.metric("topcat_model_version") >= version, 0.5)
        self.wait(lambda: not self.metric("topcat_sweeping"), 0.5)

    def send(self, records):
        topic = self.topic
        for key, value in records:
            while True:
                try:
                    self.producer.produce(topic, value, key)
                    break
                except BufferError:
                    self.producer.poll(0.02)
        self.producer.poll(0)

    def fresh(self, count):
        """The numbers of offers never sent on this line."""
        self.sent += count
        return range(self.sent - count, self.sent)

    def cost(self, numbers):
        """From the first offer sent until the last one's offset is committed."""
        records = list(map(self.supply.record, numbers))
        cpu, started = self._cpu_seconds(), time.monotonic()
        self.send(records)
        self.producer.flush()
        for topic in dict.fromkeys([self.topic, self.settings.topics.offers]):
            self._await_commits(topic)
        spent = self._cpu_seconds() - cpu, time.monotonic() - started
        return Cost(*(seconds * 1e6 / len(numbers) for seconds in spent))

    def _await_commits(self, topic):
        ends = self._cluster.end_offsets(topic)
        markers = len(ends) if self.settings.sources and topic not in self.settings.sources else 0
        last = sum(ends.values()) - markers  # forwarded offers end in a transaction's marker
        self.wait(lambda: sum(self._cluster.committed(self.settings.group, topic).values()) >= last)

    def memory_mb(self):
        return psutil.Process(self.children[0].pid).memory_info().rss / 2**20

    def _cpu_seconds(self):
        return sum(sum(psutil.Process(child.pid).cpu_times()[:2]) for child in self.children)


@contextmanager
def broker(servers=None):
    """Yields the address of a fresh local broker, unless one is given."""
    configure_logs("warning")
    os.sched_setaffinity(0, _CORES[:-1] or _CORES)
    with ExitStack() as stack:
        if not servers:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="topcat-benchmark-"))
            kafka = stack.enter_context(Broker(Path(folder)))
            stack.callback(kafka.kill)
            servers = kafka.bootstrap_servers
        yield servers


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def describe(costs):
    cpu, middle = [cost.cpu for cost in costs], median_cost(costs)
    spread = f"({min(cpu):.1f} to {max(cpu):.1f})"
    return f"{middle.cpu:6.1f} µs CPU {spread:18} {1e6 / middle.wall:7,.0f} offers/s"


def say(name, figure):
    print(f"  {name:44}{figure}", flush=True)
