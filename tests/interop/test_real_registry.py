"""The main job with Apicurio Registry, and Confluent's serializers on both sides."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.wire.codec import Codec
from tests.support.servers import apicurio
from tests.support.services import Services
from tests.support.wire import by_id, create_source, predictions_in, publish, record

pytestmark = pytest.mark.timeout(900)

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture
def registry_url(tmp_path):
    with apicurio(tmp_path) as url:
        yield url


@pytest.fixture
def settings(new_settings, registry_url):
    mapping = {"store": "shop-a", "fields": {"offer_id": "sku", "title": "name"}}
    return create_source(new_settings(registry_url=registry_url, timeout_seconds=30), **mapping)


def test_offers_labels_and_a_source_pass_through_a_real_registry(settings, registry_url, start, cli):
    [source], client = settings.sources, SchemaRegistryClient({"url": registry_url})
    services = Services(settings, start)
    services.assert_at_work()

    write = AvroSerializer(client, json.dumps(record("Item", sku="long", name="string")), conf=BY_TOPIC)
    value = write({"sku": 7, "name": "Tea"}, SerializationContext(source, MessageField.VALUE))
    publish(settings, Outgoing(source, None, value))
    services.wait_until(lambda: "7" in predictions_in(settings))
    assert cli("check").stdout.endswith("All is well.\n")

    context = SerializationContext(settings.topics.predictions, MessageField.VALUE)
    read = AvroDeserializer(client, conf=BY_TOPIC)
    titles = {read(m.value(), context)["title"] for m in read_all(settings, settings.topics.predictions)}
    assert titles == {"Tea", "zzyzxq"}

    publish(settings, Outgoing(source, None, by_id({"id": 999}) + value[5:]))
    [letter] = services.wait_until(lambda: list(read_all(settings, settings.topics.dead_letters)))
    assert "It does not exist" in Codec(settings).dead_letter(letter).reason
