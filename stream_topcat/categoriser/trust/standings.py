"""What people are told of trust. `status`, the metrics and the desk all show these."""

import math
from enum import StrEnum
from typing import NamedTuple

_Z = 1.96


class Level(StrEnum):
    TRUSTED = "trusted"
    PROBATION = "probation"
    REFUTED = "refuted"


class Tally(NamedTuple):
    """Audits, and how many of them found the answer right."""

    audits: int = 0
    right: int = 0

    @property
    def precision(self) -> float | None:
        return self.right / self.audits if self.audits else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        middle, total = self.right + _Z**2 / 2, self.audits + _Z**2
        reach = _Z * math.sqrt(self.right * (1 - (self.precision or 0)) + _Z**2 / 4)
        return max((middle - reach) / total, 0), min((middle + reach) / total, 1)


class Standing(NamedTuple):
    level: Level = Level.PROBATION
    tally: Tally = Tally()
    """Of the audited answers that were `auto`, or would have been."""
    audits_wanted: int = 0
    """How many more right ones would change the level."""


class Standings(NamedTuple):
    overall: Tally
    """The one figure for the precision of `auto` answers."""
    stores: dict[str, Standing]
    """Those that have labels. Any other has `new_store`."""
    categories: dict[str, Standing]
    """By id. One with few labels, or a young heir of a split, is on probation."""
    new_store: Standing
    advice: str
    """Why little or nothing is `auto`, and what would change that. Empty if there is nothing to say."""
    audits_wanted: int
    """While it is above 0, audits are worth more than other tasks."""
