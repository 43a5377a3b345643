"""Every label ever given, with its text, so that each can be found, replaced and taken back.

Labels that share an offer, a title or a category are chained, newest first. Editors' and imported labels
have separate chains, so the one that stands is found at once however many there are.
"""

from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OFFER_ID, STORE, TEXT_FIELDS, TITLE, OfferColumns
from stream_topcat.jit import kernel, step
from stream_topcat.model.features import text_of
from stream_topcat.model.machine import Array, Key, i64, mix, mix_all, u64
from stream_topcat.model.state import RIVALS
from stream_topcat.model.tables import find
from stream_topcat.records import Source, Status, Verdict

SOURCES, VERDICTS = tuple(Source), tuple(Verdict)
IMPORT, EDITOR, AUDIT = (SOURCES.index(s) for s in (Source.IMPORT, Source.EDITOR, Source.AUDIT))
AUDITED = (None, *Status)
LABEL_ID = TEXT_FIELDS
"""The ledger's texts have one more field than an offer."""

LABEL = np.dtype(
    [
        ("time", "i8"),
        (
            "category",
            "i4",
        ),  # as given, whatever was merged or split since; -1 unless the verdict is a category
        ("column", "i4"),  # where it is counted
        ("editor", "i4"),
        ("earlier", "i4", (3,)),  # the next row of each chain, or -1
        ("weight", "f4"),
        ("rivals", "i4", (RIVALS,)),
        ("steps", "f4", (RIVALS,)),
        ("confidence", "f4"),  # of the model's answer before the label; 0 if there was none
        ("overturned", "i4"),  # the likeliest other column at that time
        ("right", "?"),
        ("source", "u1"),
        ("verdict", "u1"),
        ("audited", "u1"),  # the status of the answer that an audit checked, as an index of AUDITED
        ("counted", "?"),
        ("repeats_title", "?"),
        ("retracted", "?"),
        ("lapsed", "?"),  # its category has been split or retired since
    ],
    align=True,
)
SAME_OFFER, SAME_TITLE, SAME_CATEGORY = range(3)

LINK = np.dtype([("key", "u8"), ("row", "i4")])
LINKS_PER_LABEL = 4


class Ledger(NamedTuple):
    labels: Array
    texts: OfferColumns
    links: Array
    """A hash table from label ids and chains' keys to the newest row."""


def new_ledger() -> Ledger:
    texts = OfferColumns(np.zeros(1, np.uint8), np.zeros((1, TEXT_FIELDS + 1, 2), np.int64), np.zeros(1))
    return Ledger(np.zeros(1, LABEL), texts, np.zeros(8, LINK))


@step
def _keys(offers: OfferColumns, offer: int) -> tuple[Key, Key]:
    """Of the offer under its title, and of its store and title."""
    title = mix_all(mix_all(u64(1), text_of(offers, offer, STORE)), text_of(offers, offer, TITLE))
    return mix_all(title, text_of(offers, offer, OFFER_ID)), title


@step
def _newest(ledger: Ledger, key: Key, chain: int) -> int:
    """The chain's newest row that is not retracted, or -1."""
    link = find(ledger.links, key)
    row = i64(link.row if link.key else -1)
    while row >= 0 and ledger.labels[row].retracted:
        row = ledger.labels[row].earlier[chain]
    return row


@step
def _push(ledger: Ledger, key: Key, row: int) -> int:
    link = find(ledger.links, key)
    earlier = link.row if link.key else -1
    link.key, link.row = key, row
    return earlier


@step
def _stands_alone(ledger: Ledger, row: int) -> bool:
    """Imports with no offer id may be of different offers, so none replaces another."""
    return ledger.labels[row].source == IMPORT and len(text_of(ledger.texts, row, OFFER_ID)) == 0


@step
def enter(ledger: Ledger, row: int) -> None:
    """Make a new row findable."""
    label = ledger.labels[row]
    own, title = _keys(ledger.texts, row)
    imported = i64(label.source == IMPORT)
    _push(ledger, mix_all(u64(2), text_of(ledger.texts, row, LABEL_ID)), row)
    if not _stands_alone(ledger, row):
        label.earlier[SAME_OFFER] = _push(ledger, mix(own, imported), row)
    label.earlier[SAME_TITLE] = _push(ledger, mix(title, imported), row)
    label.earlier[SAME_CATEGORY] = _push(ledger, mix(u64(3), i64(label.category)), row)


@step
def in_force(ledger: Ledger, row: int) -> int:
    """Of the labels for the same offer and title as this row, the one to count, or -1."""
    if _stands_alone(ledger, row):
        return -1 if ledger.labels[row].retracted else row
    own = _keys(ledger.texts, row)[0]
    editors = _newest(ledger, mix(own, i64(0)), i64(SAME_OFFER))
    return editors if editors >= 0 else _newest(ledger, mix(own, i64(1)), i64(SAME_OFFER))


@kernel
def find_decisions(ledger: Ledger, offers: OfferColumns, rows: Array) -> None:
    """An editor's label before an import, and the offer's own before one of the same store and title.

    A lapsed label still hides older ones, which it had overruled.
    """
    for offer in range(len(rows)):
        keys, hidden_before, rows[offer] = _keys(offers, offer), -1, -1
        for rank in range(4):
            row = _newest(ledger, mix(keys[rank % 2], rank // 2), rank % 2)
            if row > hidden_before:
                if not ledger.labels[row].lapsed:
                    rows[offer] = row
                    break
                hidden_before = row


@kernel
def find_ids(links: Array, data: Array, spans: Array, rows: Array) -> None:
    for i in range(len(rows)):
        link = find(links, mix_all(u64(2), data[spans[i, 0] : spans[i, 1]]))
        rows[i] = link.row if link.key else -1


@kernel
def rows_of_category(ledger: Ledger, category: int, rows: Array) -> None:
    """Fill `rows` from its end with the category's counted labels."""
    row, n = _newest(ledger, mix(u64(3), category), i64(SAME_CATEGORY)), len(rows)
    while row >= 0 and n:
        if ledger.labels[row].counted:
            n -= 1
            rows[n] = row
        row = ledger.labels[row].earlier[SAME_CATEGORY]
