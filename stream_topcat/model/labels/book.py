"""From `Label` records to rows of the ledger, and back."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_topcat.clock import DAY_MS
from stream_topcat.columns import STORE, OfferColumns, check_text_bytes, pack
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import MAX_LOAD, Integers, Keys, Records, Rows, grown, hash_table
from stream_topcat.model.features.text import case_table
from stream_topcat.model.labels import arrival, layout
from stream_topcat.model.labels import ledger as chains
from stream_topcat.model.labels.layout import AUDITED, LABEL_ID, VERDICTS, Labels, Ledger
from stream_topcat.model.labels.sources import SOURCES
from stream_topcat.records import Audited, Label, Offer, Source, Status, Verdict
from stream_topcat.taxonomy import Taxonomy

_ACTIONS_KEPT = 1_000
_RULED_NO_PRODUCT = Verdict.NOT_A_PRODUCT, Status.EDITOR
_NOTHING_AUDITED = 0, 0.0, 0
_SOURCE_CODES = {source: code for code, source in enumerate(SOURCES)}


def offer_hashes(offers: OfferColumns) -> tuple[Keys, Keys, Keys]:
    """For each offer, hashes of its store and title as labels compare them, of those and its id, and of its
    store.
    """
    titles, owns, stores = np.empty((3, len(offers.prices)), np.uint64)
    chains.hash_offers(offers, case_table(), titles, owns, stores)
    return titles, owns, stores


def store_hashes(stores: Iterable[str]) -> list[int]:
    return offer_hashes(OfferColumns.of([Offer("", store=store) for store in stores]))[2].tolist()


@dataclass
class LabelBook:
    """Holds the ledger, and makes room in it."""

    ledger: Ledger
    names: list[str] = field(default_factory=lambda: [""])
    """The categories, editors and actions that entries name."""
    action_sizes: dict[str, int] = field(default_factory=dict)
    """The size so far of the latest actions."""
    rows: int = 0
    """How many labels have been entered."""

    def __post_init__(self) -> None:
        self.adopt(self.names, self.action_sizes)

    def adopt(self, names: list[str], action_sizes: dict[str, int]) -> None:
        self.names, self.action_sizes = names, action_sizes
        self.numbers = {name: number for number, name in enumerate(self.names)}

    @classmethod
    def empty(cls, half_life_days: float) -> LabelBook:
        head = np.zeros(1, layout.HEAD)
        head["weight"], head["half_life_ms"] = 1, half_life_days * DAY_MS
        entries, labels, links = (
            np.zeros(0, layout.ENTRY),
            np.zeros(0, layout.LABEL),
            np.zeros(8, layout.LINK),
        )
        categories, stores = np.zeros(0, layout.CATEGORY), np.zeros(1, layout.STORE)
        return cls(
            Ledger(head, entries, OfferColumns.of([], []), labels, links, categories, stores, case_table())
        )

    @property
    def labels(self) -> Labels:
        return self.ledger.labels[: self.rows]

    @property
    def head(self) -> Any:
        return self.ledger.head[0]

    @property
    def text_bytes(self) -> int:
        return int(self.ledger.texts.spans[self.rows - 1, -1, 1]) if self.rows else 0

    def widen(self, categories: int) -> None:
        if (known := len(self.ledger.categories)) < categories:
            wider = grown(self.ledger.categories, categories)
            wider["host"][known:] = np.arange(known, len(wider))
            self.ledger = self.ledger._replace(categories=wider)

    def append(self, labels: dict[str, Label], categories: Sequence[int], taxonomy: Taxonomy) -> int:
        """Write labels, given by id, after the last row. Returns the row after them; `enter` them next."""
        entries = np.array(list(map(self._entry, labels.values())), layout.ENTRY)
        new = self.append_entries(
            entries, OfferColumns.of([label.offer for label in labels.values()], extra=labels)
        )
        new["category"], new["share"] = categories, list(map(self._share, labels.values()))
        for place, label in enumerate(labels.values()):
            if label.audited:
                said = taxonomy.find(label.audited.category or "")
                new["audited_category"][place] = said.number if said else -1
                if label.audited.category:
                    new["audit_passed"][place] = bool(said and said.number == categories[place])
                else:
                    new["audit_passed"][place] = (label.verdict, label.audited.status) == _RULED_NO_PRODUCT
        return self.rows + len(new)

    def append_entries(self, entries: Records, texts: OfferColumns) -> Labels:
        """Returns their rows, which still lack their category and share."""
        start, end, used = self.rows, self.rows + len(entries), self.text_bytes
        check_text_bytes(used + len(texts.data))
        self._make_room(end, used + len(texts.data))
        own, new = self.ledger.texts, self.ledger.labels[start:end]
        own.data[used : used + len(texts.data)] = texts.data
        own.spans[start:end], own.prices[start:end] = texts.spans + used, texts.prices
        self.ledger.entries[start:end], new["source"], new["sampled"] = entries, entries["source"], True
        for name in ("replaced", "rivals", "overturned", "said", "audited_category"):
            new[name] = -1
        return new

    def enter(self, stop: int) -> None:
        """Enter appended rows. It stops early when the weights must be halved."""
        self.rows = arrival.enter(self.ledger, self.rows, stop)

    def retract(self, rows: Rows) -> Rows:
        """Take labels back. Returns the rows that are in force in their place."""
        restored = np.empty_like(rows)
        arrival.retract(self.ledger, rows, restored)
        return restored[restored >= 0]

    def find(self, ids: Iterable[str]) -> Rows:
        """The row of each label id, or -1."""
        data, spans = pack(ids)
        rows = np.empty(len(spans), np.int64)
        chains.find_ids(self.ledger.links, data, spans, rows)
        return rows

    def standing(self, offers: OfferColumns) -> Rows:
        """The row of the label that decides each offer, or -1."""
        rows = np.empty(len(offers.prices), np.int64)
        chains.find_standing(self.ledger, offers, rows)
        return rows

    def store_numbers(self, keys: Keys) -> Rows:
        """The number of the store with each key, or -1."""
        numbers = np.empty(len(keys), np.int64)
        chains.find_keys(self.ledger.links, keys.copy(), numbers)
        return numbers

    def store_names(self) -> list[str]:
        return [
            self.text(row, STORE) for row in self.ledger.stores["first_row"][: self.head["stores"]].tolist()
        ]

    def rows_of(self, categories: Sequence[int] | Integers) -> Rows:
        """The labels in force that name these categories, oldest first."""
        parts = [np.empty(n, np.int64) for n in self.ledger.categories["labels"][categories]]
        for category, rows in zip(categories, parts, strict=True):
            chains.rows_of_category(self.ledger, int(category), rows)
        return np.sort(np.concatenate(parts))

    def text(self, row: int, field: int) -> str:
        start, end = self.ledger.texts.spans[row, field].tolist()
        return self.ledger.texts.data[start:end].tobytes().decode()

    def read(self, rows: Rows) -> list[Label]:
        return read_labels(self.ledger.entries[rows], self.ledger.texts.take(rows), self.names)

    def _entry(self, label: Label) -> tuple[float, ...]:
        number, audited = self._number, _NOTHING_AUDITED
        if (answer := label.audited) and 0 <= answer.confidence <= 1:
            audited = number(answer.category or ""), answer.confidence, AUDITED.index(answer.status)
        names = number(label.category), number(label.editor), number(label.action)
        return label.time, *names, *audited, _SOURCE_CODES[label.source], VERDICTS.index(label.verdict)

    def _number(self, name: str) -> int:
        if name not in self.numbers:
            self.numbers[name] = len(self.names)
            self.names.append(name)
        return self.numbers[name]

    def _share(self, label: Label) -> float:
        if not label.action or label.source == Source.IMPORT:
            return 1.0
        size = self.action_sizes[label.action] = self.action_sizes.pop(label.action, 0) + 1
        if len(self.action_sizes) > _ACTIONS_KEPT:
            del self.action_sizes[next(iter(self.action_sizes))]
        return min(1.0, p.FULL_WEIGHT_LABELS / size)

    def _make_room(self, rows: int, text_bytes: int) -> None:
        old, new = self.ledger, rows - self.rows
        links, keys = old.links, self.head["links"] + chains.LINKS_PER_LABEL * new
        data, spans, prices = old.texts
        self.ledger = old._replace(
            entries=grown(old.entries, rows),
            texts=OfferColumns(grown(data, text_bytes), grown(spans, rows), grown(prices, rows)),
            labels=grown(old.labels, rows),
            links=links if keys < MAX_LOAD * len(links) else hash_table(links, keys),
            stores=grown(old.stores, self.head["stores"] + new),
        )


def read_labels(entries: Any, texts: OfferColumns, names: Sequence[str]) -> list[Label]:
    """Labels as the log gave them, with their ids, less the fields that no answer depends on."""
    data, labels = texts.data.data, []
    for entry, spans, price in zip(
        entries.tolist(), texts.spans.tolist(), texts.prices.tolist(), strict=True
    ):
        time, category, editor, action, said, confidence, status, source, verdict = entry
        title, *fields = (str(data[start:end], "utf-8") for start, end in spans)
        id_ = fields.pop(LABEL_ID - 1)
        offer = Offer(title, None if math.isnan(price) else price, *fields)  # type: ignore[arg-type]
        checked = AUDITED[status]
        audited = Audited(names[said] or None, confidence, checked) if checked else None
        given = names[category], names[editor], SOURCES[source], time, id_, VERDICTS[verdict], names[action]
        labels.append(Label(offer, *given, audited))
    return labels
