"""An offer's candidates and their probabilities, for predicting, learning and explaining alike.

A quick pass reads the few features that say most. Only if it is not sure does a full pass read the rest.
"""

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import hot_kernel, subroutine
from stream_topcat.model.arithmetic import Record, Records, f32, i64
from stream_topcat.model.counts.layout import Counts
from stream_topcat.model.features.extraction import Extractor, Features, extract_main, extract_rest, price_of
from stream_topcat.model.features.tables import STORE_CATEGORY
from stream_topcat.model.features.text import DIGIT
from stream_topcat.model.features.words import Words
from stream_topcat.model.labels.arrival import agrees_with_others, hidden_tables
from stream_topcat.model.labels.ledger import linked, store_key
from stream_topcat.model.parameters import CANDIDATES, QUICK_CANDIDATES, RARE_WORD
from stream_topcat.model.scoring.combiner import combine
from stream_topcat.model.scoring.evidence import TRACE, add_evidence, clear, describe, shortlist
from stream_topcat.model.scoring.scratch import Scratch
from stream_topcat.model.scoring.strangeness import strangeness

SHORTLIST = np.dtype(
    [
        ("categories", "i4", (CANDIDATES,)),  # in no order, padded with -1
        ("probabilities", "f4", (CANDIDATES,)),  # what they leave of 1 is "none of these"
        ("known_words", "f4"),  # the share of the title's words that are known, leaving out numbers
        ("strangeness", "f4"),
        ("store", "i4"),  # its number in the ledger, or -1
        ("knew_store_category", "?"),
    ],
    align=True,
)
type Shortlists = Records

QUICK, FULL = range(2)
type Requests = Records
"""One for each offer. Its `status` is 0 if the offer is to be scored. Its `lapsed` is as the ledger has it,
if the offer was labelled with a category that has been split since; it then stays among the heirs."""


@subroutine
def judge(counts: Counts, scratch: Scratch, words: int, features: Features, price: float, which: int) -> int:
    """Fill the scratch's candidates and probabilities from the evidence so far.

    Returns how many there are.
    """
    n = shortlist(counts, scratch, i64(QUICK_CANDIDATES if which == QUICK else CANDIDATES))
    describe(counts, scratch, words, features, price, n)
    combine(counts.weights[which], scratch, n)
    return n


@subroutine
def leader(scratch: Scratch, n: int) -> tuple[int, float, float]:
    """The likeliest of n candidates or -1, its probability, and that of "none of these"."""
    column, best, none = -1, f32(0), f32(1)
    for place in range(n):
        none -= scratch.probabilities[place]
        if scratch.probabilities[place] > best:
            column, best = scratch.candidates[place], scratch.probabilities[place]
    return i64(column), best, none


@subroutine
def knows_store_category(features: Features) -> bool:
    known = False
    for feature in features:
        known |= feature.table == STORE_CATEGORY and feature.total > TRACE
    return known


@subroutine
def hidden_for(links: Records, stores: Records, offers: OfferColumns, offer: int, found: Record) -> int:
    """Note the offer's store, and return the mask of the tables that say nothing about its offers."""
    found.store = linked(links, store_key(offers, offer))
    if found.store < 0:
        return hidden_tables(i64(0), i64(0), False)
    return hidden_tables(
        i64(found.store), i64(stores[found.store].labels), agrees_with_others(stores[found.store])
    )


@subroutine
def note_candidates(scratch: Scratch, n: int, words: Words, features: Features, found: Record) -> None:
    for place in range(CANDIDATES):
        found.categories[place] = scratch.candidates[place] if place < n else -1
        found.probabilities[place] = scratch.probabilities[place] if place < n else 0
    known = spelled = 0
    for i in range(len(words)):
        if words[i].kind != DIGIT:
            known, spelled = known + (features[i].total > TRACE), spelled + 1
    found.known_words = known / max(spelled, 1)


@hot_kernel
def score(
    counts: Counts,
    extractor: Extractor,
    scratch: Scratch,
    links: Records,
    stores: Records,
    offers: OfferColumns,
    requests: Requests,
    lists: Shortlists,
    fully: bool,
) -> None:
    for offer in range(len(offers.prices)):
        if requests[offer].status:
            continue
        found = lists[offer]
        hidden = hidden_for(links, stores, offers, offer, found)
        symbols, length, main = extract_main(extractor, offers, offer, hidden)
        words, features, price = (
            extractor.words[:length],
            extractor.features[:main],
            price_of(offers, offer, hidden),
        )
        add_evidence(counts, scratch, features)
        n = judge(counts, scratch, length, features, price, i64(QUICK))
        column, best, none = leader(scratch, n)
        if best < counts.totals[0].quick_confidence or fully:
            everything = extractor.features[: extract_rest(extractor, symbols, length, main, RARE_WORD)]
            add_evidence(counts, scratch, everything[main:])
            n = judge(counts, scratch, length, everything, price, i64(FULL))
            column, best, none = leader(scratch, n)
        clear(scratch)
        note_candidates(scratch, n, words, features, found)
        found.knew_store_category = knows_store_category(features)
        found.strangeness = (
            strangeness(counts, words, features, price, column, best, none) if column >= 0 else 0
        )
