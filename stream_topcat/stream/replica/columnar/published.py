"""The states of offers, read back from the predictions topic to rebuild an offer cache."""

from typing import Any

import numpy as np
from confluent_kafka import Message

from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import Key, Keys, mix_all, u64
from stream_topcat.model.labels.book import offer_hashes
from stream_topcat.stream.replica.clocks import Clocks, believed
from stream_topcat.stream.replica.columnar import binary
from stream_topcat.stream.replica.columnar.binary import PRESENT, Bytes
from stream_topcat.stream.replica.columnar.encoding import Texts
from stream_topcat.stream.replica.columnar.offers import (
    Integers,
    Offers,
    digests,
    parse,
    pieces,
    read_offers,
    rewrite,
)
from stream_topcat.stream.replica.decide import DELETED, EDITOR, OFFER_STATE, Mask, OfferStates
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.envelope import SOURCE_TIME_HEADER, header, read_clocks, record_time
from stream_topcat.stream.wire.schemas import RecordType


def read_published(messages: list[Message], codec: Codec) -> list[tuple[Offers, OfferStates]]:
    """The last state of each offer in these records. A record that no replica wrote is left out."""
    latest = {message.key(): message for message in messages}.values()
    predictions = [message for message in latest if message.value() is not None]
    tombstones = [message for message in latest if message.value() is None]
    return [_read_predictions(predictions, codec), _read_tombstones(tombstones, codec)]


def _read_predictions(messages: list[Message], codec: Codec) -> tuple[Offers, OfferStates]:
    values = [message.value() or b"" for message in messages]
    current = tuple(codec.prefixes(RecordType.PREDICTION))
    older = np.array([not value.startswith(current) for value in values], bool)
    rewrite(values, older, lambda row: codec.encode(codec.prediction(messages[row])))  # type: ignore[arg-type]
    parsed = parse(values, codec.prefixes(RecordType.PREDICTION))
    noted = _note_clocks(parsed.clocks, messages)
    offers, states = read_states(parsed)
    if (bare := ~noted[parsed.facts["rest"] == parsed.facts["limit"]]).any():
        # An earlier release kept one time. It stands for both, but is no later than the prediction.
        clocks = believed(states["time"][bare], states["since"][bare], int(states["since"].max()))
        clocks["sent"] = clocks["updated"]
        offers.clocks[bare] = clocks
    states["clocks"] = offers.clocks
    return offers, states


def _note_clocks(clocks: Clocks, messages: list[Message]) -> Mask:
    """Fill in the clocks of the messages whose headers have them, and say which those are."""
    found = [read_clocks(message.headers()) for message in messages]
    noted = np.array([item is not None for item in found], bool)
    clocks[noted] = np.array([item for item in found if item], clocks.dtype)
    return noted


def read_states(offers: Offers) -> tuple[Offers, OfferStates]:
    """Those of the parsed predictions that are whole, and their states."""
    states, spans = np.zeros(offers.size, OFFER_STATE), np.zeros((offers.size, 2), np.int64)
    _read_all(offers.columns.data, offers.facts, states, spans)
    whole = offers.facts["rest"] == offers.facts["limit"]
    offers, states, spans = offers.take(whole), states[whole], spans[whole]
    states["time"], states["content"] = offers.facts["time"], offers.facts["content"]
    states["title"], states["label"] = (
        offer_hashes(offers.columns)[0],
        digests(pieces(offers.columns.data.tobytes(), *spans.T)),
    )
    return offers, states


def _read_tombstones(messages: list[Message], codec: Codec) -> tuple[Offers, OfferStates]:
    offers, refusals = read_offers(messages, codec, ours=True, now=0)
    messages = [message for row, message in enumerate(messages) if row not in refusals]
    states = np.zeros(offers.size, OFFER_STATE)
    states["status"] = DELETED
    states["time"], states["since"] = list(map(_source_time, messages)), list(map(record_time, messages))
    states["clocks"]["sent"] = np.minimum(states["time"], states["since"])
    _note_clocks(states["clocks"], messages)
    return offers, states


def _source_time(tombstone: Message) -> int:
    digits = header(tombstone.headers(), SOURCE_TIME_HEADER) or b""
    return int(digits) if digits.isdigit() and len(digits) < 19 else record_time(tombstone)


def category_hashes(names: Texts) -> Keys:
    """Of each id and path, as `Answers` holds them."""
    hashes = np.empty(len(names.bounds) // 2, np.uint64)
    _hash_categories(names, hashes)
    return hashes


@subroutine
def _category_hash(id_: Bytes, path: Bytes) -> Key:
    """0 for no category."""
    return mix_all(mix_all(u64(0), id_), path) if len(path) else u64(0)


@kernel
def _hash_categories(names: Texts, hashes: Keys) -> None:
    for number in range(len(hashes)):
        start, middle, end = (
            names.bounds[2 * number],
            names.bounds[2 * number + 1],
            names.bounds[2 * number + 2],
        )
        hashes[number] = _category_hash(names.data[start:middle], names.data[middle:end])


@kernel
def _read_all(data: Bytes, facts: Any, states: Any, spans: Integers) -> None:
    for row in range(len(facts)):
        facts[row].rest = _read_answer(data, facts[row].rest, facts[row].limit, states[row], spans[row])


@subroutine
def _read_answer(data: Bytes, at: int, end: int, state: Any, label: Integers) -> int:
    """The fields that `encoding` writes after the offer's. `label` gets the span of the label's id."""
    id_start, id_end = binary.read_optional_text(data, at, end)
    path_start, at = binary.read_optional_text(data, id_end, end)
    state.category = _category_hash(data[id_start:id_end], data[path_start:at])
    status, at = binary.read_long(data, at + 8, end)  # past the confidence
    state.status = EDITOR + status
    has_reason, at = binary.read_flag(data, at, end, PRESENT)
    if has_reason:
        reason, at = binary.read_long(data, at, end)
        state.reason = reason + 1
    _ancestor, at = binary.read_optional_text(data, _read_alternatives(data, at, end, state), end)
    has_confidence, at = binary.read_flag(data, at, end, PRESENT)
    state.audit, at = binary.read_flag(data, at + 8 * has_confidence, end, 1)
    _verdict, at = binary.read_long(data, at, end)
    label[0], label[1] = binary.read_text(data, at, end)
    _version, at = binary.read_long(data, label[1], end)
    state.since, at = binary.read_long(data, at, end)
    return at


@subroutine
def _read_alternatives(data: Bytes, at: int, end: int, state: Any) -> int:
    count, at = binary.read_long(data, at, end)
    place = 0
    while count > 0 and at <= end:
        id_start, id_end = binary.read_text(data, at, end)
        path_start, at = binary.read_text(data, id_end, end)
        if place < len(state.alternatives):
            state.alternatives[place], place = (
                _category_hash(data[id_start:id_end], data[path_start:at]),
                place + 1,
            )
        count, at = (count - 1, at + 8) if count > 1 else binary.read_long(data, at + 8, end)
    return at
