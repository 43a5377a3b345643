"""The replica's loop: fold some labels, poll some offers, commit one transaction."""

import time
from collections import Counter, defaultdict
from typing import Any

import structlog
from confluent_kafka import Consumer, Message, TopicPartition

from stream_topcat import clock
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable, fault
from stream_topcat.stream.kafka import clients
from stream_topcat.stream.kafka.progress import STUCK_SECONDS, Offsets, ProgressMonitor
from stream_topcat.stream.learner import Folded
from stream_topcat.stream.replica import metrics
from stream_topcat.stream.replica.health import Health
from stream_topcat.stream.replica.offer_cache import Damaged
from stream_topcat.stream.replica.outbox import Aborted, Outbox, OutcomeUnknown
from stream_topcat.stream.replica.partition import Partition
from stream_topcat.stream.replica.shard import Batch, ReplicaContext
from stream_topcat.stream.replica.sweep import Sweep

log = structlog.get_logger()

_TURN_SECONDS = 0.04
"""A poll waits this long after the last one for a full batch, which limits the rate of transactions."""
_BATCH_WHILE_LEARNING = 500
"""Offers yield to a backlog of labels, as the sweep would soon have to answer them again."""
_REPORT_SECONDS = 0.25
_BURST_SECONDS = 0.25
_DRAW_SECONDS, _QUIET_SECONDS, _BUSY_DRAW_SECONDS = 0.25, 1.0, 30.0
_RESTORES_AT_ONCE = 4


