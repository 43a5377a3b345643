import pytest
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import (
    Alternative,
    Answer,
    Audited,
    AutoSwitch,
    Entry,
    Label,
    Offer,
    Operation,
    Reason,
    Retraction,
    Source,
    Status,
    TaxonomyChange,
    Verdict,
    offer_key,
)
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.outputs import DeadLetter, Prediction, ReviewTask
from stream_topcat.stream.wire import entries
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.dead_letters import dead_letter_of
from stream_topcat.stream.wire.envelope import split_key
from stream_topcat.stream.wire.schemas import RecordType, schema
from tests.support.wire import message, record, schema_file, single_object

CODEC = Codec(Settings())
OFFER = Offer("Thé vert 緑茶", 3.5, "shop-a", "1", "Brand", "Teas", "EUR", "https://example.com/1", False, 99)
GOOD = CODEC.encode(OFFER)
OTHERS = (Alternative("2", "Drinks > Coffee", 0.25),)
AUDITED = Audited("1", 0.97, Status.AUTO)
ANSWER = Answer("1", "Drinks > Tea", 0.7, Status.REVIEW, Reason.UNSURE, OTHERS, "Drinks", 0.95)
DECIDED = ANSWER._replace(verdict=Verdict.NOT_A_PRODUCT, label_id="id")
QUICK = budget(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("kind", "original"),
    [
        (RecordType.OFFER, OFFER),
        (RecordType.OFFER, Offer("", store="a", offer_id="1", deleted=True)),
        (RecordType.PREDICTION, Prediction(OFFER, DECIDED, True, 5, 6)),
        (RecordType.PREDICTION, Prediction(OFFER, Answer(None, None, 0.0, Status.REVIEW))),
        (RecordType.REVIEW_TASK, ReviewTask(OFFER, Reason.AUDIT, OTHERS, AUDITED, 5, 6)),
        (
            RecordType.DEAD_LETTER,
            DeadLetter("t", 1, 2, "why", b"\xff", b"", (("a", None), ("a", b"b")), True, 3),
        ),
        (
            RecordType.LABEL,
            Label(OFFER, "1", "editor-1", Source.AUDIT, 5, "id", Verdict.CATEGORY, "bulk", AUDITED),
        ),
        (RecordType.LABEL, Label(OFFER, "1", time=1_800_000_000_000_000)),
        (RecordType.LABEL, Retraction("", "editor-2", 0, None, "editor-1", 5)),
        (
            RecordType.LABEL,
            TaxonomyChange(Operation.SPLIT, "A", "", (Entry("B", "1", "x"), Entry("C")), "e", 5),
        ),
        (RecordType.LABEL, AutoSwitch(False, "editor-1", 5)),
    ],
)
def test_every_record_comes_back_as_it_was_written(kind, original):
    assert CODEC.decode(kind, CODEC.encode(original)) == original


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "empty"),
        (b'{"title": "Tea"}', "JSON"),
        (b"\0\0\0", "3 bytes"),
        (b"Tea", "no Avro framing"),
        (GOOD[:-9], "ends too early"),
        (GOOD + b"xx", "2 bytes are left over"),
        (b"\xc3\x01" + bytes(8) + b"body", "schema_files"),
        (b"\0\0\0\0\x07body", "schema 7 .* registry_url is not set"),
        (CODEC.encode(Label(OFFER, "1")), "label.avsc, not offer.avsc"),
        (CODEC.encode(OFFER._replace(title=" ")), "title is empty"),
        (CODEC.encode(OFFER._replace(title="x" * 2_001)), "limit is 2,000"),
        (CODEC.encode(OFFER._replace(offer_id="")), "offer_id is empty"),
        (CODEC.encode(OFFER._replace(url="x" * 8_001)), "url is longer"),
        (GOOD.replace(b"shop-a", b"shop-\xff"), "not valid UTF-8"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_bad_offer_is_refused_with_its_reason(value, reason):
    with pytest.raises(Refused, match=reason):
        CODEC.offer(message(value))


LONGS, TEXTS = st.integers(-(2**63), 2**63 - 1), st.text() | st.just("é" * 9_000)
OFFERS = st.builds(Offer, TEXTS, st.none() | st.floats(), *[TEXTS] * 6, st.booleans(), st.none() | LONGS)
LABELS = st.builds(
    Label,
    OFFERS,
    TEXTS,
    TEXTS,
    st.sampled_from([Source.EDITOR, Source.AUDIT, Source.IMPORT]),
    LONGS,
    TEXTS,
    st.sampled_from(Verdict),
    TEXTS,
    st.none(),
)


@budget(QUICK, max_examples=60)
@given(OFFERS | LABELS)
def test_the_fast_writer_gives_the_bytes_that_fastavro_gives(original):
    if isinstance(original, Label):
        assert CODEC.encode(original) == single_object(
            schema(RecordType.LABEL, 1), entries.to_fields(original)
        )
    else:
        assert CODEC.encode(original) == single_object(schema(RecordType.OFFER), original._asdict())


@pytest.mark.parametrize("wrong", [{"title": None}, {"price": "2"}, {"updated_at": 2**63}, {"url": "\ud800"}])
def test_a_record_that_does_not_fit_the_schema_is_refused_before_it_is_sent(wrong):
    with pytest.raises(Refused, match="does not fit offer"):
        CODEC.encode(OFFER._replace(**wrong))


def test_a_title_cut_inside_a_character_is_repaired():
    cut = GOOD.replace("茶".encode(), b" " + "茶".encode()[:2])
    assert CODEC.offer(message(cut)).title == "Thé vert 緑 \ufffd"


def test_a_price_that_is_no_number_leaves_the_offer_without_one():
    assert CODEC.offer(message(CODEC.encode(OFFER._replace(price=float("nan"))))).price is None


@QUICK
@given(st.integers(10, 120), st.binary(max_size=12), st.booleans())
def test_damaged_bytes_give_a_record_or_a_refusal_and_nothing_else(place, junk, is_label):
    good = CODEC.encode(Label(OFFER, "1", audited=AUDITED)) if is_label else GOOD
    try:
        read = (CODEC.event if is_label else CODEC.offer)(
            message(good[:place] + junk + good[place + len(junk) :])
        )
    except Refused as error:
        assert str(error)
    else:
        assert CODEC.encode(read)


@QUICK
@given(st.text("a/%25Ff é"), st.text("a/%2F", min_size=1))
def test_a_tombstones_key_gives_back_the_store_and_id(store, offer_id):
    key = offer_key(store, offer_id)
    assert split_key(key) == (store, offer_id)
    assert CODEC.offer(message(None, key)) == Offer("", store=store, offer_id=offer_id, deleted=True)


@pytest.mark.parametrize(("key", "reason"), [(None, "needs a key"), (b"\xff/1", "UTF-8"), (b"1", "store/")])
def test_a_tombstone_without_a_usable_key_is_refused(key, reason):
    with pytest.raises(Refused, match=reason):
        CODEC.offer(message(None, key))


def test_a_label_in_a_writers_own_shorter_schema_gets_the_defaults(tmp_path):
    short = record(
        "Mine", title="string", category="string", editor="string", store="string", offer_id="string"
    )
    codec = Codec(Settings(schema_files=[schema_file(tmp_path, short)]))
    value = single_object(
        short, {"title": "Tea", "category": "1", "editor": "e", "store": "a", "offer_id": "2"}
    )
    assert codec.event(message(value)) == Label(Offer("Tea", None, "a", "2"), "1", "e", time=1_000)


def test_a_label_whose_fields_have_other_types_is_refused(tmp_path):
    odd = record("Mine", title="long", category="string", editor="string", store="string", offer_id="string")
    codec = Codec(Settings(schema_files=[schema_file(tmp_path, odd)]))
    value = single_object(odd, {"title": 1, "category": "1", "editor": "e", "store": "a", "offer_id": "2"})
    with pytest.raises(Refused, match="does not fit label"):
        codec.event(message(value))


def test_an_event_that_is_two_things_at_once_is_refused():
    blank = dict.fromkeys(("store", "offer_id", "title", "category", "editor"), "")
    value = single_object(
        schema(RecordType.LABEL), blank | {"auto_enabled": False, "retraction": {"label_id": "x"}}
    )
    with pytest.raises(Refused, match="only one"):
        CODEC.event(message(value))


def test_a_label_from_a_newer_release_waits_but_a_strangers_unknown_schema_does_not():
    unknown = b"\xc3\x01" + bytes(8) + b"body"
    with pytest.raises(Unavailable, match="format 3; upgrade"):
        CODEC.event(message(CODEC.encode(AutoSwitch(True)), headers=[("topcat-format", b"3")]))
    with pytest.raises(Unavailable, match="registry_url is not set"):
        CODEC.event(message(b"\0\0\0\0\x07body", headers=[("topcat-format", b"1")]))
    with pytest.raises(Refused):
        CODEC.event(message(unknown))


def test_a_dead_letter_keeps_the_original_unless_it_would_not_fit():
    small = dead_letter_of(message(b"", b"k", headers=[("h", b"v")]), "why")
    assert small == DeadLetter("topcat.offers", 0, 7, "why", b"k", b"", (("h", b"v"),), False, 1_000)
    huge = dead_letter_of(message(bytes(2**21), bytes(2**20), headers=[("h", bytes(2**20))]), "緑" * 2**20)
    assert huge.truncated
    assert len(CODEC.encode(huge)) + len(huge.key) < 990_000
    with pytest.raises(Refused, match="cut"):
        CODEC.revived(huge)


@pytest.mark.parametrize("text", [None, "{", '{"type": "Absent"}'])
def test_a_missing_or_broken_schema_file_is_named(tmp_path, text):
    if text:
        (tmp_path / "mine.avsc").write_text(text)
    with pytest.raises(TopcatError, match=r"cannot read the schema .*mine\.avsc"):
        Codec(Settings(schema_files=[tmp_path / "mine.avsc"]))
