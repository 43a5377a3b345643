"""What the tables say of one offer: its candidates, and the combiner's inputs for each."""

import math

import numpy as np

from stream_topcat.jit import keep_rolled, subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Bytes, Floats, Key, Record, f32, i64, rough_log2, u32, u64
from stream_topcat.model.counts.layout import NAME_PARTS, Counts
from stream_topcat.model.counts.rows import look_up, row_of
from stream_topcat.model.features.extraction import Features
from stream_topcat.model.features.tables import PRIOR, TABLES
from stream_topcat.model.lanes import greater, load, rough_logs, store, where_equal
from stream_topcat.model.scoring.scratch import INPUTS, MARKS, STATISTICS, Scratch

# Each table's statistics, then the inputs that belong to no table.
MEAN, BEST, LIFT, STEPS = range(STATISTICS)
(
    SCORE, SCORE_LEAD, VOTE, VOTE_LEAD, SIZE, KNOWN_WORDS, KNOWN_FEATURES, LENGTH,
    PRICED, PRICE_FIT, LEAF_MATCH, PIECES_MATCH, PARENT_MATCH, SIBLINGS, SMALLNESS, LEAF_WHOLE,
) = range(STATISTICS * PRIOR, INPUTS)  # fmt: skip


TRACE = 0.001
"""Less than this, in labels, is left by rounding."""
EMPHASIS = np.array([p.EMPHASIS.get(table, 1) for table in range(TABLES)], np.float32)
_CELLS_READ = np.array([p.CELLS_READ.get(table, p.MOST_CELLS_READ) for table in range(TABLES)], np.uint32)
_SMOOTHING, _LANES = f32(p.SMOOTHING), p.CANDIDATES


@subroutine
def add_evidence(counts: Counts, scratch: Scratch, features: Features) -> None:
    """Add these features to each column's vote, Σ P(column | feature), and score, Σ gain × step.

    A feature's gain is its idf squared, and the idf is raised for one that keeps to one column. Steps are
    stored without it, so that they can be taken back exactly however the counts have moved. Scores are read
    divided by ‖idf‖, and votes by the number of features: `scratch.sums` has both scales.
    """
    look_up(counts, features)
    sums, tallies, touched = scratch.sums[0], scratch.tallies, scratch.touched
    per_label, n, squares = f32(1 / counts.totals[0].unit), u32(sums.touched), sums.squares
    everything = rough_log2(f32(counts.totals[0].mass) * per_label + f32(2)) + f32(1)
    for feature in features:
        feature.total *= per_label
        most = counts.cells[feature.start].count * per_label * f32(feature.length > 0)
        purity = (most + f32(0.5)) / (feature.total + f32(1))
        kept = f32(p.IMPURE_IDF) + f32(1 - p.IMPURE_IDF) * purity
        feature.idf = (everything - rough_log2(feature.total + f32(1))) * kept
        feature.gain = gain = feature.idf * feature.idf * EMPHASIS[feature.table]
        feature.length = min(feature.length, _CELLS_READ[feature.table])
        squares += gain
        vote = f32(1) / (feature.total + _SMOOTHING)
        for cell in row_of(counts, feature):
            keep_rolled()
            column, count, step = cell.column, cell.count, cell.step
            found = tallies[column]
            touched[n] = column
            n = u32(n + (found.touched == 0))
            found.touched = 1
            found.vote += vote * count
            found.score += gain * step
    sums.touched, sums.squares, sums.features = n, squares, sums.features + len(features)
    sums.score_scale = per_label / math.sqrt(squares + f32(1e-6))
    sums.vote_scale = per_label / f32(max(sums.features, 1))


@subroutine
def clear(scratch: Scratch) -> None:
    """Forget the offer's evidence."""
    sums = scratch.sums[0]
    for column in scratch.touched[: sums.touched]:
        found = scratch.tallies[column]
        found.vote = found.score = found.touched = 0
    sums.touched = sums.features = sums.squares = 0


@subroutine
def shortlist(counts: Counts, scratch: Scratch, most: int) -> int:
    """Put the best open columns in `scratch.candidates`, best first. Returns how many there are."""
    sums, merits, candidates = scratch.sums[0], scratch.merits, scratch.candidates
    n, bar, per_score, per_vote = 0, f32(-np.inf), sums.score_scale, f32(p.VOTE_WEIGHT) * sums.vote_scale
    for column in scratch.touched[: sums.touched]:
        found = scratch.tallies[column]
        merit = per_score * found.score + per_vote * found.vote
        if merit > bar and counts.columns[column].open:
            at = min(n, most - 1)
            while at > 0 and merits[at - 1] < merit:
                merits[at], candidates[at] = merits[at - 1], candidates[at - 1]
                at -= 1
            merits[at], candidates[at] = merit, column
            n = min(n + 1, most)
            if n == most:
                bar = merits[n - 1]
    return n


