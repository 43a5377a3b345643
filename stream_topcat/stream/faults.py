"""Errors of the stream, typed by the reaction. A bad record raises `errors.Refused`."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from stream_topcat.errors import Refused, TopcatError

NOT_YET = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._NOENT,
    KafkaError.UNKNOWN_TOPIC_ID,
)
"""News of a topic takes a moment to reach every broker, or one that is starting."""

_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.KAFKA_STORAGE_ERROR,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.NOT_CONTROLLER,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}
"""What an outage or a change of leader causes. The client marks only some of these as retriable."""
_FORBIDDEN = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}


class Unavailable(TopcatError):
    """Nothing is wrong with the record or request. Wait, then try it again."""


class Gap(TopcatError):
    """Records that had to be read are no longer in the topic, or the topic has changed. Stop."""


class UnknownSchema(Refused):
    """The record's writer schema cannot be found."""


class WithheldSchema(UnknownSchema):
    """The registry has given out the schema's id, and yet says that it has no such schema."""


def fault(doing: str, error: KafkaError) -> TopcatError:
    """Kafka's error in a user's words. `doing` completes "cannot ..."."""
    message = f"cannot {doing}: {error.str()}"
    if error.code() in _FORBIDDEN:
        return TopcatError(f"{message} (grant the ACLs listed in docs/clusters.md)")
    return Unavailable(message) if error.retriable() or error.code() in _PASSING else TopcatError(message)


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise fault(doing, error.args[0]) from None
