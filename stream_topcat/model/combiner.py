"""A small network that turns each candidate's inputs into a probability.

    logit(c) = prior(c) + direct · x(c) + output · relu(hidden × x(c) + bias)

The softmax is over the candidates and "none of these", whose logit is 0. The weights are shared by all
categories, so a new category works at once.
"""

import math

import numpy as np

from stream_topcat.jit import kernel, step
from stream_topcat.model import evidence
from stream_topcat.model.machine import Array, Record, f32, i64
from stream_topcat.model.shuffle import shuffled
from stream_topcat.model.state import CANDIDATES, HIDDEN, INPUTS, Work

# Rows of the weights after the hidden units' own. The last of BIAS is the logit's bias.
DIRECT, BIAS, OUTPUT = range(HIDDEN, HIDDEN + 3)

INPUT_SCALE = 2048
EXAMPLE = np.dtype(
    [
        ("row", "i4"),
        ("candidates", "i2"),
        ("truth", "i2"),
        ("inputs", "i2", (CANDIDATES * INPUTS,)),
    ]
)
"""What the tables said before a label was counted. `truth` is -1 for "none of these"."""

_BATCH = 64
_PASSES = 5
_RATE = 0.02
_PULL = 5.0
_SAMPLE = 1_024
"""Examples read for the inputs' means and deviations."""


def starting_weights() -> Array:
    """A linear rule that serves until the first fit, beside hidden units that as yet say nothing."""
    weights = np.zeros((OUTPUT + 1, INPUTS), np.float32)
    weights[:HIDDEN] = np.random.RandomState(0).normal(0, INPUTS**-0.5, (HIDDEN, INPUTS))
    weights[DIRECT, [evidence.SCORE, evidence.VOTE, evidence.LEAF_MATCH]] = 2.0, 3.0, 1.0
    weights[BIAS, -1] = -2.0
    return weights


@step
def _dot(a: Array, b: Array) -> float:
    total = f32(0)
    for i in range(INPUTS):
        total += a[i] * b[i]
    return total


@step
def combine(weights: Array, work: Work, n: int) -> None:
    """Fill `work.probabilities` for the first n candidates."""
    top = f32(0)
    for place in range(n):
        inputs = work.inputs[place]
        logit = work.priors[place] + weights[BIAS, INPUTS - 1] + _dot(weights[DIRECT], inputs)
        for unit in range(HIDDEN):
            work.hidden[place, unit] = max(weights[BIAS, unit] + _dot(weights[unit], inputs), f32(0))
            logit += weights[OUTPUT, unit] * work.hidden[place, unit]
        work.probabilities[place] = logit
        top = max(top, logit)
    softmax(work.probabilities[:n], top, f32(math.exp(-top)))


@step
def softmax(logits: Array, top: float, total: float) -> None:
    for i in range(len(logits)):
        logits[i] = math.exp(logits[i] - top)
        total += logits[i]
    for i in range(len(logits)):
        logits[i] /= total


@step
def keep(inputs: Array, example: Record) -> None:
    """Add one candidate to an example."""
    kept = example.inputs[example.candidates * INPUTS :]
    for i in range(INPUTS):
        kept[i] = min(max(inputs[i] * f32(INPUT_SCALE), f32(-32767)), f32(32767))
    example.candidates += 1


@step
def _add_scaled(target: Array, source: Array, scale: float) -> None:
    for i in range(INPUTS):
        target[i] += scale * source[i]


@step
def _add_gradient(weights: Array, work: Work, n: int, truth: int, gradient: Array) -> None:
    """Of the cross-entropy, after `combine`."""
    for place in range(n):
        error = work.probabilities[place] - f32(place == truth)
        if abs(error) < 0.002:
            continue
        inputs = work.inputs[place]
        _add_scaled(gradient[DIRECT], inputs, error)
        gradient[BIAS, INPUTS - 1] += error
        for unit in range(HIDDEN):
            if work.hidden[place, unit] > 0:
                gradient[OUTPUT, unit] += error * work.hidden[place, unit]
                gradient[BIAS, unit] += error * weights[OUTPUT, unit]
                _add_scaled(gradient[unit], inputs, error * weights[OUTPUT, unit])


