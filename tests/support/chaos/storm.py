"""One chaos run: replicas, traffic, faults, and then the checker."""

import contextlib
import itertools
import random
import signal
import time
from typing import NamedTuple

from stream_topcat.local.process import free_port
from stream_topcat.local.services import read_metrics, start_command
from stream_topcat.stream.kafka.cluster import Cluster
from tests.support import changed
from tests.support.brokers import pause
from tests.support.chaos.checker import check
from tests.support.chaos.history import History, TopicRecorder
from tests.support.chaos.members import MOMENTS, Member
from tests.support.chaos.traffic import Traffic

SETTINGS = {"partitions": 6, "session_timeout_seconds": 2, "snapshot_seconds": 5, "audit_rate": 0.05}

_PATIENCE_SECONDS = 90
"""Less than `max_poll_seconds`, after which the others would hide a replica that hangs."""
_PAST_THE_TRANSACTION = 12
"""Seconds of a freeze after which Kafka has also aborted the replica's open transaction."""
_PAUSE_SECONDS = (13, 40)
_DESK_LAG = 100
"""Offsets, which is less than any one topic gets during a fault of the broker."""
_SIGNALS = [f"{how}{when}" for how in ("kill", "freeze") for when in ("", *(f" after {m}" for m in MOMENTS))]
_ROUND = [*_SIGNALS, "join", "wipe", "damage", "damage"]


class Report(NamedTuple):
    history: History
    breaches: dict[str, list[str]]


