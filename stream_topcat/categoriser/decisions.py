"""The first stage: the label that stands for an offer. It folds labels and changes of the taxonomy."""

import numpy as np

from stream_topcat.categoriser.sheet import SUGGESTIONS, Sheet, settle
from stream_topcat.categoriser.stage import APPLIED, Applied, Reach, Stage
from stream_topcat.columns import OfferColumns
from stream_topcat.jit import hot_kernel
from stream_topcat.model.arithmetic import Integers, Rows, i64
from stream_topcat.model.labels.layout import LABEL_ID, VERDICTS, Ledger
from stream_topcat.model.labels.ledger import linked, lot_of, offer_key, standing_label, store_key, title_key
from stream_topcat.model.labels.sources import SOURCES
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import Decision, Label, Outcome, Retraction, Source, TaxonomyChange

_FEW_LABELS, _MOST_LOOKUPS = 100, 5_000


class Decisions(Stage):
    kinds = (TaxonomyChange,)
    """Labels too, which the categoriser hands to the model in runs."""

    def __init__(self, model: TopCat) -> None:
        self._model, self._book = model, model.book

    def apply(self, entry: TaxonomyChange, action: str) -> Outcome:
        self._model.tree.apply(entry)
        return APPLIED

    def knows(self, id_: str) -> bool:
        return self._rows_named(Retraction(id_)) is not None

    def retract(self, retraction: Retraction) -> Outcome | None:
        if (rows := self._rows_named(retraction)) is None:
            return None
        rows = rows[~self._book.labels["retracted"][rows]]
        if len(rows):
            self._model.retract(rows)
        return Outcome(len(rows) > 0, retracted=tuple(self._book.read(rows)))

    def reach(self, applied: Applied) -> Reach:
        """Looking up every title of a large import would cost more than checking every offer."""
        labels = [entry for entry, _ in applied if isinstance(entry, Label)]
        labels += [label for _, outcome in applied for label in outcome.retracted]
        few = len(labels) <= _FEW_LABELS
        chosen = [label.offer for label in labels if few or label.source is not Source.IMPORT][:_MOST_LOOKUPS]
        return Reach(chosen, super().reach(applied).anywhere or len(chosen) < len(labels))

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        _decide(self._book.ledger, self._model.tree.successors, offers, sheet)

    def decision(self, row: int) -> Decision:
        entry, number, id_, path = (
            self._book.ledger.entries[row],
            self._book.labels["category"][row],
            None,
            None,
        )
        if number >= 0:
            id_, path = self._model.taxonomy.categories[self._model.tree.successors[number]][:2]
        return Decision(
            self._book.text(row, LABEL_ID), id_, path, VERDICTS[entry["verdict"]], SOURCES[entry["source"]]
        )

    def _rows_named(self, retraction: Retraction) -> Rows | None:
        book, entries = self._book, self._book.ledger.entries[: self._book.rows]
        if retraction.label_id and (rows := book.find([retraction.label_id]))[0] >= 0:
            return rows
        field, name = (
            ("action", retraction.label_id) if retraction.label_id else ("editor", retraction.of_editor)
        )
        if (
            not name
            or name not in book.numbers
            or not len(rows := np.flatnonzero(entries[field] == book.numbers[name]))
        ):
            return None
        if retraction.label_id:
            return rows
        since = -np.inf if retraction.since is None else retraction.since
        until = np.inf if retraction.until is None else retraction.until
        return rows[(since <= entries["time"][rows]) & (entries["time"][rows] < until)]


@hot_kernel
def _decide(ledger: Ledger, successors: Integers, offers: OfferColumns, sheet: Sheet) -> None:
    """Start each row of a zeroed sheet, and settle those for which a label stands."""
    for offer in range(len(sheet)):
        row = sheet[offer]
        row.store_key, row.title_key = store_key(offers, offer), title_key(offers, offer, ledger.cases)
        row.own_key, row.lot = offer_key(offers, offer, row.title_key), lot_of(offers, offer)
        row.store, row.label, row.rule, row.stays_auto = linked(ledger.links, row.store_key), -1, -1, np.inf
        for place in range(SUGGESTIONS):
            row.categories[place] = -1
        found, row.own = (
            standing_label(ledger, offers, offer, row.title_key) if row.store >= 0 else (-1, False)
        )
        if found >= 0:
            label = ledger.labels[found]
            if label.lapsed:
                row.lapsed = max(label.lapsed, 0)
            else:
                category = successors[label.category] if label.category >= 0 else -1
                settle(row, i64(category), i64(ledger.entries[found].verdict), found, i64(-1))