class Replica:
    """One thread serves both consumers in turn, so a batch sees one version of the model."""

    def __init__(self, context: ReplicaContext, outbox: Outbox, health: Health) -> None:
        self._context, self._outbox, self._health = context, outbox, health
        self._settings, self._learner = context.settings, context.learner
        self._partitions: dict[tuple[str, int], Partition] = {}
        self._subscribed = self._assigned = self._learning = False
        self._polled_at = self._swept_at = self._reported_at = time.monotonic()
        self._turns, self._described = 0, -1
        self._trust_metrics = metrics.TrustMetrics()
        self._busy = self._missed = False
        self._offers_at = self._drawn_at = time.monotonic()
        self._positions: Offsets = {}
        self._fetched_lag = 0
        self._inputs = [self._settings.topics.offers, *self._settings.sources]
        self._consumer = _group_consumer(self._settings)
        fixed = {
            name: info for name, info in context.topics.items() if name != self._settings.topics.dead_letters
        }
        self._monitor = ProgressMonitor(self._settings, self._inputs, fixed, STUCK_SECONDS)
        # Worked out when they are asked for, so that they stay true if the loop stalls.
        health.why_stuck = self._why_stuck
        metrics.READY.set_function(lambda: not health.why_unready())
        metrics.OFFER_LAG.set_function(lambda: max(self._fetched_lag, self._monitor.lag(self._positions)))
        metrics.LABEL_LAG.set_function(lambda: self._learner.lag)

    def close(self) -> None:
        self._monitor.close()
        self._consumer.close()
        self._release(list(self._partitions))

    def turn(self) -> None:
        self._health.beat()
        self._monitor.check_topics()
        try:
            self._learn()
            if self._learner.busy:
                pass  # offers wait, as any answer would have to finish that work first
            elif self._subscribed:
                self._prepare()
                self._pace_sweeps()
                self._draw_audits()
                self._serve()
            elif self._learner.caught_up:  # until then, partitions are better left with the other replicas
                self._subscribe()
        except (Damaged, OutcomeUnknown) as error:
            log.warning("taking all partitions over again", cause=type(error).__name__, reason=str(error))
            for partition in self._partitions.values():
                partition.start_over()
        self._note_progress()
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            self._report()

    def _serve(self) -> None:
        """One poll, one transaction. Local state changes only after Kafka has committed."""
        polled = self._poll()
        group = self._consumer.consumer_group_metadata()
        started, now = time.monotonic(), clock.now()
        batches = {p: batch for key, p in self._partitions.items() if (batch := p.work(polled[key], now))}
        offsets = [p.position(batch) for p, batch in batches.items() if p.must_commit(batch)]
        records = [run for batch in batches.values() for run in batch.records if run.keys]
        try:
            ends = self._outbox.commit(records, offsets, group) if offsets else {}
        except Aborted as error:
            log.info("transaction aborted; its batch will be redone", reason=str(error))
            metrics.TRANSACTIONS["aborted"].inc()
            for partition in self._partitions.values():
                partition.rewind()
            return
        for partition, batch in batches.items():
            partition.committed(batch, ends)
            _count(batch)
        if offsets:
            metrics.TRANSACTIONS["committed"].inc()
            metrics.BATCH_SECONDS.observe(time.monotonic() - started)

    def _poll(self) -> dict[tuple[Any, Any], list[Message]]:
        busy = self._learning or any(sweep.urgent for sweep in self._sweeps())
        wait = 0 if busy else self._polled_at + _TURN_SECONDS - time.monotonic()
        size = self._settings.batch_size
        limit = min(size, _BATCH_WHILE_LEARNING) if self._learning else size
        messages = self._consumer.consume(limit, max(wait, 0.001))
        self._polled_at, self._busy = time.monotonic(), len(messages) == limit
        self._offers_at = self._polled_at if messages else self._offers_at
        polled: dict[tuple[Any, Any], list[Message]] = defaultdict(list)
        for message in messages:
            if (error := message.error()) is None:
                polled[message.topic(), message.partition()].append(message)
            else:
                _react(error)
        return polled

    def _learn(self) -> None:
        folded = self._learner.fold_next(0 if self._subscribed else _TURN_SECONDS)
        self._learning = bool(folded and self._learner.lag)
        self._learner.save_if_due()
        for outcome, count in Counter(map(_outcome, folded)).items():
            metrics.LABELS[outcome].inc(count)
        if refused := [item for item in folded if item.outcome.refusal]:
            last = refused[-1]
            log.warning("labels refused", count=len(refused), offset=last.offset, reason=last.outcome.refusal)
        if self._learner.busy:
            self._missed = True
            return
        applied = [(item.event, item.outcome) for item in folded if item.outcome.applied]
        if (applied or self._missed) and (sweeps := self._sweeps()):
            reach = self._learner.model.categoriser.reach(applied)
            for sweep in sweeps:
                sweep.notice(reach._replace(anywhere=reach.anywhere or self._missed))
        self._missed = False

    def _prepare(self) -> None:
        """Move takeovers on, and let records flow where they may."""
        try:
            for partition in [p for p in self._partitions.values() if p.obstacle][:_RESTORES_AT_ONCE]:
                self._outbox.connect()
                partition.restore(clock.now())
        except Unavailable as error:
            log.info("waiting to take a partition over", reason=str(error))
        for partition in self._partitions.values():
            partition.flow()

    def _pace_sweeps(self) -> None:
        """Give the next sweep what the rate has allowed since the last one had its turn."""
        rate, now = self._settings.sweep_rate, time.monotonic()
        budget = int(min((now - self._swept_at) * rate, 1 + _BURST_SECONDS * rate))
        if budget and (sweeps := [sweep for sweep in self._sweeps() if sweep.rescoring]):
            self._swept_at, self._turns = now, self._turns + 1
            sweeps[self._turns % len(sweeps)].rescore(budget)

    def _draw_audits(self) -> None:
        """When offers have stopped for a moment, if they ever do: a feed's first rows are no fair sample of
        it.
        """
        now = time.monotonic()
        if now - self._drawn_at > (
            _DRAW_SECONDS if now - self._offers_at > _QUIET_SECONDS else _BUSY_DRAW_SECONDS
        ):
            self._drawn_at = now
            for sweep in self._sweeps():
                sweep.draw_audits()

    def _sweeps(self) -> list[Sweep]:
        return [p.shard.sweep for p in self._partitions.values() if p.shard and not p.obstacle]

    def _subscribe(self) -> None:
        self._consumer.subscribe(self._inputs, on_assign=self._on_assign, on_revoke=self._on_revoke)
        self._subscribed = True

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        if consumer is not self._consumer:
            return
        consumer.incremental_assign(assigned)
        for new in assigned:
            name = new.topic, new.partition
            self._partitions[name] = Partition(self._context, consumer, *name)
        self._assigned = True
        metrics.REBALANCES.inc()

    def _on_revoke(self, consumer: Consumer, revoked: list[TopicPartition]) -> None:
        """Also called for partitions that were lost. No transaction is open during a poll."""
        if consumer is self._consumer:  # a discarded one calls from the thread that closes it
            self._release([(old.topic, old.partition) for old in revoked])

    def _release(self, names: list[tuple[str, int]]) -> None:
        for topic, number in names:
            if partition := self._partitions.pop((topic, number), None):
                partition.close()
                log.info("released a partition", topic=topic, partition=number)
        self._assigned = bool(self._partitions)

    def _note_progress(self) -> None:
        """Replace the clients if they have stopped, which after an outage they may do without an error."""
        self._positions = {name: partition.next_offset for name, partition in self._partitions.items()}
        moving = {name: at for name, at in self._positions.items() if self._partitions[name].should_move}
        self._monitor.report(moving, self._busy or self._learner.busy)
        if reason := self._monitor.reason_to_reconnect():
            log.warning("reconnecting to Kafka", group=self._settings.group, reason=reason)
            self._release(list(self._partitions))
            old, self._consumer = self._consumer, _group_consumer(self._settings)
            clients.discard(old)
            self._outbox.start_over()
            if self._subscribed:
                self._subscribe()

    def _why_stuck(self) -> str:
        """Any thread may ask."""
        shards = [shard for partition in list(self._partitions.values()) if (shard := partition.shard)]
        labels = "" if self._learner.stalled else self._learner.reader.stuck  # no restart cures a stalled one
        return next(filter(None, [self._monitor.stuck, labels, *(shard.stuck for shard in shards)]), "")

    def _report(self) -> None:
        self._reported_at, learner = time.monotonic(), self._learner
        states = Counter(partition.state for partition in self._partitions.values())
        for state in ("restoring", "serving", "paused"):
            metrics.PARTITIONS.labels(state).set(states[state])
        metrics.SWEEPING.set(sum(sweep.urgent or sweep.rescoring for sweep in self._sweeps()))
        self._fetched_lag = sum(partition.lag for partition in self._partitions.values())
        metrics.LEARNER_STALLED.set(bool(learner.stalled))
        if self._described != learner.version and not learner.busy:
            self._described = learner.version
            metrics.describe_model(learner.model, learner.version)
        if not learner.busy:
            self._trust_metrics.follow(learner.model, learner.version)
        self._health.report(self._obstacle())

    def _obstacle(self) -> str:
        """Why the replica is not ready, if it is not."""
        if self._learner.stalled:
            return self._learner.stalled
        if not self._subscribed:
            return f"learning labels: {self._learner.lag:,} to go"
        if not self._assigned:
            return "joining the consumer group"
        return next((p.obstacle for p in self._partitions.values() if p.obstacle), "")


