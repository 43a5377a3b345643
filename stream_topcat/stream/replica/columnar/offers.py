"""Avro offers as columns, with no Python object for a field.

Offers, predictions and review tasks all start with the same fields: the offer's body, then its source time.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from confluent_kafka import Message
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from stream_topcat.columns import (
    BRAND,
    OFFER_ID,
    STORE,
    STORE_CATEGORY,
    TEXT_FIELDS,
    TITLE,
    OfferColumns,
    Spans,
)
from stream_topcat.errors import Refused
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import Key, i64, mix, roll, u64
from stream_topcat.records import MAX_FIELD_CHARS, MAX_TITLE_CHARS
from stream_topcat.stream.replica.clocks import CLOCKS, Clocks, believed, source_times
from stream_topcat.stream.replica.columnar import binary
from stream_topcat.stream.replica.columnar.binary import PRESENT, Bytes
from stream_topcat.stream.replica.columnar.sources import translated
from stream_topcat.stream.wire.codec import MAX_URL_CHARS, Codec
from stream_topcat.stream.wire.envelope import Stated, read_clocks
from stream_topcat.stream.wire.schemas import RecordType

Integers = NDArray[np.int64]
type Rows = NDArray[np.integer] | NDArray[np.bool_]

FACTS = np.dtype(
    [
        ("start", "i8"),  # of the body, in the columns' data
        ("end", "i8"),
        ("rest", "i8"),  # where the fields after the source time start; past `limit` if the record is bad
        ("limit", "i8"),  # the end of the record
        ("time", "i8"),  # 0 if there is none
        ("key_start", "i8"),  # in the keys' text
        ("key_end", "i8"),
        ("key_hash", "i8"),  # as Kafka's partitioner has it
        ("identity", "u8"),  # a hash of the key that is long enough to stand for it
        ("content", "u8"),  # a hash of the body
        ("plain", "?"),  # passes every check of the codec, and needs no repair
        ("deleted", "?"),
    ],
    align=True,
)

_SLASH, _PERCENT, _TWO, _FIVE, _F = b"/%25F"


@dataclass(frozen=True)
class Offers:
    """Keys and bodies become objects only when asked for, which for an unchanged re-send is never."""

    columns: OfferColumns
    facts: NDArray[np.void]
    clocks: Clocks
    text: bytes
    """The columns' data."""
    key_text: bytes

    @property
    def size(self) -> int:
        return len(self.facts)

    @functools.cached_property
    def keys(self) -> NDArray[np.object_]:
        keys = pieces(self.key_text, self.facts["key_start"], self.facts["key_end"])
        return np.fromiter(keys, object, self.size)

    @property
    def bodies(self) -> list[bytes]:
        return pieces(self.text, self.facts["start"], self.facts["end"])

    def take(self, rows: Rows) -> Offers:
        if rows.all() if rows.dtype == bool else np.array_equal(rows, np.arange(self.size)):
            return self
        return Offers(self.columns.take(rows), self.facts[rows], self.clocks[rows], self.text, self.key_text)


def digests(texts: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64)


def pieces(data: bytes, starts: Integers, ends: Integers) -> list[bytes]:
    return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def cut(data: Bytes, bounds: Integers) -> list[bytes]:
    """The records that a kernel wrote one after another, from `bounds[i]` to `bounds[i + 1]`."""
    return pieces(data[: bounds[-1]].tobytes(), bounds[:-1], bounds[1:])


def parse(values: Sequence[bytes], prefixes: Iterable[bytes] = (), skip: int = 0) -> Offers:
    """The offers that follow one of the prefixes, or else `skip` bytes. With neither, a record is bad."""
    text = b"".join(values)
    data = np.frombuffer(text + b"\0", np.uint8).copy()
    lengths = np.fromiter(map(len, values), np.int64, len(values))
    facts = np.zeros(len(values), FACTS)
    facts["limit"] = lengths.cumsum()
    starts = facts["limit"] - lengths
    facts["start"] = starts + skip if skip else facts["limit"]
    for prefix in prefixes:
        heads = data.take(starts[:, None] + np.arange(len(prefix)), mode="clip")
        found = heads.view(f"V{len(prefix)}")[:, 0] == np.void(prefix)
        facts["start"][found] = starts[found] + len(prefix)
    spans, prices = np.zeros((len(values), TEXT_FIELDS, 2), np.int32), np.empty(len(values))
    keys = np.empty(3 * len(data) + len(values), np.uint8)
    key_text = keys[: _read_all(data, facts, spans, prices, keys)].tobytes()
    return Offers(OfferColumns(data, spans, prices), facts, np.zeros(len(values), CLOCKS), text, key_text)


def read_offers(
    messages: list[Message], codec: Codec, ours: bool, now: int
) -> tuple[Offers, dict[int, Refused]]:
    """The good offers of one topic, each with its clocks, and the fault of each message that is not one.

    Kernels read plain records of our own schema, into which a source's are translated first. The codec
    rewrites the others one by one.
    """
    values = [message.value() or b"" for message in messages] if ours else translated(messages, codec)
    offers = parse(values, codec.prefixes(RecordType.OFFER))
    facts, data = offers.facts, offers.columns.data
    plain = facts["plain"] & (facts["rest"] + 1 == facts["limit"]) & (data[facts["limit"] - 1] <= 1)
    refusals: dict[int, Refused] = {}
    if not plain.all():
        refusals = rewrite(values, ~plain, lambda row: _plain_offer(messages[row], codec))
        offers = parse(values, codec.prefixes(RecordType.OFFER))
    facts = offers.facts
    facts["deleted"] = offers.columns.data[facts["limit"] - 1]
    offers.clocks[:] = _input_clocks(messages, facts["time"], now)
    facts["time"] = source_times(offers.clocks, now)
    return offers.take(facts["rest"] < facts["limit"]), refusals


