from datetime import UTC, datetime
from decimal import Decimal

import pytest

from stream_topcat.errors import Refused
from stream_topcat.records import Offer
from stream_topcat.settings import Settings
from stream_topcat.stream.wire.codec import Codec
from tests.support.wire import message, record, schema_file, single_object

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read_one(schema, value, **source):
        codec = Codec(Settings(schema_files=[schema_file(tmp_path, schema)], sources={"shop": source}))
        return codec.offer(message(single_object(schema, value), topic="shop"))

    return read_one


@pytest.fixture
def read_field(read):
    def read_one(name, avro_type, value, **source):
        schema = record("Item", **{"offer_id": "string", "title": "string", name: avro_type})
        return read(schema, {"offer_id": "1", "title": "Tea", name: value}, store="shop-a", **source)

    return read_one


def test_dotted_paths_reach_into_records_unions_maps_and_arrays(read):
    schema = record(
        "Item",
        sku="long",
        seller=["null", record("Seller", name="string")],
        names={"type": "map", "values": "string"},
        prices={"type": "array", "items": record("Money", amount=DECIMAL, code="string")},
        crumbs={"type": "array", "items": "string"},
    )
    value = {
        "sku": 7,
        "seller": {"name": "shop-a"},
        "names": {"de": "Tee", "fr": ""},
        "prices": [{"amount": Decimal("12.99"), "code": "EUR"}],
        "crumbs": ["Drinks", "Tea"],
    }
    fields = {
        "offer_id": "sku",
        "store": "seller.name",
        "title": "names.en|names.fr|names.de",
        "brand": "prices.5.code",
    }
    fields |= {"price": "prices.0.amount", "currency": "prices.0.code", "store_category": "crumbs"}
    assert read(schema, value, fields=fields) == Offer("Tee", 12.99, "shop-a", "7", "", "Drinks > Tea", "EUR")


@pytest.mark.parametrize(
    ("avro_type", "value", "source", "price"),
    [
        ("string", "1.299,00 €", {}, 1299.0),
        ("string", "15.00 USD", {}, 15.0),
        ("string", "1.299", {"decimal": ","}, 1299.0),
        ("string", "on request", {}, None),
        ("long", 1299, {"price_divisor": 100}, 12.99),
        (["null", "double"], None, {}, None),
        (DECIMAL | {"type": "fixed", "name": "Amount", "size": 8}, Decimal("0.50"), {}, 0.5),
    ],
)
def test_prices_may_be_numbers_decimals_or_text(read_field, avro_type, value, source, price):
    assert read_field("price", avro_type, value, **source).price == price


@pytest.mark.parametrize(
    ("avro_type", "value", "source"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, NOON, {}),
        ({"type": "long", "logicalType": "timestamp-micros"}, NOON, {}),
        ("string", "2027-01-01T13:00:00+01:00", {}),
        ("string", "2027-01-01 12:00", {}),
        ("long", int(NOON.timestamp()), {"time_unit": "s"}),
        ("long", int(NOON.timestamp()) * 10**9, {"time_unit": "ns"}),
    ],
)
def test_times_become_milliseconds(read_field, avro_type, value, source):
    assert read_field("updated_at", avro_type, value, **source).updated_at == NOON.timestamp() * 1000


@pytest.mark.parametrize(
    ("name", "avro_type", "value", "reason"),
    [
        ("title", ["null", "string"], None, "no title at 'title'; the record has the fields offer_id, title"),
        ("title", record("Names", en="string"), {"en": "Tea"}, "title is not text .* the fields en"),
        ("price", record("Money", amount="double"), {"amount": 1.0}, "price is not a number .* amount"),
        ("updated_at", "string", "yesterday", "not a time"),
        ("updated_at", "double", 1e300, "not a time"),
    ],
)
def test_a_wrong_mapping_says_what_the_record_has(read_field, name, avro_type, value, reason):
    with pytest.raises(Refused, match=reason):
        read_field(name, avro_type, value, fields={name: name})


def test_an_unmapped_field_that_only_shares_a_name_with_ours_is_ignored(read_field):
    assert read_field("brand", record("Brand", id="int"), {"id": 1}) == Offer("Tea", None, "shop-a", "1")


def test_a_change_log_envelope_gives_updates_and_deletes(read):
    schema = record(
        "Envelope",
        before=["null", record("Row", id="int", name="string")],
        after=["null", "Row"],
        op="string",
    )
    fields = {"offer_id": "after.id|before.id", "title": "after.name", "deleted": "op"}
    source = {"store": "shop-a", "fields": fields, "deleted_values": ["d"]}
    row = {"id": 1, "name": "Tea"}
    assert read(schema, {"before": None, "after": row, "op": "c"}, **source) == Offer(
        "Tea", None, "shop-a", "1"
    )
    assert read(schema, {"before": row, "after": None, "op": "d"}, **source).deleted


def test_a_sources_tombstone_is_identified_by_its_text_or_avro_key(tmp_path):
    key = record("Key", shop="string", id="long")
    sources = {"text": {"store": "shop-a"}, "avro": {"key_fields": {"store": "shop", "offer_id": "id"}}}
    codec = Codec(Settings(schema_files=[schema_file(tmp_path, key)], sources=sources))
    gone = Offer("", store="shop-a", offer_id="7", deleted=True)
    assert codec.offer(message(None, b"7", "text")) == gone
    assert codec.offer(message(None, single_object(key, {"shop": "shop-a", "id": 7}), "avro")) == gone


def test_schema_files_in_a_folder_may_refer_to_each_other(tmp_path):
    money = record("Money", amount=DECIMAL)
    schema_file(tmp_path, money)
    schema_file(tmp_path, record("Item", offer_id="string", title="string", cost="Money"))
    inlined = record("Item", offer_id="string", title="string", cost=money)
    value = single_object(inlined, {"offer_id": "1", "title": "Tea", "cost": {"amount": Decimal("2.50")}})
    source = {"store": "shop-a", "fields": {"price": "cost.amount"}}
    codec = Codec(Settings(schema_files=[tmp_path], sources={"shop": source}))
    assert codec.offer(message(value, topic="shop")).price == 2.5


def test_a_record_nested_without_end_is_refused(tmp_path):
    schema = record("Node", child=["null", "Node"])
    codec = Codec(Settings(schema_files=[schema_file(tmp_path, schema)]))
    with pytest.raises(Refused, match="depth"):
        codec.offer(message(single_object(schema, {"child": None})[:10] + b"\x02" * 900_000 + b"\x00"))


@pytest.mark.parametrize("unused", [{"type": "long", "logicalType": "timestamp-micros"}, DECIMAL])
def test_a_value_that_python_cannot_hold_costs_no_record_if_its_field_is_unused(tmp_path, unused):
    schema, bare = (
        record("Item", offer_id="string", title="string", other=t) for t in (unused, unused["type"])
    )
    other = 2**63 - 1 if unused["type"] == "long" else b"\x7f" * 100_000
    value = single_object(bare, {"offer_id": "1", "title": "Tea", "other": other})
    codec = Codec(
        Settings(schema_files=[schema_file(tmp_path, schema)], sources={"shop": {"store": "shop-a"}})
    )
    assert codec.offer(message(value, topic="shop")) == Offer("Tea", None, "shop-a", "1")
