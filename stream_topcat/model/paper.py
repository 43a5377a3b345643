"""The formula of the TopCat paper (Cortez et al., 2011), read from the same tables."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.errors import Refused
from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import Integers, Mask, Records, Rows, f32, i64
from stream_topcat.model.counts import teaching
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.counts.rows import has_room, look_up, row_of
from stream_topcat.model.features import tables as t
from stream_topcat.model.features.extraction import OPTIONS, Extractor, Features, extract, price_of
from stream_topcat.model.labels.layout import Ledger
from stream_topcat.model.labels.ledger import linked, store_key
from stream_topcat.model.parameters import CANDIDATES, OFTEN_SEEN, SEGMENT_WORDS
from stream_topcat.model.scoring.combiner import softmax
from stream_topcat.model.scoring.evidence import clear, price_spread, shortlist
from stream_topcat.model.scoring.formula import COMBINER, Formula
from stream_topcat.model.scoring.scratch import Scratch
from stream_topcat.model.scoring.shortlists import Requests, Shortlists, leader, note_candidates
from stream_topcat.model.topcat import TopCat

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

    alpha: int = SEGMENT_WORDS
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

    def formula(self) -> Formula:
        counted = np.isin(range(t.TABLES), [*EVIDENCE.values(), t.PRIOR, t.TITLE])
        used = np.isin(
            range(t.TABLES), [table for name, table in EVIDENCE.items() if name not in self.without]
        )
        options = np.array([(self.alpha, False, counted)], OPTIONS)
        return Formula(
            options,
            lambda *given: _teach(used, *given[:-1]),
            partial(_score, used),
            plain_prices=True,
            takes_hints=False,
        )


def empty_model(half_life_days: float, formula: Any, folding: Integers | None = None) -> TopCat:
    """`formula` is as `PaperFormula.named` takes it."""
    paper = PaperFormula.named(formula)
    return TopCat.empty(half_life_days, paper.formula() if paper else COMBINER, folding)


@subroutine
def _average(counts: Counts, scratch: Scratch, features: Features, table: int) -> None:
    """Set each column's vote to the mean of count(f, c) / total(f) over the offer's features in one table."""
    size, sums = 0, scratch.sums[0]
    for feature in features:
        size += feature.table == table
    for feature in features:
        if feature.table == table:
            for cell in row_of(counts, feature):
                found = scratch.tallies[cell.column]
                scratch.touched[sums.touched] = cell.column
                sums.touched += found.touched == 0
                found.touched = 1
                found.vote += cell.count / feature.total / size


@subroutine
def _surprise(evidence: float) -> float:
    return -math.log(max(1 - evidence, 1e-7))


@subroutine
def _judge(used: Mask, counts: Counts, scratch: Scratch, features: Features, price: float) -> int:
    """Rank by 1 - Π(1 - evidence), which is summed here as -log(1 - evidence).

    Returns how many candidates.
    """
    look_up(counts, features)
    sums = scratch.sums[0]
    sums.score_scale, sums.vote_scale = 1, 1e-6  # votes are left only to break a tie by size
    for table in (t.WORD, t.FIRST, t.SECOND, t.THIRD, t.STORE):
        if table != t.WORD and not used[table]:
            continue
        _average(counts, scratch, features, table)
        for number in scratch.touched[: sums.touched]:
            found, column = scratch.tallies[number], counts.columns[number]
            if used[table] and found.vote:
                found.score += _surprise(np.float64(found.vote))
            if table == t.WORD and used[t.PRICE] and price and column.priced_mass > 0.001:
                found.score += _surprise(math.exp(-price_spread(column, price, 1e-9)[0] / 2))
            found.vote = 0
    if not sums.touched:
        _average(counts, scratch, features, i64(t.PRIOR))
    n = shortlist(counts, scratch, i64(CANDIDATES))
    clear(scratch)
    for place in range(n):
        scratch.probabilities[place] = _SHARPNESS * scratch.merits[place]
    softmax(scratch.probabilities[:n], scratch.probabilities[0], f32(0))
    return n


@kernel
def _score(
    used: Mask,
    counts: Counts,
    extractor: Extractor,
    scratch: Scratch,
    links: Records,
    _stores: Records,
    offers: OfferColumns,
    requests: Requests,
    lists: Shortlists,
    _fully: bool,
) -> None:
    for offer in range(len(offers.prices)):
        if not requests[offer].status:
            found = lists[offer]
            found.store = linked(links, store_key(offers, offer))
            words, features = extract(extractor, offers, offer, i64(0))
            n = _judge(used, counts, scratch, features, price_of(offers, offer, i64(0)))
            note_candidates(scratch, n, words, features, found)
            found.strangeness, found.knew_store_category = 0, False


@kernel
def _teach(
    used: Mask, counts: Counts, extractor: Extractor, scratch: Scratch, ledger: Ledger, rows: Rows
) -> int:
    """Answer each label as if its title were new, for the bars, and count it. There are no steps."""
    for done, row in enumerate(rows):
        if not has_room(counts):
            return done
        teaching.begin(counts, extractor, ledger, row)
        label, features = ledger.labels[row], extract(extractor, ledger.texts, row, i64(0))[1]
        if not label.arrived_in_force:
            continue
        if teaching.repeats(counts, features[-1], i64(label.column))[0] < OFTEN_SEEN:
            teaching.shift_title(counts, features, f32(-1))
            n = _judge(used, counts, scratch, features, price_of(ledger.texts, row, i64(0)))
            label.said, label.confidence, _ = leader(scratch, n)
            label.right = label.said == label.column
            teaching.note_rival(scratch, n, label)
            teaching.shift_title(counts, features, f32(1))
        teaching.finish(counts, features, ledger, row)
    return len(rows)
