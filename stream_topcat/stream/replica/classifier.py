"""What the categoriser now says of offers, as states for `decide` and answers to encode."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_topcat.categoriser import sheet as rows
from stream_topcat.categoriser.answers import REASONS
from stream_topcat.categoriser.fold import Categoriser
from stream_topcat.categoriser.holds import Hold
from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.categoriser.trust.audit_draw import AuditDraw
from stream_topcat.records import Reason
from stream_topcat.stream.replica.columnar.encoding import Answers, Texts
from stream_topcat.stream.replica.columnar.offers import Offers, digests
from stream_topcat.stream.replica.columnar.published import category_hashes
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
from stream_topcat.taxonomy import Taxonomy

type Hashes = NDArray[np.uint64]

_REASON_CODES = np.array([REASON_CODES.index(reason) for reason in REASONS], np.uint8)
_STATUS_CODES = np.zeros(4, np.uint8)
_STATUS_CODES[[rows.EDITOR, rows.AUTO, rows.REVIEW]] = EDITOR, AUTO, REVIEW
_FORCED = [hold.code for hold in (Hold.STORE_PAUSED, Hold.RULE_VETO, Hold.RULE_LAPSED)]
_AUTO_OFF = REASON_CODES.index(Reason.AUTO_OFF)


class Proposal(NamedTuple):
    states: OfferStates
    evidence: Evidence
    answers: Answers


class _Categories(NamedTuple):
    names: Texts
    hashes: Hashes
    """By category number, and last a 0 for no category, which -1 selects."""
    live: Hashes
    """Sorted, with the 0."""
    numbers: NDArray[np.int64]
    """Of the live ones."""
    live_marks: NDArray[np.uint32]
    """Sorted too."""

    def gone(self, stored: OfferStates) -> Mask:
        """Whether a published answer names any category that no longer has that id and path."""
        marks = stored["alternatives"]
        nearest = self.live_marks.take(np.searchsorted(self.live_marks, marks), mode="clip")
        return (nearest != marks).any(axis=1) | (self.live[self.places(stored)] != stored["category"])

    def places(self, stored: OfferStates) -> NDArray[np.intp]:
        return np.searchsorted(self.live, stored["category"]).clip(max=len(self.live) - 1)


class Classifier:
    def __init__(self, categoriser: Categoriser, audit_rate: float) -> None:
        self._categoriser = categoriser
        self._audit_rate = audit_rate

    def audit_draw(self, share: float) -> AuditDraw:
        return AuditDraw(self._categoriser.model, self._categoriser.trust, self._audit_rate, share)

    def propose(self, offers: Offers, stored: OfferStates, version: int, now: int) -> Proposal:
        """The offers' states if nothing had been published yet."""
        categories, deleted = self._categories, offers.facts["deleted"]
        sheet = self._categoriser.answer(offers.columns, skipped=deleted)
        states = np.zeros(offers.size, OFFER_STATE)
        states["time"], states["since"] = offers.facts["time"], now
        states["content"], states["title"] = offers.facts["content"], sheet["title_key"]
        states["status"] = np.where(deleted, DELETED, _STATUS_CODES[sheet["status"]])
        states["reason"] = _REASON_CODES[sheet["hold"]] * ~deleted
        states["audit"] = (sheet["lot"] < self._audit_rate) & (sheet["label"] < 0) & ~deleted
        candidates = categories.hashes[sheet["categories"]]
        states["category"], states["alternatives"] = candidates[:, 0], candidates[:, 1:]
        deciders, places, states["label"] = self._deciders(sheet)

        published = (candidates == stored["category"][:, None]) & (sheet["categories"] >= 0)
        stored_probability = np.where(published, sheet["probabilities"], -1).max(axis=1)
        outdated = categories.gone(stored) if is_live(stored).any() else np.zeros(offers.size, np.bool_)
        evidence = Evidence(sheet["probabilities"][:, 0], stored_probability, sheet["stays_auto"], outdated)
        return Proposal(states, evidence, Answers(sheet, categories.names, deciders, places, version, now))

    def recheck(self, offers: Offers, stored: OfferStates) -> tuple[Sheet, Mask]:
        """What can be said without scoring, and which stored answers that rules out."""
        categories = self._categories
        sheet = self._categoriser.recheck(offers.columns, categories.numbers[categories.places(stored)])
        reasons, relabelled = _REASON_CODES[sheet["hold"]], self._deciders(sheet)[2] != stored["label"]
        forbidden = (stored["status"] == AUTO) & (sheet["status"] != rows.AUTO)
        forced = np.isin(sheet["hold"], _FORCED) | (stored["reason"] == _AUTO_OFF)
        wrong = relabelled | forbidden | (forced & (reasons != stored["reason"])) | categories.gone(stored)
        return sheet, is_live(stored) & wrong

    @property
    def _categories(self) -> _Categories:
        return _categories(self._categoriser.taxonomy, self._categoriser.taxonomy.revision)

    def _deciders(self, sheet: Sheet) -> tuple[Texts, NDArray[np.int64], Hashes]:
        """The ids of labels and rules, after an empty one; each offer's place among them; their hashes."""
        decided, places = sheet["status"] == rows.EDITOR, np.zeros(len(sheet), np.int64)
        ids = [
            "",
            *map(
                self._categoriser.decider,
                sheet["label"][decided].tolist(),
                sheet["rule"][decided].tolist(),
                strict=True,
            ),
        ]
        places[decided] = np.arange(1, len(ids))
        return Texts.of(ids), places, digests(map(str.encode, ids))[places]


@functools.lru_cache(maxsize=1)
def _categories(taxonomy: Taxonomy, _revision: int) -> _Categories:
    names = Texts.of([text for category in taxonomy.categories for text in (category.id, category.path)])
    hashes, numbers = (
        np.append(category_hashes(names), np.uint64(0)),
        np.array([-1, *(c.number for c in taxonomy)]),
    )
    numbers = numbers[np.argsort(hashes[numbers])]
    return _Categories(names, hashes, hashes[numbers], numbers, np.sort(hashes[numbers].astype(np.uint32)))
