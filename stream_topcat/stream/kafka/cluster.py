"""Questions to the cluster. Each is answered, or raises `TopcatError`, within `timeout_seconds`."""

import functools
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AclOperation,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from stream_topcat.errors import TopcatError
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import NOT_YET, Unavailable, fault
from stream_topcat.stream.kafka import clients

_TURNED_AWAY = (KafkaError._AUTHENTICATION, KafkaError._SSL)
_SILENT = (
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
)
_RETRY_SECONDS = 0.1
_USUAL_MESSAGE_BYTES = 1_000_000
_FOR_EVER_MS = 1 << 62


class TopicInfo(NamedTuple):
    id: str
    """Changes when a topic is deleted and made again."""
    partitions: int
    replication_factor: int = 1


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._has_answered = False
        self._last_error = last_error = deque[KafkaError](maxlen=1)

        def note(error: KafkaError) -> None:  # not a method: a cycle would keep the client's threads alive
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                last_error.append(error)

        self._connect = functools.partial(clients.admin, settings, {"error_cb": note})
        self._admin = self._connect()
        self._onlookers: dict[str, Consumer] = {}

    def brokers(self) -> int:
        def count(timeout: float) -> int:
            return len(self._result(self._admin.describe_cluster(request_timeout=timeout)).nodes)

        return self._ask("describe the cluster", count)

    def describe(self, names: Iterable[str]) -> dict[str, TopicInfo]:
        """Those of the topics that exist."""
        names = list(names)

        def describe(timeout: float) -> dict[str, TopicInfo]:
            futures = self._admin.describe_topics(TopicCollection(names), request_timeout=timeout)
            found = {name: self._result(f, KafkaError.UNKNOWN_TOPIC_OR_PART) for name, f in futures.items()}
            return {
                name: TopicInfo(str(topic.topic_id), len(topic.partitions), len(topic.partitions[0].replicas))
                for name, topic in found.items()
                if topic and topic.partitions
            }

        return self._ask(f"describe {', '.join(names)}", describe) if names else {}

    def topic(self, name: str) -> TopicInfo:
        if info := self.describe([name]).get(name):
            return info
        raise TopcatError(f"the topic {name} does not exist; `stream-topcat run` creates ours")

    def configs(self, name: str) -> dict[str, str]:
        return {entry.name: entry.value for entry in self._config_entries([name])}

    def own_configs(self, name: str) -> dict[str, str]:
        """Those set on the topic itself, rather than taken from the broker."""
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG
        return {e.name: e.value for e in self._config_entries([name]) if ConfigSource(e.source) is own}

    def max_message_bytes(self, names: Iterable[str]) -> int:
        """The least limit among the topics. It bounds a batch, and not only a record."""
        limits = (int(e.value) for e in self._config_entries(names) if e.name == "max.message.bytes")
        return min(limits, default=_USUAL_MESSAGE_BYTES)

    def tombstone_ms(self, name: str) -> int:
        """How long a compacted topic keeps a tombstone. Redpanda says -1, or nothing, to mean for ever."""
        kept = int(self.configs(name).get("delete.retention.ms") or -1)
        return kept if kept >= 0 else _FOR_EVER_MS

    def most_copies(self, new_topic: str, wanted: int) -> int:
        """`wanted`, or fewer in a cluster with fewer brokers, counting those that are down just now."""
        if (copies := min(self.brokers(), wanted)) == wanted:
            return wanted
        known = self._ask("list the topics", lambda timeout: self._admin.list_topics(timeout=timeout))
        holders = {
            b for topic in known.topics.values() for p in topic.partitions.values() for b in p.replicas
        }
        for more in range(wanted, max(copies, len(holders)), -1):
            with suppress(TopcatError):  # a KRaft cluster also places copies on brokers that are down
                self.create([NewTopic(new_topic, 1, more)], dry_run=True)
                return more
        return min(max(copies, len(holders)), wanted)

    def create(self, topics: list[NewTopic], dry_run: bool = False) -> None:
        """Returns once they can be used. One that someone else has just created is no error."""

        def create(timeout: float) -> None:
            futures = self._admin.create_topics(topics, request_timeout=timeout, validate_only=dry_run)
            for future in futures.values():
                self._result(future, KafkaError.TOPIC_ALREADY_EXISTS)

        self._ask(f"create {', '.join(topic.topic for topic in topics)}", create)
        for topic in () if dry_run else topics:
            self._offsets(topic.topic, OffsetSpec.latest(), partitions=1)

    def delete(self, name: str) -> None:
        """Returns once it is gone. One that does not exist is no error."""

        def delete(timeout: float) -> None:
            future = self._admin.delete_topics([name], request_timeout=timeout)[name]
            self._result(future, KafkaError.UNKNOWN_TOPIC_OR_PART)

        self._ask(f"delete {name}", delete)
        self._await(lambda: not self.describe([name]), f"{name} is still being deleted")

    def grow(self, name: str, partitions: int) -> None:
        def grow(timeout: float) -> None:
            request = [NewPartitions(name, partitions)]
            self._result(self._admin.create_partitions(request, request_timeout=timeout)[name])

        self._ask(f"add partitions to {name}", grow)
        self._await(lambda: self.topic(name).partitions == partitions, f"{name} is still growing")

    def start_offsets(self, topic: str) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.earliest(), self.topic(topic).partitions)

    def end_offsets(self, topic: str) -> dict[int, int]:
        """The ends, with open transactions included: one of those can hide later committed records."""
        return self._offsets(topic, OffsetSpec.latest(), self.topic(topic).partitions)

    def ends(
        self, places: Collection[tuple[str, int]], committed_only: bool = False
    ) -> dict[tuple[str, int], int]:
        """The ends of these topics' partitions. With `committed_only`, an open transaction counts as one."""
        return self._list_offsets(places, OffsetSpec.latest(), committed_only)

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's offsets, for the partitions that have one."""
        return {commit.partition: commit.offset for commit in self.commits(group, topic)}

    def commits(self, group: str, topic: str) -> list[TopicPartition]:
        """Asked through a consumer, which never joins the group.

        The admin client crashes the process if the group's coordinator is not ready (librdkafka issue 5040).
        """
        info = self.describe([topic]).get(topic)
        places = [TopicPartition(topic, partition) for partition in range(info.partitions if info else 0)]

        def fetch(timeout: float) -> list[TopicPartition]:
            consumer = (
                self._onlookers.pop(group)
                if group in self._onlookers
                else clients.onlooker(self._settings, group)
            )
            commits = consumer.committed(places, timeout)
            consumer.poll(0)
            if failed := [commit.error for commit in commits if commit.error]:
                raise KafkaException(failed[0])
            self._onlookers[group] = consumer
            return [commit for commit in commits if commit.offset >= 0]

        return self._ask(f"read the offsets of the group {group}", fetch) if places else []

    def set_commits(self, group: str, commits: list[TopicPartition]) -> None:
        """Kafka allows it only while the group has no member."""

        def alter(timeout: float) -> None:
            request = [ConsumerGroupTopicPartitions(group, commits)]
            answer = self._result(
                self._admin.alter_consumer_group_offsets(request, request_timeout=timeout)[group]
            )
            for commit in answer.topic_partitions:
                if commit.error:
                    raise KafkaException(commit.error)

        self._ask(f"set the offsets of the group {group}", alter)

    def groups_reading(self, topic: str) -> set[str]:
        """The groups that we may see in which some member holds a partition of the topic."""

        def find(timeout: float) -> set[str]:
            listed = self._result(self._admin.list_consumer_groups(request_timeout=timeout)).valid
            names = [group.group_id for group in listed if group.state is not ConsumerGroupState.EMPTY]
            futures = self._admin.describe_consumer_groups(names, request_timeout=timeout) if names else {}
            found = set()
            for name, future in futures.items():
                with suppress(KafkaException):  # another's group, which has gone or is closed to us
                    held = (
                        m.assignment.topic_partitions for m in self._result(future).members if m.assignment
                    )
                    if any(at.topic == topic for at in chain.from_iterable(held)):
                        found.add(name)
            return found

        return self._ask("list the groups", find)

    def forbidden(self, name: str, operations: Iterable[AclOperation]) -> list[AclOperation]:
        """Those of the operations that the topic's ACLs deny us. None, if the broker does not say."""

        def describe(timeout: float) -> Any:
            options = {"request_timeout": timeout, "include_authorized_operations": True}
            return self._result(self._admin.describe_topics(TopicCollection([name]), **options)[name])

        allowed = self._ask(f"describe {name}", describe).authorized_operations
        return [operation for operation in operations if allowed and operation not in allowed]

    def members(self, group: str) -> int:
        def count(timeout: float) -> int:
            future = self._admin.describe_consumer_groups([group], request_timeout=timeout)[group]
            description = self._result(future, KafkaError.GROUP_ID_NOT_FOUND)
            return len(description.members) if description else 0

        return self._ask(f"describe the group {group}", count)

    def _config_entries(self, names: Iterable[str]) -> list[Any]:
        resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]

        def describe(timeout: float) -> list[Any]:
            futures = self._admin.describe_configs(resources, request_timeout=timeout).values()
            return [entry for future in futures for entry in self._result(future).values()]

        return (
            self._ask(f"read the settings of {', '.join(r.name for r in resources)}", describe)
            if resources
            else []
        )

    def _await(self, condition: Callable[[], bool], otherwise: str) -> None:
        deadline = time.monotonic() + self._settings.timeout_seconds
        while not condition():
            if time.monotonic() > deadline:
                raise Unavailable(otherwise)
            time.sleep(_RETRY_SECONDS)

    def _offsets(self, topic: str, spec: OffsetSpec, partitions: int) -> dict[int, int]:
        found = self._list_offsets([(topic, partition) for partition in range(partitions)], spec)
        return {partition: offset for (_, partition), offset in found.items()}

    def _list_offsets(
        self, places: Collection[tuple[str, int]], spec: OffsetSpec, committed_only: bool = False
    ) -> dict[tuple[str, int], int]:
        level = IsolationLevel.READ_COMMITTED if committed_only else IsolationLevel.READ_UNCOMMITTED

        def fetch(timeout: float) -> dict[tuple[str, int], int]:
            request = {TopicPartition(*place): spec for place in places}
            futures = self._admin.list_offsets(request, isolation_level=level, request_timeout=timeout)
            return {(at.topic, at.partition): self._result(future).offset for at, future in futures.items()}

        topics = ", ".join(sorted({topic for topic, _ in places}))
        return self._ask(f"read the offsets of {topics}", fetch) if places else {}

    def _ask[Result](self, doing: str, question: Callable[[float], Result]) -> Result:
        deadline = time.monotonic() + self._settings.timeout_seconds
        while True:
            try:
                answer = question(max(deadline - time.monotonic(), _RETRY_SECONDS))
            except KafkaException as exception:
                error = exception.args[0]
            else:
                self._has_answered = True
                self._admin.poll(0)
                self._last_error.clear()
                return answer
            failure = fault(doing, error)
            if not isinstance(failure, Unavailable) and error.code() not in NOT_YET:
                raise failure
            if error.code() in _SILENT:
                failure = self._unreachable()
            time.sleep(_RETRY_SECONDS)
            self._admin = self._connect()  # the old client would keep its cache, and old addresses
            if time.monotonic() >= deadline:
                raise failure

    def _result(self, future: Future[Any], harmless: int | None = None) -> Any:
        """Waits, but not for the timeout if we have never been let in. A harmless error gives None."""
        while True:
            try:
                return future.result(_RETRY_SECONDS)
            except TimeoutError:
                self._admin.poll(0)
                if self._turned_away() and not self._has_answered:
                    raise self._unreachable() from None
            except KafkaException as error:
                if error.args[0].code() != harmless:
                    raise
                return None

    def _turned_away(self) -> bool:
        return any(error.code() in _TURNED_AWAY for error in self._last_error)

    def _unreachable(self) -> Unavailable:
        self._admin.poll(0)
        hint = (
            "the security settings under `kafka`" if self._turned_away() else "the address and the protocol"
        )
        cause = self._last_error[0].str() if self._last_error else "It did not answer in time."
        message = f"cannot reach Kafka at {self._settings.bootstrap_servers}; check {hint}."
        return Unavailable(f"{message} {clients.without_secrets(cause, self._settings)}")
