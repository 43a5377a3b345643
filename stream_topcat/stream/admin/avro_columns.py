"""Many Avro records read at once, a field at a time, with NumPy.

For the replicas' kernels a command would have to start Numba, which costs more than it saves.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Integers = NDArray[np.int64]
type Column = list[Any]

_LONGEST_VARINT = 10


def read_columns(
    schema: Any, values: Sequence[bytes], starts: Sequence[int], names: Collection[str]
) -> tuple[dict[str, Column], NDArray[np.bool_]]:
    """The named fields of the records whose bodies begin at `starts`, and which of them are whole.

    It knows the types of our own schemas, and arrays of one block. Any other record counts as not whole.
    """
    lengths = np.fromiter(map(len, values), np.int64, len(values))
    ends = lengths.cumsum()
    reader, at, columns = _Reader(b"".join(values)), ends - lengths + np.array(starts, np.int64), {}
    for field in schema["fields"]:
        columns[field["name"]], at = reader.read(field["type"], at, ends, field["name"] in names)
    return {name: columns[name] for name in names}, at == ends


class _Reader:
    """Each method takes the places of one field in many records, and gives its values and the next places.

    Once a record is found bad, its place stays past its end.
    """

    def __init__(self, text: bytes) -> None:
        self._text, self._data = text, np.frombuffer(text + b"\0", np.uint8)

    def read(self, avro_type: Any, at: Integers, ends: Integers, keep: bool) -> tuple[Column, Integers]:
        """Without `keep`, the field is only passed over."""
        match avro_type:
            case "string":
                return self._strings(at, ends, keep)
            case "double":
                raw = self._data.take(at[:, None] + np.arange(8), mode="clip") if keep else self._data[:0]
                return raw.view("<f8").ravel().tolist(), at + 8
            case "boolean":
                return (self._data.take(at, mode="clip") > 0).tolist(), at + 1
            case "long":
                numbers, at = self._longs(at)
                return numbers.tolist(), at
            case {"type": "enum", "symbols": symbols}:
                numbers, at = self._counts(at, ends, len(symbols) - 1)
                return np.array(symbols, object)[numbers].tolist(), at
            case ["null", other]:
                return self._optionals(other, at, ends, keep)
            case {"type": "array", "items": items}:
                return self._arrays(items, at, ends, keep)
            case {"type": "record", "fields": fields}:
                columns = {}
                for field in fields:
                    columns[field["name"]], at = self.read(field["type"], at, ends, keep)
                rows = zip(*columns.values(), strict=True) if keep else ()
                return [dict(zip(columns, row, strict=True)) for row in rows], at
        raise TypeError(f"cannot read {avro_type!r} as a column")

    def _longs(self, at: Integers) -> tuple[Integers, Integers]:
        """Seven bits a byte, lowest first, then zigzag."""
        bits, going = np.zeros(len(at), np.uint64), np.ones(len(at), bool)
        for place in range(_LONGEST_VARINT):
            byte = self._data.take(at, mode="clip") * going
            bits |= (byte & 0x7F).astype(np.uint64) << np.uint64(7 * place)
            at, going = at + going, byte > 0x7F
            if not going.any():
                break
        return (bits >> 1).astype(np.int64) ^ -(bits & 1).astype(np.int64), at

    def _counts(self, at: Integers, ends: Integers, most: Integers | int) -> tuple[Integers, Integers]:
        numbers, at = self._longs(at)
        good = (numbers >= 0) & (numbers <= most) & (at <= ends)
        return numbers * good, np.where(good, at, ends + 1)

    def _strings(self, at: Integers, ends: Integers, keep: bool) -> tuple[Column, Integers]:
        lengths, starts = self._counts(at, ends, ends - at)
        text, at = self._text, starts + lengths
        if not (keep and lengths.any()):
            return [""] * len(at), at
        spans = zip(starts.tolist(), at.tolist(), strict=True)
        return [text[start:end].decode("utf-8", "replace") for start, end in spans], at

    def _optionals(self, other: Any, at: Integers, ends: Integers, keep: bool) -> tuple[Column, Integers]:
        branches, at = self._counts(at, ends, 1)
        rows = np.flatnonzero(branches)
        present, at[rows] = self.read(other, at[rows], ends[rows], keep)
        if not keep or len(rows) == len(at):
            return present, at
        values = np.full(len(at), None)
        values[rows] = present
        return values.tolist(), at

    def _arrays(self, items: Any, at: Integers, ends: Integers, keep: bool) -> tuple[Column, Integers]:
        counts, at = self._counts(at, ends, ends - at)
        lists: Column = [[] for _ in range(len(at) * keep)]
        for place in range(counts.max(initial=0)):
            rows = np.flatnonzero(counts > place)
            values, at[rows] = self.read(items, at[rows], ends[rows], keep)
            for row, value in zip(rows.tolist(), values, strict=True) if keep else ():
                lists[row].append(value)
        rows = np.flatnonzero(counts)
        _, at[rows] = self._counts(at[rows], ends[rows], 0)
        return lists, at
