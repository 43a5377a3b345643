"""What the tables say of one offer: its candidates, and the combiner's inputs for each."""

import math

import numpy as np

from stream_topcat.jit import step
from stream_topcat.model.machine import Array, Record, f32, rough_log2
from stream_topcat.model.state import CANDIDATES, INPUTS, PRIOR, STATISTICS, State, Work
from stream_topcat.model.tables import look_up, row_of

# Each table's statistics, then the inputs that belong to no table.
MEAN, BEST, SEEN, LIFT, STEPS = range(STATISTICS)
(
    SCORE, SCORE_LEAD, VOTE, VOTE_LEAD, SIZE, KNOWN_WORDS, KNOWN_FEATURES, LENGTH,
    PRICED, PRICE_FIT, LEAF_MATCH, LEAF_LAST, PARENT_MATCH, SIBLINGS, LABELS, RANK,
) = range(STATISTICS * PRIOR, INPUTS)  # fmt: skip


@step
def weigh(state: State, features: Array) -> float:
    """Look the features up, cut their rows to the head, and set gain = idf² / ‖idf‖. Returns ‖idf‖.

    Steps are stored without idf, so that they can be taken back exactly however the counts have moved.
    """
    look_up(state, features)
    k = state.recipe[0].k
    per_label = f32(1 / state.meter[0].weight)
    everything = rough_log2(f32(state.meter[0].mass) * per_label + f32(2))
    squares = f32(1e-6)
    for feature in features:
        feature.total *= per_label
        idf = everything - rough_log2(feature.total + k[4]) + k[5]
        if k[6] and feature.length:
            purity = (state.cells[feature.start].count * per_label + k[7]) / (feature.total + f32(1))
            idf *= f32(1) - k[6] + k[6] * purity
        elif k[6]:
            idf *= f32(1) - k[6] + k[6] * k[7]
        feature.gain = idf * idf * state.recipe[0].tw[feature.table]
        feature.length = min(feature.length, np.uint32(k[8]))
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
    tallies, n = work.tallies, 0
    share = f32(1 / (state.meter[0].weight * len(features)))
    for feature in features:
        vote, gain = share / (feature.total + state.recipe[0].k[9]), feature.gain
        for cell in row_of(state, feature):
            found = tallies[cell.column]
            work.touched[n] = cell.column
            n += found.place == 0
            found.place = -1
            found.vote += vote * cell.count
            found.score += gain * cell.step
    return n


@step
def clear(work: Work, touched: Array) -> None:
    for column in touched:
        found = work.tallies[column]
        found.vote = found.score = found.place = 0


@step
def shortlist(state: State, work: Work, touched: Array, vote_weight: float) -> int:
    """Put the best open columns in `work.candidates`, best first, and number their places from 1."""
    n, bar = 0, f32(-np.inf)
    for column in touched:
        found = work.tallies[column]
        merit = found.score + vote_weight * found.vote
        if merit > bar and state.columns[column].open:
            at = min(n, CANDIDATES - 1)
            while at > 0 and work.scores[at - 1] < merit:
                work.scores[at], work.candidates[at] = work.scores[at - 1], work.candidates[at - 1]
                at -= 1
            work.scores[at], work.candidates[at] = merit, column
            n = min(n + 1, CANDIDATES)
            if n == CANDIDATES:
                bar = work.scores[n - 1]
    while n > 3 and work.scores[n - 1] < work.scores[0] - state.recipe[0].k[11]:
        n -= 1
    for place in range(n):
        work.tallies[work.candidates[place]].place = place + 1
    return n


