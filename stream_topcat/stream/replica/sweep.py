"""Which stored offers to decide again, and when."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from stream_topcat.categoriser.stage import Reach
from stream_topcat.columns import OfferColumns
from stream_topcat.model.labels.book import offer_hashes
from stream_topcat.stream.replica.classifier import Classifier, Proposal
from stream_topcat.stream.replica.columnar.offers import Offers
from stream_topcat.stream.replica.decide import AUTO, Mask, OfferStates
from stream_topcat.stream.replica.offer_cache import ALL_OFFERS, WAITING_OFFERS, OfferCache, Span, with_title

_STEP_OFFERS = 2_000
_MOST_DUE = 10_000


class Pass:
    """A walk over a span of the offer cache. If asked for again on the way, it walks once more afterwards."""

    def __init__(self, cache: OfferCache, span: Span) -> None:
        self._cache, self._span = cache, span
        self._left: Span | None = None
        self._wanted = True

    @property
    def active(self) -> bool:
        return self._wanted or self._left is not None

    def request(self) -> None:
        self._wanted = True

    def advance(self, limit: int) -> list[bytes]:
        if self._left is None and self._wanted:
            self._left, self._wanted = self._span, False
        if self._left is None:
            return []
        keys, self._left = self._cache.scan(self._left, limit)
        return keys


class Sweep:
    """Finds the offers that are due. Each stays due until its new state is committed.

    A label finds its offers through the index. The repair pass checks every offer, at full speed and without
    scoring it, for an answer that is now ruled out. The other two score offers again, at a limited rate.
    A new sweep starts all three, as it cannot know what the last owner had done.
    """

    def __init__(self, cache: OfferCache, classifier: Classifier, partitions: int) -> None:
        self._cache, self._classifier = cache, classifier
        self._draw, self._drawn = classifier.audit_draw(1 / partitions), set[bytes]()
        self._due: dict[bytes, None] = {}
        self._repair = Pass(cache, ALL_OFFERS)
        self._waiting, self._everyone = Pass(cache, WAITING_OFFERS), Pass(cache, ALL_OFFERS)

    @property
    def urgent(self) -> bool:
        return bool(self._due) or self._repair.active

    @property
    def rescoring(self) -> bool:
        return self._waiting.active or self._everyone.active

    def notice(self, reach: Reach) -> None:
        """The model has changed."""
        self._waiting.request()
        self._everyone.request()
        if reach.anywhere:
            self._repair.request()
        titles = set(offer_hashes(OfferColumns.of(reach.products))[0].tolist())
        for span in (span for title in titles for span in with_title(title)):
            keys, left = self._cache.scan(span, max(_MOST_DUE - len(self._due), 0))
            self._due.update(dict.fromkeys(keys))
            if left:
                self._repair.request()
                return

    def rescore(self, budget: int) -> None:
        """Waiting offers come first, but leave the others a share, or steady labelling would starve those."""
        if len(self._due) < _STEP_OFFERS:
            keys = self._waiting.advance(budget - budget // 4 * self._everyone.active)
            self._due.update(dict.fromkeys(keys + self._everyone.advance(budget - len(keys))))

    def draw_audits(self) -> None:
        """Not during a repair pass: the first is what finds the audits that are open."""
        if not self.urgent:
            self._drawn = set(self._draw.draw())
            self._due.update(dict.fromkeys(self._drawn))

    def open_audits(self, offers: Offers, proposed: OfferStates) -> None:
        if self._drawn:
            proposed["audit"] |= np.array([key in self._drawn for key in offers.keys.tolist()]) & _by_model(
                proposed
            )

    def note_audits(
        self, offers: Offers, proposal: Proposal, before: OfferStates, after: OfferStates
    ) -> None:
        self._draw.see(offers.keys, proposal.answers.rows, _by_model(after), after["audit"], before["audit"])

    def due(self) -> list[bytes]:
        if self._repair.active and len(self._due) < _STEP_OFFERS:
            offers, states = self._cache.load(self._repair.advance(_STEP_OFFERS))
            sheet, wrong = self._classifier.recheck(offers, states)
            self._draw.see(offers.keys, sheet, _by_model(states), states["audit"], states["audit"])
            self._due.update(dict.fromkeys(offers.keys[wrong]))
        return list(islice(self._due, _STEP_OFFERS))

    def done(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            del self._due[key]
            self._drawn.discard(key)


def _by_model(states: OfferStates) -> Mask:
    return states["status"] >= AUTO
