"""The count tables: one hash table of slots, each pointing at its feature's row of cells.

A row is sorted with its weightiest cell first, so that reading the head of a long row finds what matters. A
full row moves to the end of `cells`, with twice the room.
"""

import numpy as np

from stream_topcat.jit import kernel, step, view
from stream_topcat.model.machine import Array, Key, Record, f32, i64, prefetch, u64
from stream_topcat.model.state import CELL, MAX_FEATURES, VACANCIES, State

MAX_LOAD = 0.7
_ROUNDING = 1e-5
_NOTHING = 2.0**-8
"""A cell is dropped when it has faded to this share of a new label."""


@step
def home(slots: Array, key: Key) -> int:
    return i64((key >> u64(32)) * u64(len(slots)) >> u64(32))


@step
def _place(slots: Array, key: Key) -> int:
    at = home(slots, key)
    while slots[at].key != key and slots[at].key != 0:
        at = at + 1 if at + 1 < len(slots) else 0
    return at


@step
def find(slots: Array, key: Key) -> Record:
    """The slot with this key, else the free slot where it belongs."""
    return slots[_place(slots, key)]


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
def _rank(count: float, step: float) -> float:
    return count + f32(5) * abs(step)


@step
def _write(cell: Record, column: int, count: float, step: float) -> None:
    cell.column, cell.count, cell.step = column, count, step


@step
def _precedes(cell: Record, column: int, rank: float) -> bool:
    own = _rank(cell.count, cell.step)
    return own > rank or (own == rank and cell.column < column)


@step
def _settle(row: Array, at: int, column: int, count: float, step: float) -> None:
    """Write the cell that was at `at` where it now belongs in its otherwise sorted row."""
    rank = _rank(count, step)
    while at > 0 and not _precedes(row[at - 1], column, rank):
        row[at] = row[at - 1]
        at -= 1
    while at + 1 < len(row) and _precedes(row[at + 1], column, rank):
        row[at] = row[at + 1]
        at += 1
    _write(row[at], column, count, step)


@step
def _size_for(length: int) -> int:
    """A row of size s has room for 2^s cells."""
    size = 0
    while 1 << size < length:
        size += 1
    return size


@step
def _move(state: State, slot: Record) -> None:
    """Give a full row twice the room, and leave its old place for the next row of that size."""
    meter, size = state.meter[0], _size_for(i64(slot.length) + 1)
    if meter.vacant[size]:
        meter.vacant[size] -= 1
        start = meter.vacancies[size, meter.vacant[size]]
    else:
        start = meter.cells
        meter.cells += 1 << size
    for i in range(slot.length):
        state.cells[start + i] = state.cells[slot.start + i]
    if size and meter.vacant[size - 1] < VACANCIES:
        meter.vacancies[size - 1, meter.vacant[size - 1]] = slot.start
        meter.vacant[size - 1] += 1
    slot.start, slot.size = start, size


@step
def add(state: State, key: Key, column: int, count: float, step: float) -> None:
    """Add to one cell and keep its row sorted. A cell that comes back to zero is removed."""
    slot = find(state.slots, key)
    if slot.key == 0:
        slot.key = key
        state.meter[0].features += 1
        _move(state, slot)
    at = 0
    for cell in row_of(state, slot):
        if cell.column == column:
            break
        at += 1
    if at == slot.length:
        if at == 1 << slot.size:
            _move(state, slot)
        _write(state.cells[slot.start + at], column, f32(0), f32(0))
        slot.length += 1
    row = row_of(state, slot)
    new_count, new_step = row[at].count + count, row[at].step + step
    if new_count < _ROUNDING * abs(count):
        new_count = f32(0)
    if abs(new_step) < _ROUNDING * abs(step):
        new_step = f32(0)
    slot.total = max(slot.total + (new_count - row[at].count), 0)
    _settle(row, at, column, new_count, new_step)
    if _rank(new_count, new_step) == 0:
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


def with_spare_cells(state: State) -> State:
    """Generous, because pages that are never touched take no memory, and each move briefly takes double."""
    used = int(state.meter[0]["cells"])
    wanted = 4 * used + MAX_FEATURES
    cells = np.zeros(wanted + _cells_for_a_label.py_func(wanted, len(state.columns)), CELL)  # type: ignore[attr-defined]
    cells[:used].view(np.uint8)[:] = state.cells[:used].view(np.uint8)
    return state._replace(cells=cells)


@kernel
def _copy_slots(old: Array, new: Array) -> None:
    for i in range(len(old)):
        if old[i].key:
            new[_place(new, old[i].key)] = old[i]


def rehashed(slots: Array, keys: int) -> Array:
    """The hash table, with room for half as many again as `keys`."""
    larger = np.zeros(int(1.5 * keys / MAX_LOAD), slots.dtype)
    _copy_slots(slots, larger)
    return larger


def enlarged(state: State) -> State:
    """With more of whatever `has_room` found short."""
    keys = int(state.meter[0]["features"]) + 2 * MAX_FEATURES
    if keys >= MAX_LOAD * len(state.slots):
        return state._replace(slots=rehashed(state.slots, keys))
    return with_spare_cells(state)


@kernel
def _scale_rows(state: State, factors: Array, cells: Array) -> None:
    features = end = 0
    for slot in state.slots:
        start, total = end, 0.0
        for cell in row_of(state, slot):
            column, count, step = i64(cell.column), cell.count * factors[cell.column], cell.step * f32(0.5)
            if _rank(count, step) > _NOTHING:
                _settle(cells[start : end + 1], end - start, column, count, step)
                end, total = end + 1, total + count
        slot.start, slot.length, slot.size, slot.total = start, end - start, _size_for(end - start), total
        if slot.length:
            features, end = features + 1, start + (1 << slot.size)
        else:
            slot.key = 0
    state.meter[0].features, state.meter[0].cells = features, end


def scaled(state: State, factors: Array) -> State:
    """The rows packed, with steps halved, counts times their column's factor, and faded cells dropped."""
    cells = np.zeros(len(state.cells), CELL)
    _scale_rows(state, factors, cells)
    state.meter["vacant"] = 0
    slots = rehashed(state.slots, int(state.meter[0]["features"]) + 2 * MAX_FEATURES)
    return state._replace(slots=slots, cells=cells)
