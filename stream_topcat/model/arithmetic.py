"""The array types, casts and hashes that kernels share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_topcat.jit import kernel, subroutine

type Bytes = NDArray[np.uint8]
type Floats = NDArray[Any]
"""Of 32 or 64 bits."""
type Integers = NDArray[Any]
type Rows = NDArray[np.int64]
"""Row numbers of the ledger."""
type Keys = NDArray[np.uint64]
type Mask = NDArray[np.bool_]
type Records = NDArray[Any]
"""A structured array. Each kind has an alias of its own, beside its dtype."""
type Record = Any
"""One element of a structured array."""
type Key = Any
"""An unsigned 64-bit hash. It is never 0, which marks a free place in a hash table."""

# Casts for kernels. `i64` also keeps a constant from being a type of its own, which would be compiled apart.
f32: Any = np.float32
i64: Any = np.int64
u32: Any = np.uint32
u64: Any = np.uint64

MAX_LOAD, _GROWTH = 0.75, 1.15
"""The share of a hash table that may be used. It grows in small steps, as copying one in order is quick."""


@subroutine
def mix(key: Key, value: Any) -> Key:
    """The hash of a sequence with one more value."""
    mixed = (u64(key) ^ u64(value) * u64(0xC2B2AE3D27D4EB4F)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    return mixed ^ mixed >> u64(29) | u64(1)


@subroutine
def roll(key: Key, value: Any) -> Key:
    """A quicker `mix`, for each character of a text. The result needs one `mix` before it is used."""
    return ((u64(key) << u64(23) | u64(key) >> u64(41)) ^ u64(value)) * u64(0x9E3779B97F4A7C15)


@subroutine
def mix_all(key: Key, values: Integers) -> Key:
    key = u64(key)
    for value in values:
        key = roll(key, value)
    return mix(key, len(values))


@subroutine
def rough_log2(x: Any) -> Any:
    """Read off the float's bits: exact at powers of two, linear between them, and never 0.09 out."""
    return f32(f32(x).view(np.int32) - (127 << 23)) * f32(2.0**-23)


@subroutine
def home(table: Records, key: Key) -> int:
    """Where the search for a key starts, in a hash table of records that have a `key` field."""
    return i64((key >> u64(32)) * u64(len(table)) >> u64(32))


@subroutine
def place_of(table: Records, key: Key) -> int:
    at = home(table, key)
    while table[at].key != key and table[at].key != 0:
        at = at + 1 if at + 1 < len(table) else 0
    return at


@subroutine
def find(table: Records, key: Key) -> Record:
    """The record with this key, else the free one where it belongs."""
    return table[place_of(table, key)]


@kernel
def copy_into(table: Records, records: Records) -> None:
    """Put records into a hash table, passing over those with no key."""
    for i in range(len(records)):
        if records[i].key:
            table[place_of(table, records[i].key)] = records[i]


def hash_table(records: Records, keys: int) -> Records:
    """A hash table of these records, with room for some more than `keys`."""
    table = np.zeros(int(_GROWTH * keys / MAX_LOAD) + 2, records.dtype)
    copy_into(table, records)
    return table


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array itself if it is long enough, else a copy padded with zeros to a power of two."""
    if len(array) >= length:
        return array
    larger = np.zeros((1 << math.ceil(math.log2(length)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def stable_order(values: Integers) -> Integers:
    """By their low 40 bits. Sorting them with their places is far quicker than `argsort`."""
    packed = values.astype(np.uint64) << np.uint64(24) | np.arange(len(values), dtype=np.uint64)
    return (np.sort(packed) & np.uint64(2**24 - 1)).astype(np.int64)
