"""From `Label` records to ledger rows and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_topcat.columns import BRAND, OFFER_ID, STORE, STORE_CATEGORY, TITLE, OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.model.ledger import AUDITED, LABEL, LABEL_ID, SOURCES, VERDICTS
from stream_topcat.model.memory import Memory
from stream_topcat.model.tree import Tree
from stream_topcat.records import (
    MAX_FIELD_CHARS,
    Label,
    Offer,
    Outcome,
    Source,
    Verdict,
    check_offer,
    label_id,
)

_APPLIED, _REPEAT = Outcome(True), Outcome(False)
_FULL_WEIGHT_LABELS = 20
"""The k-th label of a bulk action weighs this over k, at most 1, so that it cannot swamp the tables."""
_ACTIONS_KEPT = 1_000
_GIVEN = ("time", "category", "editor", "weight", "source", "verdict", "audited", "confidence", "right")


def check_label(label: Label) -> None:
    if not label.offer.title.strip():
        raise Refused("the title is empty")
    check_offer(label.offer)
    if max(len(label.id), len(label.editor), len(label.action)) > MAX_FIELD_CHARS:
        raise Refused(f"a label's id, editor and action are limited to {MAX_FIELD_CHARS:,} characters")
    if not -(2**63) <= label.time < 2**63:
        raise Refused("the label's time is not in milliseconds since 1970")


@dataclass
class Intake:
    editors: dict[str, int] = field(default_factory=dict)
    actions: dict[str, int] = field(default_factory=dict)
    """The size so far of the latest bulk actions."""

    def learn(self, tree: Tree, labels: Sequence[Label]) -> list[Outcome]:
        ids = [label_id(label) for label in labels]
        outcomes, accepted, rows = [], dict[str, Offer](), []
        for label, id_, known in zip(labels, ids, tree.memory.find(ids).tolist(), strict=True):
            if known >= 0 or id_ in accepted:
                outcomes.append(_REPEAT)
                continue
            try:
                rows.append(self._row(tree, label))
            except Refused as refusal:
                outcomes.append(Outcome(False, str(refusal)))
            else:
                accepted[id_] = label.offer
                outcomes.append(_APPLIED)
        if rows:
            tree.mirror()
            entries = np.zeros(len(rows), LABEL)
            entries[list(_GIVEN)] = np.array(rows, [(name, LABEL[name]) for name in _GIVEN])
            entries["column"] = entries["rivals"] = entries["overturned"] = -1
            tree.memory.learn(entries, OfferColumns.of(list(accepted.values()), extra=accepted))
        return outcomes

    def labels(self, tree: Tree, rows: Sequence[int]) -> list[Label]:
        """The records of these ledger rows, less what the model has no use for."""
        editors = list(self.editors)
        return [_label(tree, row, editors) for row in rows]

    def _row(self, tree: Tree, label: Label) -> tuple[float, ...]:
        check_label(label)
        category = tree.taxonomy.admit(label.category).number if label.verdict == Verdict.CATEGORY else -1
        audit: tuple[float, ...] = 0, 0.0, False
        if label.source == Source.AUDIT and (answer := label.audited) and 0 <= answer.confidence <= 1:
            said = tree.taxonomy.find(answer.category or "")
            audit = AUDITED.index(answer.status), answer.confidence, bool(said and said.number == category)
        editor = self.editors.setdefault(label.editor, len(self.editors))
        codes = SOURCES.index(label.source), VERDICTS.index(label.verdict)
        return label.time, category, editor, self._weight(label), *codes, *audit

    def _weight(self, label: Label) -> float:
        if not label.action or label.source == Source.IMPORT:
            return 1.0
        size = self.actions[label.action] = self.actions.pop(label.action, 0) + 1
        if len(self.actions) > _ACTIONS_KEPT:
            del self.actions[next(iter(self.actions))]
        return min(1.0, _FULL_WEIGHT_LABELS / size)


def _offer(memory: Memory, row: int) -> Offer:
    price = float(memory.ledger.texts.prices[row])
    title, *rest = (memory.text(row, part) for part in (TITLE, STORE, OFFER_ID, BRAND, STORE_CATEGORY))
    return Offer(title, None if math.isnan(price) else price, *rest)  # type: ignore[arg-type]


def _label(tree: Tree, row: int, editors: list[str]) -> Label:
    entry = tree.memory.labels[row]
    return Label(
        _offer(tree.memory, row),
        category=tree.taxonomy.categories[entry["category"]].id if entry["category"] >= 0 else "",
        editor=editors[entry["editor"]],
        source=SOURCES[entry["source"]],
        time=int(entry["time"]),
        id=tree.memory.text(row, LABEL_ID),
        verdict=VERDICTS[entry["verdict"]],
    )
