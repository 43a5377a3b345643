"""Questions to the cluster. Each is answered, or raises `TopcatError`, within `timeout_seconds`."""

import functools
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, NewTopic, OffsetSpec, ResourceType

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
        def describe(timeout: float) -> dict[str, str]:
            resource = ConfigResource(ResourceType.TOPIC, name)
            entries = self._result(
                self._admin.describe_configs([resource], request_timeout=timeout)[resource]
            )
            return {key: entry.value for key, entry in entries.items()}

        return self._ask(f"read the settings of {name}", describe)

    def create(self, topics: list[NewTopic]) -> None:
        """Returns once they can be used. One that someone else has just created is no error."""

        def create(timeout: float) -> None:
            for future in self._admin.create_topics(topics, request_timeout=timeout).values():
                self._result(future, KafkaError.TOPIC_ALREADY_EXISTS)

        self._ask(f"create {', '.join(topic.topic for topic in topics)}", create)
        for topic in topics:
            self._offsets(topic.topic, OffsetSpec.latest(), partitions=1)

    def start_offsets(self, topic: str) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.earliest(), self.topic(topic).partitions)

    def end_offsets(self, topic: str) -> dict[int, int]:
        """The ends, with open transactions included: one of those can hide later committed records."""
        return self._offsets(topic, OffsetSpec.latest(), self.topic(topic).partitions)

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """The group's offsets, for the partitions that have one."""
        return {commit.partition: commit.offset for commit in self.commits(group) if commit.topic == topic}

    def commits(self, group: str) -> list[TopicPartition]:
        def fetch(timeout: float) -> list[TopicPartition]:
            request = [ConsumerGroupTopicPartitions(group)]
            answer = self._result(
                self._admin.list_consumer_group_offsets(request, request_timeout=timeout)[group]
            )
            return [commit for commit in answer.topic_partitions if commit.offset >= 0]

        return self._ask(f"read the offsets of the group {group}", fetch)

    def members(self, group: str) -> int:
        def count(timeout: float) -> int:
            future = self._admin.describe_consumer_groups([group], request_timeout=timeout)[group]
            description = self._result(future, KafkaError.GROUP_ID_NOT_FOUND)
            return len(description.members) if description else 0

        return self._ask(f"describe the group {group}", count)

    def _offsets(self, topic: str, spec: OffsetSpec, partitions: int) -> dict[int, int]:
        def fetch(timeout: float) -> dict[int, int]:
            futures = self._admin.list_offsets(
                {TopicPartition(topic, partition): spec for partition in range(partitions)},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=timeout,
            )
            return {asked.partition: self._result(future).offset for asked, future in futures.items()}

        return self._ask(f"read the offsets of {topic}", fetch)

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
            if time.monotonic() >= deadline:
                raise self._unreachable() if error.code() in _SILENT else failure
            time.sleep(_RETRY_SECONDS)
            self._admin = self._connect()  # the old client would go on answering from its cache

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
