"""Shops and editors, as plain Kafka clients. Every input has a source time of its own, which names it."""

import itertools
import random
import threading
import time

from confluent_kafka import Producer

from stream_topcat.local.synthetic import SyntheticOffers
from tests.support.chaos import avro

SENT_AS = "chaos"
"""The header that tells inputs from the copies that replicas forward. It holds the kind of input."""

_SHARES = {"new": 45, "reprice": 9, "retitle": 9, "resend": 8, "delete": 8, "label": 12, "rubbish": 3}
_STRAY_SHARE = 0.15
"""Of updates, sent to a random partition, so that most are forwarded and arrive out of order."""
_ODD_LABELS = 0.1
"""These disagree with the model and with earlier labels. With many more, nothing would be `auto`."""
_IMPORTS = 1_000
_TICK_SECONDS = 0.02


class Traffic:
    """The seed fixes the sequence of inputs. How far it gets depends on how long the run takes."""

    def __init__(self, servers, topics, partitions, seed, rate):
        self._topics, self._partitions, self._rate = topics, partitions, rate
        self._chance = random.Random(seed)
        self._synthetic = SyntheticOffers(categories=12, seed=seed)
        self._fresh = self._synthetic.labelled(10**9)
        self._clock = itertools.count(time.time_ns() // 10**6 - 86_400_000)
        self._offers = []
        self._failures = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._flow, daemon=True)
        self._producer = Producer(
            {
                "bootstrap.servers": servers,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "reconnect.backoff.max.ms": 1000,
                "log_level": 0,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._failures.append(error),
            }
        )

    def __enter__(self):
        for offer, path in itertools.islice(self._fresh, _IMPORTS):
            self._label(_record(offer, path) | {"store": "history"}, path, "import")
        self._thread.start()
        return self

    def __exit__(self, *_):
        """Ends with new offers on every partition, whose answers prove that all before them was read."""
        self._stopping.set()
        self._thread.join()
        for _ in range(30 * self._partitions):
            self._step("new", stray_share=0)
        if self._producer.flush(120) or self._failures:
            raise RuntimeError(f"some inputs did not reach Kafka: {self._failures[:1]}")

    def _flow(self):
        while not self._stopping.wait(_TICK_SECONDS):
            count = max(1, round(self._rate * _TICK_SECONDS))
            for kind in self._chance.choices(list(_SHARES), list(_SHARES.values()), k=count):
                self._step(kind if self._offers else "new")
            self._producer.poll(0)

    def _step(self, kind, stray_share=_STRAY_SHARE):
        fresh = _record(*next(self._fresh))
        if kind == "new":
            self._offers.append(fresh)
        offer = fresh if kind in ("new", "rubbish") else self._pick()
        if kind == "label":
            other = self._chance.choice(self._synthetic.paths)
            self._label(offer, other if self._chance.random() < _ODD_LABELS else offer["path"], "editor")
            return
        now = next(self._clock)
        if kind in ("reprice", "retitle"):
            offer["price"] = now % 10**7 / 100  # never an earlier one again
        if kind == "retitle":
            offer["title"], offer["path"] = fresh["title"], fresh["path"]
        value = avro.encode("offer", offer | {"updated_at": now, "deleted": kind == "delete"})
        if kind == "rubbish":
            value = b"rubbish %d" % now
        elif kind == "delete" and self._chance.random() < 0.5:
            value = None
        stray = self._chance.random() < stray_share
        self._producer.produce(
            self._topics.offers,
            value,
            f"{offer['store']}/{offer['offer_id']}",
            self._chance.randrange(self._partitions) if stray else -1,
            timestamp=now,
            headers={SENT_AS: kind},
        )

    def _pick(self):
        """Half of the time a recent offer, so that its inputs race. A deleted one may come back."""
        among = self._offers[-40:] if self._chance.random() < 0.5 else self._offers
        return self._chance.choice(among)

    def _label(self, offer, category, source):
        now = next(self._clock)
        label = {
            "category": category,
            "editor": "editor-1",
            "source": source,
            "time": now,
            "id": f"label-{now}",
        }
        self._producer.produce(self._topics.labels, avro.encode("label", offer | label))


def _record(offer, path):
    """`path` is the true category. No schema has it, so it is never sent."""
    return offer._asdict() | {"path": path}
