"""Avro in any schema, read a batch at a time and with only the fields that a mapping names.

The schema becomes a list of instructions. A kernel follows them through each body and writes MessagePack,
from which msgspec builds what fastavro would have. Fields that nobody names cost almost nothing.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_topcat.jit import kernel, subroutine
from stream_topcat.stream.replica.columnar import binary
from stream_topcat.stream.replica.columnar.binary import Bytes
from stream_topcat.stream.wire.schemas import WriterSchema, converter

Integers = NDArray[np.int64]

_LONG, _BOOLEAN, _FLOAT, _DOUBLE, _STRING, _BYTES, _FIXED, _LITERAL, _CHOOSE, _JUMP, _OPEN, _NEXT = range(12)
"""An instruction is one of these, whether it writes, and two arguments."""
_PRIMITIVES = {"int": _LONG, "long": _LONG, "boolean": _BOOLEAN, "float": _FLOAT, "double": _DOUBLE}
_NIL, _FALSE, _BIN, _EXT, _FLOAT32, _FLOAT64, _INT64, _STR, _ARRAY, _MAP = bytes.fromhex(
    "c0c2c6c9cacbd3dbdddf"
)
"""MessagePack's marks. Those with a length are followed by four bytes of it."""
_MAX_INSTRUCTIONS, _MAX_CONVERTERS, _MAX_OVERHEAD_BYTES = 20_000, 127, 4_096
_HEAD_BYTES = 16
"""The most that an instruction writes besides the bytes that it copies."""


class TooIntricate(Exception):
    """The schema refers to itself, or is huge or malformed."""


class BatchReader:
    def __init__(self, writer: WriterSchema, field_names: Collection[str]) -> None:
        self._named, self._field_names = writer.named_types, field_names
        self._program: list[list[int]] = []
        self._literals = bytearray()
        self._converters: list[tuple[Callable[[Any], Any], bool]] = []
        try:
            self._compile(writer.parsed, True)
        except RecursionError, TypeError, ValueError:
            raise TooIntricate from None
        self._instructions = np.array(self._program, np.int64).reshape(-1, 4)
        self._decode = msgspec.msgpack.Decoder(ext_hook=self._converted).decode

    def read(self, bodies: Sequence[bytes]) -> list[Any]:
        """A value for each body. None stands for one that does not fit its schema, or needs a repair."""
        data = np.frombuffer(bytearray().join(bodies), np.uint8)
        ends = np.fromiter(map(len, bodies), np.int64, len(bodies)).cumsum()
        overhead = min(len(self._literals) + _HEAD_BYTES * len(self._program) + 1, _MAX_OVERHEAD_BYTES)
        room = 4 * len(data) + len(bodies) * overhead  # a record that finds no room is left to fastavro
        out, literals = np.empty(room + _HEAD_BYTES, np.uint8), np.frombuffer(self._literals, np.uint8)
        loops = np.zeros((len(self._program) + 1, 3), np.int64)
        return self._decode(out[: _pack_all(out, data, ends, self._instructions, literals, loops)].data)

    def _converted(self, number: int, data: memoryview) -> Any:
        convert, is_long = self._converters[number - 1]
        return convert(int.from_bytes(data, signed=True) if is_long else bytes(data))

    def _add(self, operation: int, writes: bool = False, first: int = 0, second: int = 0) -> list[int]:
        if len(self._program) > _MAX_INSTRUCTIONS or len(self._converters) > _MAX_CONVERTERS:
            raise TooIntricate
        self._program.append(instruction := [operation, writes, first, second])
        return instruction

    def _literal(self, packed: bytes, writes: bool) -> None:
        if writes:
            self._add(_LITERAL, True, len(self._literals), len(self._literals) + len(packed))
            self._literals += packed

    def _compile(self, schema: Any, writes: bool) -> None:
        if isinstance(schema, list):
            self._choose(schema, lambda branch: self._compile(branch, writes))
            return
        node = schema if isinstance(schema, dict) else self._named.get(schema, {"type": schema})
        kind, extension = node["type"], 0
        if writes and kind in ("long", "bytes", "fixed") and (convert := converter(node)):
            self._converters.append((convert, kind == "long"))
            extension = len(self._converters)
        match kind:
            case "null":
                self._literal(bytes([_NIL]), writes)
            case "record" | "error":
                self._record(node["fields"], writes)
            case "enum":
                self._choose(
                    node["symbols"], lambda name: self._literal(msgspec.msgpack.encode(name), writes)
                )
            case "array" | "map":
                self._repeated(node, writes)
            case "fixed" if 0 <= node["size"] < 1 << 31:
                self._add(_FIXED, writes, extension, node["size"])
            case "string" | "bytes":
                self._add(_STRING if kind == "string" else _BYTES, writes, extension)
            case str() if kind in _PRIMITIVES:
                self._add(_PRIMITIVES[kind], writes, extension)
            case _:
                raise TooIntricate

    def _record(self, fields: list[dict[str, Any]], writes: bool) -> None:
        kept = [writes and field["name"] in self._field_names for field in fields]
        self._literal(bytes([_MAP]) + sum(kept).to_bytes(4), writes)
        for field, keep in zip(fields, kept, strict=True):
            self._literal(msgspec.msgpack.encode(field["name"]), keep)
            self._compile(field["type"], keep)

    def _choose(self, branches: list[Any], compile_one: Callable[[Any], None]) -> None:
        """The index in the data picks one of the jumps that follow."""
        self._add(_CHOOSE, first=len(branches))
        entries, exits = [self._add(_JUMP) for _ in branches], []
        for entry, branch in zip(entries, branches, strict=True):
            entry[2] = len(self._program)
            compile_one(branch)
            exits.append(self._add(_JUMP))
        for jump in exits:
            jump[2] = len(self._program)

    def _repeated(self, node: dict[str, Any], writes: bool) -> None:
        is_map = node["type"] == "map"
        self._add(_OPEN, writes, _MAP if is_map else _ARRAY)
        top, next_item = len(self._program), self._add(_NEXT, writes)
        if is_map:
            self._add(_STRING, writes)
        self._compile(node["values" if is_map else "items"], writes)
        self._add(_JUMP, first=top)
        next_item[2] = len(self._program)


