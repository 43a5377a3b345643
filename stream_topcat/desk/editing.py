"""What editors do. Each deed is one action in the log, which holds only if what they saw is still so."""

import itertools
import secrets
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stream_topcat.clock import now
from stream_topcat.desk.cache.history import PastChange
from stream_topcat.desk.cache.listings import Shown
from stream_topcat.desk.cache.tasks import TaskKind, kind_of
from stream_topcat.desk.live_view import LiveView, by_editor
from stream_topcat.desk.queue.leases import Lease, Ticket
from stream_topcat.desk.saving import Choice, NotStored, Request, Saver, Stale, expected
from stream_topcat.desk.titles import title_id
from stream_topcat.errors import Refused
from stream_topcat.records import (
    MAX_ACTION_ITEMS,
    Action,
    Audited,
    Decision,
    Expectations,
    Label,
    NotThisCategory,
    Offer,
    Operation,
    Source,
    Status,
)
from stream_topcat.stream.kafka.publisher import Outgoing
from stream_topcat.stream.outputs import ReviewTask

REMEMBERED_ACTIONS = 200
"""An undo of one of the latest actions also hands its cards straight back."""


class _Decided(NamedTuple):
    request: Request
    leases: list[Lease]


class Editing:
    """Each method may raise what `Saver.save` does. Calling it again with the same request is safe."""

    def __init__(self, view: LiveView, saver: Saver, review_topic: str) -> None:
        self._view, self._saver, self._review_topic = view, saver, review_topic
        self._decided: deque[_Decided] = deque(maxlen=REMEMBERED_ACTIONS)

    def decide(
        self, request: Request, tickets: Sequence[str], choice: Choice, unticked: Sequence[str] = ()
    ) -> list[str]:
        """Give held cards one answer, and the unticked ones "not this category". Returns the tickets saved.

        A card that went back to the queue, or that someone has decided since it was dealt, is left out.
        """
        dealer, asked = self._view.dealer, [*tickets, *unticked]
        leases = dealer.renew(request.editor, asked)
        if not self._saver.is_saved(request.id):
            self._saver.save(self._answering(request, leases, choice, set(unticked)))
        saved = self._saved_among(request, asked)
        if stored := [lease for lease in leases if lease.ticket in saved]:
            self._write_suspects(stored, reopen=False)
            self._decided.appendleft(_Decided(request, stored))
        # A suspect stays held, or it would be dealt again before the cache shows its task closed.
        dealer.release(request.editor, [lease.ticket for lease in leases if not _is_suspect(lease)])
        return saved

    def file_group(self, request: Request, cards: Sequence[int], choice: Choice) -> int:
        """Give one answer to those of these cards that are free. Returns the number of labels."""
        if not self._saver.is_saved(request.id):
            tickets = [lease.ticket for lease in self._view.dealer.deal_named(request.editor, cards)]
            if not tickets:
                raise Stale("these offers have been decided meanwhile, or are open in Review or Batch")
            try:
                self.decide(request, tickets, choice)
            finally:
                self._view.dealer.release(request.editor, tickets)
        return len(self._view.history.titles(*request))

    def correct(self, request: Request, store: str, offer_id: str, shown: Shown, choice: Choice) -> None:
        """Label any live offer. `shown` is what its listing said when the page was made."""
        if self._saver.is_saved(request.id):
            return
        listing = self._view.listings.find(store, offer_id)
        if listing is None:
            raise Stale("the store has delisted this offer")
        if listing.shown.title != shown.title:
            raise Stale("the store has changed this offer's title")
        label = self._label(choice)._replace(offer=listing.offer)
        if listing.state in (Status.AUTO, Status.REVIEW):
            label = label._replace(
                audited=Audited(listing.category or None, listing.confidence, Status(listing.state))
            )
        [decision] = self._view.decisions([listing.offer])
        if by_editor(decision) and decision.label_id != shown.label_id:
            given = self._view.history.given(decision.label_id)
            # A prediction follows a label only after a moment, so the editor's own may not have been shown.
            if not given or given.editor != request.editor:
                raise Stale("another editor has decided this offer meanwhile, and that decision stays")
        expects = Expectations(decisions=(expected(listing.offer, decision),))
        self._saver.save(Action(*request, now(), labels=(label,), expects=expects))

    def undo(self, editor: str, action: str, of_editor: str, *, take_back: bool) -> list[Lease]:
        """Retract an action of any age. With `take_back`, returns those of its cards that are free."""
        if not self._view.history.titles(action, of_editor, 1):
            raise Refused("there is no such action")
        dealer, leases = self._view.dealer, self._recall(Request(action, of_editor))
        if take_back:  # first, or another editor could be dealt them as soon as they are open again
            leases[:] = filter(None, map(dealer.deal_again, leases))
        try:
            self._retract(editor, self._view.history.standing(action, of_editor))
        except Refused, NotStored:
            dealer.release(of_editor, [lease.ticket for lease in leases])
            raise
        self._write_suspects(leases, reopen=True)
        again, leases[:] = list(leases), []
        if not take_back:
            dealer.release(of_editor, [lease.ticket for lease in again])
        return again if take_back else []

    def undo_all(self, editor: str, actions: Sequence[str], of_editor: str) -> None:
        self._retract(
            editor, [id_ for action in actions for id_ in self._view.history.standing(action, of_editor)]
        )
        for action in actions:
            if self._recall(Request(action, of_editor)):
                self.undo(editor, action, of_editor, take_back=False)

    def change_taxonomy(
        self, request: Request, operation: Operation, path: str, target: str, revision: int | None
    ) -> PastChange:
        """`revision` is the taxonomy's when the change was previewed, if it was."""
        if not self._saver.is_saved(request.id):
            tree = self._view.tree
            if revision not in (None, tree.taxonomy.revision):
                raise Stale("the taxonomy has changed since this preview, which is now stale")
            change = tree.change(operation, path, target)
            tree.effects(change)  # a refusal comes before anything is written
            expects = Expectations(taxonomy_revision=tree.taxonomy.revision)
            self._saver.save(Action(*request, now(), change=change, expects=expects))
        return self._view.history.change_of(request.id)

    def _answering(self, request: Request, leases: list[Lease], choice: Choice, unticked: set[str]) -> Action:
        if not leases:
            raise Stale("it went back to the queue while you were away")
        blank, labels, vetoes, seen = self._label(choice), [], [], []
        offers = [group.task.offer for lease in leases for group in lease.groups]
        decisions = dict(zip(offers, self._view.decisions(offers), strict=True))
        for lease in leases:
            tasks = [group.task for group in lease.groups]
            if any(self._is_newer(decisions[task.offer], lease) for task in tasks):
                continue
            seen += [expected(task.offer, decisions[task.offer]) for task in tasks]
            if lease.ticket in unticked:
                vetoes += [NotThisCategory(task.offer, blank.category) for task in tasks]
            else:
                labels += [_label_for(task, blank) for task in tasks]
        if not seen:
            raise Stale("another editor has decided it meanwhile, and that decision stays")
        expects = Expectations(decisions=tuple(seen))
        return Action(*request, now(), labels=tuple(labels), vetoes=tuple(vetoes), expects=expects)

    def _saved_among(self, request: Request, tickets: Sequence[str]) -> list[str]:
        """By what the log holds, which may be an earlier attempt's, from before a restart even."""
        if len(tickets) == 1:
            return list(tickets)
        cards = {title_id(title) for title, _, _ in self._view.history.titles(*request)}  # as in any batch
        return [text for text in tickets if (ticket := Ticket.read(text)) and ticket.card in cards]

    def _is_newer(self, decision: Decision | None, lease: Lease) -> bool:
        if not by_editor(decision):
            return False
        given = self._view.history.given(decision.label_id)  # the model is a moment ahead of the history
        return given is None or given.offset >= lease.seen

    def _retract(self, editor: str, ids: Sequence[str]) -> None:
        """Retracting twice changes nothing, so a second attempt needs no id of the first."""
        for some in itertools.batched(ids, MAX_ACTION_ITEMS, strict=False):
            self._saver.save(Action(secrets.token_hex(12), editor, now(), retractions=some))

    def _recall(self, request: Request) -> list[Lease]:
        return next((decided.leases for decided in list(self._decided) if decided.request == request), [])

    def _label(self, choice: Choice) -> Label:
        """A label that lacks only its offer."""
        return Label(Offer(""), choice.category_in(self._view.tree), verdict=choice.verdict)

    def _write_suspects(self, leases: list[Lease], *, reopen: bool) -> None:
        """No replica owns a suspect's task, so the desk closes and reopens it."""
        encode = self._saver.publisher.codec.encode
        if groups := [group for lease in leases if _is_suspect(lease) for group in lease.groups]:
            self._saver.publisher.write(
                Outgoing(self._review_topic, key, encode(task) if reopen else None) for key, task, _ in groups
            )


def _is_suspect(lease: Lease) -> bool:
    return kind_of(lease.groups[0].task) is TaskKind.SUSPECT


def _label_for(task: ReviewTask, blank: Label) -> Label:
    """It carries the model's answer."""
    label = blank._replace(offer=task.offer, audited=task.audited)
    if kind_of(task) is TaskKind.AUDIT:
        return label._replace(source=Source.AUDIT)
    if kind_of(task) is TaskKind.REVIEW and task.suggestions:
        best = task.suggestions[0]
        return label._replace(audited=Audited(best.category, best.probability, Status.REVIEW))
    return label
