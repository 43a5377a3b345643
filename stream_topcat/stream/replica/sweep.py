"""Which stored offers to decide again, and when."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from stream_topcat.columns import OfferColumns
from stream_topcat.records import AutoSwitch, Label, Source, TaxonomyChange
from stream_topcat.stream.learner import Folded
from stream_topcat.stream.replica.classifier import Classifier
from stream_topcat.stream.replica.columnar.offers import title_hashes
from stream_topcat.stream.replica.offer_cache import ALL_OFFERS, WAITING_OFFERS, OfferCache, Span, with_title

_STEP_OFFERS = 2_000
_MOST_DUE = 10_000
_FEW_LABELS = 100
_MOST_LOOKUPS = 2_000


class Reach(NamedTuple):
    """The stored answers that some events may have ruled out."""

    titles: set[int]
    anywhere: bool

    @classmethod
    def of(cls, applied: list[Folded]) -> Reach:
        """Looking up every title of a large import would cost more than checking every offer."""
        labels = [item.event for item in applied if isinstance(item.event, Label)]
        labels += [label for item in applied for label in item.outcome.retracted]
        few = len(labels) <= _FEW_LABELS
        chosen = [label.offer for label in labels if few or label.source is not Source.IMPORT][:_MOST_LOOKUPS]
        general = any(isinstance(item.event, TaxonomyChange | AutoSwitch) for item in applied)
        return cls(set(title_hashes(OfferColumns.of(chosen)).tolist()), general or len(chosen) < len(labels))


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

    def __init__(self, cache: OfferCache, classifier: Classifier) -> None:
        self._cache, self._classifier = cache, classifier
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
        for span in (span for title in reach.titles for span in with_title(title)):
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

    def due(self) -> list[bytes]:
        if self._repair.active and len(self._due) < _STEP_OFFERS:
            offers, states = self._cache.load(self._repair.advance(_STEP_OFFERS))
            self._due.update(dict.fromkeys(offers.keys[self._classifier.wrong(offers, states)]))
        return list(islice(self._due, _STEP_OFFERS))

    def done(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            del self._due[key]
