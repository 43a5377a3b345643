"""A small network that turns each candidate's inputs into a probability.

    logit(c) = prior(c) + output · relu(hidden × x(c) + bias)

The first hidden unit has no relu, so it is a linear rule that the others correct. The softmax is over the
candidates and "none of these", whose logit is 0. The weights are shared by all categories, so a new category
works at once.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_topcat.jit import kernel, subroutine
from stream_topcat.model.arithmetic import Floats, Integers, Records, f32, grown, i64
from stream_topcat.model.lanes import load, store
from stream_topcat.model.parameters import EXAMPLES, FIT_BATCH, FIT_PASSES, FIT_PULL, FIT_RATE, HIDDEN
from stream_topcat.model.scoring import evidence
from stream_topcat.model.scoring.scratch import INPUTS, Scratch
from stream_topcat.model.shuffle import shuffled

# The weights have a column for each hidden unit, and a row for each input and then for these.
BIAS, OUTPUT = range(INPUTS, INPUTS + 2)
_LINEAR = 0
_FLOORS = np.where(np.arange(HIDDEN) == _LINEAR, -np.inf, 0).astype(np.float32)

_INPUT_SCALE = 2048
_NOTE = np.dtype([("row", "i4"), ("candidates", "i2"), ("truth", "i2")])
_SAMPLE = 1_024
"""Examples read for the inputs' means and deviations."""


class Examples(NamedTuple):
    """What the tables said before each label was counted."""

    notes: Records
    """The label's row, the number of candidates, and the right one's place or -1 for "none of these"."""
    inputs: Integers
    """By example and candidate, in 16 bits."""

    @classmethod
    def empty(cls, candidates: int) -> Examples:
        return cls(np.zeros(0, _NOTE), np.zeros((0, candidates, INPUTS), np.int16))

    def with_room(self, labels: int) -> Examples:
        return Examples(*(grown(array, min(labels, EXAMPLES)) for array in self))


def starting_weights() -> Floats:
    """A linear rule that serves until the first fit, beside hidden units that as yet say nothing."""
    weights = np.zeros((OUTPUT + 1, HIDDEN), np.float32)
    weights[:INPUTS, 1:] = np.random.RandomState(0).normal(0, INPUTS**-0.5, (HIDDEN - 1, INPUTS)).T
    weights[[evidence.SCORE, evidence.VOTE, evidence.LEAF_MATCH], _LINEAR] = 2.0, 3.0, 1.0
    weights[[BIAS, OUTPUT], _LINEAR] = -2.0, 1.0
    return weights


@subroutine
def combine(weights: Floats, scratch: Scratch, n: int) -> None:
    """Fill `scratch.probabilities` for the first n candidates."""
    top = f32(0)
    for place in range(n):
        x, hidden, sums = scratch.inputs[place], scratch.hidden[place], load(weights[BIAS], HIDDEN)
        for i in range(0, INPUTS, 4):  # four at a time, so that the additions need not wait for each other
            sums = sums + (
                load(weights[i], HIDDEN) * x[i]
                + load(weights[i + 1], HIDDEN) * x[i + 1]
                + load(weights[i + 2], HIDDEN) * x[i + 2]
                + load(weights[i + 3], HIDDEN) * x[i + 3]
            )
        store(hidden, sums)
        logit = scratch.priors[place]
        for unit in range(HIDDEN):
            logit += weights[OUTPUT, unit] * max(hidden[unit], _FLOORS[unit])
        scratch.probabilities[place] = logit
        top = max(top, logit)
    softmax(scratch.probabilities[:n], top, f32(math.exp(-top)))


@subroutine
def softmax(logits: Floats, top: float, total: float) -> None:
    for i in range(len(logits)):
        logits[i] = math.exp(logits[i] - top)
        total += logits[i]
    for i in range(len(logits)):
        logits[i] /= total


@subroutine
def keep(examples: Examples, at: int, scratch: Scratch, n: int, row: int, column: int) -> None:
    """Store the first n candidates as the example of a label."""
    note = examples.notes[at]
    note.row, note.candidates, note.truth = row, n, -1
    for place in range(n):
        if scratch.candidates[place] == column:
            note.truth = place
        inputs, kept = scratch.inputs[place], examples.inputs[at, place]
        for i in range(INPUTS):
            kept[i] = min(max(inputs[i] * f32(_INPUT_SCALE), f32(-32767)), f32(32767))


