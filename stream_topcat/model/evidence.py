"""What the tables say of one offer: its candidates, and the combiner's inputs for each."""

import math

import numpy as np

from stream_topcat.jit import step
from stream_topcat.model import state as t
from stream_topcat.model.machine import Array, Key, Record, f32, i64, rough_log2, u32, u64
from stream_topcat.model.state import (
    CANDIDATES,
    INPUTS,
    MARKS,
    NAME_PARTS,
    PRIOR,
    STATISTICS,
    TABLES,
    State,
    Work,
)
from stream_topcat.model.tables import look_up, row_of

# Each table's statistics, then the inputs that belong to no table.
MEAN, BEST, LIFT, STEPS = range(STATISTICS)
(
    SCORE, SCORE_LEAD, VOTE, VOTE_LEAD, SIZE, KNOWN_WORDS, KNOWN_FEATURES, LENGTH,
    PRICED, PRICE_FIT, LEAF_MATCH, PIECES_MATCH, PARENT_MATCH, SIBLINGS, SMALLNESS, LEAF_WHOLE,
) = range(STATISTICS * PRIOR, INPUTS)  # fmt: skip


TRACE = 0.001
"""Less than this, in labels, is left by rounding."""
_HEAD = np.full(TABLES, 32, np.uint32)
"""How many cells of a row are read, by table. Long flat rows cost most and say least."""
_HEAD[[t.GRAM, t.PRIOR, t.SHAPE, t.PREFIX, t.FIRST, t.SECOND, t.THIRD]] = 12, 8, 16, 24, 16, 16, 16
_SMOOTHING = f32(0.3)
_VOTE_WEIGHT = f32(10)

EMPHASIS = np.ones(TABLES, np.float32)
"""Each table's weight in the score. Those at 0 only count."""
EMPHASIS[[t.FIRST, t.SECOND, t.THIRD, t.TITLE]] = 0
EMPHASIS[[t.GRAM, t.PAIR, t.CLAUSE, t.STORE, t.PRICE]] = 0.6, 0.6, 2, 2, 5


@step
def weigh(state: State, features: Array) -> float:
    """Look the features up, cut their rows to the head, and set gain = idf² / ‖idf‖. Returns ‖idf‖.

    The idf is raised for a feature that keeps to one column. Steps are stored without it, so that they can
    be taken back exactly however the counts have moved.
    """
    look_up(state, features)
    per_label = f32(1 / state.meter[0].unit)
    everything = rough_log2(f32(state.meter[0].mass) * per_label + f32(2)) + f32(1)
    squares = f32(1e-6)
    for feature in features:
        feature.total *= per_label
        most = state.cells[feature.start].count * per_label * f32(feature.length > 0)
        purity = (most + f32(0.5)) / (feature.total + f32(1))
        feature.idf = (everything - rough_log2(feature.total + f32(1))) * (f32(0.3) + f32(0.7) * purity)
        feature.gain = feature.idf * feature.idf * EMPHASIS[feature.table]
        feature.length = min(feature.length, _HEAD[feature.table])
        squares += feature.gain
    norm = math.sqrt(squares)
    for feature in features:
        feature.gain *= per_label / norm
    return norm


@step
def tally(state: State, work: Work, features: Array) -> int:
    """Add up each column's vote, its mean P(column | feature), and its score, the sum of gain × step.

    Returns how many columns are in `work.touched`.
    """
    tallies, touched, n = work.tallies, work.touched, u32(0)
    share = f32(1 / (state.meter[0].unit * len(features)))
    for feature in features:
        vote, gain = share / (feature.total + _SMOOTHING), feature.gain
        for cell in row_of(state, feature):
            column, count, step = cell.column, cell.count, cell.step
            found = tallies[column]
            touched[n] = column
            n = u32(n + (found.place == 0))
            found.place = -1
            found.vote += vote * count
            found.score += gain * step
    return i64(n)


@step
def clear(work: Work, touched: Array) -> None:
    for column in touched:
        found = work.tallies[column]
        found.vote = found.score = found.place = 0


@step
def shortlist(state: State, work: Work, touched: Array) -> int:
    """Put the best open columns in `work.candidates`, best first, and number their places from 1."""
    n, bar = 0, f32(-np.inf)
    for column in touched:
        found = work.tallies[column]
        merit = found.score + _VOTE_WEIGHT * found.vote
        if merit > bar and state.columns[column].open:
            at = min(n, CANDIDATES - 1)
            while at > 0 and work.scores[at - 1] < merit:
                work.scores[at], work.candidates[at] = work.scores[at - 1], work.candidates[at - 1]
                at -= 1
            work.scores[at], work.candidates[at] = merit, column
            n = min(n + 1, CANDIDATES)
            if n == CANDIDATES:
                bar = work.scores[n - 1]
    for place in range(n):
        work.tallies[work.candidates[place]].place = place + 1
    return n


