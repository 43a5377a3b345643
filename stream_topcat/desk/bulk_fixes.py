"""One answer for many offers of the catalogue: counted first, then saved as one action."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from stream_topcat.clock import now
from stream_topcat.desk.cache.listings import Filter, Listing
from stream_topcat.desk.live_view import LiveView, by_editor
from stream_topcat.desk.saving import Choice, Request, Saver, Stale, expected
from stream_topcat.desk.titles import short_hash, words
from stream_topcat.errors import Refused
from stream_topcat.records import MAX_ACTION_ITEMS, Action, Decision, Expectations, Label, Rule, Verdict

SAMPLE = 5


class Chosen(NamedTuple):
    """The listings with these ids, or for None all that the search finds with an id below `before`."""

    ids: Sequence[int] | None
    search: Filter
    before: int = 0


class Preview(NamedTuple):
    offers: int
    """At most one more than `limit`."""
    limit: int
    origins: list[tuple[tuple[Verdict, str], int]]
    """The commonest present answers, as verdict and category, each with its offers."""
    overruled: int
    """The offers for which an editor has decided otherwise."""
    sample: list[Listing]
    shown: str
    """Changes with the offers, their titles and their decisions."""
    before: int
    """Leaves out offers that arrive after the preview."""
    rule: Rule | None
    """What could take the fix's place, if it is past the limit."""


class BulkFixes:
    def __init__(self, view: LiveView, saver: Saver) -> None:
        self._view, self._saver = view, saver

    def preview(self, chosen: Chosen, choice: Choice) -> Preview:
        answer = choice.verdict, choice.category_in(self._view.tree)
        listings, decisions = self._find(chosen)
        origins = Counter((listing.verdict, listing.category) for listing in listings)
        return Preview(
            offers=len(listings),
            limit=MAX_ACTION_ITEMS,
            origins=origins.most_common(SAMPLE),
            overruled=sum(by_editor(d) and (d.verdict, d.category or "") != answer for d in decisions),
            sample=listings[:: len(listings) // SAMPLE or 1][:SAMPLE],
            shown=_fingerprint(listings, decisions),
            before=listings[0].id + 1 if listings else 0,
            rule=self._rule_for(chosen, choice),
        )

    def save(self, request: Request, chosen: Chosen, choice: Choice, shown: str) -> None:
        """Raises `Stale` unless the offers are as the preview that gave `shown` found them."""
        if self._saver.is_saved(request.id):
            return
        category = choice.category_in(self._view.tree)
        listings, decisions = self._find(chosen)
        if len(listings) > MAX_ACTION_ITEMS:
            raise Refused(f"one fix changes at most {MAX_ACTION_ITEMS:,} offers; make a rule instead")
        if not listings or _fingerprint(listings, decisions) != shown:
            raise Stale("some of these offers or their decisions have changed since they were counted")
        offers = [listing.offer._replace(url="") for listing in listings]  # links could double the record
        labels = tuple(Label(offer, category, verdict=choice.verdict) for offer in offers)
        expects = Expectations(tuple(map(expected, offers, decisions, strict=True)))
        self._saver.save(Action(*request, now(), labels, expects=expects, bulk=True))

    def save_as_rule(self, request: Request, chosen: Chosen, choice: Choice) -> None:
        if self._saver.is_saved(request.id):
            return
        if (rule := self._rule_for(chosen, choice)) is None:
            raise Refused("no rule says the same as this search")
        self._saver.save(Action(*request, now(), rules=(rule,)))

    def _find(self, chosen: Chosen) -> tuple[list[Listing], list[Decision | None]]:
        if chosen.ids is None:
            found = self._view.listings.search(
                chosen.search, before=chosen.before, limit=MAX_ACTION_ITEMS + 1
            )
        else:
            found = self._view.listings.with_ids(chosen.ids[: MAX_ACTION_ITEMS + 1])
        return found, self._view.decisions([listing.offer for listing in found])

    def _rule_for(self, chosen: Chosen, choice: Choice) -> Rule | None:
        """None if the search has a filter that rules lack: leaving it out would catch other offers too."""
        text, categories, store, state = chosen.search
        has_condition = bool(words(text) or (store and not text.strip()))
        if chosen.ids is not None or categories is not None or state or not has_condition:
            return None
        if choice.verdict is Verdict.CATEGORY_MISSING:
            return None
        return choice.as_rule(Rule(words=text.strip(), store=store), self._view.tree)


def _fingerprint(listings: list[Listing], decisions: list[Decision | None]) -> str:
    seen = map(expected, (listing.offer for listing in listings), decisions, strict=True)
    return f"{short_hash(repr(list(seen)).encode()):x}"
