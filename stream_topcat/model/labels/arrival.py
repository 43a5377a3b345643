"""What a label changes in the ledger when it arrives or is retracted. The count tables follow later."""

from stream_topcat.clock import DAY_MS
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Record, Rows, i64
from stream_topcat.model.features import tables as t
from stream_topcat.model.labels.layout import Ledger
from stream_topcat.model.labels.ledger import (
    in_force,
    link,
    linked,
    push,
    store_category_key,
    store_key,
    title_key,
)
from stream_topcat.model.labels.order import note_import
from stream_topcat.model.labels.sources import IMPORT, TEACHES

_EARLIEST, _LATEST = 10**11, 10**13
"""1973 and 2286. Outside them a time is missing, or is in seconds or microseconds."""


@subroutine
def _advance_clock(head: Record, time: int) -> None:
    """Move the clock to a label's time. A label's forward weight is 2^(time / half-life): see `decay`.

    A time far from the clock is ignored. When many in a row are, the clock joins them and nothing decays.
    """
    if not _EARLIEST < time < _LATEST:
        return
    if abs(time - head.time) > p.NEAR_DAYS * DAY_MS:
        head.strays += 1
        if head.time == 0 or head.strays >= p.STRAYS_TO_FOLLOW:
            head.time, head.strays = time, 0
        return
    head.strays = 0
    if time > head.time:
        head.weight *= 2.0 ** min(min(time - head.time, DAY_MS) / head.half_life_ms, p.MOST_HALF_LIVES)
        head.time = time


@subroutine
def agrees_with_others(store: Record) -> bool:
    """Whether the store has been seen to mean by its categories what other stores mean."""
    trials = store.agreements + store.disagreements
    return store.agreements >= max(p.LEAST_AGREEMENTS, p.AGREEING_SHARE * trials)


@subroutine
def hidden_tables(store: int, store_labels: int, agrees: bool) -> int:
    """The mask of what says nothing about an offer of the store with this number."""
    return (
        i64(store_labels < (p.EARLY_STORE_LABELS if store < p.EARLY_STORES else 1)) << t.STORE
        | i64(not agrees) << t.OTHER_STORES_CATEGORY
    )


@subroutine
def _put_in_force(ledger: Ledger, row: int, now: bool) -> None:
    if row < 0 or ledger.labels[row].category < 0 or ledger.labels[row].in_force == now:
        return
    label, change = ledger.labels[row], 1 if now else -1
    label.in_force = now
    ledger.categories[label.category].labels += change
    ledger.categories[label.column].changes += 1
    ledger.stores[label.store].labels += change


@subroutine
def _mention(ledger: Ledger, label: Record, change: int) -> None:
    store = ledger.stores[label.store]
    store.standing_imports += change * (label.source == IMPORT)
    store.agreements += change * (label.agreement > 0)
    store.disagreements += change * (label.agreement < 0)
    if label.category >= 0:
        ledger.categories[label.category].mentions += change


@subroutine
def _note_store(ledger: Ledger, row: int) -> None:
    label, key = ledger.labels[row], store_key(ledger.texts, row)
    label.store = linked(ledger.links, key)
    if label.store < 0:
        label.store = ledger.head[0].stores
        ledger.head[0].stores += 1
        ledger.stores[label.store].first_row = row
        push(ledger, key, i64(label.store))
    store = ledger.stores[label.store]
    label.store_labels, label.store_agreed = min(store.labels, 255), agrees_with_others(store)
    key = store_category_key(ledger, row)
    if key and label.category >= 0 and TEACHES[label.source]:
        before = push(ledger, key, row)
        if before >= 0 and ledger.labels[before].store != label.store:
            label.agreement = 1 if ledger.labels[before].category == label.category else -1


@subroutine
def _note_column(ledger: Ledger, row: int) -> None:
    column = ledger.categories[ledger.labels[row].column]
    column.newest_weight = ledger.head[0].weight
    if column.founders == 0:
        column.first_row = row
    if column.founders < p.FOUNDERS:
        column.founded_row = row
        column.founders += 1


@kernel
def enter(ledger: Ledger, row: int, stop: int) -> int:
    """Enter new rows, up to `stop` or until the weights must be halved. Returns the next row."""
    head = ledger.head[0]
    while row < stop and head.weight < 2:
        label, title = ledger.labels[row], title_key(ledger.texts, row, ledger.cases)
        if TEACHES[label.source]:
            _advance_clock(head, ledger.entries[row].time)
        label.clock, label.weight = head.weight, head.weight * label.share
        label.column = ledger.categories[label.category].host if label.category >= 0 else -1
        _note_store(ledger, row)
        _mention(ledger, label, i64(1))
        before = in_force(ledger, row, title)
        link(ledger, row, title)
        if in_force(ledger, row, title) == row:
            label.replaced = (
                before if before != row and before >= 0 and ledger.labels[before].in_force else -1
            )
            _put_in_force(ledger, i64(label.replaced), False)
            _put_in_force(ledger, row, True)
            label.arrived_in_force = label.in_force
        if label.category >= 0 and TEACHES[label.source]:
            _note_column(ledger, row)
            if label.source == IMPORT:
                note_import(ledger, row)
        row += 1
    return row


@kernel
def retract(ledger: Ledger, rows: Rows, restored: Rows) -> None:
    """Take labels back. `restored` gets the row that is then in force for each one's offer, or -1."""
    for row in rows:
        ledger.labels[row].retracted = True
        _mention(ledger, ledger.labels[row], i64(-1))
        _put_in_force(ledger, row, False)
    for i, row in enumerate(rows):
        restored[i] = in_force(ledger, row, title_key(ledger.texts, row, ledger.cases))
        _put_in_force(ledger, restored[i], True)