@step
def _table_inputs(state: State, work: Work, features: Array, n: int) -> None:
    """For each table, over the offer's features f and with P = count(f, c) / (total(f) + smoothing):

    the mean and the greatest P, the mean of log(1 + P / c's share of all labels), and its part of the score.
    """
    inputs, sizes, rarity, meter = work.inputs, work.sizes, work.scores, state.meter[0]
    for table in range(TABLES):
        sizes[table] = 0
    for feature in features:
        sizes[feature.table] += f32(1)
    for place in range(n):
        rarity[place] = (meter.mass + meter.unit) / (state.columns[work.candidates[place]].mass + meter.unit)
    for feature in features:
        if feature.table >= PRIOR:
            break
        # Gathering the candidates' cells first spares a branch that could not be predicted.
        row, hits = row_of(state, feature), u32(0)
        for i in range(feature.length):
            work.hits[hits] = i
            hits = u32(hits + (work.tallies[row[i].column].place > 0))
        share, per_count = (
            f32(1) / sizes[feature.table],
            f32(1) / (f32(meter.unit) * (feature.total + _SMOOTHING)),
        )
        at, gain = u32(STATISTICS * feature.table), feature.gain
        for hit in range(hits):
            cell = row[work.hits[hit]]
            place = u32(work.tallies[cell.column].place - 1)
            p, step, own = cell.count * per_count, cell.step, inputs[place, at:]
            lift = rough_log2(f32(1) + p * rarity[place])
            own[MEAN] += f32(2) * share * p
            own[BEST] = max(own[BEST], p)
            own[LIFT] += f32(0.25) * share * lift
            own[STEPS] += f32(2) * gain * step


@step
def price_spread(column: Record, price: float, least_variance: float) -> tuple[float, float]:
    """The price's squared distance from the column's mean in variances, and that variance."""
    mean = column.price_sum / column.priced_mass
    variance = max(column.price_squares / column.priced_mass - mean * mean, 0.0) + least_variance
    return (price - mean) ** 2 / variance, variance


@step
def mark_of(key: Key) -> int:
    """A short hash, for finding the features of a category's name among an offer's."""
    return key >> u64(32) & u64(MARKS - 1)


@step
def _name_inputs(column: Record, marks: Array, inputs: Array) -> None:
    """For each part of the name, the idf of the features that the offer shares, over √(their number)."""
    start = 0
    for part in range(NAME_PARTS):
        end, idf, shared = i64(column.name_ends[part]), 0, 0
        for i in range(start, end):
            idf += marks[column.name[i]]
            shared += marks[column.name[i]] > 0
        inputs[LEAF_MATCH + part] = f32(idf) / (f32(32) * math.sqrt(f32(max(end - start, 1))))
        if part == 0:
            inputs[LEAF_WHOLE] = f32(shared) / f32(max(end, 1))
        start = end


@step
def known_share(features: Array) -> float:
    known = 0
    for feature in features:
        known += feature.total > TRACE
    return known / max(len(features), 1)


@step
def _rival_inputs(state: State, work: Work, place: int, n: int) -> None:
    inputs, number = work.inputs[place], work.candidates[place]
    own, score, vote = work.tallies[number], f32(-1), f32(0)
    for other in work.candidates[:n]:
        if other != number:
            rival = work.tallies[other]
            score, vote = max(score, rival.score), max(vote, rival.vote)
            inputs[SIBLINGS] += (
                f32(3) * rival.vote * (state.columns[other].parent == state.columns[number].parent)
            )
    inputs[SCORE], inputs[SCORE_LEAD] = own.score, own.score - score
    inputs[VOTE], inputs[VOTE_LEAD] = rough_log2(f32(1) + f32(100) * own.vote) / 4, 3 * (own.vote - vote)


@step
def describe(state: State, work: Work, words: int, features: Array, price: float, n: int) -> None:
    """Fill `work.inputs` and `work.priors` for the first n candidates. Every input is of the order of 1."""
    for place in range(n):
        for i in range(INPUTS):
            work.inputs[place, i] = 0
    _table_inputs(state, work, features, n)
    for feature in features:
        work.marks[mark_of(feature.key)] = 1 + max(feature.idf, f32(0)) * f32(4)
    unit = state.meter[0].unit
    known_words, known_features = known_share(features[:words]), known_share(features)
    log_price = math.log2(price) if price else 0.0
    for place in range(n):
        column, inputs = state.columns[work.candidates[place]], work.inputs[place]
        _rival_inputs(state, work, place, n)
        size = max(column.mass, 0) / unit + 1
        inputs[SIZE], inputs[SMALLNESS] = rough_log2(size) / 6, 1 / size
        # The combiner is fitted on new titles, but in traffic a title counts as often as it is offered.
        work.priors[place] = 0.7 * rough_log2(
            min(max((column.mass + 3 * unit) / (column.title_mass + 3 * unit), 1), 3)
        )
        inputs[KNOWN_WORDS], inputs[KNOWN_FEATURES] = known_words, known_features
        inputs[LENGTH] = rough_log2(words + 1) / 4
        if price and column.priced_mass > TRACE:
            distance, variance = price_spread(
                column, log_price, 0.05 + 2 * unit / (column.priced_mass + unit)
            )
            inputs[PRICED], inputs[PRICE_FIT] = 1, -(min(distance, 16.0) + 0.7 * rough_log2(variance)) / 6
        _name_inputs(column, work.marks, inputs)
    for feature in features:
        work.marks[mark_of(feature.key)] = 0
