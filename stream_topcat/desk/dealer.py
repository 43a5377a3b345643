"""Who holds which card. A card is with one editor at a time, under a ticket that lapses unless renewed."""

import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from stream_topcat.desk.ranking import Knowledge, Ranking
from stream_topcat.desk.tasks import Member, Tasks
from stream_topcat.errors import Refused

LEASE_SECONDS = 600


class Lapsed(Refused):
    """The editor no longer holds the card, so trying again cannot help."""


@dataclass
class Hand:
    ticket: str
    editor: str
    card: int
    members: list[Member]
    expires: float
    in_batch: bool = False

    @property
    def offers(self) -> int:
        return sum(member.offers for member in self.members)


class Dealer:
    """Thread-safe. The ranking has exactly the waiting cards that nobody holds."""

    def __init__(self, tasks: Tasks, audit_share: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._tasks, self._audit_share, self._clock = tasks, audit_share, clock
        self._lock = threading.Lock()
        self._ranking = Ranking()
        self._hands: dict[str, Hand] = {}
        self._skipped: dict[tuple[str, bool], set[int]] = defaultdict(set)
        self._dealt: Counter[str] = Counter()
        self.knowledge = Knowledge()

    def refresh(self, cards: Collection[int] | None = None) -> None:
        """Take in what the cache now says of these cards, or of all."""
        with self._lock:
            self._refresh(cards)

    def deal(self, editor: str) -> Hand | None:
        """The editor's next card: an audit when one is due or nothing else waits, else the best ranked."""
        with self._lock:
            self._expire()
            skipped, dealt = self._skipped[editor, False], self._dealt[editor]
            audits = self._tasks.audits(1, without=self._held() | skipped)
            if audits and int((dealt + 1) * self._audit_share) > int(dealt * self._audit_share):
                hand = self._first(editor, audits)
            else:
                ranked = iter(lambda: self._ranking.take(without=skipped), None)
                hand = self._first(editor, ranked) or self._first(editor, audits)
            self._dealt[editor] += hand is not None
            return hand

    def deal_batch(self, editor: str, category: str, size: int) -> list[Hand]:
        with self._lock:
            self._expire()
            cards = self._tasks.suggested_as(
                category, size, without=self._held() | self._skipped[editor, True]
            )
            self._ranking.drop(cards)
            members = {card: self._tasks.members(card) for card in cards}
            return [self._hand(editor, card, members[card], in_batch=True) for card in cards if members[card]]

    def deal_again(self, hand: Hand) -> Hand | None:
        """The same card under a new ticket, after an undo, unless another editor has it by now."""
        with self._lock:
            self._hands.pop(hand.ticket, None)
            if hand.card in self._held():
                return None
            self._ranking.drop([hand.card])
            return self._hand(hand.editor, hand.card, hand.members, hand.in_batch)

    def renew(self, editor: str, tickets: Iterable[str]) -> list[Hand]:
        """The hands among these that the editor still holds, each with a full lease."""
        with self._lock:
            hands = self._own(editor, tickets)
            for hand in hands:
                hand.expires = self._clock() + LEASE_SECONDS
            return hands

    def release(self, editor: str, tickets: Iterable[str], *, skip: bool = False) -> None:
        """Put cards back. Skipped ones go to other editors only; those left out of a batch, to review."""
        with self._lock:
            hands = self._own(editor, tickets)
            for hand in hands if skip else ():
                self._skipped[editor, hand.in_batch].add(hand.card)
            self._put_back(hands)

    def skipped(self, editor: str) -> int:
        """How many of the cards that the editor skipped in review still wait."""
        with self._lock:
            return len(self._tasks.still_open(self._skipped[editor, False]))

    def unskip(self, editor: str) -> None:
        with self._lock:
            self._skipped[editor, False].clear()

    def _first(self, editor: str, cards: Iterable[int]) -> Hand | None:
        for card in cards:
            if members := self._tasks.members(card):  # it may have closed a moment ago
                return self._hand(editor, card, members)
        return None

    def _hand(self, editor: str, card: int, members: list[Member], in_batch: bool = False) -> Hand:
        hand = Hand(secrets.token_hex(12), editor, card, members, self._clock() + LEASE_SECONDS, in_batch)
        self._hands[hand.ticket] = hand
        return hand

    def _own(self, editor: str, tickets: Iterable[str]) -> list[Hand]:
        hands = (self._hands.get(ticket) for ticket in dict.fromkeys(tickets))
        return [hand for hand in hands if hand and hand.editor == editor]

    def _held(self) -> set[int]:
        return {hand.card for hand in self._hands.values()}

    def _expire(self) -> None:
        self._put_back([hand for hand in self._hands.values() if hand.expires <= self._clock()])

    def _put_back(self, hands: list[Hand]) -> None:
        if hands:
            self._refresh([self._hands.pop(hand.ticket).card for hand in hands])

    def _refresh(self, cards: Collection[int] | None) -> None:
        held = self._held()
        self._ranking.drop(cards or ())
        self._ranking.add(
            [waiting for waiting in self._tasks.waiting(cards) if waiting.card not in held], self.knowledge
        )
