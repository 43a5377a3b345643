"""Predictions, review tasks and forwarded offers, written as Avro straight from columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_topcat.categoriser.sheet import SHEET, SUGGESTIONS, Sheet
from stream_topcat.jit import kernel, subroutine
from stream_topcat.records import Reason
from stream_topcat.stream.replica.columnar import binary
from stream_topcat.stream.replica.columnar.binary import NULL, PRESENT, Bytes
from stream_topcat.stream.replica.columnar.offers import Integers, Offers, Rows, cut
from stream_topcat.stream.replica.decide import EDITOR, REASON_CODES, OfferStates
from stream_topcat.stream.wire.schemas import RecordType

_OFFER, _PREDICTION, _TASK = range(3)
_LAYOUTS = {RecordType.OFFER: _OFFER, RecordType.PREDICTION: _PREDICTION, RecordType.REVIEW_TASK: _TASK}
_AUDIT = REASON_CODES.index(Reason.AUDIT)
_FIXED_BYTES = 200
"""Room for all of a record's numbers, flags and lengths."""
_SEPARATOR = ord(">")


class Texts(NamedTuple):
    """Strings encoded once, for many records to copy."""

    data: Bytes
    bounds: Integers
    longest: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Texts:
        encoded = [text.encode() for text in texts]
        lengths = [0, *map(len, encoded)]
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), np.cumsum(lengths), max(lengths))


class Answers(NamedTuple):
    rows: Sheet
    names: Texts
    """Category `n` has its id at `2n` and its path at `2n + 1`."""
    label_ids: Texts
    """The first is empty."""
    label_places: Integers
    model_version: int
    time: int


_NO_ANSWERS = Answers(np.zeros(0, SHEET), Texts.of([]), Texts.of([]), np.zeros(0, np.int64), 0, 0)


def encode(
    kind: RecordType,
    prefix: bytes,
    offers: Offers,
    rows: Rows,
    states: OfferStates,
    answers: Answers = _NO_ANSWERS,
) -> list[bytes]:
    """The framed record of that kind for each of the offers that `rows` selects."""
    facts = offers.facts
    most = (
        len(prefix) + _FIXED_BYTES + (2 * SUGGESTIONS + 1) * answers.names.longest + answers.label_ids.longest
    )
    out = np.empty((facts["end"] - facts["start"] + most)[rows].sum(), np.uint8)
    head = np.frombuffer(bytearray(prefix), np.uint8)
    chosen = np.arange(offers.size)[rows]
    bounds = np.zeros(len(chosen) + 1, np.int64)
    _write_all(out, bounds, _LAYOUTS[kind], head, offers.columns.data, facts, chosen, states, answers)
    return cut(out, bounds)


@kernel
def _write_all(
    out: Bytes,
    bounds: Integers,
    layout: int,
    prefix: Bytes,
    data: Bytes,
    facts: Any,
    rows: Integers,
    states: OfferStates,
    answers: Answers,
) -> None:
    for number, row in enumerate(rows):
        fact = facts[row]
        at = binary.write_bytes(out, bounds[number], prefix, 0, len(prefix))
        at = binary.write_bytes(out, at, data, fact.start, fact.end)
        at = binary.write_long(out, binary.write_byte(out, at, PRESENT), fact.time)
        if layout == _PREDICTION:
            at = _write_prediction(
                out, at, states[row], answers.rows[row], answers.label_places[row], answers
            )
        elif layout == _TASK:
            at = _write_task(out, at, states[row], answers.rows[row], answers)
        else:
            at = binary.write_byte(out, at, fact.deleted)
        bounds[number + 1] = at


@subroutine
def _write_prediction(out: Bytes, at: int, state: Any, answer: Any, label: int, answers: Answers) -> int:
    at = _write_optional(out, at, answers.names, 2 * answer.categories[0])
    at = _write_optional(out, at, answers.names, 2 * answer.categories[0] + 1)
    at = binary.write_double(out, at, answer.probabilities[0])
    at = binary.write_long(out, at, state.status - EDITOR)
    at = binary.write_byte(out, at, PRESENT if state.reason else NULL)
    if state.reason:
        at = binary.write_long(out, at, state.reason - 1)
    at = _write_candidates(out, at, answer, 1, answers.names)
    at = _write_ancestor(out, at, answer, answers.names)
    at = binary.write_byte(out, at, state.audit)
    at = binary.write_long(out, at, answer.verdict)
    at = _write_one(out, at, answers.label_ids, label)
    at = binary.write_long(out, at, answers.model_version)
    return binary.write_long(out, at, answers.time)


@subroutine
def _write_task(out: Bytes, at: int, state: Any, answer: Any, answers: Answers) -> int:
    at = binary.write_long(out, at, (_AUDIT if state.audit else state.reason) - 1)
    at = _write_candidates(out, at, answer, 0, answers.names)
    at = binary.write_byte(out, at, PRESENT if state.audit else NULL)
    if state.audit:
        at = _write_optional(out, at, answers.names, 2 * answer.categories[0])
        at = binary.write_double(out, at, answer.probabilities[0])
        at = binary.write_long(out, at, state.status - EDITOR)
    at = binary.write_long(out, at, answers.model_version)
    return binary.write_long(out, at, state.since)


@subroutine
def _write_candidates(out: Bytes, at: int, answer: Any, first: int, names: Texts) -> int:
    """An array of the candidates from `first` on: one block, if there are any, and the end mark."""
    last = first
    while last < SUGGESTIONS and answer.categories[last] >= 0:
        last += 1
    if last > first:
        at = binary.write_long(out, at, last - first)
    for place in range(first, last):
        at = _write_one(out, at, names, 2 * answer.categories[place])
        at = _write_one(out, at, names, 2 * answer.categories[place] + 1)
        at = binary.write_double(out, at, answer.probabilities[place])
    return binary.write_byte(out, at, 0)


@subroutine
def _write_ancestor(out: Bytes, at: int, answer: Any, names: Texts) -> int:
    """The first `ancestor_depth` parts of the best path and their confidence, or two nulls."""
    if answer.ancestor_depth == 0:
        return binary.write_byte(out, binary.write_byte(out, at, NULL), NULL)
    path = 2 * answer.categories[0] + 1
    start, end, depth = names.bounds[path], names.bounds[path + 1], 0
    for place in range(start, end):
        depth += names.data[place] == _SEPARATOR
        if depth == answer.ancestor_depth:
            end = place - 1
            break
    at = binary.write_text(out, binary.write_byte(out, at, PRESENT), names.data, start, end)
    return binary.write_double(out, binary.write_byte(out, at, PRESENT), answer.ancestor_confidence)


@subroutine
def _write_optional(out: Bytes, at: int, texts: Texts, number: int) -> int:
    if number < 0:
        return binary.write_byte(out, at, NULL)
    return _write_one(out, binary.write_byte(out, at, PRESENT), texts, number)


@subroutine
def _write_one(out: Bytes, at: int, texts: Texts, number: int) -> int:
    return binary.write_text(out, at, texts.data, texts.bounds[number], texts.bounds[number + 1])