@step
def _table_inputs(state: State, work: Work, features: Array, n: int) -> None:
    """For each table, over the offer's features f and with P = count(f, c) / (total(f) + smoothing):

    the mean and the greatest P, the share of features seen with c, the mean of
    log(1 + count(f, c) / the count that c's size predicts), and the table's part of the score.
    """
    k = state.recipe[0].k
    inputs, per_label = work.inputs, f32(1 / state.meter[0].weight)
    sizes = work.hidden[0]
    for table in range(len(sizes)):
        sizes[table] = 0
    for feature in features:
        sizes[feature.table] += 1
    rarity = work.probabilities
    for place in range(n):
        rarity[place] = (state.meter[0].mass + 1) / (state.columns[work.candidates[place]].mass + k[13])
    for feature in features:
        if feature.table >= PRIOR:
            continue
        row, hits = row_of(state, feature), 0
        for i in range(len(row)):
            work.hits[hits] = i
            hits += work.tallies[row[i].column].place > 0
        share, per_total = f32(1) / sizes[feature.table], f32(1) / (feature.total + k[12])
        at = STATISTICS * feature.table
        for i in work.hits[:hits]:
            cell = row[i]
            place = np.uint32(work.tallies[cell.column].place - 1)
            count = cell.count * per_label
            p = count * per_total
            inputs[place, at + MEAN] += f32(2) * share * p
            inputs[place, at + BEST] = max(inputs[place, at + BEST], p)
            inputs[place, at + SEEN] += share * min(count, f32(1))
            inputs[place, at + LIFT] += f32(0.25) * share * rough_log2(f32(1) + p * rarity[place] * k[14])
            inputs[place, at + STEPS] += f32(2) * feature.gain * cell.step


@step
def price_spread(column: Record, price: float, least_variance: float) -> tuple[float, float]:
    """The price's squared distance from the column's mean in variances, and that variance."""
    mean = column.price_sum / column.priced_mass
    variance = max(column.price_squares / column.priced_mass - mean * mean, 0.0) + least_variance
    return (price - mean) ** 2 / variance, variance


@step
def _name_inputs(column: Record, words: Array, inputs: Array) -> None:
    for i in range(column.path_words):
        matched = False
        for word in words:
            matched |= word.prefix == column.name[i]
        if matched and i < column.leaf_words:
            inputs[LEAF_MATCH] += 1 / column.leaf_words
            inputs[LEAF_LAST] = 1
        elif matched:
            inputs[PARENT_MATCH] = 1


@step
def known_share(features: Array) -> float:
    known = 0
    for feature in features:
        known += feature.total > 0.001
    return known / max(len(features), 1)


@step
def describe(state: State, work: Work, words: Array, features: Array, price: float, n: int) -> None:
    """Fill `work.inputs` for the first n candidates. Every input is of the order of 1."""
    for place in range(n):
        for i in range(INPUTS):
            work.inputs[place, i] = 0
    _table_inputs(state, work, features, n)
    weight = state.meter[0].weight
    known_words, known_features = known_share(features[: len(words)]), known_share(features)
    log_price = math.log2(price) if price else 0.0
    for place in range(n):
        column, own = state.columns[work.candidates[place]], work.tallies[work.candidates[place]]
        inputs = work.inputs[place]
        rival_score, rival_vote = f32(-1), f32(0)
        for other in work.candidates[:n]:
            if other != work.candidates[place]:
                rival_score = max(rival_score, work.tallies[other].score)
                rival_vote = max(rival_vote, work.tallies[other].vote)
                if state.columns[other].parent == column.parent:
                    inputs[SIBLINGS] += 3 * work.tallies[other].vote
        inputs[SCORE], inputs[SCORE_LEAD] = own.score, own.score - rival_score
        inputs[VOTE], inputs[VOTE_LEAD] = (
            rough_log2(f32(1) + f32(100) * own.vote) / 4,
            3 * (own.vote - rival_vote),
        )
        inputs[SIZE] = rough_log2(column.mass / weight + 1) / 6
        inputs[LABELS] = 1 / (column.mass / weight + 1)
        inputs[RANK] = work.scores[place] - work.scores[0]
        inputs[KNOWN_WORDS], inputs[KNOWN_FEATURES] = known_words, known_features
        inputs[LENGTH] = rough_log2(len(words) + 1) / 4
        if price and column.priced_mass > 0.001:
            distance, variance = price_spread(
                column, log_price, 0.05 + 2 * weight / (column.priced_mass + weight)
            )
            inputs[PRICED], inputs[PRICE_FIT] = 1, -(min(distance, 16.0) + 0.7 * rough_log2(variance)) / 6
        _name_inputs(column, words, inputs)
