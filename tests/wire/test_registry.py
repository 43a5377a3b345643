import base64
import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from stream_topcat.errors import Refused
from stream_topcat.local.process import free_port
from stream_topcat.records import Answer, Label, Offer, Status
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.kafka.topics import ensure_topics
from stream_topcat.stream.outputs import Prediction
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType, schema
from tests.support import changed, wait_until
from tests.support.registry import RegistryServer
from tests.support.wire import body, by_guid, by_id, message, predictions_in, publish, record, single_object

TEA = {"store": "shop-a", "offer_id": "1", "title": "Tea", "price": 2.5}
OFFER = Offer("Tea", 2.5, "shop-a", "1")
BODY = body(schema(RecordType.OFFER), TEA)
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@pytest.fixture
def codec(registry):
    return Codec(Settings(registry_url=registry.url))


def test_all_four_framings_are_read(registry, codec):
    entry = registry.add("any", schema(RecordType.OFFER))
    messages = [
        message(by_id(entry) + BODY),
        message(by_guid(entry) + BODY),
        message(BODY, headers=[("__value_schema_id", by_id(entry))]),
        message(BODY, headers=[("__value_schema_id", by_guid(entry))]),
        message(single_object(schema(RecordType.OFFER), TEA)),
    ]
    assert [codec.offer(m) for m in messages] == [OFFER] * 5
    assert len(registry.requests) == 2
    assert {by_id(entry), by_guid(entry)} < codec.prefixes(RecordType.OFFER)


def test_a_schema_with_the_same_bytes_but_other_units_is_not_taken_for_ours(registry, codec):
    unit = '{"type": "long", "logicalType": "timestamp-micros"}'
    micros = json.loads(json.dumps(schema(RecordType.OFFER)).replace('"long"', unit))
    prefix = by_id(registry.add("any", micros))
    assert codec.offer(message(prefix + body(micros, TEA | {"updated_at": 5_000_000}))).updated_at == 5_000
    assert prefix not in codec.prefixes(RecordType.OFFER)


@pytest.mark.parametrize("options", [{}, {"schema.id.serializer": header_schema_id_serializer}])
def test_we_read_what_confluents_serializer_writes(registry, codec, options):
    def written(kind, fields):
        context = SerializationContext(f"topcat.{kind}s", MessageField.VALUE, [])
        client = SchemaRegistryClient({"url": registry.url})
        value = AvroSerializer(client, json.dumps(schema(kind)), conf=BY_TOPIC | options)(fields, context)
        return message(value, headers=context.headers or None)

    assert codec.offer(written(RecordType.OFFER, TEA)) == OFFER
    label = written(RecordType.LABEL, TEA | {"category": "Drinks", "editor": "editor-1"})
    assert codec.event(label) == Label(OFFER, "Drinks", "editor-1", time=1_000)


def test_confluents_deserializer_reads_what_we_write(registry, codec):
    value = codec.encode(Prediction(OFFER, Answer("1", "Drinks", 0.99, Status.AUTO)))
    deserializer = AvroDeserializer(SchemaRegistryClient({"url": registry.url}), conf=BY_TOPIC)
    read = deserializer(value, SerializationContext("topcat.predictions", MessageField.VALUE))
    assert read.items() >= (TEA | {"category": "1", "confidence": 0.99, "status": "auto"}).items()
    assert list(registry.subjects) == ["topcat.predictions-value"]


def test_a_schema_that_is_registered_already_needs_no_right_to_write(registry, codec):
    entry = registry.add("topcat.offers-value", schema(RecordType.OFFER))
    assert codec.encode(OFFER) == by_id(entry) + BODY
    assert registry.requests == [("POST", "/registry/subjects/topcat.offers-value")]


def test_an_unknown_id_is_a_bad_record_and_a_flood_of_them_is_looked_up_once(registry, codec):
    for _ in range(3):
        with pytest.raises(
            Refused, match=r"schema 9: .*not found.*does not exist, or this user may not read"
        ):
            codec.offer(message(by_id({"id": 9}) + BODY))
    assert len(registry.requests) == 2  # with its subject, and without


def test_an_id_is_looked_up_in_the_context_of_its_topics_subject(registry):
    codec = Codec(Settings(registry_url=registry.url, sources={"shop": {"store": "shop-a"}}))
    ours, theirs = codec.encode(OFFER), record("Item", title="string", offer_id="string", price="double")
    with RegistryServer() as context:
        registry.contexts["shop-value"] = context
        value = by_id(context.add("shop-value", theirs)) + body(theirs, TEA)
        assert value[:5] == ours[:5]
        assert codec.offer(message(value, topic="shop")) == codec.offer(message(ours)) == OFFER


