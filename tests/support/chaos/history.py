"""All that the topics hold, as a committed reader sees it."""

import time
from collections import defaultdict
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.support.chaos import avro
from tests.support.chaos.traffic import SENT_AS

_DELETED_AT = "topcat-updated-at"


class Version(NamedTuple):
    """An input, a forwarded copy or a prediction. `record` is None for a delete."""

    time: int
    record: dict | None
    partition: int = 0


class History:
    """The dictionaries go from an offer's key to its records, in each partition's order."""

    def __init__(self):
        self.inputs = defaultdict(list)
        self.forwarded = defaultdict(list)
        self.predictions = defaultdict(list)
        self.tasks = {}
        """The last record of each key: None if the task is closed."""
        self.labels = []
        """Editors' labels, each with its `offset`."""
        self.rubbish = []
        self.dead_letters = []
        """Both hold the partitions and offsets of inputs."""

    def add_offer(self, message):
        kind = dict(message.headers() or ()).get(SENT_AS)
        if kind == b"rubbish":
            self.rubbish.append((message.partition(), message.offset()))
            return
        offer = avro.decode("offer", message.value())
        when = offer["updated_at"] if offer else message.timestamp()[1]
        version = Version(when, None if not offer or offer["deleted"] else offer, message.partition())
        (self.inputs if kind else self.forwarded)[message.key()].append(version)

    def add_prediction(self, message):
        record = avro.decode("prediction", message.value())
        when = record["updated_at"] if record else int(dict(message.headers())[_DELETED_AT])
        self.predictions[message.key()].append(Version(when, record, message.partition()))

    def add_task(self, message):
        self.tasks[message.key()] = avro.decode("review_task", message.value())

    def add_label(self, message):
        if (label := avro.decode("label", message.value()))["source"] != "import":
            self.labels.append(label | {"offset": message.offset()})

    def add_dead_letter(self, message):
        letter = avro.decode("dead_letter", message.value())
        self.dead_letters.append((letter["partition"], letter["offset"]))


class TopicRecorder:
    """Keeps a `History` up to date."""

    def __init__(self, servers, topics):
        self.history = history = History()
        self._add = {
            topics.offers: history.add_offer,
            topics.predictions: history.add_prediction,
            topics.review: history.add_task,
            topics.labels: history.add_label,
            topics.dead_letters: history.add_dead_letter,
        }
        self._consumer = Consumer(
            {
                "bootstrap.servers": servers,
                "group.id": "chaos-checker",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 20,
            }
        )
        known = self._consumer.list_topics(timeout=30).topics
        self._read_to = {(topic, number): 0 for topic in self._add for number in known[topic].partitions}
        self._consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in self._read_to])

    def close(self):
        self._consumer.close()

    def catch_up(self, timeout=120):
        ends = {at: self._consumer.get_watermark_offsets(TopicPartition(*at), 30)[1] for at in self._read_to}
        deadline = time.monotonic() + timeout
        while any(self._read_to[place] < end for place, end in ends.items()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"read the topics to {self._read_to}, not to {ends}")
            for message in self._consumer.consume(5000, 0.1):
                place = message.topic(), message.partition()
                if not message.error():
                    self._add[message.topic()](message)
                    self._read_to[place] = message.offset() + 1
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    self._read_to[place] = message.offset()
        return self.history