@kernel
def _pack_all(
    out: Bytes, data: Bytes, ends: Integers, program: Integers, literals: Bytes, loops: Integers
) -> int:
    to, start = _write_mark(out, 0, _ARRAY, len(ends), 4), 0
    for row, end in enumerate(ends):
        limit = len(out) - _HEAD_BYTES - (len(ends) - row)  # each later record needs a byte at least
        after = _pack(out, to, limit, data, start, end, program, literals, loops)
        to, start = after if after >= 0 else binary.write_byte(out, to, _NIL), end
    return to


@subroutine
def _pack(
    out: Bytes,
    to: int,
    limit: int,
    data: Bytes,
    at: int,
    end: int,
    program: Integers,
    literals: Bytes,
    loops: Integers,
) -> int:
    """The next place in `out`, or -1. A loop keeps its mark's place, its count and its block's rest."""
    place, items_allowed = 0, end - at  # or items of no bytes could keep it turning
    while place < len(program):
        if at > end or to > limit:
            return -1
        operation, writes = program[place, 0], program[place, 1]
        first, second = program[place, 2], program[place, 3]
        place += 1
        if operation == _LITERAL:
            if to + second - first > limit:
                return -1
            to = binary.write_bytes(out, to, literals, first, second)
        elif operation == _JUMP:
            place = first
        elif operation == _CHOOSE:
            index, at = binary.read_long(data, at, end)
            if not 0 <= index < first:
                return -1
            place += index
        elif operation == _OPEN:
            loops[place, 0], loops[place, 1], loops[place, 2] = to, 0, 0
            to = _write_mark(out, to, first, 0, 4) if writes else to
        elif operation == _NEXT:
            loop = place - 1
            if loops[loop, 2] == 0:
                count, at = binary.read_long(data, at, end)
                if count < 0:
                    _size, at = binary.read_long(data, at, end)
                loops[loop, 1] += abs(count)
                loops[loop, 2], items_allowed = abs(count), items_allowed - abs(count)
            if items_allowed < 0:
                return -1
            if loops[loop, 2] == 0:
                place = first
                if writes:
                    _write_mark(out, loops[loop, 0], out[loops[loop, 0]], loops[loop, 1], 4)
            loops[loop, 2] -= 1
        elif operation in (_STRING, _BYTES, _FIXED):
            start, at = (at, at + second) if operation == _FIXED else binary.read_text(data, at, end)
            if writes:
                if at > end or to + at - start > limit:
                    return -1
                if operation == _STRING and binary.count_letters(data, start, at) < 0:
                    return -1
                to = _write_mark(
                    out, to, _STR if operation == _STRING else _EXT if first else _BIN, at - start, 4
                )
                to = binary.write_bytes(
                    out, binary.write_byte(out, to, first) if first else to, data, start, at
                )
        else:
            after, at = _pack_number(out, to, data, at, end, operation, first)
            to = after if writes else to
    return to if at == end and to <= limit else -1


@subroutine
def _pack_number(
    out: Bytes, to: int, data: Bytes, at: int, end: int, operation: int, extension: int
) -> tuple[int, int]:
    if operation == _BOOLEAN:
        flag, at = binary.read_flag(data, at, end, 1)
        return binary.write_byte(out, to, _FALSE + flag), at
    if operation == _LONG:
        value, at = binary.read_long(data, at, end)
        to = _write_mark(out, to, _EXT, 8, 4) if extension else to
        return _write_mark(out, to, extension or _INT64, value, 8), at
    size = 4 if operation == _FLOAT else 8
    if at + size > end:
        return to, end + 1
    out[to] = _FLOAT32 if operation == _FLOAT else _FLOAT64
    for place in range(size):
        out[to + size - place] = data[at + place]
    return to + size + 1, at + size


@subroutine
def _write_mark(out: Bytes, to: int, mark: int, value: int, size: int) -> int:
    """The mark, then the value in `size` bytes, highest first."""
    out[to] = mark
    for place in range(size):
        out[to + size - place] = (value >> (8 * place)) & 0xFF
    return to + size + 1
