"""From probabilities to an answer: `auto`, or the reason for review, and the ancestor that is still sure."""

from typing import NamedTuple

import numpy as np

from stream_topcat.jit import kernel, step
from stream_topcat.model.machine import Array, f32
from stream_topcat.model.scoring import Shortlists
from stream_topcat.records import Reason

REASONS = (None, *Reason)
SUGGESTIONS = 5
LEAST_EXAMPLES = 3

_UNSURE = REASONS.index(Reason.UNSURE)
_NO_EVIDENCE = REASONS.index(Reason.NO_EVIDENCE)
_UNKNOWN_WORDS = REASONS.index(Reason.UNKNOWN_WORDS)
_FEW_EXAMPLES = REASONS.index(Reason.FEW_EXAMPLES)
_FITS_NO_CATEGORY = REASONS.index(Reason.FITS_NO_CATEGORY)
_SPLIT = REASONS.index(Reason.SPLIT)
_AUTO_OFF = REASONS.index(Reason.AUTO_OFF)


class Scores(NamedTuple):
    """Answers as columns, a row for each offer."""

    categories: Array
    """Category numbers, best first, padded with -1."""
    probabilities: Array
    reasons: Array
    """Indexes of `REASONS`. 0 is `auto`."""
    ancestor_depths: Array
    """How many parts of the best path are sure although the leaf is not, or 0."""
    ancestor_confidences: Array


class Rules(NamedTuple):
    lineages: Array
    """For each category, a number for each start of its path, then -1. All -1 if it is not live."""
    label_counts: Array
    split_bars: Array
    """For each category, the least confidence for `auto` while it is a young heir, else 0."""
    threshold: float
    target: float
    enabled: bool


@step
def _rank(rules: Rules, categories: Array, probabilities: Array, ranked: Array, chances: Array) -> float:
    """Copy the best live categories in order. Returns the probability of all live ones."""
    total = f32(0)
    for place in range(SUGGESTIONS):
        ranked[place], chances[place] = -1, 0
    for i in range(len(categories)):
        category, chance = categories[i], probabilities[i]
        if category >= 0 and rules.lineages[category, 0] >= 0:
            total += chance
            for place in range(SUGGESTIONS):
                if category >= 0 and (ranked[place] < 0 or chance > chances[place]):
                    ranked[place], category = category, ranked[place]
                    chances[place], chance = chance, chances[place]
    return total


@step
def _reason(rules: Rules, best: int, confidence: float, total: float, known_words: float) -> int:
    if best < 0:
        return _NO_EVIDENCE
    # The threshold was measured on titles like those learned, so a mostly strange one must be surer.
    if not known_words or (known_words < 0.5 and confidence < rules.target):
        return _UNKNOWN_WORDS
    if confidence < rules.split_bars[best]:
        return _SPLIT
    if rules.label_counts[best] < LEAST_EXAMPLES:
        return _FEW_EXAMPLES
    if rules.threshold > 1:
        return _NO_EVIDENCE
    if confidence < rules.threshold:
        return _FITS_NO_CATEGORY if 1 - total > confidence else _UNSURE
    return 0 if rules.enabled else _AUTO_OFF


@step
def _sure_ancestor(rules: Rules, best: int, categories: Array, probabilities: Array) -> tuple[int, float]:
    lineage, depth, confidence = rules.lineages[best], 0, f32(0)
    while lineage[depth + 1] >= 0:
        share = f32(0)
        for i in range(len(categories)):
            if categories[i] >= 0 and rules.lineages[categories[i], depth] == lineage[depth]:
                share += probabilities[i]
        if share < max(rules.threshold, rules.target):
            break
        depth, confidence = depth + 1, min(share, f32(1))
    return depth, confidence


@kernel
def _route(rules: Rules, lists: Shortlists, scores: Scores) -> None:
    for offer in range(len(scores.reasons)):
        categories, probabilities = lists.categories[offer], lists.probabilities[offer]
        ranked, chances = scores.categories[offer], scores.probabilities[offer]
        total = _rank(rules, categories, probabilities, ranked, chances)
        scores.reasons[offer] = _reason(rules, ranked[0], chances[0], total, lists.known_words[offer])
        if scores.reasons[offer] and ranked[0] >= 0 and lists.known_words[offer] and rules.enabled:
            sure = _sure_ancestor(rules, ranked[0], categories, probabilities)
            scores.ancestor_depths[offer], scores.ancestor_confidences[offer] = sure


def route(rules: Rules, lists: Shortlists) -> Scores:
    n = len(lists.known_words)
    scores = Scores(
        np.empty((n, SUGGESTIONS), np.int32),
        np.empty((n, SUGGESTIONS), np.float32),
        np.empty(n, np.uint8),
        np.zeros(n, np.uint8),
        np.zeros(n, np.float32),
    )
    _route(rules, lists, scores)
    return scores
