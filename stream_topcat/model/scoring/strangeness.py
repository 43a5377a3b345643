"""How little a title looks like those of the category that it was given.

Confidence only compares known categories, so a new kind of product can be sure of the nearest one.
Strangeness is the log-odds, by a fixed logistic rule, that the title's real category has never had a label.
"""

import math

from stream_topcat.jit import subroutine
from stream_topcat.model.arithmetic import Record, f32, rough_log2
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.counts.rows import row_of
from stream_topcat.model.features.extraction import Features
from stream_topcat.model.features.text import DIGIT
from stream_topcat.model.features.words import Words
from stream_topcat.model.parameters import MOST_CELLS_READ
from stream_topcat.model.scoring.evidence import TRACE, price_fit

SIGNS = (
    "doubt", "none of these", "novelty", "novelty × habit", "habit", "first word novel", "last word novel",
    "typicality", "typicality against usual", "known bigrams", "unknown words", "words of others", "size",
    "length", "priced", "price fit", "novel words", "counts",
)  # fmt: skip


@subroutine
def _count_in(counts: Counts, feature: Record, column: int) -> float:
    """In labels. A row that is too long to read to its end is of a word that every category has."""
    for cell in row_of(counts, feature):
        if cell.column == column:
            return cell.count / f32(counts.totals[0].unit)
    return f32(feature.length == MOST_CELLS_READ)


@subroutine
def familiarity(counts: Counts, words: Words, features: Features, column: int) -> tuple[float, ...]:
    """Of the words that are not numbers: the share that the column has never had, the share that no column
    has, the largest share of the column's titles that have one, whether the first and the last are new, how
    many are new, and the mean logarithm of their counts in the column.
    """
    size = f32(counts.columns[column].mass / counts.totals[0].unit) + f32(2)
    spelled = novel = unknown = most = first = last = logs = f32(0)
    for i in range(len(words)):
        if words[i].kind != DIGIT:
            count = _count_in(counts, features[i], column)
            last = f32(count < TRACE)
            first = first if spelled else last
            spelled, novel, most = spelled + f32(1), novel + last, max(most, count)
            unknown, logs = unknown + f32(features[i].total < TRACE), logs + rough_log2(count + f32(1))
    per_word = f32(1) / max(spelled, f32(1))
    return novel * per_word, unknown * per_word, min(most / size, f32(1)), first, last, novel, logs * per_word


@subroutine
def strangeness(
    counts: Counts, words: Words, features: Features, price: float, column: int, best: float, none: float
) -> float:
    """`best` is the column's probability, and `none` that of "none of these"."""
    novelty, unknown, typicality, first, last, novel, logs = familiarity(counts, words, features, column)
    own, unit = counts.columns[column], counts.totals[0].unit
    titles = max(own.title_mass, 0) + unit
    habit = -rough_log2((max(own.novelty_sum, 0) + 0.5 * unit) / titles + 0.01) / 4  # of keeping to old words
    usual = (max(own.typicality_sum, 0) + 0.3 * unit) / titles
    bigrams = f32(0)
    for bigram in features[len(words) : min(2 * len(words) - 1, len(features))]:
        bigrams += f32(_count_in(counts, bigram, column) > TRACE)
    priced, fit = price_fit(own, math.log2(price), unit) if price else (0.0, 0.0)
    signs = (
        f32(math.log(1.001 - best)),
        f32(rough_log2(max(none, 0) + 0.0002) / 4),
        f32(novelty),
        f32(novelty * habit),
        f32(habit),
        f32(first),
        f32(last),
        f32(typicality),
        f32(rough_log2((typicality + 0.01) / (usual + 0.01)) / 2),
        f32(bigrams / max(len(words) - 1, 1)),
        f32(unknown),
        f32((novelty - unknown) * habit),
        f32(rough_log2(titles / unit) / 6),
        f32(rough_log2(len(words) + 1) / 4),
        f32(priced),
        f32(fit),
        f32(rough_log2(novel + 1)),
        f32(logs / 4),
    )
    total = f32(0)
    for i, sign in enumerate(signs):
        total += counts.strangeness[i] * sign
    return total
