"""How to reach Kafka and the registry, what the topics are called, and how to read users' own."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from stream_topcat.settings.lists import WithLists

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")

PROMISED = {
    "acks": "all",
    "allow.auto.create.topics": "false",
    "enable.auto.commit": "false",
    "enable.idempotence": "true",
    "group.protocol": "classic",
    "isolation.level": "read_committed",
    "partitioner": "murmur2_random",
}
"""librdkafka settings that the promises rest on. `kafka` may repeat them, but not change them."""

RESERVED = {
    "auto.commit.enable": "offsets are committed with their outputs",
    "auto.offset.reset": "a reset would skip records",
    "bootstrap.servers": "set bootstrap_servers",
    "delivery.report.only.error": "every acknowledgement is awaited",
    "enable.partition.eof": "readers use it to find the end of a topic",
    "group.id": "set group_id",
    "group.instance.id": "each replica needs its own",
    "metadata.broker.list": "set bootstrap_servers",
    "partition.assignment.strategy": "all replicas must hand partitions over in the same way",
    "request.required.acks": "every write waits for all in-sync copies",
    "transactional.id": "each replica needs its own",
}
"""librdkafka settings that `kafka` may not hold, with the reason."""

OfferField = Literal[
    "store",
    "offer_id",
    "title",
    "price",
    "brand",
    "store_category",
    "currency",
    "url",
    "deleted",
    "updated_at",
]


class TopicNames(NamedTuple):
    offers: str
    predictions: str
    review: str
    labels: str
    dead_letters: str


class SourceSettings(WithLists):
    """How the records of a user's own topic become offers."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["avro", "json"] = Field(default="avro", description="How the records are written.")
    envelope: Literal["debezium"] | None = Field(
        default=None, description="With `debezium`, paths start at the changed row, and deletes delist."
    )
    fields: dict[OfferField, str] = Field(
        default={}, description="The dotted path of each field whose name differs. `a|b` takes the first set."
    )
    key_fields: dict[Literal["store", "offer_id"], str] = Field(
        default={}, description="Paths within a key, for tombstones. An empty path is the whole key."
    )
    store: str = Field(default="", description="The store of records that name none.")
    deleted_values: tuple[str, ...] = Field(
        default=("true", "1"), description="The values of the `deleted` field that delist, in any case."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark of text prices.")
    price_divisor: float = Field(default=1, gt=0, description="100 for prices in cents.")
    price_scale: int | None = Field(
        default=None, ge=0, description="The decimal places of prices that Kafka Connect writes in base64."
    )
    time_unit: Literal["s", "ms", "us", "ns"] = Field(
        default="ms", description="The unit of an `updated_at` that is a plain number."
    )


class ClusterSettings(BaseModel):
    bootstrap_servers: str = Field(
        default="127.0.0.1:9092", min_length=1, description="Brokers, as `host:port,host:port`."
    )
    kafka: dict[str, SecretStr] = Field(
        default={}, description="librdkafka settings for every client, such as `security.protocol`."
    )
    timeout_seconds: float = Field(
        default=8, gt=0, le=3600, description="How long Kafka or the registry may take to answer a question."
    )
    group_id: str = Field(
        default="", description="The replicas' consumer group. Empty means the topic prefix and `replicas`."
    )

    topic_prefix: str = Field(default="topcat.", description="Starts every topic name that is not set.")
    offers_topic: str = Field(default="", description="The full name of the offers topic.")
    predictions_topic: str = Field(default="", description="The full name of the predictions topic.")
    review_topic: str = Field(default="", description="The full name of the review topic.")
    labels_topic: str = Field(default="", description="The full name of the label log.")
    dead_letters_topic: str = Field(default="", description="The full name of the dead-letter topic.")
    create_topics: bool = Field(default=True, description="If false, a missing topic is an error.")
    partitions: int = Field(
        default=6, ge=1, description="Partitions of new topics: the most replicas that can share the work."
    )
    replication_factor: int | None = Field(
        default=None, ge=1, description="Copies of new topics. Unset means 3, or every broker if fewer."
    )

    registry_url: SecretStr | None = Field(
        default=None, description="A Schema Registry. With one, outputs use Confluent's framing."
    )
    registry_user: str = Field(default="", description="The registry's user name or API key.")
    registry_password: SecretStr | None = Field(default=None, description="Its password or API secret.")
    registry_token: SecretStr | None = Field(default=None, description="A bearer token for the registry.")
    registry_ca_file: Path | None = Field(default=None, description="The authority that signed the registry.")
    registry_certificate_file: Path | None = Field(
        default=None, description="A PEM file with a client certificate and its key, for the registry."
    )
    schema_files: tuple[Path, ...] = Field(
        default=(), description="Writers' `.avsc` files, or folders of them, for single-object records."
    )
    sources: dict[str, SourceSettings] = Field(
        default={}, description="Your own topics to read offers from, each with its field mapping."
    )

    @property
    def topics(self) -> TopicNames:
        names = (
            getattr(self, f"{role}_topic") or self.topic_prefix + role.replace("_", "-")
            for role in TopicNames._fields
        )
        return TopicNames(*names)

    @property
    def group(self) -> str:
        return self.group_id or f"{self.topic_prefix}replicas"

    @field_validator("kafka", mode="before")
    @classmethod
    def _pass_through(cls, given: Any) -> dict[str, str]:
        if not isinstance(given, dict):
            raise ValueError("it must be a table of librdkafka settings")
        flat = dict(_flattened(given))
        for key, value in flat.items():
            name = key.removeprefix("topic.")  # librdkafka reads both alike
            if name in RESERVED:
                raise ValueError(f"{name} cannot be set: {RESERVED[name]}")
            if name in PROMISED and value.lower() != PROMISED[name] and (name, value) != ("acks", "-1"):
                raise ValueError(f"{name} must be {PROMISED[name]}, or records could be lost or repeated")
        return flat

    @field_validator("registry_url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        return url or None

    @model_validator(mode="after")
    def _distinct_topics(self) -> Self:
        names = [*self.topics, *self.sources]
        for name in names:
            if not _TOPIC_NAME.fullmatch(name):
                raise ValueError(
                    f"{name!r} is no topic name: use up to 249 letters, digits, '.', '_' and '-'"
                )
            if names.count(name) > 1:
                raise ValueError(f"the topic {name} is named twice among the topics and sources")
        return self


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML nests dotted names, and a variable's name has `_` in place of each dot."""
    for key, value in table.items():
        name = prefix + (key if key == "log_level" else key.replace("_", "."))
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.")
        elif isinstance(value, SecretStr):
            yield name, value.get_secret_value()
        else:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
