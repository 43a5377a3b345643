"""What the stages of an answer have in common."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from stream_topcat.categoriser.sheet import Sheet
from stream_topcat.columns import OfferColumns
from stream_topcat.records import Offer, Outcome, Retraction

APPLIED, REPEAT = Outcome(True), Outcome(False)

type Applied = Sequence[tuple[Any, Outcome]]
"""Entries of the log that were applied, each with what it did."""


class Reach(NamedTuple):
    """The stored answers that some entries may have ruled out."""

    products: Sequence[Offer] = ()
    """Those with the store and title of one of these."""
    anywhere: bool = False

    @classmethod
    def joined(cls, reaches: Iterable[Reach]) -> Reach:
        reaches = list(reaches)
        return cls([o for reach in reaches for o in reach.products], any(reach.anywhere for reach in reaches))


class Stage:
    """One step of an answer. A new kind of log entry is a new stage, or one more of a stage's `kinds`."""

    kinds: ClassVar[tuple[type, ...]] = ()
    """The entries that it folds."""

    def check(self, entry: Any) -> None:
        """Raise `Refused` if the entry cannot be applied."""

    def apply(self, entry: Any, action: str) -> Outcome:
        """Fold in an entry that `check` has passed.

        `action` is the id of the action that holds it, if any.
        """
        raise NotImplementedError

    def retract(self, retraction: Retraction) -> Outcome | None:
        """Take back what it names. None if the stage has never had any such thing."""
        return None

    def knows(self, id_: str) -> bool:
        """Whether a retraction may name this."""
        return False

    def reach(self, applied: Applied) -> Reach:
        """By default, an entry of its kinds may change any offer, and so may taking one back."""
        found = (item for entry, outcome in applied for item in (entry, *outcome.removed))
        return Reach(anywhere=any(isinstance(item, self.kinds) for item in found))

    def answer(self, offers: OfferColumns, sheet: Sheet) -> None:
        raise NotImplementedError

    def dump(self) -> Any:
        """Its entries as plain data, for a model file."""
        return None

    def restore(self, data: Any) -> None:
        """Take what `dump` gave."""


def taken_back(retraction: Retraction, ids: Iterable[str], editor: str, time: int) -> bool:
    """Whether a retraction names something that has these ids, and that this editor gave at this time."""
    if retraction.label_id:
        return retraction.label_id in ids
    since, until = retraction.since, retraction.until
    return (
        editor == retraction.of_editor != ""
        and (since is None or since <= time)
        and (until is None or time < until)
    )
