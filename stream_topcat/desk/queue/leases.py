"""An editor's hold on a card, and the ticket by which a page names it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from stream_topcat.desk.cache.tasks import TaskGroup
from stream_topcat.desk.titles import short_hash


class Ticket(NamedTuple):
    """It says enough of what the page shows for a restarted desk to honour it."""

    card: int
    shown: int
    """The `fingerprint` of the card's tasks."""
    seen: int
    """How far the desk had read the label log."""
    in_batch: int
    dealer: int
    serial: int

    def __str__(self) -> str:
        return "_".join(f"{number:x}" for number in self)

    @classmethod
    def read(cls, text: str) -> Self | None:
        try:
            ticket = cls(*(int(part, 16) for part in text.split("_")))
        except TypeError, ValueError:
            return None
        return ticket if str(ticket) == text and all(0 <= number < 1 << 63 for number in ticket) else None


def fingerprint(groups: list[TaskGroup]) -> int:
    products = sorted((offer.store, offer.title, offer.brand) for offer in (g.task.offer for g in groups))
    return short_hash(repr(products).encode())


@dataclass
class Lease:
    ticket: str
    editor: str
    card: int
    groups: list[TaskGroup]
    seen: int
    """An editor's label from this offset of the log on is one that the holder has not seen."""
    in_batch: bool
    expires: float

    @property
    def offers(self) -> int:
        return sum(group.offers for group in self.groups)
