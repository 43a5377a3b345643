import avro.schema
import pytest

from stream_topcat.records import Effect, Label, Offer, Operation, Reason, Source, Status, Verdict
from stream_topcat.settings import Settings
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import FOLDER, RecordType, by_fingerprint, schema
from tests.support.wire import message, single_object

RELEASED = {
    "cbc1539b9ea358ed": "offer",
    "5873f95abb06dbb4": "prediction",
    "eb7fd9defb01f730": "review_task",
    "638f7bf4d9ab82a6": "label",
    "18b626742aaa974a": "label, format 2",
    "9c7f0a512a3be3eb": "dead_letter",
}
"""Never remove one: topics hold it. To change a schema, first copy its file into a subfolder of schemas/."""


def nodes(node):
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes(child)


def test_every_released_fingerprint_is_still_readable_and_no_new_one_is_unlisted():
    assert {crc.hex() for crc in by_fingerprint([])} == set(RELEASED)


@pytest.mark.parametrize("kind", RecordType)
def test_apaches_library_parses_each_file_alone_and_agrees_on_its_fingerprint(kind):
    parsed = avro.schema.parse((FOLDER / f"{kind}.avsc").read_text())
    assert Codec(Settings()).prefix(kind) == b"\xc3\x01" + parsed.fingerprint()


@pytest.mark.parametrize("kind", RecordType)
def test_every_field_is_documented(kind):
    assert all(field["doc"] for node in nodes(schema(kind)) for field in node.get("fields", ()))


def test_enums_list_the_vocabularys_values_in_order():
    expected = {enum.__name__: list(enum) for enum in (Effect, Operation, Reason, Source, Status, Verdict)}
    expected["Source"].remove(Source.BULK)  # an action's flag says it
    enums = [node for kind in RecordType for node in nodes(schema(kind)) if "symbols" in node]
    assert {node["name"] for node in enums} == set(expected)
    assert all(node["symbols"] == expected[node["name"]] for node in enums)


def test_an_offer_needs_four_fields():
    value = single_object(
        schema(RecordType.OFFER), {"store": "a", "offer_id": "1", "title": "Tea", "price": None}
    )
    assert Codec(Settings()).offer(message(value)) == Offer("Tea", None, "a", "1")


def test_a_label_needs_five_fields_and_takes_the_records_time():
    fields = {"store": "a", "offer_id": "1", "title": "Tea", "category": "Drinks", "editor": "editor-1"}
    label = Codec(Settings()).event(message(single_object(schema(RecordType.LABEL), fields), time=1234))
    assert label == Label(Offer("Tea", None, "a", "1"), "Drinks", "editor-1", Source.EDITOR, 1234)
