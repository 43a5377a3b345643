"""What editors do. Each action is published to the label log, and returns once Kafka has acknowledged it."""

import dataclasses
import secrets
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stream_topcat.clock import now
from stream_topcat.desk.cache.tasks import TaskKind, kind_of
from stream_topcat.desk.live_view import LiveView
from stream_topcat.desk.queue.dealer import Lease, LeaseLapsed
from stream_topcat.errors import Refused
from stream_topcat.records import (
    Audited,
    Label,
    Offer,
    Retraction,
    ReviewTask,
    Source,
    Status,
    TaxonomyChange,
    Verdict,
    label_id,
)
from stream_topcat.stream.kafka.publisher import Outgoing, Publisher
from stream_topcat.taxonomy_changes import Effect

REMEMBERED_ACTIONS = 200
"""An undo of one of the latest actions also hands its cards straight back."""


class Choice(NamedTuple):
    verdict: Verdict
    category: str = ""


class _Decided(NamedTuple):
    action: str
    editor: str
    leases: list[Lease]
    label_ids: list[str]


class Editing:
    def __init__(self, view: LiveView, publisher: Publisher, review_topic: str) -> None:
        self._view, self._publisher, self._review_topic = view, publisher, review_topic
        self._decided: deque[_Decided] = deque(maxlen=REMEMBERED_ACTIONS)

    def decide(self, editor: str, tickets: Sequence[str], choice: Choice) -> tuple[str, int]:
        """Answer held cards as one action. Returns its id and the number of offers settled.

        After a failure the cards are still held, and the same call again writes the same label ids.
        """
        dealer, action = self._view.dealer, tickets[0]
        leases, decided = dealer.renew(editor, tickets), self._recall(action, editor)
        if decided.label_ids:  # it was saved, and only the answer was lost
            return action, sum(lease.offers for lease in decided.leases)
        if len(leases) < len(set(tickets)):
            raise LeaseLapsed("the card went back to the queue while you were away")
        blank = self._label(editor, choice, action)
        labels = [_answering(group.task, blank) for lease in leases for group in lease.groups]
        receipt = self._publisher.publish(labels)
        self._write_suspects(leases, reopen=False)
        self._decided.append(_Decided(action, editor, leases, [label.id for label in labels]))
        # Until the cache shows a card answered, the lease stays held so that nobody is dealt it again.
        if self._view.wait_for(receipt.offset):
            dealer.release(editor, [lease.ticket for lease in leases if not _is_suspect(lease)])
        return action, sum(lease.offers for lease in leases)

    def correct(self, editor: str, store: str, offer_id: str, choice: Choice) -> str:
        """Label any live offer. Returns the action's id."""
        listing = self._view.listings.find(store, offer_id)
        if listing is None:
            raise Refused("the store has delisted this offer")
        label = self._label(editor, choice, secrets.token_hex(12))._replace(offer=listing.offer)
        if listing.state in (Status.AUTO, Status.REVIEW):
            answer = Audited(listing.category or None, listing.confidence, Status(listing.state))
            label = label._replace(audited=answer)
        self._view.wait_for(self._publisher.publish([label]).offset)
        return label.action

    def undo(self, editor: str, action: str, of_editor: str, *, take_back: bool) -> list[Lease]:
        """Retract an action of any age. With `take_back`, returns those of its cards that are free."""
        decided = self._recall(action, of_editor)
        ids = dict.fromkeys(self._view.history.standing(action, of_editor) + decided.label_ids)
        if not ids:
            raise Refused("this action was undone already")
        dealer = self._view.dealer
        receipt = self._publisher.publish([Retraction(id_, editor=editor, time=now()) for id_ in ids])
        again = [new for lease in decided.leases if take_back and (new := dealer.deal_again(lease))]
        dealer.release(of_editor, [lease.ticket for lease in decided.leases])
        self._write_suspects(decided.leases, reopen=True)
        decided.leases.clear()
        decided.label_ids.clear()
        self._view.wait_for(receipt.offset)
        return again

    def change_taxonomy(self, editor: str, change: TaxonomyChange) -> list[Effect]:
        effects = self._view.tree.effects(change)
        receipt = self._publisher.publish([dataclasses.replace(change, editor=editor, time=now())])
        self._view.wait_for(receipt.offset)
        if refusal := self._view.history.refusal_of_change(receipt.offset):
            raise Refused(refusal)  # another change got into the log first
        return effects

    def _recall(self, action: str, editor: str) -> _Decided:
        found = (decided for decided in list(self._decided) if decided[:2] == (action, editor))
        return next(found, _Decided(action, editor, [], []))

    def _label(self, editor: str, choice: Choice, action: str) -> Label:
        """A label that lacks only its offer."""
        has_category = choice.verdict is Verdict.CATEGORY
        category = self._view.tree.taxonomy.live(choice.category).id if has_category else ""
        return Label(Offer(""), category, editor, time=now(), verdict=choice.verdict, action=action)

    def _write_suspects(self, leases: list[Lease], *, reopen: bool) -> None:
        """No replica owns a suspect's task, so the desk closes and reopens it."""
        encode = self._publisher.codec.encode
        if groups := [group for lease in leases if _is_suspect(lease) for group in lease.groups]:
            self._publisher.write(
                Outgoing(self._review_topic, key, encode(task) if reopen else None) for key, task, _ in groups
            )


def _is_suspect(lease: Lease) -> bool:
    return kind_of(lease.groups[0].task) is TaskKind.SUSPECT


def _answering(task: ReviewTask, blank: Label) -> Label:
    """The label for one task. It carries the model's answer, and its id does not depend on the time."""
    label = blank._replace(offer=task.offer, audited=task.audited)
    if kind_of(task) is TaskKind.AUDIT:
        label = label._replace(source=Source.AUDIT)
    elif kind_of(task) is TaskKind.REVIEW and task.suggestions:
        best = task.suggestions[0]
        label = label._replace(audited=Audited(best.category, best.probability, Status.REVIEW))
    return label._replace(id=label_id(label._replace(editor=label.action, time=0)))