@step
def _standardise(kept: Array, scale: Array, shift: Array, inputs: Array) -> None:
    for i in range(INPUTS):
        inputs[i] = f32(kept[i]) * scale[i] + shift[i]


@step
def _adam(weights: Array, start: Array, moments: Array, rate: float, pull: float) -> None:
    gradient, mean, square = moments[0], moments[1], moments[2]
    for row in range(len(weights)):
        for i in range(INPUTS):
            # The small constant keeps idle weights' moments out of the slow subnormal range.
            g = gradient[row, i] + pull * (weights[row, i] - start[row, i]) + f32(1e-9)
            mean[row, i] += f32(0.1) * (g - mean[row, i])
            square[row, i] += f32(0.01) * (g * g - square[row, i])
            weights[row, i] -= rate * mean[row, i] / (math.sqrt(square[row, i]) + f32(1e-3))
            gradient[row, i] = 0


@kernel
def _descend(
    weights: Array, start: Array, work: Work, examples: Array, order: Array, scaling: Array, moments: Array
) -> None:
    """Adam on standardised inputs, with a rate that falls to zero and a pull towards the starting weights."""
    batches = len(order) // _BATCH
    for batch in range(batches):
        for index in order[batch * _BATCH : (batch + 1) * _BATCH]:
            example = examples[index]
            n, kept = i64(example.candidates), example.inputs
            for place in range(n):
                _standardise(kept[place * INPUTS :], scaling[0], scaling[1], work.inputs[place])
            combine(weights, work, n)
            _add_gradient(weights, work, n, i64(example.truth), moments[0])
        rate = _RATE * (1 - batch / batches) * math.sqrt(1 - 0.99 ** (batch + 1))
        _adam(weights, start, moments, f32(rate), f32(_PULL * _PASSES / batches))


def _substituted(weights: Array, scale: Array, shift: Array) -> Array:
    """Weights that make of x what these make of scale × x + shift."""
    result, offsets = weights.copy(), (weights[:BIAS] * shift).sum(axis=1)
    result[:BIAS] *= scale
    result[BIAS, :HIDDEN] += offsets[:HIDDEN]
    result[BIAS, -1] += offsets[DIRECT]
    return result


def fitted(work: Work, examples: Array, usable: Array) -> Array:
    """Always from the starting weights, so that a retracted label leaves no trace in the next fit.

    An example is drawn in proportion to its rank in time, as the latest are most like what comes next.
    """
    oldest_first = usable[np.argsort(examples["row"][usable])]
    ranks = np.sqrt(np.linspace(0, 1, _PASSES * len(usable), endpoint=False)) * len(usable)
    order = oldest_first[ranks.astype(np.int64)][shuffled(len(ranks))]
    sample = examples[order[:_SAMPLE]]
    filled = np.arange(CANDIDATES) < sample["candidates"][:, None]
    inputs = sample["inputs"].reshape(-1, CANDIDATES, INPUTS)[filled] / INPUT_SCALE
    scale = 0.5 / (inputs.std(axis=0) + 0.05)
    shift = -inputs.mean(axis=0) * scale
    start = _substituted(starting_weights(), 1 / scale, -shift / scale)
    start[:HIDDEN], start[BIAS, :HIDDEN] = starting_weights()[:HIDDEN], 0
    weights, moments = start.copy(), np.zeros((3, *start.shape), np.float32)
    work.priors[:] = 0
    _descend(
        weights, start, work, examples, order, np.array([scale / INPUT_SCALE, shift], np.float32), moments
    )
    return _substituted(weights, scale, shift)
