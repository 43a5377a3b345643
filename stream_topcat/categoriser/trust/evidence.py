"""The labels that tell how precise the model is: imports and audits, each beside the answer that came before
it.

Review labels all lie below the bar, so they say nothing about precision above it.
"""

import numpy as np

from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Records, Rows
from stream_topcat.model.labels import ledger
from stream_topcat.model.labels.layout import AUDITED
from stream_topcat.model.labels.sources import IMPORT, IS_EVIDENCE
from stream_topcat.model.topcat import TopCat
from stream_topcat.records import Status

CHECK = np.dtype(
    [
        ("row", "i4"),
        ("store", "i4"),
        ("category", "i4"),  # that the model had answered
        ("confidence", "f4"),
        ("strangeness", "f4"),
        ("right", "?"),
        ("knew_store_category", "?"),
        ("was_auto", "?"),  # whether an audit checked a published `auto` answer
    ]
)
type Checks = Records

_EDITOR, _AUTO = AUDITED.index(Status.EDITOR), AUDITED.index(Status.AUTO)


class Evidence:
    """Call `refresh` before reading it."""

    def __init__(self, model: TopCat) -> None:
        self._model, self._book = model, model.book
        self.imports: Checks = np.zeros(0, CHECK)
        """The later half, in the order of teaching. The earlier half met a younger model."""
        self.audits: Checks = np.zeros(0, CHECK)
        """Of the model's answers, oldest first."""
        self.rule_audits: Rows = np.zeros(0, np.int64)
        self._audit_rows: Rows = np.zeros(0, np.int64)
        self._read, self._imports_seen, self._audits_seen = 0, (0, 0), (0, 0, 0, 0)

    def refresh(self) -> bool:
        """Returns whether anything has changed."""
        labels, sources = self._book.labels, self._book.labels["source"][self._read :]
        new = np.flatnonzero(IS_EVIDENCE[sources] & (sources != IMPORT)) + self._read
        self._audit_rows, self._read = np.append(self._audit_rows, new), len(labels)
        stores = self._book.ledger.stores[: self._book.head["stores"]]
        imports = int(stores["standing_imports"].sum()), self._model.retractions
        audits = (
            *imports,
            len(self._audit_rows),
            self._model.taxonomy.revision if len(self._audit_rows) else 0,
        )
        if imports != self._imports_seen:
            rows = np.flatnonzero((labels["source"] == IMPORT) & (labels["confidence"] > 0))
            rows = rows[labels["sampled"][rows] & ~labels["retracted"][rows]]
            rows = rows[np.argsort(labels["turn"][rows], kind="stable")][-p.SAMPLE_IMPORTS :]
            self.imports = self._checks(later_half(rows))
        if changed := audits != self._audits_seen:
            rows = self._audit_rows[~labels["retracted"][self._audit_rows]]
            of_rules = self._book.ledger.entries["audited_status"][rows] == _EDITOR
            self.audits, self.rule_audits = self._audits(rows[~of_rules]), rows[of_rules]
        self._imports_seen, self._audits_seen = imports, audits
        return changed

    def precision(self) -> tuple[int, int]:
        """How many of the latest audits checked an `auto` answer, and how many found it right.

        Extra audits go where the doubt is, so once there are enough at the base rate, only those count.
        """
        audits, lots = (audits := self.audits[self.audits["was_auto"]]), np.empty(len(audits), np.float32)
        ledger.draw_lots(self._book.ledger.texts.take(audits["row"]), lots)
        fair = audits[lots < p.BASE_AUDIT_RATE]
        right = (fair if len(fair) >= p.ENOUGH_BASE_AUDITS else audits)["right"][-p.SAMPLE_AUDITS :]
        return len(right), int(right.sum())

    def _checks(self, rows: Rows) -> Checks:
        labels, checks = self._book.labels[rows], np.zeros(len(rows), CHECK)
        for name in ("store", "confidence", "strangeness", "right", "knew_store_category"):
            checks[name] = labels[name]
        checks["row"], checks["category"] = rows, labels["said"]
        return checks

    def _audits(self, rows: Rows) -> Checks:
        """A published `auto` answer is judged as it was published. Any other may be long out of date."""
        checks, entries, labels = self._checks(rows), self._book.ledger.entries[rows], self._book.labels[rows]
        checks["was_auto"], unanswered = entries["audited_status"] == _AUTO, checks["confidence"] == 0
        published = checks["was_auto"] | unanswered
        checks["strangeness"][published] = -np.inf
        checks["confidence"][published] = entries["audited_confidence"][published]
        checks["right"][published] = labels["audit_passed"][published]
        checks["category"][published] = labels["audited_category"][published]
        checks["category"] = np.append(self._model.tree.successors, -1)[checks["category"]]
        return checks[checks["confidence"] > 0]


def later_half[T: np.ndarray](items: T, others: int = 0) -> T:
    """Of these and so many `others` before them, but never fewer than FEW_IMPORTS."""
    return items[max(len(items) - max((len(items) + others) // 2, p.FEW_IMPORTS), 0) :]  # type: ignore[return-value]


def fair_sample(imports: Checks, audits: Checks) -> Checks:
    """The latest audits, and as many of the imports as these have not yet replaced, most confident first."""
    audits = later_half(audits, 2 * len(imports))[-p.SAMPLE_AUDITS :]
    wanted = int(len(imports) * (1 - len(audits) / p.SAMPLE_AUDITS))
    return by_confidence(np.append(imports[len(imports) - wanted :], audits))


def by_confidence(checks: Checks) -> Checks:
    return checks[np.argsort(-checks["confidence"], kind="stable")]
