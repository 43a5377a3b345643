"""Which offers to audit beyond the base rate: those with the lowest lots, where evidence is missing.

A lot does not depend on the answer, so the audits of a store are a fair sample of its offers.
"""

import math
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.categoriser.trust.stage import Trust
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers, Mask, Records, stable_order
from stream_topcat.model.topcat import TopCat

_CANDIDATE = np.dtype([("own_key", "u8"), ("store_key", "u8"), ("category", "i4"), ("lot", "f4")])
_MOST_CANDIDATES, _MOST_UNSORTED = 5_000, 30_000


class AuditDraw:
    """For one owner, who has this `share` of the offers and shows it each of them now and then."""

    def __init__(self, model: TopCat, trust: Trust, base_rate: float, share: float = 1.0) -> None:
        self._book, self._trust, self._base_rate, self._share = model.book, trust, base_rate, share
        self._seen: list[tuple[NDArray[Any], Records]] = [(np.zeros(0, object), np.zeros(0, _CANDIDATE))]
        self._unsorted, self._news = 0, False
        self._open: dict[Hashable, tuple[int, int, bool]] = {}
        """Each open audit's store key and category, and whether it is beyond the base rate."""

    def see(self, keys: NDArray[Any], sheet: Sheet, by_model: Mask, audited: Mask, was_audited: Mask) -> None:
        """Note which offers the model answers, and which have an open audit."""
        if not self._base_rate:
            return
        for key in keys[was_audited & ~audited].tolist():
            self._open.pop(key, None)
        open_ = sheet[audited]
        facts = (
            open_["store_key"].tolist(),
            open_["categories"][:, 0].tolist(),
            (open_["lot"] >= self._base_rate).tolist(),
        )
        self._open.update(zip(keys[audited].tolist(), zip(*facts, strict=True), strict=True))
        candidates = np.empty(int((rows := by_model & ~audited).sum()), _CANDIDATE)
        for name in ("own_key", "store_key", "lot"):
            candidates[name] = sheet[name][rows]
        candidates["category"] = sheet["categories"][rows, 0]
        self._seen.append((keys[rows], candidates))
        self._unsorted, self._news = self._unsorted + len(candidates), True
        if self._unsorted > _MOST_UNSORTED:
            self._sort()

    def draw(self) -> list[Any]:
        """The keys of the offers to audit now. Stores with the fewest audits come first."""
        room = self._own(p.MOST_OPEN_AUDITS) - sum(extra for _, _, extra in self._open.values())
        if room <= 0 or not self._news:
            return []
        (keys, candidates), self._news = self._sort(), False
        overall, by_store, by_category = self._trust.audits_wanted()
        numbers = self._book.store_numbers(candidates["store_key"])
        wanted = by_store[numbers].tolist(), np.append(by_category, 0)[candidates["category"]].tolist()
        had = (self._trust.stores["audits"][numbers] * self._share).tolist()
        stores, categories = (Counter(facts[i] for facts in self._open.values()) for i in (0, 1))
        chosen, left = [], self._own(overall) - len(self._open)
        for place, (_, store, category, _) in enumerate(candidates.tolist()):
            if keys[place] in self._open:
                continue
            local = stores[store] < self._own(wanted[0][place]) or categories[category] < self._own(
                wanted[1][place]
            )
            if left > 0 or local:
                chosen.append((0 if left > 0 else had[place] + stores[store], place))
                stores[store], categories[category], left = (
                    stores[store] + 1,
                    categories[category] + 1,
                    left - 1,
                )
        places = [place for _, place in sorted(chosen)[:room]]
        self._seen = [(np.delete(keys, places), np.delete(candidates, places))]
        return keys[places].tolist()

    def _own(self, audits: int) -> int:
        return math.ceil(audits * self._share)

    def _sort(self) -> tuple[NDArray[Any], Records]:
        """Keep the latest sight of the lowest lots: of all, of each store and of each category."""
        keys, candidates = (np.concatenate(parts)[::-1] for parts in zip(*self._seen, strict=True))
        order = stable_order(candidates["lot"].view(np.uint32))
        own = candidates["own_key"][order]
        order = order[np.append(True, own[1:] != own[:-1])[: len(order)]]
        ranks = np.minimum(_ranks(candidates["store_key"][order]), _ranks(candidates["category"][order]))
        ranks[: self._own(p.MOST_OPEN_AUDITS)] = 0
        kept = stable_order(ranks)[: min((ranks < self._own(2 * p.TRUSTED_AUDITS)).sum(), _MOST_CANDIDATES)]
        order = order[np.sort(kept)]
        self._seen, self._unsorted = [(keys[order], candidates[order])], 0
        return self._seen[0]


def _ranks(groups: Integers) -> Integers:
    """How many of its own group come before each."""
    order, ranks, places = stable_order(groups), np.empty(len(groups), np.int64), np.arange(len(groups))
    starts = groups[order] != np.roll(groups[order], 1)
    ranks[order] = places - np.maximum.accumulate(places * starts)
    return ranks
