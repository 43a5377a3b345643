"""What the model and the editors' labels now say of offers, as states for `decide` and answers to encode."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.columns import OfferColumns
from stream_topcat.model import REASONS, Model
from stream_topcat.records import Verdict
from stream_topcat.stream.replica.columnar.encoding import ANSWER, Answers, Texts
from stream_topcat.stream.replica.columnar.offers import Offers, digests, title_hashes
from stream_topcat.stream.replica.decide import (
    AUTO,
    DELETED,
    EDITOR,
    OFFER_STATE,
    REASON_CODES,
    REVIEW,
    Evidence,
    Mask,
    OfferStates,
    is_live,
)
from stream_topcat.taxonomy import State, Taxonomy

Hashes = NDArray[np.uint64]

_REASON_CODES = np.array([REASON_CODES.index(reason) for reason in REASONS], np.uint8)
_VERDICTS = list(Verdict)


class Proposal(NamedTuple):
    states: OfferStates
    evidence: Evidence
    answers: Answers


class _Categories(NamedTuple):
    """Indexed by category number. The arrays end with an entry for no category, which -1 selects."""

    names: Texts
    hashes: Hashes
    live: Hashes
    numbers: dict[str | None, int]


def category_hashes(ids: list[bytes], paths: list[bytes]) -> Hashes:
    return digests(map(b"\xff".join, zip(ids, paths, strict=True)))


class Classifier:
    def __init__(self, model: Model, audit_rate: float) -> None:
        self._model = model
        self._audit_rate = audit_rate

    def propose(self, offers: Offers, stored: OfferStates, version: int, now: int) -> Proposal:
        """The offers' states if nothing had been published yet. The model scores only the undecided ones."""
        categories = self._categories
        live = ~offers.facts["deleted"]
        answers, label_ids = self._decisions(offers)
        undecided = live & (answers["label"] == 0)
        states = np.zeros(offers.size, OFFER_STATE)
        if undecided.any():
            states["reason"][undecided] = self._score(offers.columns.take(undecided), answers, undecided)
        states["time"], states["since"] = offers.facts["time"], now
        states["content"], states["title"] = digests(offers.bodies), title_hashes(offers.columns)
        states["status"] = np.select(
            [~live, ~undecided, states["reason"] == 0], [DELETED, EDITOR, AUTO], REVIEW
        )
        states["label"] = digests(map(str.encode, label_ids))[answers["label"]]
        states["audit"] = undecided & (offers.facts["key_hash"] < self._audit_rate * 2**31)

        candidates = categories.hashes[answers["categories"]]
        states["category"] = candidates[:, 0]
        published = (candidates == stored["category"][:, None]) & (answers["categories"] >= 0)
        stored_probability = np.where(published, answers["probabilities"], -1).max(axis=1)
        evidence = Evidence(answers["probabilities"][:, 0], stored_probability, self._model.threshold)
        return Proposal(
            states, evidence, Answers(answers, categories.names, Texts.of(label_ids), version, now)
        )

    def wrong(self, offers: Offers, stored: OfferStates) -> Mask:
        """The stored answers that labels, the taxonomy or the auto switch rule out. It scores nothing."""
        answers, label_ids = self._decisions(offers)
        relabelled = digests(map(str.encode, label_ids))[answers["label"]] != stored["label"]
        gone = ~np.isin(stored["category"], self._categories.live)
        forbidden = (stored["status"] == AUTO) & (not self._model.auto_enabled)
        return is_live(stored) & (relabelled | gone | forbidden)

    @property
    def _categories(self) -> _Categories:
        return _categories(self._model.taxonomy, self._model.taxonomy.revision)

    def _decisions(self, offers: Offers) -> tuple[NDArray[np.void], list[str]]:
        """Answers that are blank unless a label stands for the offer, and the ids of those labels."""
        answers = np.zeros(offers.size, ANSWER)
        answers["categories"] = -1
        ledger_rows = self._model.decided(offers.columns)
        rows = np.flatnonzero((ledger_rows >= 0) & ~offers.facts["deleted"])
        decisions = [self._model.decision(row) for row in ledger_rows[rows].tolist()]
        numbers = self._categories.numbers
        answers["categories"][rows, 0] = [numbers[decision.category] for decision in decisions]
        answers["probabilities"][rows, 0] = 1
        answers["verdict"][rows] = [_VERDICTS.index(decision.verdict) for decision in decisions]
        answers["label"][rows] = np.arange(1, len(rows) + 1)
        return answers, ["", *(decision.label_id for decision in decisions)]

    def _score(self, columns: OfferColumns, answers: NDArray[np.void], rows: Mask) -> NDArray[np.uint8]:
        """Fill in the model's answers at these rows, and return their reasons."""
        scores = self._model.score(columns)
        answers["categories"][rows] = scores.categories
        answers["probabilities"][rows] = scores.probabilities
        answers["ancestor_depth"][rows] = scores.ancestor_depths
        answers["ancestor_confidence"][rows] = scores.ancestor_confidences
        return _REASON_CODES[scores.reasons]


@functools.lru_cache(maxsize=1)
def _categories(taxonomy: Taxonomy, _revision: int) -> _Categories:
    everyone = taxonomy.categories
    ids, paths = [c.id.encode() for c in everyone], [c.path.encode() for c in everyone]
    hashes = category_hashes([*ids, b""], [*paths, b""])
    return _Categories(
        Texts.of([text for c in everyone for text in (c.id, c.path)]),
        hashes,
        hashes[[*(c.state is State.LIVE for c in everyone), True]],
        {None: -1, **{c.id: c.number for c in everyone}},
    )