def test_a_schema_that_is_not_avro_is_a_bad_record(registry, codec):
    with pytest.raises(Refused, match="PROTOBUF, not Avro"):
        codec.offer(message(by_id(registry.add("any", "", schema_type="PROTOBUF")) + BODY))
    with pytest.raises(Refused, match="not valid Avro"):
        codec.offer(message(by_id(registry.add("any", {"type": "Absent"})) + BODY))


@pytest.mark.parametrize("outage", [401, 403, 404, 429, 500, 503, "hang"])
def test_an_outage_condemns_no_record(registry, outage):
    good = message(by_id(registry.add("any", schema(RecordType.OFFER))) + BODY)
    codec = Codec(Settings(registry_url=registry.url, timeout_seconds=0.2 if outage == "hang" else 30))
    registry.outage = outage
    with pytest.raises(Unavailable, match="registry at"):
        codec.offer(good)
    if outage != "hang":
        registry.outage = None
        assert codec.offer(good) == OFFER


@pytest.mark.parametrize("way", ["settings", "address", "token"])
def test_credentials_reach_the_registry(registry, way):
    basic = "Basic " + base64.b64encode("user:p@ss/wörd".encode()).decode()
    registry.authorization = "Bearer abc" if way == "token" else basic
    given = {
        "settings": {"registry_user": "user", "registry_password": "p@ss/wörd"},
        "address": {"registry_url": registry.url.replace("//", "//user:p%40ss%2Fw%C3%B6rd@")},
        "token": {"registry_token": "abc"},
    }
    assert Codec(Settings(**{"registry_url": registry.url} | given[way])).encode(OFFER)[5:] == BODY


def test_the_message_for_an_unreachable_registry_holds_no_password():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=f"registry at http://{address}: .*refused") as caught:
        Codec(Settings(registry_url=f"http://user:hunter2@{address}")).encode(OFFER)
    assert "hunter2" not in str(caught.value)


def test_a_replica_follows_nested_references_and_a_new_version_through_an_outage(
    registry, settings, start_replica
):
    source = changed(settings, topic_prefix=f"{settings.topic_prefix}shop.").topics.offers
    ensure_topics(changed(settings, topic_prefix=f"{settings.topic_prefix}shop."))
    money = record("Money", amount="double")
    registry.add("Money", money)
    registry.add("Sale", record("Sale", now="Money"), ["Money"])
    registry.add("Shipping", record("Shipping", cost="Money"), ["Money"])

    def send(sku, symbols, **added):
        fields = {
            "sku": "string",
            "name": "string",
            "state": {"type": "enum", "name": "S", "symbols": symbols},
        }
        entry = registry.add(
            "shop", record("Item", **added, **fields, sale="Sale", ship="Shipping"), ["Sale", "Shipping"]
        )
        whole = record(
            "Item", **added, **fields, sale=record("Sale", now=money), ship=record("Shipping", cost="Money")
        )
        value = {"sku": sku, "name": "Tea", "state": symbols[-1], "colour": "green"}
        value |= {"sale": {"now": {"amount": 2.5}}, "ship": {"cost": {"amount": 1.0}}}
        publish(settings, Outgoing(source, None, by_id(entry) + body(whole, value)))
        return entry

    mapping = {"store": "shop-a", "fields": {"offer_id": "sku", "title": "name", "price": "sale.now.amount"}}
    settings = changed(settings, registry_url=registry.url, sources={source: mapping})
    ensure_topics(settings)
    send("1", ["NEW"])
    start_replica(registry_url=registry.url, sources={source: mapping})
    wait_until(lambda: predictions_in(settings), "the first prediction", timeout=240, interval=0.5)
    registry.outage = 503
    newer = send("2", ["NEW", "USED"], colour="string")
    wait_until(lambda: ("GET", f"/registry/schemas/ids/{newer['id']}") in registry.requests)
    registry.outage = None
    wait_until(lambda: len(predictions_in(settings)) == 2, "the second prediction", interval=0.5)
    assert [p.offer.price for p in predictions_in(settings).values()] == [2.5, 2.5]
    assert not list(read_all(settings, settings.topics.dead_letters))