def _group_consumer(settings: Settings) -> Consumer:
    session_ms = int(settings.session_timeout_seconds * 1000)
    tuning = {
        "session.timeout.ms": session_ms,
        "heartbeat.interval.ms": min(session_ms // 4, 1000),
        "max.poll.interval.ms": max(int(settings.max_poll_seconds * 1000), session_ms),
        "queued.max.messages.kbytes": 16 << 10,
    }
    return clients.consumer(settings, {"partition.assignment.strategy": "cooperative-sticky"}, tuning)


def _react(error: Any) -> None:
    """The client gets over most errors by itself, such as a poll that came too late."""
    failure = fault("read offers", error)
    if error.fatal() or "AUTHORIZATION" in error.name():
        raise failure
    log.warning(str(failure))


def _outcome(folded: Folded) -> str:
    return "applied" if folded.outcome.applied else "refused" if folded.outcome.refusal else "repeat"


def _count(batch: Batch) -> None:
    for outcome, count in batch.outcomes.items():
        metrics.OFFERS[outcome].inc(count)
    for status, count in batch.statuses.items():
        metrics.PREDICTIONS[status].inc(count)
    metrics.DEAD_LETTERS.inc(batch.outcomes["rejected"])
    metrics.SWEPT.inc(len(batch.swept))
