"""The batch reader gives what fastavro gives, or leaves the record to it."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from stream_topcat.errors import Refused
from stream_topcat.settings import Settings
from stream_topcat.stream.replica.columnar.any_avro import BatchReader
from stream_topcat.stream.replica.columnar.sources import translated
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType, WriterSchema
from tests.support.wire import body, message, record, schema_file, single_object

DECIMAL = {"logicalType": "decimal", "precision": 9, "scale": 2}
ROW = record(
    "Row",
    text="string",
    state={"type": "enum", "name": "State", "symbols": ["NEW", "USED"]},
    either=["null", "boolean", "long", "double", "bytes"],
    small="float",
    price={"type": "bytes"} | DECIMAL,
    cost={"type": "fixed", "name": "Cost", "size": 4} | DECIMAL,
    time={"type": "long", "logicalType": "timestamp-micros"},
    grid={"type": "map", "values": {"type": "array", "items": ["null", "int"]}},
)
SCHEMA = record("Change", unused=ROW, rows={"type": "array", "items": "Row"})
WRITER = WriterSchema(SCHEMA)
READER = BatchReader(WRITER, {"rows", *(field["name"] for field in ROW["fields"])})
NUMBERS = st.integers(-(2**31), 2**31 - 1)
MONEY = st.integers(-(10**8), 10**8).map(lambda cents: Decimal(cents).scaleb(-2))
ROWS = st.fixed_dictionaries(
    {
        "text": st.text("aé€😀 ", max_size=5),
        "state": st.sampled_from(["NEW", "USED"]),
        "either": st.none()
        | st.booleans()
        | st.integers(-(2**61), 2**61)
        | st.floats()
        | st.binary(max_size=3),
        "small": st.floats(width=32),
        "price": MONEY,
        "cost": MONEY,
        "time": st.integers(0, 2**61),
        "grid": st.dictionaries(
            st.text("ab", max_size=2), st.lists(st.none() | NUMBERS, max_size=3), max_size=2
        ),
    }
)
BODIES = st.builds(lambda a, b: body(SCHEMA, {"unused": a, "rows": b}), ROWS, st.lists(ROWS, max_size=2))


def by_fastavro(data):
    try:
        return {"rows": WRITER.read(data)["rows"]}
    except Refused:
        return None


@budget(max_examples=100, derandomize=True, deadline=None, database=None)
@given(BODIES, st.integers(0, 200), st.binary(max_size=2))
def test_it_agrees_with_fastavro_and_a_damaged_body_spares_its_neighbours(good, place, damage):
    place %= len(good)
    bad = [good[:place] + damage + good[place + 1 :], good[:place], good + b"\0"]
    first, damaged, cut, longer, last = READER.read([good, *bad, good])
    assert repr(first) == repr(last) == repr(by_fastavro(good))
    assert repr(damaged) in ("None", repr(by_fastavro(bad[0])))
    assert cut is longer is None


def test_blocks_may_state_their_size_and_an_endless_count_is_given_up():
    numbers, nulls = (BatchReader(WriterSchema({"type": "array", "items": t}), ()) for t in ("int", "null"))
    assert numbers.read([bytes([3, 4, 2, 4, 2, 6, 0])]) == [[1, 2, 3]]
    assert nulls.read([b"\xfe" + b"\xff" * 7 + b"\x7f\0", b"\0"]) == [None, []]


@pytest.mark.parametrize("extra", ["string", "Item"], ids=["flat", "refers to itself"])
def test_a_batch_may_mix_schemas_framings_and_rubbish(tmp_path, extra):
    item, other = (
        record("Item", offer_id="int", title="string", x=["null", extra]),
        record("B", title="string", offer_id="int"),
    )
    files = [schema_file(tmp_path, schema) for schema in (item, other)]
    codec = Codec(Settings(schema_files=files, sources={"shop": {"store": "shop-a"}}))
    one, two = (
        single_object(s, {"offer_id": n, "title": "Tea", "x": None}) for n, s in enumerate((item, other))
    )
    messages = [message(value, topic="shop") for value in (one, b"{}", None, two, one[:-2])]
    messages.append(message(one[10:], topic="shop", headers=[("__value_schema_id", one[:10])]))
    found = [
        value and codec.decode(RecordType.OFFER, value).offer_id for value in translated(messages, codec)
    ]
    assert found == ["0", b"", b"", "1", b"", "0"]
