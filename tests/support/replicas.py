"""Replicas on the real broker, and their topics as a committed reader sees them."""

import functools
import urllib.error
import urllib.request
from contextlib import ExitStack

from stream_topcat import clock
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Label, Offer, Source, offer_key
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.cluster import Cluster
from stream_topcat.stream.kafka.publisher import Publisher
from stream_topcat.stream.kafka.reader import Reader
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.replica import open_replica
from stream_topcat.stream.replica.health import Health
from stream_topcat.stream.replica.outbox import Outbox
from stream_topcat.stream.replica.process import claim_identity
from tests.support import changed, wait_until

NOUNS = {"Kitchen > Kettles": "kettle", "Kitchen > Toasters": "toaster", "Garden > Hoses": "hose"}
KETTLES, TOASTERS, HOSES = NOUNS
_ADJECTIVES = ["red", "blue", "green", "steel", "small", "large", "classic"]


def key(offer):
    return offer_key(offer.store, offer.offer_id)


def offer(offer_id, title="red kettle", store="shop-a", **fields):
    return Offer(title, store=store, offer_id=str(offer_id), **fields)


def many_offers(count):
    return [item for item, _ in SyntheticOffers().labelled(count)]


def label(item, category, **fields):
    return Label(item, category, **{"editor": "editor-1", "time": clock.now()} | fields)


def history(count=600):
    """Imports so easy that a title with one of the nouns is answered automatically."""
    categories = list(NOUNS)
    for number in range(count):
        category = categories[number % 3]
        title = f"{_ADJECTIVES[number % 7]} {NOUNS[category]} m{number}"
        yield label(offer(number, title, "archive"), category, source=Source.IMPORT)


def fetch(port, path):
    """The status and text of a replica's HTTP answer."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


class Topic:
    def __init__(self, open_reader, decode):
        self._open_reader, self._decode, self._log = open_reader, decode, []

    @functools.cached_property
    def _reader(self):
        return self._open_reader()

    def log(self, wait=True):
        """Every committed key and record. With `wait`, it outwaits any open transaction."""
        if wait:
            self._reader.mark_end()
        batches = self._reader.drain() if wait else iter(lambda: self._reader.poll(timeout=0), [])
        self._log += [(message.key(), self._decode(message)) for batch in batches for message in batch]
        return list(self._log)

    def table(self, wait=True):
        return {name: record for name, record in dict(self.log(wait)).items() if record}

    def of(self, item, wait=True):
        return self.table(wait).get(key(item))


class Stage(ExitStack):
    """One test's topics. Its replicas run in this process, and work only while the test turns them."""

    def __init__(self, settings):
        super().__init__()
        ensure_topics(settings)
        self.settings, self.cluster = settings, Cluster(settings)
        self.publisher = self.enter_context(Publisher(settings))
        self.codec, topics = self.publisher.codec, settings.topics
        self.predictions = self._topic(topics.predictions, self.codec.prediction)
        self.review = self._topic(topics.review, self.codec.review_task)
        self.dead_letters = self._topic(topics.dead_letters, self.codec.dead_letter)
        self.replicas = {}

    def start(self, outbox=Outbox, **changes):
        settings, stack = changed(self.settings, **changes), self.enter_context(ExitStack())
        place = stack.enter_context(claim_identity(settings))
        replica = stack.enter_context(open_replica(settings, place, Health(60), outbox))
        self.replicas[replica] = stack
        return replica

    def stop(self, replica):
        self.replicas.pop(replica).close()

    def publish(self, *records):
        """Returns once the running replicas, if any, have done all that follows from the records."""
        self.publisher.publish(records)
        if self.replicas:
            self.settle()

    def write_raw(self, topic, *records, partition=0, **options):
        """Keys and values as they are, to one partition."""
        producer = clients.producer(self.settings)
        producer.list_topics(topic)
        for name, value in records:
            producer.produce(topic, value, name, partition, **options)
        assert producer.flush(30) == 0

    def turn_until(self, condition, replicas=None):
        def turn():
            for replica in replicas or self.replicas:
                replica.turn()
            return condition()

        return wait_until(turn, condition, interval=0)

    def settle(self, replicas=None):
        """Turn until the replicas have every partition, have read every record and have nothing to sweep."""
        ends = None
        while ends != (ends := self._ends()):
            self.turn_until(lambda ends=ends: self._idle(replicas or self.replicas, ends), replicas)

    def _ends(self):
        topics = [self.settings.topics.offers, self.settings.topics.labels, *self.settings.sources]
        return {(topic, p): end for topic in topics for p, end in self.cluster.end_offsets(topic).items()}

    def _idle(self, replicas, ends):
        labels = (self.settings.topics.labels, 0)
        reached = {
            name: p.next_offset for r in replicas for name, p in r._partitions.items() if not p.obstacle
        }
        reached[labels] = min(replica._learner.position for replica in replicas)
        sweeping = any(sweep.urgent or sweep.rescoring for r in replicas for sweep in r._sweeps())
        sweeping |= any(p.shard and p.shard.lost_tasks for r in replicas for p in r._partitions.values())
        return not sweeping and all(reached.get(name, -1) >= end for name, end in ends.items())

    def _topic(self, name, decode):
        return Topic(lambda: self.enter_context(Reader(self.settings, name)), decode)
