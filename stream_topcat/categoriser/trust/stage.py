"""The bar for each store, and the stage that holds back what audits have refuted.

All of it follows from the log.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.holds import Hold
from stream_topcat.categoriser.sheet import AUTO, Sheet, hold
from stream_topcat.categoriser.stage import Applied, Reach, Stage
from stream_topcat.categoriser.trust import bars, refutation
from stream_topcat.categoriser.trust.bars import Bar
from stream_topcat.categoriser.trust.evidence import Checks, Evidence, by_confidence, fair_sample
from stream_topcat.columns import OfferColumns
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers, Mask, Records
from stream_topcat.model.topcat import TopCat

STORE_BAR = np.dtype([("confidence", "f4", (2,)), ("strangeness", "f4"), ("trusted", "?"), ("refuted", "?")])
"""`confidence` is without and with the store's category as evidence."""


class Bars(NamedTuple):
    trusted: Bar = Bar()
    probation: Bar = Bar()


class Trust(Stage):
    """Call `refresh` before reading it. Arrays by store end with an entry for a store that has no label."""

    def __init__(self, model: TopCat, target: float) -> None:
        self._model, self.allowed = model, 1 - target
        self.evidence = Evidence(model)
        self.bars = self._of_imports = Bars()
        self.store_bars: Records = np.zeros(0, STORE_BAR)
        self.stores: Records = np.zeros(0, refutation.RECORD)
        self.categories: Records = np.zeros(0, refutation.RECORD)
        self.sample: Checks = self.evidence.imports
        self.falling_short = False
        """Whether audits have raised a bar."""
        self._imports_fitted: Checks | None = None
        self._refuted = self._refuted_told = (b"", b"")

    def refresh(self) -> None:
        book, categories = self._model.book, len(self._model.taxonomy.categories)
        stores = int(book.head["stores"]) + 1
        if not self.evidence.refresh() and (len(self.stores), len(self.categories)) == (stores, categories):
            return
        imports, audits = self.evidence.imports, self.evidence.audits
        has_history = np.append(
            book.ledger.stores["standing_imports"][: stores - 1] >= p.TRUSTED_IMPORTS, False
        )
        if imports is not self._imports_fitted:
            self._of_imports, self._imports_fitted = self._fit(imports, audits[:0], has_history), imports
        limits = np.where(has_history, p.REFUTING_ODDS["trusted"], p.REFUTING_ODDS["probation"])
        self.stores, self.categories = refutation.blame(
            self._trials(has_history), limits, categories, self.allowed
        )
        recent, refuted = self.stores["recent_audits"], self.stores["refuted"]
        audited = (recent >= p.TRUSTED_AUDITS) & (self.stores["recent_errors"] <= self.allowed * recent)
        trusted = (has_history | audited) & ~refuted
        audits = audits[~np.append(self.categories["refuted"], False)[audits["category"]]]
        self._set_bars(audits[~refuted[audits["store"]]], trusted)
        for store in np.flatnonzero(refuted & (self.stores["audits"] >= p.TRUSTED_AUDITS)).tolist():
            self._try_own_bar(store, audits[audits["store"] == store], has_history[store])
        self._refuted = tuple(
            np.flatnonzero(of["refuted"]).tobytes() for of in (self.store_bars, self.categories)
        )  # type: ignore[assignment]

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        if any(self._refuted):
            sure = (sheet["status"] == AUTO) | (sheet["probabilities"][:, 0] >= sheet["stays_auto"])
            hold(sheet, sure & self.categories["refuted"][sheet["categories"][:, 0]], Hold.CATEGORY_REFUTED)
            hold(sheet, sure & self.store_bars["refuted"][sheet["store"]], Hold.STORE_REFUTED)

    def reach(self, applied: Applied) -> Reach:
        told, self._refuted_told = self._refuted_told, self._refuted
        return Reach(anywhere=told != self._refuted)

    def audits_wanted(self) -> tuple[int, Integers, Integers]:
        """How many more audits are wanted of all offers, of each store's, and of each category's."""
        _, down = refutation.steps(self.allowed)
        stores, categories = (
            np.ceil(of["odds"] / down).astype(int) * of["refuted"] for of in (self.stores, self.categories)
        )
        to_trust = (p.TRUSTED_AUDITS - self.stores["recent_audits"]).clip(p.LEAST_AUDITS_WANTED)
        stores = np.where(self.store_bars["refuted"], stores, to_trust * ~self.store_bars["trusted"])
        if math.isinf(self.bars.trusted.lowest):
            return p.FIRST_AUDITS, stores * self.store_bars["refuted"], categories
        doubted = self.falling_short or (self.stores["refuted"] & ~self.store_bars["refuted"]).any()
        return (
            max((p.POOL_AUDITS if doubted else p.FIRST_AUDITS) - int(self.stores["audits"].sum()), 0),
            stores,
            categories,
        )

    def _trials(self, has_history: Mask) -> Checks:
        """The audits of answers that were `auto`, or would have been by the bars of history alone."""
        audits, sure = self.evidence.audits, Bar(1 - self.allowed, 1 - self.allowed)
        trusted, probation = (bar if math.isfinite(bar.lowest) else sure for bar in self._of_imports)
        passes = np.where(has_history[audits["store"]], trusted.passes(audits), probation.passes(audits))
        return audits[audits["was_auto"] | passes]

    def _fit(self, imports: Checks, audits: Checks, trusted: Mask) -> Bars:
        """Stores on probation share a bar.

        If few of their answers are known, it aims higher than the target.
        """
        everyone = fair_sample(imports, audits)
        of_trusted = fair_sample(imports, audits[trusted[audits["store"]]])
        usual = bars.fit(
            of_trusted if len(of_trusted) >= p.FEW_IMPORTS else everyone,
            self.allowed,
            p.FLOOR_DOUBT,
            p.HELD_SHARE,
        )
        new = everyone[~trusted[everyone["store"]]]
        if len(new) >= p.POOLED_IMPORTS or 2 * len(new) > len(everyone):
            stricter = bars.fit(new, self.allowed, p.PROBATION_DOUBT, p.HELD_SHARE)
        else:
            stricter = bars.fit(
                everyone, p.PROBATION_ERRORS * self.allowed, p.PROBATION_DOUBT, p.PROBATION_HELD_SHARE
            )
        sure = 1 - p.PROBATION_ERRORS * self.allowed
        return Bars(usual, (stricter if math.isfinite(stricter.lowest) else Bar(sure, sure)).at_least(usual))

    def _set_bars(self, audits: Checks, trusted: Mask) -> None:
        fitted = self._fit(self.evidence.imports, audits, trusted) if len(audits) else self._of_imports
        self.sample, of_trusted = fair_sample(self.evidence.imports, audits), trusted[audits["store"]]
        usual, stricter = (
            self._tightened(*pool)
            for pool in zip(fitted, (audits[of_trusted], audits[~of_trusted]), strict=True)
        )
        self.bars = Bars(usual, stricter.at_least(usual))
        self.falling_short = self.bars != fitted
        self.store_bars = np.zeros(len(trusted), STORE_BAR)
        for bar, rows in zip(self.bars, (trusted, ~trusted), strict=True):
            self.store_bars[rows] = bar[:2], bar.strangeness, False, False
        self.store_bars["trusted"], self.store_bars["refuted"] = trusted, self.stores["refuted"]

    def _tightened(self, bar: Bar, audits: Checks) -> Bar:
        """Only the latest audits count, and no more than it takes to have POOL_AUDITS above the bar."""
        first = np.append(0, np.flatnonzero(bar.passes(audits)))[-p.POOL_AUDITS :][0]
        return bars.tightened(bar, self.sample, by_confidence(audits[first:]), self.allowed)

    def _try_own_bar(self, store: int, audits: Checks, has_history: bool) -> None:
        """A refuted store goes on probation under a bar of its own, if its audits show one that is safe."""
        pooled = self.bars.trusted if has_history else self.bars.probation
        passing = audits[pooled.passes(audits)][-p.POOL_AUDITS :]
        least = bars.least_confidence(by_confidence(passing), self.allowed)
        bar = self._tightened(pooled, audits).at_least(Bar(least, least, math.inf))
        if math.isfinite(bar.lowest):
            self.store_bars[store] = bar[:2], bar.strangeness, False, False
