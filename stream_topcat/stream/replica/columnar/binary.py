"""Avro's primitives, UTF-8 and Kafka's key hash, as steps for kernels.

A reader never looks at or past `end`. On bad input it returns a position past `end`, which later reads keep.
A writer returns the next position, and its caller provides the room.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_topcat.jit import subroutine

Bytes = NDArray[np.uint8]
_widen: Any = np.int64  # Numba's `int` would keep a byte eight bits wide

NULL, PRESENT = 0, 2
"""The first byte of a `["null", T]` union."""


@subroutine
def read_long(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint of up to nine bytes, and the next position."""
    value = 0
    for place in range(min(9, end - at)):
        byte = _widen(data[at + place])
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), at + place + 1
    return 0, end + 1


@subroutine
def read_flag(data: Bytes, at: int, end: int, true: int) -> tuple[bool, int]:
    """A byte that must be 0 or `true`: 1 for a boolean, `PRESENT` for a union with null."""
    if at >= end or (data[at] != 0 and data[at] != true):
        return False, end + 1
    return data[at] != 0, at + 1


@subroutine
def read_text(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Where a string's bytes start and end."""
    length, at = read_long(data, at, end)
    if length < 0 or length > end - at:
        return end + 1, end + 1
    return at, at + length


@subroutine
def read_optional_text(data: Bytes, at: int, end: int) -> tuple[int, int]:
    present, at = read_flag(data, at, end, PRESENT)
    return read_text(data, at, end) if present else (at, at)


@subroutine
def read_word(data: Bytes, at: int) -> int:
    """Eight bytes, which must be there, lowest first."""
    bits = 0
    for place in range(8):
        bits |= _widen(data[np.uint64(at + place)]) << (8 * place)
    return bits


@subroutine
def read_double(data: Bytes, at: int, end: int) -> tuple[float, int]:
    if at + 8 > end:
        return np.nan, end + 1
    return np.int64(read_word(data, at)).view(np.float64), at + 8


@subroutine
def write_long(out: Bytes, at: int, value: int) -> int:
    """`value` must fit in 63 bits."""
    rest = (np.int64(value) << 1) ^ (np.int64(value) >> 63)
    while rest > 0x7F:
        out[at] = (rest & 0x7F) | 0x80
        rest >>= 7
        at += 1
    out[at] = rest
    return at + 1


@subroutine
def write_byte(out: Bytes, at: int, value: int) -> int:
    out[at] = value
    return at + 1


@subroutine
def write_bytes(out: Bytes, at: int, data: Bytes, start: int, end: int) -> int:
    source, target = data[start:end], out[at:]
    for place in range(len(source)):
        target[place] = source[place]
    return at + len(source)


@subroutine
def write_text(out: Bytes, at: int, data: Bytes, start: int, end: int) -> int:
    return write_bytes(out, write_long(out, at, end - start), data, start, end)


@subroutine
def write_double(out: Bytes, at: int, value: float) -> int:
    bits = np.float64(value).view(np.int64)
    for place in range(8):
        out[at + place] = (bits >> (8 * place)) & 0xFF
    return at + 8


@subroutine
def count_letters(data: Bytes, at: int, end: int) -> int:
    """How many characters are surely not white space, or -1 for bad UTF-8 or a replacement character."""
    letters = 0
    while at < end:
        point = _widen(data[at])
        at += 1
        if point >= 0x80:
            more = 1 if point < 0xE0 else 2 if point < 0xF0 else 3
            if point < 0xC2 or point > 0xF4 or at + more > end:
                return -1
            point &= 0x3F >> more
            for place in range(at, at + more):
                if data[place] & 0xC0 != 0x80:
                    return -1
                point = point << 6 | (data[place] & 0x3F)
            at += more
            overlong = more > 1 and point < 1 << (5 * more + 1)
            if overlong or point > 0x10FFFF or 0xD800 <= point <= 0xDFFF or point == 0xFFFD:
                return -1
        letters += 0x20 < point < 0x7F or 0xA0 < point < 0x1680 or point > 0x3000
    return letters


@subroutine
def murmur2(data: Bytes, start: int, end: int) -> int:
    """The non-negative hash by which Kafka's Java client chooses a key's partition."""
    prime, mask = 0x5BD1E995, 0xFFFFFFFF
    value = 0x9747B28C ^ (end - start)
    for at in range(start, end, 4):
        word = 0
        for place in range(min(4, end - at)):
            word |= _widen(data[at + place]) << (8 * place)
        if end - at >= 4:
            word = word * prime & mask
            value = (value * prime ^ (word ^ word >> 24) * prime) & mask
        else:
            value = (value ^ word) * prime & mask
    value = (value ^ value >> 13) * prime & mask
    return (value ^ value >> 15) & 0x7FFFFFFF
