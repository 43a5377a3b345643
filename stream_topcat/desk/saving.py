"""Writes an action to the label log, and learns from the desk's own fold what became of it."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from stream_topcat.desk.category_tree import CategoryTree
from stream_topcat.desk.live_view import LiveView
from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Action, Decision, Effect, Expected, Offer, Rule, StorePause, Verdict
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import Unavailable
from stream_topcat.stream.kafka.publisher import Publisher

SAVE_SECONDS = 10
OUTCOMES = ("saved", "refused", "failed", "unconfirmed")


class Unconfirmed(TopcatError):
    """The action may or may not be in the log. Only sending it again, with the same id, can tell."""


class NotStored(TopcatError):
    """Kafka has rejected the record."""


class Stale(Refused):
    """What the editor saw is no longer so, and trying again cannot help."""


class Request(NamedTuple):
    """One press of a control. The page makes the id, and keeps it when it has to ask again."""

    id: str
    editor: str


class Choice(NamedTuple):
    verdict: Verdict
    category: str = ""

    def category_in(self, tree: CategoryTree) -> str:
        """Its id, or nothing for another verdict. Raises `Refused` if it cannot be chosen."""
        return tree.taxonomy.live(self.category).id if self.verdict is Verdict.CATEGORY else ""

    def as_rule(self, conditions: Rule, tree: CategoryTree) -> Rule:
        """The rule that gives this answer under these conditions."""
        if self.verdict is Verdict.CATEGORY_MISSING:
            raise Refused("a rule cannot answer that a category is missing")
        return replace(conditions, effect=Effect(self.verdict.value), category=self.category_in(tree))


def expected(offer: Offer, decision: Decision | None) -> Expected:
    """That this decision still stands. Only what tells one product from another goes with it."""
    product = Offer(offer.title, store=offer.store, offer_id=offer.offer_id, brand=offer.brand)
    return Expected(product, decision.label_id if decision else "")


class Saver:
    """Thread-safe. The log counts an id once, so sending an action again is always safe."""

    def __init__(self, view: LiveView, settings: Settings, outcomes: Counter[str]) -> None:
        self._view, self._settings, self._outcomes = view, settings, outcomes
        self._publisher: Publisher | None = Publisher(settings, timeout_seconds=SAVE_SECONDS)

    @property
    def publisher(self) -> Publisher:
        publisher = self._publisher or Publisher(self._settings, timeout_seconds=SAVE_SECONDS)
        self._publisher = publisher
        return publisher

    def close(self) -> None:
        if publisher := self._publisher:
            publisher.close()

    def is_saved(self, action_id: str) -> bool:
        """Whether an earlier attempt got through. Raises `Refused` if the log refused it."""
        refusal = self._view.history.refusal(action_id)
        if refusal:
            raise Refused(refusal)
        return refusal is not None

    def save(self, entry: Action | StorePause) -> None:
        """Returns once the entry is applied and the pages show it. Repeating a pause does no harm."""
        outcome = "saved"
        try:
            shown = self._view.wait_for(self._publish(entry), SAVE_SECONDS)
            if not (self.is_saved(entry.id) if isinstance(entry, Action) else shown):
                raise Unconfirmed("the desk has not read it back from Kafka yet")
        except TopcatError as error:
            outcome = {Unconfirmed: "unconfirmed", NotStored: "failed"}.get(type(error), "refused")
            raise
        finally:
            self._outcomes[outcome] += 1

    def _publish(self, entry: Action | StorePause) -> int:
        if self._view.outage:  # copies would only pile up behind the first
            raise Unconfirmed("Kafka does not answer")
        try:
            return self.publisher.publish([entry]).offset
        except Unavailable as error:
            # A producer can go on timing out after an outage. Other saves may still be waiting on it.
            self._publisher = None
            raise Unconfirmed(str(error)) from None
        except TopcatError as error:
            raise NotStored(str(error)) from None
