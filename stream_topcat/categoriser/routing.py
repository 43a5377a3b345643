"""The model's stage: it scores the offers that are still open, and makes each `auto` or says why not."""

from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.holds import Hold
from stream_topcat.categoriser.sheet import AUTO, OPEN, REVIEW, SUGGESTIONS, Sheet
from stream_topcat.categoriser.stage import Stage
from stream_topcat.categoriser.trust.bars import young_bar
from stream_topcat.categoriser.trust.stage import Trust
from stream_topcat.columns import OfferColumns
from stream_topcat.jit import hot_kernel, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers, Record, Records, f32, i64
from stream_topcat.model.features.extraction import Extractor
from stream_topcat.model.scoring.names import NameIndex, NameMatcher, suggest
from stream_topcat.model.scoring.shortlists import Shortlists
from stream_topcat.model.topcat import TopCat

CATEGORY_BAR = np.dtype([("labels", "i4"), ("confidence", "f4")])
"""`confidence` is what a young heir of a split needs for `auto`, and else 0."""

_NO_CATEGORIES, _NO_BAR, _PROBATION = Hold.NO_CATEGORIES.code, Hold.NO_BAR.code, Hold.PROBATION.code
_UNKNOWN_WORDS, _FEW_EXAMPLES, _SPLIT = Hold.UNKNOWN_WORDS.code, Hold.FEW_EXAMPLES.code, Hold.SPLIT.code
_UNSURE, _FITS_NONE, _STRANGE = Hold.UNSURE.code, Hold.FITS_NONE.code, Hold.STRANGE.code
_STORE_REFUTED = Hold.STORE_REFUTED.code


class _Limits(NamedTuple):
    lineages: Integers
    categories: Records
    stores: Records
    usual: float
    """The lowest bar of a trusted store."""
    target: float


class Routing(Stage):
    """Call `refresh` before `answer`."""

    def __init__(self, model: TopCat, trust: Trust) -> None:
        self._model, self._trust, self._names = model, trust, NameMatcher(model.trainer.extractor)
        self.category_bars: Records = np.zeros(0, CATEGORY_BAR)

    def refresh(self) -> None:
        model, trust = self._model, self._trust
        self.category_bars = bars = np.zeros(len(model.tree.names), CATEGORY_BAR)
        bars["labels"] = model.tree.label_counts()
        for division in (*model.unannounced, *model.announced):
            dependent = np.array(division.dependent, np.int64)
            least = division.least_confidence(young_bar(trust.allowed))
            bars["confidence"][dependent] = np.maximum(bars["confidence"][dependent], least)
        self._limits = _Limits(
            model.tree.lineages, bars, trust.store_bars, trust.bars.trusted.lowest, 1 - trust.allowed
        )
        if model.trainer.formula.takes_hints:
            self._names.refresh(model.taxonomy, bars["labels"])

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if _route(self._limits, self._model.score(offers, sheet), sheet) and (names := self._names.index):
            _suggest_by_name(names, self._model.trainer.extractor, offers, sheet)


@subroutine
def _rank(lineages: Integers, found: Record, row: Record) -> float:
    """Copy the best live categories in order. Returns the probability of all live ones."""
    total = f32(0)
    for i in range(p.CANDIDATES):
        category, chance = found.categories[i], found.probabilities[i]
        if category >= 0 and lineages[category, 0] >= 0:
            total += chance
            for place in range(SUGGESTIONS):
                if category >= 0 and (row.categories[place] < 0 or chance > row.probabilities[place]):
                    row.categories[place], category = category, row.categories[place]
                    row.probabilities[place], chance = chance, row.probabilities[place]
    return total


@subroutine
def _hold(limits: _Limits, found: Record, row: Record, total: float) -> int:
    """Why the offer is held, or 0.

    Also sets how far its confidence may sink once it is published as `auto`.
    """
    best, confidence, store = row.categories[0], row.probabilities[0], limits.stores[row.store]
    bar = store.confidence[i64(found.knew_store_category)]
    if best < 0:
        return _NO_CATEGORIES
    # The bar was measured on titles like those learned, so a mostly unknown one must be surer.
    if not found.known_words or (found.known_words < p.KNOWN_WORDS and confidence < limits.target):
        return _UNKNOWN_WORDS
    if confidence < limits.categories[best].confidence:
        return _SPLIT
    if limits.categories[best].labels < p.LEAST_EXAMPLES:
        return _FEW_EXAMPLES
    if limits.usual > 1:
        return _SPLIT if row.lapsed else _NO_BAR
    if bar <= 1 and found.strangeness <= store.strangeness + p.STRANGENESS_MARGIN:
        row.stays_auto = bar - min(p.STATUS_MARGIN, p.DOUBT_MARGIN * (1 - bar))
    if confidence < limits.usual:
        return _SPLIT if row.lapsed else _FITS_NONE if 1 - total > confidence else _UNSURE
    if found.strangeness > store.strangeness:
        return _STRANGE
    if confidence >= bar:
        return 0
    return _UNSURE if store.trusted else _STORE_REFUTED if store.refuted else _PROBATION


@subroutine
def _find_sure_ancestor(limits: _Limits, found: Record, row: Record) -> None:
    lineage, store, depth = limits.lineages[row.categories[0]], limits.stores[row.store], 0
    while lineage[depth + 1] >= 0 and not store.refuted and row.hold != _STRANGE:
        share = f32(0)
        for i in range(p.CANDIDATES):
            if found.categories[i] >= 0 and limits.lineages[found.categories[i], depth] == lineage[depth]:
                share += found.probabilities[i]
        if share < max(store.confidence[i64(found.knew_store_category)], limits.target):
            break
        depth += 1
        row.ancestor_depth, row.ancestor_confidence = depth, min(share, f32(1))


@hot_kernel
def _route(limits: _Limits, lists: Shortlists, sheet: Sheet) -> int:
    """A hold that an earlier stage gave stays. Returns how many offers go to review."""
    held = 0
    for offer in range(len(sheet)):
        row, found = sheet[offer], lists[offer]
        if row.status == OPEN:
            total = _rank(limits.lineages, found, row)
            row.hold = row.hold or _hold(limits, found, row, total)
            row.status = REVIEW if row.hold else AUTO
            if row.hold and row.categories[0] >= 0 and found.known_words:
                _find_sure_ancestor(limits, found, row)
            held += row.hold > 0
    return held


@hot_kernel
def _suggest_by_name(names: NameIndex, extractor: Extractor, offers: OfferColumns, sheet: Sheet) -> None:
    """Names only change the suggestions for offers in review, so they never make an answer `auto`."""
    for offer in range(len(sheet)):
        row = sheet[offer]
        if row.status == REVIEW and not row.lapsed and not row.probabilities[0] >= row.stays_auto:
            best = row.categories[0]
            suggest(names, extractor, offers, offer, row.categories, row.probabilities)
            if row.categories[0] != best:
                row.ancestor_depth = row.ancestor_confidence = 0
                row.hold = _FEW_EXAMPLES if row.hold == _NO_CATEGORIES else row.hold
