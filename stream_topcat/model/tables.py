"""The count tables: one hash table of slots, each pointing at its feature's row of cells.

A row is sorted with its weightiest cell first, so that reading the head of a long row finds what matters. A
full row moves to the end of `cells`, with twice the room.
"""

import numpy as np

from stream_topcat.jit import kernel, step, view
from stream_topcat.model.machine import Array, Key, Record, f32, prefetch, u64
from stream_topcat.model.state import CELL, MAX_FEATURES, SLOT, State

MAX_LOAD = 0.7
_LONGEST_ROW = 65_535
_ROUNDING = 1e-5
_NOTHING = 2.0**-6
"""A cell is dropped below this share of the weight of its category's newest label."""


@step
def home(slots: Array, key: Key) -> int:
    return np.int64(key >> u64(1)) & len(slots) - 1


@step
def find(slots: Array, key: Key) -> Record:
    """The slot with this key, else the free slot where it belongs."""
    at = home(slots, key)
    while slots[at].key != key and slots[at].key != 0:
        at = at + 1 & len(slots) - 1
    return slots[at]


@step
def look_up(state: State, features: Array) -> None:
    """Point each feature at its row, which is empty if the feature is unknown."""
    for feature in features:
        prefetch(state.slots, home(state.slots, feature.key))
    for feature in features:
        slot = find(state.slots, feature.key)
        feature.start, feature.length, feature.total = slot.start, slot.length, slot.total
        prefetch(state.cells, slot.start)


@view
def row_of(state: State, feature: Record) -> Array:
    return state.cells[feature.start : feature.start + feature.length]


@step
def _rank(state, count: float, step: float) -> float:
    return count + state.recipe[0].k[3] * abs(step)


@step
def _write(cell: Record, column: int, count: float, step: float) -> None:
    cell.column, cell.count, cell.step = column, count, step


@step
def _precedes(state, cell: Record, column: int, rank: float) -> bool:
    own = _rank(state, cell.count, cell.step)
    return own > rank or (own == rank and cell.column < column)


@step
def _append(state: State, slot: Record, column: int) -> None:
    if slot.length == slot.room:
        start = state.meter[0].cells
        for i in range(slot.length):
            state.cells[start + i] = state.cells[slot.start + i]
        slot.start, slot.room = start, min(max(2 * np.int64(slot.length), 1), _LONGEST_ROW)
        state.meter[0].cells += slot.room
    _write(state.cells[slot.start + slot.length], column, f32(0), f32(0))
    slot.length += 1


@step
def add(state: State, key: Key, column: int, count: float, step: float) -> None:
    """Add to one cell and keep its row sorted. A cell that comes back to zero is removed."""
    slot = find(state.slots, key)
    if slot.key == 0:
        slot.key = key
        state.meter[0].features += 1
    at = 0
    for cell in row_of(state, slot):
        if cell.column == column:
            break
        at += 1
    if at == slot.length:
        _append(state, slot, column)
    row = row_of(state, slot)
    new_count, new_step = row[at].count + count, row[at].step + step
    if new_count < _ROUNDING * abs(count):
        new_count = f32(0)
    if abs(new_step) < _ROUNDING * abs(step):
        new_step = f32(0)
    slot.total = max(slot.total + (new_count - row[at].count), 0)
    rank = _rank(state, new_count, new_step)
    while at > 0 and not _precedes(state, row[at - 1], column, rank):
        row[at] = row[at - 1]
        at -= 1
    while at + 1 < len(row) and _precedes(state, row[at + 1], column, rank):
        row[at] = row[at + 1]
        at += 1
    _write(row[at], column, new_count, new_step)
    if rank == 0:
        slot.length -= 1


@step
def _cells_for_a_label(cells: int, columns: int) -> int:
    """More than one label can take, even if every row that it touches has to move."""
    return 4 * min(MAX_FEATURES * columns, cells + 4 * MAX_FEATURES)


@step
def has_room(state: State) -> bool:
    meter = state.meter[0]
    cells = meter.cells + _cells_for_a_label(meter.cells, len(state.columns))
    return meter.features + 2 * MAX_FEATURES < MAX_LOAD * len(state.slots) and cells <= len(state.cells)


def cells_wanted(state: State) -> int:
    """Generous, because pages that are never touched take no memory."""
    cells = 2 * int(state.meter[0]["cells"]) + MAX_FEATURES
    return cells + _cells_for_a_label.py_func(cells, len(state.columns))  # type: ignore[attr-defined]


@kernel
def _copy_rows(state: State, slots: Array, cells: Array, scale: float) -> None:
    """Copy the rows without gaps. If they are scaled down, drop the cells that have faded."""
    features = end = 0
    for i, old in enumerate(state.slots):
        prefetch(state.cells, state.slots[i + 16 & len(state.slots) - 1].start)
        length, total = 0, old.total
        for cell in row_of(state, old):
            if (
                scale == 1
                or _rank(state, cell.count, cell.step) > _NOTHING * state.columns[cell.column].newest_weight
            ):
                _write(
                    cells[end + length],
                    np.int64(cell.column),
                    f32(cell.count * scale),
                    f32(cell.step * scale),
                )
                length += 1
            else:
                total -= cell.count
        if length:
            slot = find(slots, old.key)
            slot.key, slot.start, slot.length, slot.total = old.key, end, length, max(total * scale, 0)
            features += 1
            slot.room = min(length + length // 2, old.room)
            end += slot.room
    state.meter[0].features, state.meter[0].cells = features, end


def rebuilt(state: State, scale: float = 1.0) -> State:
    """The tables packed, scaled, and with room to grow."""
    meter = state.meter[0]
    wanted = (1.2 * meter["features"] + 4 * MAX_FEATURES) / MAX_LOAD
    slots = np.zeros(1 << int(wanted).bit_length(), SLOT)
    cells = np.zeros(cells_wanted(state), CELL)
    _copy_rows(state, slots, cells, scale)
    return state._replace(slots=slots, cells=cells)
