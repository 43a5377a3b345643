"""An offer's candidates and their probabilities, for predicting, learning and explaining alike."""

from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel, step
from stream_topcat.model.combiner import combine
from stream_topcat.model.evidence import TRACE, clear, describe, shortlist, tally, weigh
from stream_topcat.model.features import extract, price_of
from stream_topcat.model.machine import Array, i64
from stream_topcat.model.paper import assess_as_paper
from stream_topcat.model.state import CANDIDATES, State, Work
from stream_topcat.model.text import DIGIT


class Shortlists(NamedTuple):
    """A row for each offer, in no order. What the probabilities leave of 1 is "none of these"."""

    categories: Array
    """Padded with -1."""
    probabilities: Array
    known_words: Array
    """The share of the title's words that are known, leaving out numbers."""


@step
def assess(state: State, work: Work, offers: OfferColumns, offer: int, hidden: int) -> tuple[int, float]:
    """Fill `work.candidates` and `work.probabilities`. Returns how many there are, and `known_words`."""
    words, features = extract(state, work, offers, offer, hidden)
    price = price_of(offers, offer, hidden)
    if state.recipe[0].paper:
        n = assess_as_paper(state, work, features, price)
    else:
        weigh(state, features)
        touched = work.touched[: tally(state, work, features)]
        n = shortlist(state, work, touched)
        describe(state, work, len(words), features, price, n)
        clear(work, touched)
        combine(state.weights, work, n)
    known = spelled = 0
    for i in range(len(words)):
        if words[i].kind != DIGIT:
            known, spelled = known + (features[i].total > TRACE), spelled + 1
    return n, known / max(spelled, 1)


@kernel
def _assess_all(
    state: State,
    work: Work,
    offers: OfferColumns,
    categories: Array,
    probabilities: Array,
    known_words: Array,
) -> None:
    for offer in range(len(known_words)):
        n, known_words[offer] = assess(state, work, offers, offer, i64(0))
        for place in range(CANDIDATES):
            categories[offer, place] = work.candidates[place] if place < n else -1
            probabilities[offer, place] = work.probabilities[place] if place < n else 0


def shortlists(state: State, work: Work, offers: OfferColumns) -> Shortlists:
    shape = len(offers.prices), CANDIDATES
    found = Shortlists(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape[0], np.float32))
    _assess_all(state, work, offers, *found)
    return found
