"""The count tables: one hash table of slots, each pointing at its feature's row of cells.

A row is sorted with its weightiest cell first, so that reading the head of a long row finds what matters. A
full row moves to a place with more room.

Most features have been seen with one label only. Those of one label have equal rows, so they share one, and
each copies it only when it must change.
"""

import numpy as np

from stream_topcat.jit import inlined, kernel, prefetch, subroutine, uncompiled
from stream_topcat.model.arithmetic import MAX_LOAD, Floats, Key, Record, f32, find, hash_table, home, i64
from stream_topcat.model.counts.layout import CELL, ROOM, SHARED, VACANCIES, Cells, Counts
from stream_topcat.model.features.extraction import MAX_FEATURES, Features
from stream_topcat.model.parameters import FADED, STEP_RANK

type SharedRow = tuple[int, int, float]
"""Its start, length and total."""

_ROUNDING = 1e-5
_CACHE_LINES = (0, 5, 10, 15)
"""A cell in each of a row's first lines of the processor's cache."""
_LONGEST_ROW = 2**16 - 1


@subroutine
def look_up(counts: Counts, features: Features) -> None:
    """Point each feature at its row, which is empty if the feature is unknown."""
    for feature in features:
        prefetch(counts.slots, home(counts.slots, feature.key))
    for feature in features:
        slot = find(counts.slots, feature.key)
        feature.start, feature.length, feature.total = slot.start, slot.length, slot.total
        for ahead in _CACHE_LINES:
            prefetch(counts.cells, slot.start + min(slot.length, ahead))


@inlined
def row_of(counts: Counts, feature: Record) -> Cells:
    return counts.cells[feature.start : feature.start + feature.length]


@subroutine
def _rank(count: float, step: float) -> float:
    return count + f32(STEP_RANK) * abs(step)


@subroutine
def _write(cell: Record, column: int, count: float, step: float) -> None:
    cell.column, cell.count, cell.step = column, count, step


@subroutine
def _precedes(cell: Record, column: int, rank: float) -> bool:
    own = _rank(cell.count, cell.step)
    return own > rank or (own == rank and cell.column < column)


@subroutine
def _settle(row: Cells, at: int, column: int, count: float, step: float) -> None:
    """Write the cell that was at `at` where it now belongs in its otherwise sorted row."""
    rank = _rank(count, step)
    while at > 0 and not _precedes(row[at - 1], column, rank):
        row[at] = row[at - 1]
        at -= 1
    while at + 1 < len(row) and _precedes(row[at + 1], column, rank):
        row[at] = row[at + 1]
        at += 1
    _write(row[at], column, count, step)


@subroutine
def _size_for(length: int) -> int:
    size = 0
    while ROOM[size] < length:
        size += 1
    return size


@subroutine
def _vacate(totals: Record, slot: Record) -> None:
    if slot.size != SHARED and totals.vacant[slot.size] < VACANCIES:
        totals.vacancies[slot.size, totals.vacant[slot.size]] = slot.start
        totals.vacant[slot.size] += 1


@subroutine
def _move(counts: Counts, slot: Record, cells: int) -> None:
    """Give a row a place of its own with room for so many cells, and leave its old one for the next row."""
    totals, size = counts.totals[0], _size_for(cells)
    if totals.vacant[size]:
        totals.vacant[size] -= 1
        start = totals.vacancies[size, totals.vacant[size]]
    else:
        start = totals.cells
        totals.cells += ROOM[size]
    for i in range(slot.length):
        counts.cells[start + i] = counts.cells[slot.start + i]
    _vacate(totals, slot)
    slot.start, slot.size = start, size


@subroutine
def _slot_for(counts: Counts, key: Key) -> Record:
    slot = find(counts.slots, key)
    if slot.key == 0:
        slot.key, slot.size = key, SHARED
        counts.totals[0].features += 1
    return slot


@subroutine
def for_sharing(counts: Counts, key: Key) -> SharedRow:
    """From now on these cells are never changed."""
    slot = find(counts.slots, key)
    slot.size = SHARED
    return i64(slot.start), i64(slot.length), slot.total


