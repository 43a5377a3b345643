"""Avro bodies of the records that are sent by the million: the bytes of fastavro, several times as fast."""

import functools
import struct

from stream_topcat.records import Label, Offer, Source, Verdict

_NULL, _PRESENT = b"\x00", b"\x02"
"""The two branches of a union with null."""
_double = struct.Struct("<d").pack


def offer_body(offer: Offer) -> bytes:
    return _offer_fields(offer) + (b"\x01" if offer.deleted else b"\x00")


def label_body(label: Label) -> bytes:
    """Only for a label that audits nothing."""
    offer, category, *rest, _ = label
    return _offer_fields(offer) + _text(category) + _label_tail(*rest)


def _offer_fields(offer: Offer) -> bytes:
    title, price, store, offer_id, brand, store_category, currency, url, _, updated_at = offer
    return b"".join(
        (
            _text(store),
            _text(offer_id),
            _text(title),
            _NULL if price is None else _PRESENT + _double(price),
            _text(brand),
            _text(store_category),
            _text(currency),
            _text(url),
            _optional_long(updated_at),
        )
    )


@functools.lru_cache(maxsize=1)  # the labels of one import share it
def _label_tail(editor: str, source: Source, time: int, id_: str, verdict: Verdict, action: str) -> bytes:
    source_index, verdict_index = _long(list(Source).index(source)), _long(list(Verdict).index(verdict))
    fields = (
        _text(editor),
        source_index,
        _optional_long(time or None),
        _text(id_),
        verdict_index,
        _text(action),
    )
    return b"".join(fields) + 4 * _NULL


def _text(text: str) -> bytes:
    data = text.encode()
    return _long(len(data)) + data


def _optional_long(number: int | None) -> bytes:
    return _NULL if number is None else _PRESENT + _long(number)


@functools.lru_cache(maxsize=4096)
def _long(number: int) -> bytes:
    """Zigzag, then seven bits a byte, lowest first."""
    bits, groups = (number << 1) ^ (number >> 63), bytearray()
    if bits >> 64:
        raise OverflowError(f"{number} does not fit 64 bits")
    while bits > 0x7F:
        groups.append(bits & 0x7F | 0x80)
        bits >>= 7
    return bytes([*groups, bits])
