"""Who holds which card. A card is with one editor at a time, under a ticket that lapses unless renewed."""

import itertools
import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from stream_topcat.desk.cache.tasks import TaskGroup, Tasks
from stream_topcat.desk.queue.leases import Lease, Ticket, fingerprint
from stream_topcat.desk.queue.ranking import ModelSummary, Ranking
from stream_topcat.records import MAX_ACTION_ITEMS

LEASE_SECONDS = 600
WANTED_AUDIT_SHARE = 0.8
"""Of the cards, while only audits can make more offers `auto`."""


class Dealer:
    """Thread-safe. The ranking has exactly the waiting cards that nobody holds."""

    def __init__(self, tasks: Tasks, audit_share: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._tasks, self._audit_share, self._clock = tasks, audit_share, clock
        self._lock = threading.Lock()
        self._ranking = Ranking()
        self._leases: dict[str, Lease] = {}
        self._skipped: dict[str, set[int]] = defaultdict(set)
        self._dealt: Counter[str] = Counter()
        self._id, self._serials = secrets.randbits(32), itertools.count()
        self._inherited: set[str] = set()
        self.model_summary = ModelSummary()
        self.seen = 0
        """How far the tasks reflect the label log."""

    def refresh(self, cards: Collection[int] | None = None) -> None:
        """Take in what the cache now says of these cards, or of all."""
        with self._lock:
            self._refresh(cards)

    def deal(self, editor: str, *, audits_wanted: bool = False) -> Lease | None:
        """The editor's next card: an audit when one is due or nothing else waits, else the best ranked."""
        share = self._audit_share
        if audits_wanted and share:
            share = max(share, WANTED_AUDIT_SHARE)
        with self._lock:
            self._expire()
            skipped, dealt = self._skipped[editor], self._dealt[editor]
            audits = self._tasks.audits(1, without=self._held() | skipped)
            if audits and int((dealt + 1) * share) > int(dealt * share):
                lease = self._first(editor, audits)
            else:
                ranked = iter(lambda: self._ranking.take(without=skipped), None)
                lease = self._first(editor, ranked) or self._first(editor, audits)
            self._dealt[editor] += lease is not None
            return lease

    def deal_batch(self, editor: str, category: str, size: int) -> list[Lease]:
        with self._lock:
            self._expire()
            return self._batch(editor, self._tasks.suggested_as(category, size, without=self._held()))

    def deal_named(self, editor: str, cards: Iterable[int]) -> list[Lease]:
        """As a batch, those of these cards that still wait and that nobody holds."""
        with self._lock:
            self._expire()
            return self._batch(editor, set(cards) - self._held())

    def deal_again(self, lease: Lease) -> Lease | None:
        """The same card under a new ticket, after an undo, unless another editor has it by now."""
        with self._lock:
            self._leases.pop(lease.ticket, None)
            if lease.card in self._held():
                return None
            return self._lease(lease.editor, lease.card, lease.groups, lease.seen, lease.in_batch)

    def renew(self, editor: str, tickets: Sequence[str]) -> list[Lease]:
        """Those that the editor still holds, each for the full time again."""
        with self._lock:
            for ticket in tickets:
                self._inherit(editor, ticket)
            leases = self._own(editor, tickets)
            for lease in leases:
                lease.expires = self._clock() + LEASE_SECONDS
            return leases

    def release(self, editor: str, tickets: Iterable[str], *, skip: bool = False) -> None:
        """Put cards back. Skipped ones go to other editors only."""
        with self._lock:
            leases = self._own(editor, tickets)
            for lease in leases if skip else ():
                self._skipped[editor].add(lease.card)
            self._put_back(leases)

    def skipped(self, editor: str) -> int:
        """How many of the cards that the editor skipped still wait."""
        with self._lock:
            return len(self._tasks.still_open(self._skipped[editor]))

    def unskip(self, editor: str) -> None:
        with self._lock:
            self._skipped[editor].clear()

    def _batch(self, editor: str, cards: Iterable[int]) -> list[Lease]:
        leases, room = [], MAX_ACTION_ITEMS
        for card in cards:
            seen, groups = self.seen, self._tasks.groups(card)
            if 0 < len(groups) <= room:
                room -= len(groups)
                leases.append(self._lease(editor, card, groups, seen, in_batch=True))
        return leases

    def _first(self, editor: str, cards: Iterable[int]) -> Lease | None:
        for card in cards:
            seen = self.seen  # before the tasks are read, so that no label can fall between the two
            if groups := self._tasks.groups(card):  # it may have closed a moment ago
                return self._lease(editor, card, groups, seen)
        return None

    def _lease(
        self,
        editor: str,
        card: int,
        groups: list[TaskGroup],
        seen: int,
        in_batch: bool = False,
        ticket: str = "",
    ) -> Lease:
        ticket = ticket or str(
            Ticket(card, fingerprint(groups), seen, in_batch, self._id, next(self._serials))
        )
        self._ranking.drop([card])
        self._leases[ticket] = Lease(
            ticket, editor, card, groups, seen, in_batch, self._clock() + LEASE_SECONDS
        )
        return self._leases[ticket]

    def _inherit(self, editor: str, text: str) -> None:
        """Honour a ticket from before a restart, once, if its card is free and still as the page shows it."""
        ticket = Ticket.read(text)
        if not ticket or ticket.dealer == self._id or text in self._inherited:
            return
        self._inherited.add(text)
        groups = self._tasks.groups(ticket.card)
        if groups and fingerprint(groups) == ticket.shown and ticket.card not in self._held():
            self._lease(editor, ticket.card, groups, ticket.seen, bool(ticket.in_batch), text)

    def _own(self, editor: str, tickets: Iterable[str]) -> list[Lease]:
        leases = (self._leases.get(ticket) for ticket in dict.fromkeys(tickets))
        return [lease for lease in leases if lease and lease.editor == editor]

    def _held(self) -> set[int]:
        return {lease.card for lease in self._leases.values()}

    def _expire(self) -> None:
        self._put_back([lease for lease in self._leases.values() if lease.expires <= self._clock()])

    def _put_back(self, leases: list[Lease]) -> None:
        if leases:
            self._refresh([self._leases.pop(lease.ticket).card for lease in leases])

    def _refresh(self, cards: Collection[int] | None) -> None:
        held = self._held()
        self._ranking.drop(self._ranking.cards if cards is None else cards)
        self._ranking.add(
            [waiting for waiting in self._tasks.waiting(cards) if waiting.card not in held],
            self.model_summary,
        )
