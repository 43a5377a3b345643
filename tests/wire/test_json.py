"""Sources with JSON, and Debezium's envelope in JSON and in Avro."""

import json
import re
import tomllib
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from stream_topcat.errors import Refused
from stream_topcat.records import Offer
from stream_topcat.settings import Settings
from stream_topcat.stream.replica.columnar.sources import translated
from stream_topcat.stream.wire.codec import Codec, checked
from stream_topcat.stream.wire.schemas import RecordType
from tests.support import ROOT
from tests.support.wire import message, record, schema_file, single_object

TEA = Offer("Tea", 12.99, "shop-a", "7")
PLAIN = b'{"offer_id": 7, "title": "Tea", "price": 12.99}'
GONE = Offer("", store="shop-a", offer_id="7", deleted=True)
NOON = 1_798_804_800_000
DEBEZIUM = {"envelope": "debezium", "fields": {"offer_id": "id", "title": "name"}}
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}


def reader(**source):
    codec = Codec(Settings(sources={"shop": {"format": "json", "store": "shop-a"} | source}))

    def read(value, key=None):
        text = value if value is None or isinstance(value, bytes) else compact(value)
        return codec.offer(message(text, key, "shop"))

    return read


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def change(op, **row):
    return {"before": row if op == "d" else None, "after": None if op == "d" else row, "op": op}


def with_schema(payload, price=DECIMAL):
    time = {"type": "int64", "name": "io.debezium.time.MicroTimestamp", "field": "updated_at"}
    row = {"type": "struct", "fields": [{"type": "bytes", "field": "price"} | price, time]}
    fields = [row | {"field": "before"}, row | {"field": "after"}]
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


@pytest.mark.parametrize("prefix", [b"", b" \n", b"\xef\xbb\xbf", b"\0\0\0\0\x07", b"\x01" + bytes(16)])
def test_json_is_read_plain_or_in_confluents_framing_without_a_registry(prefix):
    assert reader()(prefix + PLAIN) == TEA