@subroutine
def _add_gradient(weights: Floats, scratch: Scratch, n: int, truth: int, gradient: Floats) -> None:
    """Of the cross-entropy, after `combine`."""
    for place in range(n):
        error, hidden = scratch.probabilities[place] - f32(place == truth), scratch.hidden[place]
        if abs(error) < 0.002:
            continue
        for unit in range(HIDDEN):
            active = hidden[unit] > _FLOORS[unit]
            gradient[OUTPUT, unit] += error * hidden[unit] * f32(active and unit != _LINEAR)
            hidden[unit] = error * weights[OUTPUT, unit] * f32(active)
        errors = load(hidden, HIDDEN)
        store(gradient[BIAS], load(gradient[BIAS], HIDDEN) + errors)
        for i in range(INPUTS):
            store(gradient[i], load(gradient[i], HIDDEN) + errors * scratch.inputs[place, i])


@subroutine
def _standardise(kept: Integers, scale: Floats, shift: Floats, inputs: Floats) -> None:
    for i in range(INPUTS):
        inputs[i] = f32(kept[i]) * scale[i] + shift[i]


@subroutine
def _adam(weights: Floats, start: Floats, moments: Floats, rate: float, pull: float) -> None:
    gradient, mean, square = moments[0], moments[1], moments[2]
    for row in range(len(weights)):
        for i in range(HIDDEN):
            # The small constant keeps idle weights' moments out of the slow subnormal range.
            g = gradient[row, i] + pull * (weights[row, i] - start[row, i]) + f32(1e-9)
            mean[row, i] += f32(0.1) * (g - mean[row, i])
            square[row, i] += f32(0.01) * (g * g - square[row, i])
            weights[row, i] -= rate * mean[row, i] / (math.sqrt(square[row, i]) + f32(1e-3))
            gradient[row, i] = 0


@kernel
def _descend(
    weights: Floats,
    start: Floats,
    scratch: Scratch,
    examples: Examples,
    order: Integers,
    scaling: Floats,
    moments: Floats,
) -> None:
    """Adam on standardised inputs, with a rate that falls to zero and a pull towards the starting weights."""
    batches = len(order) // FIT_BATCH
    for batch in range(batches):
        for index in order[batch * FIT_BATCH : (batch + 1) * FIT_BATCH]:
            example = examples.notes[index]
            n, kept = i64(example.candidates), examples.inputs[index]
            for place in range(n):
                _standardise(kept[place], scaling[0], scaling[1], scratch.inputs[place])
            combine(weights, scratch, n)
            _add_gradient(weights, scratch, n, i64(example.truth), moments[0])
        rate = FIT_RATE * (1 - batch / batches) * math.sqrt(1 - 0.99 ** (batch + 1))
        _adam(weights, start, moments, f32(rate), f32(FIT_PULL * FIT_PASSES / batches))


def _substituted(weights: Floats, scale: Floats, shift: Floats) -> Floats:
    """Weights that make of x what these make of scale × x + shift."""
    result = weights.copy()
    result[BIAS] += (weights[:INPUTS] * shift[:, None]).sum(axis=0)
    result[:INPUTS] *= scale[:, None]
    return result


def fitted(scratch: Scratch, examples: Examples, oldest_first: Integers) -> Floats:
    """Always from the starting weights, so that a retracted label leaves no trace in the next fit.

    An example is drawn in proportion to its rank in time, as the latest are most like what comes next.
    """
    ranks = np.sqrt(np.linspace(0, 1, FIT_PASSES * len(oldest_first), endpoint=False)) * len(oldest_first)
    order = oldest_first[ranks.astype(np.int64)][shuffled(len(ranks))]
    sample = order[:_SAMPLE]
    filled = np.arange(examples.inputs.shape[1]) < examples.notes["candidates"][sample, None]
    inputs = examples.inputs[sample][filled] / _INPUT_SCALE
    scale = 0.5 / (inputs.std(axis=0) + 0.05)
    shift = -inputs.mean(axis=0) * scale
    start = _substituted(starting_weights(), 1 / scale, -shift / scale)
    start[:, 1:] = starting_weights()[:, 1:]
    weights, moments = start.copy(), np.zeros((3, *start.shape), np.float32)
    scratch.priors[:] = 0
    _descend(
        weights, start, scratch, examples, order, np.array([scale / _INPUT_SCALE, shift], np.float32), moments
    )
    return _substituted(weights, scale, shift)
