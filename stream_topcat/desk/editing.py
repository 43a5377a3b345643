"""What editors do. Each action is published to the label log, and returns once Kafka has acknowledged it."""

import dataclasses
import secrets
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stream_topcat.clock import now
from stream_topcat.desk.dealer import Hand, Lapsed
from stream_topcat.desk.follower import Follower
from stream_topcat.desk.tasks import Kind, kind_of
from stream_topcat.desk.tree import Effect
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

REMEMBERED_ACTIONS = 200
"""An undo of one of the latest actions also hands its cards straight back."""


class Choice(NamedTuple):
    verdict: Verdict
    category: str = ""


class _Played(NamedTuple):
    action: str
    editor: str
    hands: list[Hand]
    label_ids: list[str]


class Editing:
    def __init__(self, follower: Follower, publisher: Publisher, review_topic: str) -> None:
        self._follower, self._publisher, self._review_topic = follower, publisher, review_topic
        self._played: deque[_Played] = deque(maxlen=REMEMBERED_ACTIONS)

    def decide(self, editor: str, tickets: Sequence[str], choice: Choice) -> tuple[str, int]:
        """Answer held cards as one action. Returns its id and the number of offers settled.

        After a failure the cards are still held, and the same call again writes the same label ids.
        """
        dealer, action = self._follower.dealer, tickets[0]
        hands, played = dealer.renew(editor, tickets), self._recall(action, editor)
        if played.label_ids:  # it was saved, and only the answer was lost
            return action, sum(hand.offers for hand in played.hands)
        if len(hands) < len(set(tickets)):
            raise Lapsed("the card went back to the queue while you were away")
        blank = self._label(editor, choice, action)
        labels = [_answering(member.task, blank) for hand in hands for member in hand.members]
        receipt = self._publisher.publish(labels)
        self._write_suspects(hands, reopen=False)
        self._played.append(_Played(action, editor, hands, [label.id for label in labels]))
        # Until the cache shows a card answered, the hand stays held so that nobody is dealt it again.
        if self._follower.wait_for(receipt.offset):
            dealer.release(editor, [hand.ticket for hand in hands if not _is_suspect(hand)])
        return action, sum(hand.offers for hand in hands)

    def correct(self, editor: str, store: str, offer_id: str, choice: Choice) -> str:
        """Label any live offer. Returns the action's id."""
        listing = self._follower.catalogue.find(store, offer_id)
        if listing is None:
            raise Refused("the store has delisted this offer")
        label = self._label(editor, choice, secrets.token_hex(12))._replace(offer=listing.offer)
        if listing.state in (Status.AUTO, Status.REVIEW):
            answer = Audited(listing.category or None, listing.confidence, Status(listing.state))
            label = label._replace(audited=answer)
        self._follower.wait_for(self._publisher.publish([label]).offset)
        return label.action

    def undo(self, editor: str, action: str, of_editor: str, *, take_back: bool) -> list[Hand]:
        """Retract an action of any age. With `take_back`, returns those of its cards that are free."""
        played = self._recall(action, of_editor)
        ids = dict.fromkeys(self._follower.history.standing(action, of_editor) + played.label_ids)
        if not ids:
            raise Refused("this action was undone already")
        dealer = self._follower.dealer
        receipt = self._publisher.publish([Retraction(id_, editor=editor, time=now()) for id_ in ids])
        again = [new for hand in played.hands if take_back and (new := dealer.deal_again(hand))]
        dealer.release(of_editor, [hand.ticket for hand in played.hands])
        self._write_suspects(played.hands, reopen=True)
        played.hands.clear()
        played.label_ids.clear()
        self._follower.wait_for(receipt.offset)
        return again

    def change_taxonomy(self, editor: str, change: TaxonomyChange) -> list[Effect]:
        effects = self._follower.tree.effects(change)
        receipt = self._publisher.publish([dataclasses.replace(change, editor=editor, time=now())])
        self._follower.wait_for(receipt.offset)
        if refusal := self._follower.history.refusal_of_change(receipt.offset):
            raise Refused(refusal)  # another change got into the log first
        return effects

    def _recall(self, action: str, editor: str) -> _Played:
        found = (played for played in list(self._played) if played[:2] == (action, editor))
        return next(found, _Played(action, editor, [], []))

    def _label(self, editor: str, choice: Choice, action: str) -> Label:
        """A label that lacks only its offer."""
        has_category = choice.verdict is Verdict.CATEGORY
        category = self._follower.tree.taxonomy.live(choice.category).id if has_category else ""
        return Label(Offer(""), category, editor, time=now(), verdict=choice.verdict, action=action)

    def _write_suspects(self, hands: list[Hand], *, reopen: bool) -> None:
        """No replica owns a suspect's task, so the desk closes and reopens it."""
        encode = self._publisher.codec.encode
        if members := [member for hand in hands if _is_suspect(hand) for member in hand.members]:
            self._publisher.write(
                Outgoing(self._review_topic, key, encode(task) if reopen else None)
                for key, task, _ in members
            )


def _is_suspect(hand: Hand) -> bool:
    return kind_of(hand.members[0].task) is Kind.SUSPECT


def _answering(task: ReviewTask, blank: Label) -> Label:
    """The label for one task. It carries the model's answer, and its id does not depend on the time."""
    label = blank._replace(offer=task.offer, audited=task.audited)
    if kind_of(task) is Kind.AUDIT:
        label = label._replace(source=Source.AUDIT)
    elif kind_of(task) is Kind.REVIEW and task.suggestions:
        best = task.suggestions[0]
        label = label._replace(audited=Audited(best.category, best.probability, Status.REVIEW))
    return label._replace(id=label_id(label._replace(editor=label.action, time=0)))
