"""Current predictions in the cache: searched by words, and counted as they change."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from stream_topcat.desk.cache.database import AMONG, Database, where_given
from stream_topcat.desk.titles import full_text_query, short_hash, words
from stream_topcat.records import Offer, Status, Verdict, offer_key
from stream_topcat.stream.outputs import Prediction

HOUR = 3_600_000
TALLIES = ("store", "category", "hour")

COUNTED = 1_000
"""A search that the tallies cannot answer is counted only so far, to stay quick."""

_NARROW = 10_000
_OFFER = TypeAdapter(Offer)
_LISTING = "id, offer, category, state, confidence, label_id"
_OF_STORE = "FROM offers INDEXED BY offers_by_store_category WHERE store = ? AND store_category > ''"


class Shown(NamedTuple):
    """What a correction relies on: a hash of the title, and the label that stood."""

    title: str
    label_id: str


class Listing(NamedTuple):
    id: int
    offer: Offer
    category: str
    state: str
    """The status, or an editor's verdict that is no category."""
    confidence: float
    label_id: str

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.state) if self.state in Verdict else Verdict.CATEGORY

    @property
    def shown(self) -> Shown:
        return Shown(f"{short_hash(self.offer.title.encode()):x}", self.label_id)


class Filter(NamedTuple):
    """An empty part lets every offer pass."""

    text: str = ""
    categories: Collection[str] | None = None
    store: str = ""
    state: str = ""


class Matches(NamedTuple):
    offers: int
    more: bool = False
    """The count stopped at `offers`."""


class Shares(NamedTuple):
    """Offers by who answered them."""

    auto: int = 0
    editor: int = 0
    review: int = 0

    @classmethod
    def of(cls, tallies: Iterable[Mapping[str, int]]) -> Shares:
        auto = review = total = 0
        for states in tallies:
            auto += states.get(Status.AUTO, 0)
            review += states.get(Status.REVIEW, 0)
            total += sum(states.values())
        return cls(auto, total - auto - review, review)

    @property
    def total(self) -> int:
        return sum(self)


class _Row(NamedTuple):
    store: str
    category: str
    hour: int
    state: str
    words: str


