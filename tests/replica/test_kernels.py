"""The kernels against the codec, which is the slow and obvious reference."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_topcat.categoriser import Model
from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Audited, Offer, Reason, Status, Verdict
from stream_topcat.settings import Settings
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.columnar.encoding import encode
from stream_topcat.stream.replica.columnar.offers import parse, read_offers
from stream_topcat.stream.replica.columnar.published import read_published
from stream_topcat.stream.replica.decide import OFFER_STATE, is_waiting
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import RecordType
from tests.support.replicas import key, label, offer

CODEC = Codec(Settings())
SENT = 1_700_000_000_000
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

texts = st.text(max_size=8) | st.sampled_from(
    ["", " ", "\u3000\xa0", "a/b%c", "\ufffd", "é" * 900, "x" * 2001]
)
offers = st.builds(
    Offer,
    title=texts,
    price=st.none() | st.floats(),
    store=texts,
    offer_id=texts,
    brand=st.text(max_size=3),
    url=st.text(max_size=3),
    deleted=st.booleans(),
    updated_at=st.none() | st.integers(SENT - 9, SENT + 9) | st.integers(-(2**63), 2**63 - 1),
)


@st.composite
def values(draw):
    """An offer's bytes, often with a stretch replaced."""
    value = CODEC.encode(draw(offers))
    start = draw(st.integers(0, 2 * len(value)))
    return value if start > len(value) else value[:start] + draw(st.binary(max_size=3)) + value[start + 2 :]


class Record(NamedTuple):
    data: bytes | None
    name: bytes | None = None

    def value(self):
        return self.data

    def key(self):
        return self.name

    def timestamp(self):
        return 1, SENT

    def topic(self):
        return "offers"

    def headers(self):
        return None


def by_codec(record):
    try:
        found = CODEC.offer(record)
    except Refused as error:
        return str(error)
    stated = found.updated_at if (found.updated_at or 0) > 0 else SENT
    return found._replace(updated_at=min(stated * 1000 if stated < 10**11 else stated, SENT))


def by_kernels(records):
    found, refusals = read_offers(records, CODEC, ours=True, now=SENT)
    written = encode(
        RecordType.OFFER,
        CODEC.prefix(RecordType.OFFER),
        found,
        np.arange(found.size),
        np.zeros(0, OFFER_STATE),
    )
    good = [CODEC.decode(RecordType.OFFER, value) for value in written]
    assert list(found.keys) == [key(item) for item in good]
    assert fields(found.columns) == fields(OfferColumns.of(good))
    return [str(refusals[row]) if row in refusals else good.pop(0) for row in range(len(records))]


def fields(columns):
    texts = [columns.data[start:end].tobytes() for start, end in columns.spans.reshape(-1, 2)]
    return texts, list(map(repr, columns.prices))


@quick
@given(st.lists(values(), min_size=1, max_size=6))
def test_any_bytes_give_the_same_offer_or_refusal_as_the_codec(batch):
    records = list(map(Record, batch))
    assert by_kernels(records) == list(map(by_codec, records))


@pytest.mark.parametrize(
    "bad",
    [b"\xc0\xaf", b"\xe0\x80\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xf0\x8f\xbf\xbf", b"\xe2\x82"],
)
def test_no_malformed_utf8_gets_through(bad):
    record = Record(CODEC.encode(offer(1, "a" + "?" * len(bad))).replace(b"?" * len(bad), bad))
    assert by_kernels([record]) == [by_codec(record)]


def test_an_ordinary_offer_in_any_script_needs_no_codec():
    titles = ["kettle", "чайник", "電熱水壺", "やかん", "🫖"]
    found = parse(
        [CODEC.encode(offer(1, title, price=1.5)) for title in titles], CODEC.prefixes(RecordType.OFFER)
    )
    assert found.facts["plain"].all()


@pytest.fixture(scope="module")
def answered():
    """A model, offers that cover every status, and what the classifier proposes for them."""
    synthetic, model = SyntheticOffers(), Model()
    model.learn(*zip(*synthetic.labelled(3_000), strict=True))
    items = [item._replace(updated_at=SENT) for item, _ in synthetic.labelled(400, start=3_000)]
    model.apply([label(items[0], synthetic.paths[1]), label(items[1], "", verdict=Verdict.NOT_A_PRODUCT)])
    found, _ = read_offers([Record(CODEC.encode(item)) for item in items], CODEC, ours=True, now=SENT)
    return (
        model,
        items,
        found,
        Classifier(model.categoriser, 0.2).propose(found, np.zeros(found.size, OFFER_STATE), 7, SENT + 1),
    )


def written(kind, answered, rows):
    _, _, found, (states, _, answers) = answered
    return encode(kind, CODEC.prefix(kind), found, rows, states, answers)


def test_predictions_hold_exactly_what_the_model_answers(answered):
    model, items, found, _ = answered
    records = written(RecordType.PREDICTION, answered, np.arange(found.size))
    decided, rubbish, *others = predictions = [
        CODEC.decode(RecordType.PREDICTION, value) for value in records
    ]
    assert [prediction.offer for prediction in predictions] == items
    assert [prediction.answer for prediction in predictions] == model.predict(items)
    assert {prediction.answer.status for prediction in predictions} == set(Status)
    assert any(prediction.answer.ancestor for prediction in others)
    assert {(prediction.model_version, prediction.time) for prediction in predictions} == {(7, SENT + 1)}
    assert decided.answer[:4] == (SyntheticOffers().paths[1], SyntheticOffers().paths[1], 1, Status.EDITOR)
    assert (rubbish.answer.category, rubbish.verdict) == (None, Verdict.NOT_A_PRODUCT)
    assert decided.label_id not in ("", rubbish.label_id)


def test_tasks_lead_with_the_answer_and_audits_carry_it(answered):
    model, _, _, (states, _, _) = answered
    waiting = is_waiting(states)
    tasks = [
        CODEC.decode(RecordType.REVIEW_TASK, value)
        for value in written(RecordType.REVIEW_TASK, answered, waiting)
    ]
    answers = model.predict([task.offer for task in tasks])
    assert 50 < states["audit"].sum() < 110
    for task, answer, audit in zip(tasks, answers, states["audit"][waiting], strict=True):
        assert task.suggestions == ((answer.category, answer.path, answer.confidence), *answer.alternatives)
        assert task.reason == (Reason.AUDIT if audit else answer.reason)
        assert task.audited == (Audited(answer.category, answer.confidence, answer.status) if audit else None)


def test_published_predictions_give_back_the_states_and_rubbish_is_left_out(answered):
    _, _, found, (states, _, _) = answered
    records = list(
        map(Record, written(RecordType.PREDICTION, answered, np.arange(found.size)), found.keys, strict=True)
    )
    rubbish = [Record(b"{}", b"a/1"), Record(records[0].data[:-9], b"a/2"), Record(None, b"no slash")]
    (restored, restored_states), (deleted, _) = read_published(rubbish + records, CODEC)
    states = states.copy()
    states["clocks"] = found.clocks
    assert restored_states.tobytes() == states.tobytes()
    assert (list(restored.bodies), deleted.size) == (list(found.bodies), 0)