def _input_clocks(messages: list[Message], updated_at: Integers, now: int) -> Clocks:
    """A record that we forwarded or replayed keeps the time at which it was first sent."""
    sent, updated_at = np.array([message.timestamp()[1] for message in messages], np.int64), updated_at.copy()
    carried = {
        row: first for row, m in enumerate(messages) if (h := m.headers()) and (first := read_clocks(h))
    }
    if carried:
        rows = np.fromiter(carried, np.int64)
        firsts = np.fromiter(chain.from_iterable(carried.values()), np.int64).reshape(-1, 3)
        sent[rows], _, stated = firsts.T
        updated_at[rows] //= np.where(stated == Stated.SECONDS, 1000, 1)
        updated_at[rows] *= stated != Stated.NOT
    return believed(updated_at, sent, now)


def likely_keys(rejected: list[Message], codec: Codec) -> list[bytes | None]:
    """The key that each record's fields give if they can be read, and else the one that it came with."""
    offers = parse([message.value() or b"" for message in rejected], codec.prefixes(RecordType.OFFER))
    return [key or message.key() for key, message in zip(offers.keys, rejected, strict=True)]


def rewrite(
    values: list[bytes], rows: NDArray[np.bool_], encode: Callable[[int], bytes]
) -> dict[int, Refused]:
    """Replace the values at these rows. One that is refused becomes empty, and its fault is returned."""
    refusals = {}
    for row in np.flatnonzero(rows).tolist():
        try:
            values[row] = encode(row)
        except Refused as error:
            values[row], refusals[row] = b"", error.with_traceback(None)
    return refusals


def _plain_offer(message: Message, codec: Codec) -> bytes:
    offer = codec.offer(message)
    return codec.encode(offer if abs(offer.updated_at or 0) < 1 << 61 else offer._replace(updated_at=None))


@kernel
def _read_all(data: Bytes, facts: Any, spans: Spans, prices: NDArray[np.float64], keys: Bytes) -> int:
    """Returns the end of the keys."""
    at = i64(0)
    for row in range(len(facts)):
        fact = facts[row]
        prices[row], fact.key_start = _read_offer(data, fact, spans[row]), at
        if fact.rest <= fact.limit:
            at = _write_key(keys, at, data, spans[row])
            fact.content = _digest(data[fact.start : fact.end])
        fact.key_end, fact.key_hash = at, binary.murmur2(keys, fact.key_start, at)
        fact.identity = _digest(keys[fact.key_start : at])
    return at


@subroutine
def _digest(text: Bytes) -> Key:
    key, whole = u64(len(text)), len(text) // 8 * 8
    for at in range(0, whole, 8):
        key = mix(key, binary.read_word(text, at))
    for byte in text[whole:]:
        key = roll(key, byte)
    return mix(key, 0)


@subroutine
def _read_offer(data: Bytes, fact: Any, spans: Spans) -> float:
    """Fill in the facts and spans, and return the price."""
    end, price, at = fact.limit, np.nan, fact.start
    fact.plain = True
    for field, letters, most in (
        (STORE, 0, MAX_FIELD_CHARS),
        (OFFER_ID, 1, MAX_FIELD_CHARS),
        (TITLE, 1, MAX_TITLE_CHARS),
    ):
        spans[field, 0], at = _read_field(data, at, fact, letters, most)
        spans[field, 1] = at
    priced, at = binary.read_flag(data, at, end, PRESENT)
    if priced:
        price, at = binary.read_double(data, at, end)
        fact.plain &= np.isfinite(price)
    for field in (BRAND, STORE_CATEGORY):
        spans[field, 0], at = _read_field(data, at, fact, 0, MAX_FIELD_CHARS)
        spans[field, 1] = at
    _currency, at = _read_field(data, at, fact, 0, MAX_FIELD_CHARS)
    _url, fact.end = _read_field(data, at, fact, 0, MAX_URL_CHARS)
    timed, fact.rest = binary.read_flag(data, fact.end, end, PRESENT)
    if timed:
        fact.time, fact.rest = binary.read_long(data, fact.rest, end)
    return price


@subroutine
def _read_field(data: Bytes, at: int, fact: Any, least_letters: int, most_bytes: int) -> tuple[int, int]:
    start, end = binary.read_text(data, at, fact.limit)
    fact.plain &= end - start <= most_bytes and binary.count_letters(data, start, end) >= least_letters
    return start, end


@subroutine
def _write_key(out: Bytes, at: int, data: Bytes, spans: Spans) -> int:
    """The same bytes as `records.offer_key`."""
    for byte in data[spans[STORE, 0] : spans[STORE, 1]]:
        out[at] = byte
        if byte in (_SLASH, _PERCENT):
            out[at], out[at + 1], out[at + 2] = _PERCENT, _TWO, _F if byte == _SLASH else _FIVE
            at += 2
        at += 1
    out[at] = _SLASH
    return binary.write_bytes(out, at + 1, data, spans[OFFER_ID, 0], spans[OFFER_ID, 1])