@subroutine
def _sum_statistics(counts: Counts, scratch: Scratch, features: Features, n: int) -> None:
    """For each table, over the offer's features f and with P = count(f, c) / (total(f) + smoothing):

    the sum and the greatest of P, the sum of log(1 + P / c's share of all labels), and its part of the score.
    """
    totals, unit = counts.totals[0], f32(counts.totals[0].unit)
    for place in range(n):
        scratch.merits[place] = (totals.mass + unit) / (counts.columns[scratch.candidates[place]].mass + unit)
    candidates, rarity = load(scratch.candidates, _LANES), load(scratch.merits, _LANES)
    nothing = load(scratch.statistics[0, 0], _LANES)  # they start blank
    for feature in features:
        if feature.table >= PRIOR:
            break
        count = step = nothing
        for cell in row_of(counts, feature):
            keep_rolled()
            count = where_equal(candidates, cell.column, cell.count, count)
            step = where_equal(candidates, cell.column, cell.step, step)
        chance = count * (f32(1) / (unit * (feature.total + _SMOOTHING)))
        sums = scratch.statistics[feature.table]
        store(sums[MEAN], load(sums[MEAN], _LANES) + chance)
        store(sums[BEST], greater(load(sums[BEST], _LANES), chance))
        store(sums[LIFT], load(sums[LIFT], _LANES) + rough_logs(chance * rarity + 1))
        store(sums[STEPS], load(sums[STEPS], _LANES) + step * feature.gain)
        scratch.sizes[feature.table] += f32(1)


@subroutine
def _table_inputs(counts: Counts, scratch: Scratch, features: Features, n: int) -> None:
    _sum_statistics(counts, scratch, features, n)
    per_step = f32(2) * scratch.sums[0].score_scale
    for table in range(PRIOR):
        sums, share = scratch.statistics[table], f32(1) / max(scratch.sizes[table], f32(1))
        for place in range(n):
            own, at = scratch.inputs[place], STATISTICS * table
            own[at + MEAN], own[at + BEST] = f32(2) * share * sums[MEAN, place], sums[BEST, place]
            own[at + LIFT], own[at + STEPS] = (
                f32(0.25) * share * sums[LIFT, place],
                per_step * sums[STEPS, place],
            )
        scratch.sizes[table] = 0
        for statistic in range(STATISTICS):
            for place in range(_LANES):
                sums[statistic, place] = 0


@subroutine
def price_spread(column: Record, price: float, least_variance: float) -> tuple[float, float]:
    """The price's squared distance from the column's mean in variances, and that variance."""
    mean = column.price_sum / column.priced_mass
    variance = max(column.price_squares / column.priced_mass - mean * mean, 0.0) + least_variance
    return (price - mean) ** 2 / variance, variance


@subroutine
def price_fit(column: Record, log_price: float, unit: float) -> tuple[float, float]:
    """1 if the column has prices, and then the log-likelihood of this one, scaled to the order of 1."""
    if column.priced_mass <= TRACE:
        return 0.0, 0.0
    distance, variance = price_spread(column, log_price, 0.05 + 2 * unit / (column.priced_mass + unit))
    return 1.0, -(min(distance, 16.0) + 0.7 * rough_log2(variance)) / 6


@subroutine
def mark_of(key: Key) -> int:
    """A short hash, for finding the features of a category's name among an offer's."""
    return key >> u64(32) & u64(MARKS - 1)


@subroutine
def _name_inputs(column: Record, marks: Bytes, inputs: Floats) -> None:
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


@subroutine
def known_share(features: Features) -> float:
    known = 0
    for feature in features:
        known += feature.total > TRACE
    return known / max(len(features), 1)


@subroutine
def _rival_inputs(counts: Counts, scratch: Scratch, place: int, n: int) -> None:
    inputs, number, sums = scratch.inputs[place], scratch.candidates[place], scratch.sums[0]
    rival_score, rival_vote, siblings = f32(-1), f32(0), f32(0)
    for other in scratch.candidates[:n]:
        if other != number:
            score, vote = (
                scratch.tallies[other].score * sums.score_scale,
                scratch.tallies[other].vote * sums.vote_scale,
            )
            rival_score, rival_vote = max(rival_score, score), max(rival_vote, vote)
            siblings += vote * f32(counts.columns[other].parent == counts.columns[number].parent)
    score, vote = (
        scratch.tallies[number].score * sums.score_scale,
        scratch.tallies[number].vote * sums.vote_scale,
    )
    inputs[SCORE], inputs[SCORE_LEAD], inputs[SIBLINGS] = score, score - rival_score, 3 * siblings
    inputs[VOTE], inputs[VOTE_LEAD] = rough_log2(f32(1) + f32(100) * vote) / 4, 3 * (vote - rival_vote)


@subroutine
def describe(counts: Counts, scratch: Scratch, words: int, features: Features, price: float, n: int) -> None:
    """Fill `scratch.inputs` and `scratch.priors` for the first n candidates.

    Every input is of the order of 1.
    """
    _table_inputs(counts, scratch, features, n)
    for feature in features:
        scratch.marks[mark_of(feature.key)] = 1 + max(feature.idf, f32(0)) * f32(4)
    unit = counts.totals[0].unit
    known_words, known_features = known_share(features[:words]), known_share(features)
    log_price = math.log2(price) if price else 0.0
    for place in range(n):
        column, inputs = counts.columns[scratch.candidates[place]], scratch.inputs[place]
        _rival_inputs(counts, scratch, place, n)
        size = max(column.mass, 0) / unit + 1
        inputs[SIZE], inputs[SMALLNESS] = rough_log2(size) / 6, 1 / size
        popularity = (column.mass + 3 * unit) / (column.title_mass + 3 * unit)
        scratch.priors[place] = p.POPULARITY_WEIGHT * rough_log2(min(max(popularity, 1), p.MOST_POPULARITY))
        inputs[KNOWN_WORDS], inputs[KNOWN_FEATURES] = known_words, known_features
        inputs[LENGTH] = rough_log2(words + 1) / 4
        inputs[PRICED], inputs[PRICE_FIT] = price_fit(column, log_price, unit) if price else (0.0, 0.0)
        _name_inputs(column, scratch.marks, inputs)
    for feature in features:
        scratch.marks[mark_of(feature.key)] = 0