class Listings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def store(self, predictions: Mapping[bytes, Prediction | None]) -> None:
        """Add, replace or (for None) delete offers. An offer keeps its id, and so its place in lists."""
        if not predictions:
            return
        tallies: Counter[tuple[str, Any, str]] = Counter()
        unindex, index, rows, stored = [], [], [], self._remove(predictions)
        new_ids = itertools.count(self._db.value("SELECT ifnull(max(seq), 0) + 1 FROM sqlite_sequence"))
        for key, prediction in predictions.items():
            id_, old = stored.get(key) or (next(new_ids), None)
            new = _row(prediction) if prediction else None
            if prediction and new:
                rows.append((id_, key, *new, *_details(prediction)))
            for row, change in ((old, -1), (new, 1)):
                for kind, name in zip(TALLIES, row or (), strict=False):
                    tallies[kind, name, row.state] += change  # type: ignore[union-attr]
            if not (old and new and old.words == new.words):
                unindex += [(id_, old.words)] if old else []
                index += [(id_, new.words)] if new else []
        self._db.each(
            """INSERT INTO offers
               (id, key, store, category, hour, state, words, confidence, label_id, store_category, offer)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            rows,
        )
        self._db.each("INSERT INTO offer_words (offer_words, rowid, words) VALUES ('delete', ?, ?)", unindex)
        self._db.each("INSERT INTO offer_words (rowid, words) VALUES (?, ?)", index)
        self._db.each(
            """INSERT INTO tallies VALUES (?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET offers = offers + excluded.offers""",
            [(*name, change) for name, change in tallies.items() if change],
        )
        self._note_changes(prediction.offer for prediction in predictions.values() if prediction)

    def search(self, wanted: Filter, *, before: int = 0, limit: int) -> list[Listing]:
        """Matching offers with an id below `before`, newest first."""
        query, values = self._matching(wanted, before)
        return [_listing(*row) for row in self._db.rows(f"SELECT {_LISTING} {query}", *values, limit)]

    def count(self, wanted: Filter) -> Matches:
        if wanted.text.strip() or (wanted.store and wanted.categories is not None):
            query, values = self._matching(wanted)
            found = self._db.value(f"SELECT count(*) FROM (SELECT 1 {query})", *values, COUNTED + 1)
            return Matches(min(found, COUNTED), found > COUNTED)
        kind = "store" if wanted.categories is None else "category"
        names = [wanted.store] if wanted.store else wanted.categories
        where, values = where_given(
            {"kind = ?": kind, f"name {AMONG}": _listed(names), "state = ?": wanted.state}
        )
        return Matches(self._db.value(f"SELECT sum(offers) FROM tallies WHERE {where}", *values) or 0)

    def count_word(self, word: str, most: int) -> int:
        """The offers with this whole word, up to `most`."""
        query = "SELECT count(*) FROM (SELECT 1 FROM offer_words WHERE offer_words MATCH ? LIMIT ?)"
        return int(self._db.value(query, full_text_query(word).removesuffix("*") or '""', most))

    def offers(self, store: str, size: int) -> Iterator[list[Offer]]:
        """Batches of one store's live offers, or of all. No read stays open between them."""
        before = 0
        while True:
            query, values = self._matching(Filter(store=store), before)
            if not (rows := self._db.rows(f"SELECT id, offer {query}", *values, size)):
                return
            yield [_OFFER.validate_json(offer) for _, offer in rows]
            before = rows[-1][0]

    def last_changes(self) -> dict[str, int]:
        """When each store last added or changed an offer."""
        return dict(self._db.rows("SELECT name, last_change FROM stores"))

    def find(self, store: str, offer_id: str) -> Listing | None:
        rows = self._db.rows(f"SELECT {_LISTING} FROM offers WHERE key = ?", offer_key(store, offer_id))
        return _listing(*rows[0]) if rows else None

    def with_ids(self, ids: Collection[int]) -> list[Listing]:
        """Those that are still live, newest first."""
        query = f"SELECT {_LISTING} FROM offers WHERE id {AMONG} ORDER BY id DESC"
        return [_listing(*row) for row in self._db.rows(query, json.dumps(list(ids)))]

    def store_categories(self, store: str) -> dict[str, Counter[str]]:
        """For each of the store's own categories, its offers by their present category of ours."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        query = f"SELECT store_category, category, count(*) {_OF_STORE} GROUP BY 1, 2"
        for name, category, offers in self._db.rows(query, store):
            counts[name][category] = offers
        return dict(counts)

    def confidence_sums(self, store: str) -> dict[str, float]:
        """For each of the store's own categories."""
        return dict(self._db.rows(f"SELECT store_category, total(confidence) {_OF_STORE} GROUP BY 1", store))

    def has_categories(self, store: str) -> bool:
        return bool(self._db.rows(f"SELECT 1 {_OF_STORE} LIMIT 1", store))

    def sample_titles(self, store: str, store_category: str, category: str, limit: int) -> list[str]:
        query = f"SELECT offer {_OF_STORE} AND store_category = ? AND category = ? LIMIT ?"
        return [
            _OFFER.validate_json(o).title
            for o in self._db.column(query, store, store_category, category, limit)
        ]

    def tally(self, kind: Literal["store", "category", "hour"]) -> dict[Any, dict[str, int]]:
        """For each store, category or hour that has offers, their number in each state."""
        counts: dict[Any, dict[str, int]] = defaultdict(dict)
        query = "SELECT name, state, offers FROM tallies WHERE kind = ? AND offers > 0"
        for name, state, offers in self._db.rows(query, kind):
            counts[name][state] = offers
        return dict(counts)

    def _matching(self, wanted: Filter, before: int = 0) -> tuple[str, list[Any]]:
        """A query from its FROM on, and its values but for the limit."""
        text, categories, store, state = wanted
        where, values = where_given(
            {
                "store = ?": store,
                "state = ?": state,
                "id < ?": before,
                f"category {AMONG}": _listed(categories),
            }
        )
        if not text.strip():
            return f"FROM offers WHERE {where} ORDER BY id DESC LIMIT ?", values
        # Fetching each match to test it is slow if few pass, so a narrow filter's ids are listed first.
        passing = f"SELECT id FROM offers WHERE {where}"
        if self._db.value(f"SELECT count(*) FROM ({passing} LIMIT ?)", *values, _NARROW) < _NARROW:
            where = f"+offer_words.rowid IN ({passing})"
        query = f"""FROM offer_words CROSS JOIN offers ON id = offer_words.rowid
                    WHERE {where} AND offer_words MATCH ? ORDER BY offer_words.rowid DESC LIMIT ?"""
        return query, [*values, full_text_query(text) or '""']

    def _note_changes(self, offers: Iterable[Offer]) -> None:
        latest: dict[str, int] = {}
        for offer in offers:
            latest[offer.store] = max(latest.get(offer.store, 0), offer.updated_at or 0)
        self._db.each(
            """INSERT INTO stores VALUES (?, ?)
               ON CONFLICT DO UPDATE SET last_change = max(last_change, excluded.last_change)""",
            list(latest.items()),
        )

    def _remove(self, keys: Collection[bytes]) -> dict[bytes, tuple[int, _Row]]:
        query = f"""DELETE FROM offers WHERE key IN ({", ".join("?" * len(keys))})
                    RETURNING key, id, store, category, hour, state, words"""
        return {key: (id_, _Row(*row)) for key, id_, *row in self._db.rows(query, *keys)}


def _row(prediction: Prediction) -> _Row:
    offer, answer = prediction.offer, prediction.answer
    state = answer.status if answer.verdict is Verdict.CATEGORY else answer.verdict
    text = " ".join(words(f"{offer.title} {offer.brand} {offer.offer_id}"))
    return _Row(offer.store, answer.category or "", prediction.time // HOUR, state.value, text)


def _details(prediction: Prediction) -> tuple[float, str, str, bytes]:
    offer, answer = prediction.offer, prediction.answer
    return answer.confidence, answer.label_id, offer.store_category, _OFFER.dump_json(offer)


def _listed(names: Collection[str] | None) -> str:
    return "" if names is None else json.dumps(list(names))


def _listing(id_: int, offer: bytes, *rest: Any) -> Listing:
    return Listing(id_, _OFFER.validate_json(offer), *rest)
