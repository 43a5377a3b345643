"""The lasting part of a model file: every label, what became of it, and the taxonomy with its splits."""

from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.storage.archive import Arrays, Header, ReadArray, laid_out
from stream_topcat.columns import OfferColumns
from stream_topcat.model.arithmetic import Integers, Records
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.labels.layout import ENTRY
from stream_topcat.model.splits.families import Family
from stream_topcat.model.topcat import TopCat
from stream_topcat.taxonomy import Taxonomy

FATE = np.dtype(
    [
        ("category", "<i4"),
        ("audited_category", "<i4"),
        ("lapsed", "<i4"),
        ("share", "<f4"),
        ("audit_passed", "?"),
        ("retracted", "?"),
    ]
)
"""What the entries around a label made of it, as the ledger's fields of the same names."""
LINEAGE = np.dtype([("host", "<i4"), ("endings", "<i4")])
"""The same for a category."""


def dump(model: TopCat) -> tuple[Header, Arrays]:
    book, texts = model.book, model.book.ledger.texts
    header = {"taxonomy": model.taxonomy.dump(), "families": model.tree.families, "names": book.names}
    return header | {"action_sizes": book.action_sizes}, {
        "entries": book.ledger.entries[: book.rows],
        "data": texts.data[: book.text_bytes],
        "spans": texts.spans[: book.rows],
        "prices": texts.prices[: book.rows],
        "fates": _fields(book.labels, FATE),
        "lineages": _fields(book.ledger.categories[: len(model.taxonomy.categories)], LINEAGE),
    }


def size(model: TopCat) -> int:
    """The bytes that the entries take in memory."""
    ledger = model.book.ledger
    return model.book.text_bytes + sum(
        a[: model.book.rows].nbytes for a in (ledger.entries, *ledger.texts[1:])
    )


def _fields(records: Records, dtype: np.dtype) -> Records:
    return records[list(dtype.names or ())].astype(dtype)


class Stored(NamedTuple):
    taxonomy: Taxonomy
    families: list[Family]
    names: list[str]
    action_sizes: dict[str, int]
    entries: Records
    texts: OfferColumns
    fates: Records
    lineages: Records

    @classmethod
    def read(cls, header: Header, array: ReadArray) -> Stored:
        return cls(
            Taxonomy.restore(header["taxonomy"]),
            [Family(*family) for family in header["families"]],
            header["names"],
            header["action_sizes"],
            laid_out(array("entries"), ENTRY),
            OfferColumns(*map(array, OfferColumns._fields)),
            laid_out(array("fates"), FATE),
            laid_out(array("lineages"), LINEAGE),
        )

    def with_cache(self, trainer: Trainer) -> TopCat:
        return TopCat(trainer, self.taxonomy, self.families)

    def learned_by(self, trainer: Trainer) -> TopCat:
        """Teach an empty trainer. Each category is counted from the start where it is counted now."""
        book, retracted = trainer.book, np.flatnonzero(self.fates["retracted"])
        book.adopt(self.names, self.action_sizes)
        model = TopCat(trainer, self.taxonomy, self.families)
        _fill(book.ledger.categories[: len(self.lineages)], self.lineages)
        trainer.counts.columns["open"] = True  # those that have ended were open when they got their labels
        new = book.append_entries(self.entries, self.texts)
        _fill(new, self.fates)
        new["retracted"] = False
        trainer.enter(len(self.entries))
        trainer.retract(retracted)
        model.tree.close_ended()
        return model


def _fill(records: Records, fields: Integers) -> None:
    for name in fields.dtype.names or ():
        records[name] = fields[name]