def plan(seed, count):
    """Shuffled rounds of every kind of fault, and two pauses, a crash and a restart of the broker."""
    chance = random.Random(seed)
    rounds = (chance.sample(_ROUND, len(_ROUND)) for _ in itertools.count())
    faults = list(itertools.islice(itertools.chain.from_iterable(rounds), count))
    for fifth, fault in enumerate(("pause", "crash", "restart", "pause"), 1):
        faults[fifth * count // 5] = f"broker {fault}"
    return faults


class Storm:
    """With `broker`, its faults can be thrown and a desk runs too. `say` is told of each fault."""

    def __init__(self, settings, folder, seed, replicas=3, transactions=True, broker=None, say=print):
        self._settings, self._seed, self._broker, self._say = settings, seed, broker, say
        self._chance = random.Random(seed)
        self._everyone = [
            Member(settings, folder / f"replica-{n}", transactions) for n in range(replicas + 1)
        ]
        *self._members, self._guest = self._everyone
        self._crashes = []
        self._folder, self._desk, self._desk_port = folder, None, free_port()

    def run(self, faults, rate=300):
        settings = self._settings
        with contextlib.ExitStack() as stack:
            for member in self._everyone:
                stack.callback(member.stop, 0)
            self._start_all()
            if self._broker:
                stack.callback(self._start_desk().stop, 0)
            with Traffic(settings.bootstrap_servers, settings.topics, settings.partitions, self._seed, rate):
                for number, fault in enumerate(faults, 1):
                    self._strike(number, fault)
                self._await_all()
            recorder = stack.enter_context(
                contextlib.closing(TopicRecorder(settings.bootstrap_servers, settings.topics))
            )
            with contextlib.suppress(TimeoutError):  # the checker then says what is missing
                self._await(lambda: _settled(recorder.catch_up()), "the last answers")
            if self._desk:
                self._await(
                    lambda: self._desk_agrees(recorder.catch_up()), "the desk to have every open task"
                )
            for member in self._everyone:
                self._stop(member)
            history = recorder.catch_up()
        return Report(history, check(history) | ({"crashed": self._crashes} if self._crashes else {}))

    def _start_all(self):
        """One goes first, so that kernels that are not cached yet are compiled only once."""
        first, *others = self._members
        first.start()
        self._await(lambda: first.ready, "the first replica to be ready", patience=3 * _PATIENCE_SECONDS)
        for member in others:
            member.start()
        self._await_all()

    def _strike(self, number, fault):
        """Waits only for the victim, so that a fault often lands while the others recover from the last."""
        victim = self._members[number % len(self._members)]
        self._await(lambda: victim.ready, f"{victim.name} to be ready")
        kind, _, moment = fault.partition(" after ")
        if moment:
            victim.set_trap(moment, signal.SIGKILL if kind == "kill" else signal.SIGSTOP)
            self._await(lambda: victim.trapped, f"{victim.name} to commit")
        elif kind == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
        self._say(f"{time.strftime('%X')} {number:3} {fault:22} {victim.name}")
        if kind == "freeze":
            past_the_session = self._settings.session_timeout_seconds + 1.5
            victim.wake_after(_PAST_THE_TRANSACTION if self._chance.random() < 0.2 else past_the_session)
        elif kind == "join":
            self._join()
        elif kind.startswith("broker"):
            self._upset_broker(kind)
        else:
            self._restart(victim, kind)

    def _upset_broker(self, kind):
        """Work must resume before the next fault, whose restart of a replica would hide that it hangs."""
        if kind == "broker pause":
            pause(self._broker, self._chance.uniform(*_PAUSE_SECONDS))
        else:
            self._broker.kill() if kind == "broker crash" else self._broker.stop()
            self._broker.start()
        cluster, topics = Cluster(changed(self._settings, timeout_seconds=60)), self._settings.topics
        time.sleep(2)  # for inputs that were sent after the fault
        offers, labels = cluster.end_offsets(topics.offers), cluster.end_offsets(topics.labels)[0]

        def resumed():
            done = cluster.committed(self._settings.group, topics.offers)
            learned = all(member.model_version >= labels for member in self._everyone if member.process)
            return learned and all(done.get(partition, 0) >= end for partition, end in offers.items())

        self._await(resumed, f"the replicas to resume after the {kind}")
        self._await(self._desk_follows, f"the desk to resume after the {kind}")

    def _start_desk(self):
        settings = changed(self._settings, state_dir=self._folder / "desk", desk_port=self._desk_port)
        self._desk = start_command(settings, self._folder / "desk.log", "desk")
        self._await(self._desk_follows, "the desk to be ready")
        return self._desk

    def _desk_follows(self):
        if self._desk.poll() is not None:
            raise RuntimeError(f"the desk has ended: {self._desk.last_words(3)}")
        found = read_metrics(self._desk_port)
        well = found.get("topcat_desk_ready") and found["topcat_desk_kafka_reachable"]
        return well and found["topcat_desk_lag"] < _DESK_LAG

    def _desk_agrees(self, history):
        open_tasks = sum(map(bool, history.tasks.values()))
        return self._desk_follows() and read_metrics(self._desk_port)["topcat_desk_open_tasks"] == open_tasks

    def _join(self):
        """A further replica joins, after the one that joined before it has left."""
        if self._guest.process:
            self._await(lambda: self._guest.ready, "the guest to be ready")
            self._stop(self._guest)
        self._guest.start()

    def _restart(self, victim, kind):
        if kind == "damage":
            self._stop(victim)  # cleanly, so that its offer caches are on disk
            victim.damage(random.Random(self._chance.random()))
        else:
            victim.kill()
        if kind == "wipe":
            victim.wipe()
        victim.start()

    def _stop(self, member):
        process = member.process
        # A replica that starts while the broker is down is meant to give up.
        if (status := member.stop()) and "cannot reach Kafka" not in process.last_words(1):
            self._crashes.append(f"{process.log} ended with status {status}: {process.last_words(3)}")

    def _await_all(self):
        self._await(lambda: all(m.ready for m in self._everyone if m.process), "all replicas to be ready")

    def _await(self, condition, what, patience=_PATIENCE_SECONDS):
        """Meanwhile wakes frozen replicas, and notes and restarts any that has ended by itself."""
        deadline = time.monotonic() + patience
        while True:
            ended = [m for m in self._everyone if m.process and m.process.poll() is not None]
            if condition():  # asked second, so that a victim that has just sprung its trap is not among them
                return
            for member in ended:
                self._stop(member)
                member.start()
            for member in self._everyone:
                member.wake_if_due()
            if time.monotonic() > deadline:
                for member in self._everyone:
                    member.log_stack()
                raise TimeoutError(f"waited {patience} s for {what}. Crashes: {self._crashes[:3]}")
            time.sleep(0.1)


def _settled(history):
    return not check(history).keys() & {"lost", "overwritten", "wrong_tasks"}