@subroutine
def share(counts: Counts, key: Key, row: SharedRow) -> None:
    """Give it to a feature that has no cells."""
    slot = _slot_for(counts, key)
    _vacate(counts.totals[0], slot)
    slot.start, slot.length, slot.total = row
    slot.size = SHARED


@subroutine
def add(counts: Counts, key: Key, column: int, count: float, step: float) -> None:
    """Add to one cell and keep its row sorted. A cell that comes back to zero is removed."""
    slot = _slot_for(counts, key)
    if slot.size == SHARED:
        _move(counts, slot, i64(slot.length))
    at = 0
    for cell in row_of(counts, slot):
        if cell.column == column:
            break
        at += 1
    if at == _LONGEST_ROW:
        return
    if at == slot.length:
        if at == ROOM[slot.size]:
            _move(counts, slot, at + 1)
        _write(counts.cells[slot.start + at], column, f32(0), f32(0))
        slot.length += 1
    row = row_of(counts, slot)
    new_count, new_step = row[at].count + count, row[at].step + step
    if new_count < _ROUNDING * abs(count):
        new_count = f32(0)
    if abs(new_step) < _ROUNDING * abs(step):
        new_step = f32(0)
    slot.total = max(slot.total + (new_count - row[at].count), 0)
    _settle(row, at, column, new_count, new_step)
    if _rank(new_count, new_step) == 0:
        slot.length -= 1


@subroutine
def _cells_for_a_label(cells: int, columns: int) -> int:
    """More than one label can take, even if every row that it touches has to move."""
    return 4 * min(MAX_FEATURES * columns, cells + 4 * MAX_FEATURES)


@subroutine
def has_room(counts: Counts) -> bool:
    totals = counts.totals[0]
    cells = totals.cells + _cells_for_a_label(totals.cells, len(counts.columns))
    return totals.features + 2 * MAX_FEATURES < MAX_LOAD * len(counts.slots) and cells <= len(counts.cells)


def _spare_cells(counts: Counts, used: int) -> Cells:
    """Generous, because pages that are never touched take no memory, and each move briefly takes double."""
    wanted = 4 * used + MAX_FEATURES
    return np.zeros(wanted + uncompiled(_cells_for_a_label)(wanted, len(counts.columns)), CELL)


def with_spare_cells(counts: Counts) -> Counts:
    cells = _spare_cells(counts, used := int(counts.totals[0]["cells"]))
    cells[:used].view(np.uint8)[:] = counts.cells[:used].view(np.uint8)
    return counts._replace(cells=cells)


def enlarged(counts: Counts) -> Counts:
    """With more of whatever `has_room` found short."""
    keys = int(counts.totals[0]["features"]) + 2 * MAX_FEATURES
    if keys >= MAX_LOAD * len(counts.slots):
        return counts._replace(slots=hash_table(counts.slots, keys))
    return with_spare_cells(counts)


@kernel
def _scale_rows(counts: Counts, factors: Floats, cells: Cells) -> None:
    features = end = 0
    for slot in counts.slots:
        start, total = end, 0.0
        for cell in row_of(counts, slot):
            column, count, step = i64(cell.column), cell.count * factors[cell.column], cell.step * f32(0.5)
            if _rank(count, step) > FADED:
                _settle(cells[start : end + 1], end - start, column, count, step)
                end, total = end + 1, total + count
        slot.start, slot.length, slot.size, slot.total = start, end - start, _size_for(end - start), total
        if slot.length:
            features, end = features + 1, start + ROOM[slot.size]
        else:
            slot.key = 0
    counts.totals[0].features, counts.totals[0].cells = features, end


def scaled(counts: Counts, factors: Floats) -> Counts:
    """The rows packed, with steps halved, counts times their column's factor, and faded cells dropped."""
    cells = _spare_cells(counts, int(counts.slots["length"].sum()))  # it shares no rows
    _scale_rows(counts, factors, cells)
    counts.totals["vacant"] = 0
    slots = hash_table(counts.slots, int(counts.totals[0]["features"]) + 2 * MAX_FEATURES)
    return counts._replace(slots=slots, cells=cells)
