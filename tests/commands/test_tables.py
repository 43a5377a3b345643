import random

from stream_topcat.records import Alternative, Answer, Offer, Reason, Status
from stream_topcat.stream.admin.avro_columns import read_columns
from stream_topcat.stream.admin.sorted_table import SortedTable
from stream_topcat.stream.outputs import Prediction
from stream_topcat.stream.wire import fields
from stream_topcat.stream.wire.schemas import RecordType, own, schema

SCHEMA, WRITER = schema(RecordType.PREDICTION), own(RecordType.PREDICTION)
NAMES = [field["name"] for field in SCHEMA["fields"]]


def test_a_sorted_table_is_a_dict_in_order_however_many_runs_it_takes():
    draw, expected = random.Random(0), {}
    with SortedTable(run_keys=300) as table:
        for _ in range(100):
            pairs = [
                (b"%d" % draw.randrange(900), draw.choice([None, b"", draw.randbytes(3)])) for _ in range(40)
            ]
            table.update(pairs)
            expected.update(pairs)
        assert list(table) == sorted(pair for pair in expected.items() if pair[1] is not None)


def random_body(draw):
    def text():
        return "".join(draw.choices("aé茶\0 ", k=draw.choice([0, 3, 200])))

    def maybe(value):
        return draw.choice([None, value])

    offer = Offer(
        text(), maybe(draw.random()), text(), text(), updated_at=maybe(draw.randrange(-(2**63), 2**63))
    )
    others = tuple(Alternative(text(), text(), draw.random()) for _ in range(draw.randrange(5)))
    answer = Answer(maybe(text()), maybe(text()), 0.5, draw.choice([*Status]), maybe(Reason.SPLIT), others)
    return WRITER.write(fields.to_fields(Prediction(offer, answer, draw.random() < 0.5))[1])


def test_columns_hold_what_fastavro_reads_and_damaged_records_are_noticed():
    draw = random.Random(0)
    bodies = [random_body(draw) for _ in range(200)]
    columns, whole = read_columns(SCHEMA, bodies, [0] * 200, NAMES)
    assert whole.all()
    rows = [dict(zip(NAMES, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    assert rows == list(map(WRITER.read, bodies))
    assert read_columns(SCHEMA, bodies, [0] * 200, ["time"])[1].all()

    damaged = [body[: draw.randrange(len(body))] for body in bodies] + [draw.randbytes(50) for _ in bodies]
    columns, whole = read_columns(SCHEMA, [*damaged, bodies[0]], [0] * 401, NAMES)
    assert whole.nonzero()[0].tolist() == [400]
    assert columns["title"][400] == rows[0]["title"]