@pytest.mark.parametrize("odd", [b"NaN", b"1e999", b"9" * 5_000, b'"\\ud83d"', b'"\xff"', b'"a\tb"'], ids=len)
def test_no_value_of_an_unused_field_costs_a_record(odd):
    assert reader()(PLAIN[:-1] + b', "unused": ' + odd + b"}") == TEA


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"price": float("nan")}, {"price": None}),
        ({"price": 10**400}, {"price": None}),
        ({"price": "12,50 €"}, {"price": 12.5, "currency": "EUR"}),
        ({"offer_id": 7.0, "brand": False}, {}),
        ({"offer_id": 2**70 + 1}, {"offer_id": "1180591620717411303425"}),
        ({"title": "Tea \ud83d"}, {"title": "Tea \ufffd"}),
        ({"updated_at": "2027-01-01T12:00:00Z", "deleted": True}, {"updated_at": NOON, "deleted": True}),
    ],
)
def test_values_are_taken_as_producers_mean_them(fields, expected):
    assert reader()(json.loads(PLAIN) | fields) == TEA._replace(**expected)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "empty"),
        (PLAIN[:-5], "not JSON"),
        (PLAIN + PLAIN, "not JSON: Extra data"),
        (b"[" * 400_000, "nested too deeply"),
        (b"[" + PLAIN + b"]", "the type list"),
        (b'{"sku": 7, "name": "Tea"}', "the fields sku, name"),
        (b'{"offer_id": "\\ud83d", "title": "Tea"}', "not valid UTF-8"),
        (b'{"schema": {"type": 1, "fields": [1]}, "payload": 1}', "not one of Kafka Connect's"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_refused_with_its_cause(value, reason):
    with pytest.raises(Refused, match=reason):
        reader()(value)


def test_a_tombstones_key_is_text_or_json():
    assert reader()(None, b"7") == reader()(None, b'{"offer_id": 7}') == GONE
    assert reader(key_fields={"offer_id": ""})(None, b'"7"') == GONE
    assert reader(**DEBEZIUM)(None, compact({"schema": {"type": "struct"}, "payload": {"id": 7}})) == GONE
    with pytest.raises(Refused, match=r"the key has the fields id\. Set the source's key_fields"):
        reader()(None, b'{"id": 7}')


def test_debeziums_decimals_and_times_follow_each_records_schema():
    read, row = reader(**DEBEZIUM), change("u", id=7, name="Tea", price="BRM=", updated_at=NOON * 1000)
    finer = DECIMAL | {"parameters": {"scale": "3"}}
    values = [with_schema(row), with_schema(row), with_schema(row, finer), with_schema(row)]
    assert [read(value).price for value in values] == [12.99, 12.99, 1.299, 12.99]
    assert read(values[0]) == TEA._replace(updated_at=NOON)
    unwrapped = reader(fields={name: f"payload.after.{part}" for name, part in DEBEZIUM["fields"].items()})
    assert unwrapped(values[0]) == TEA._replace(price=None)


@pytest.mark.parametrize(
    ("price", "source"),
    [("BRM=", {"price_scale": 2}), ({"scale": 2, "value": "BRM="}, {}), ("12.99", {}), (12.99, {})],
)
def test_debeziums_prices_are_read_without_a_schema(price, source):
    assert reader(**DEBEZIUM, **source)(change("c", id=7, name="Tea", price=price)) == TEA


def test_the_manuals_mapping_reads_debeziums_changes():
    toml = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/sources.md").read_text(), re.S)[-1]
    [source] = tomllib.loads(toml)["sources"].values()
    row = change("r", id=7, shop="shop-a", name="Tea", price="BRM=")
    assert reader(**source, store="")(with_schema(row)) == TEA


def test_a_delete_delists_whatever_else_the_old_row_holds():
    assert reader(**DEBEZIUM)(change("d", id=7, name=None, updated_at=5)) == GONE


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (change("d", id=7, name="", store=""), "the delete has no store; .*REPLICA IDENTITY FULL"),
        (change("d", key=1), "the delete has no offer_id"),
        (change("t"), "truncated"),
        ({"id": 7, "name": "Tea"}, "not Debezium's envelope"),
    ],
)
def test_a_change_that_names_no_offer_is_refused(value, reason):
    with pytest.raises(Refused, match=reason):
        reader(**DEBEZIUM, store="")(value)


def test_debeziums_avro_has_the_same_meaning(tmp_path):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    time = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    row = record("Value", id="int", name="string", price=price, updated_at=time)
    schema, key = (
        record("Envelope", before=["null", row], after=["null", "Value"], op="string"),
        record("K", id="int"),
    )
    files = [schema_file(tmp_path, schema), schema_file(tmp_path, key)]
    codec = Codec(Settings(schema_files=files, sources={"shop": DEBEZIUM | {"store": "shop-a"}}))
    tea = {"id": 7, "name": "Tea", "price": Decimal("12.99"), "updated_at": NOON * 1000}
    made, deleted = (
        codec.offer(message(single_object(schema, change(op, **tea)), None, "shop")) for op in "cd"
    )
    assert (made, deleted) == (TEA._replace(updated_at=NOON), TEA._replace(deleted=True))
    assert codec.offer(message(None, single_object(key, {"id": 7}), "shop")) == GONE


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1. \ud83dé€", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.fixed_dictionaries({"scale": inner, "value": inner}),
    max_leaves=3,
)
ROWS = st.dictionaries(st.sampled_from(Offer._fields), VALUES, max_size=3).map(json.loads(PLAIN).__or__)


@budget(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(ROWS, min_size=1, max_size=5))
def test_a_batch_gives_what_its_records_give_alone(rows):
    source = {"format": "json", "store": "shop-a", "fields": {"price": "price", "updated_at": "updated_at"}}
    codec = Codec(Settings(sources={"shop": source}))
    messages = [message(compact(row), topic="shop") for row in rows]

    def outcome(read, argument):
        try:
            return read(argument)
        except Refused:
            return None

    together = translated(messages, codec)
    assert [outcome(lambda value: checked(codec.decode(RecordType.OFFER, value)), v) for v in together] == [
        outcome(codec.offer, m) for m in messages
    ]
