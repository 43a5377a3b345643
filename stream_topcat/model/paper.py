"""The formula of the TopCat paper (Cortez et al., 2011), read from the same tables."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_topcat.errors import Refused
from stream_topcat.jit import step
from stream_topcat.model import state as t
from stream_topcat.model.combiner import softmax
from stream_topcat.model.evidence import clear, price_spread, shortlist
from stream_topcat.model.machine import Array, f32, i64
from stream_topcat.model.state import State, Work
from stream_topcat.model.tables import look_up, row_of

EVIDENCE = {
    "description": t.WORD,
    "first": t.FIRST,
    "second": t.SECOND,
    "third": t.THIRD,
    "store": t.STORE,
    "price": t.PRICE,
}
_SHARPNESS = 4.0
"""The paper gives no probabilities. Ours are proportional to (1 - score) to the minus this."""


@dataclass(frozen=True)
class PaperFormula:
    """`alpha` is the length of the first two segments. `without` names the evidence to leave out."""

    alpha: int = 2
    without: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.alpha < 1 or not set(self.without) <= set(EVIDENCE):
            raise Refused(f"alpha must be at least 1, and the evidence is one of {', '.join(EVIDENCE)}")

    @classmethod
    def named(cls, formula: Any) -> PaperFormula | None:
        """Reads a model's `formula` option, or what `dump` made of it. None is the combiner."""
        match formula:
            case PaperFormula():
                return formula
            case {"alpha": alpha, "without": without}:
                return cls(alpha, frozenset(without))
            case "paper":
                return cls()
            case "combiner":
                return None
        raise Refused(f"the formula is 'combiner' or 'paper', not {formula!r}")

    def dump(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "without": sorted(self.without)}


@step
def _average(state: State, work: Work, features: Array, table: int, touched: int) -> int:
    """Set each column's vote to the mean of count(f, c) / total(f) over the offer's features in one table."""
    size = 0
    for feature in features:
        size += feature.table == table
    for feature in features:
        if feature.table == table:
            for cell in row_of(state, feature):
                found = work.tallies[cell.column]
                work.touched[touched] = cell.column
                touched += found.place == 0
                found.place = -1
                found.vote += cell.count / feature.total / size
    return touched


@step
def _surprise(evidence: float) -> float:
    return -math.log(max(1 - evidence, 1e-7))


@step
def assess_as_paper(state: State, work: Work, features: Array, price: float) -> int:
    """Rank by 1 - Π(1 - evidence), which is summed here as -log(1 - evidence)."""
    look_up(state, features)
    used, touched = state.recipe[0].evidence, i64(0)
    for table in (t.WORD, t.FIRST, t.SECOND, t.THIRD, t.STORE):
        if table != t.WORD and not used[table]:
            continue
        touched = _average(state, work, features, table, touched)
        for number in work.touched[:touched]:
            found, column = work.tallies[number], state.columns[number]
            if used[table] and found.vote:
                found.score += _surprise(np.float64(found.vote))
            if table == t.WORD and used[t.PRICE] and price and column.priced_mass > 0.001:
                found.score += _surprise(math.exp(-price_spread(column, price, 1e-9)[0] / 2))
            found.vote = 0
    if not touched:
        touched = _average(state, work, features, i64(t.PRIOR), touched)
        for number in work.touched[:touched]:
            work.tallies[number].vote *= 1e-6  # with no evidence, only break the tie by size
    n = shortlist(state, work, work.touched[:touched])
    clear(work, work.touched[:touched])
    for place in range(n):
        work.probabilities[place] = _SHARPNESS * work.scores[place]
    softmax(work.probabilities[:n], work.probabilities[0], f32(0))
    return n
