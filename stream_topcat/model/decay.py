"""Decay by forward weights: a new label weighs 2^(t / half-life), so old counts need no update.

Readers divide by the unit, a typical weight among the labels held (Σw² / Σw), and not by the present weight.
So new labels outvote old ones, but a model that gets few labels does not come to doubt what it knows.
When the present weight reaches 2, everything is halved, which floats do exactly.
"""

import math

import numpy as np

from stream_topcat.jit import step
from stream_topcat.model.machine import Array
from stream_topcat.model.state import State
from stream_topcat.model.tables import scaled

DAY_MS = 86_400_000
_EARLIEST, _LATEST = 10**11, 10**13
"""1973 and 2286. Outside them a time is missing, or is in seconds or microseconds."""
_NEAR_MS = 30 * DAY_MS
_STRAYS_TO_FOLLOW = 16
_MOST_HALF_LIVES = 1 / 16
_IDLE_WEIGHT = 0.25


@step
def advance(state: State, time: int) -> None:
    """Move the clock to a label's time, decaying by at most a day and a sixteenth of a half-life.

    A time far from the clock is ignored. When many in a row are, the clock joins them and nothing decays.
    """
    meter = state.meter[0]
    if not _EARLIEST < time < _LATEST:
        return
    if abs(time - meter.time) > _NEAR_MS:
        meter.strays += 1
        if meter.time == 0 or meter.strays >= _STRAYS_TO_FOLLOW:
            meter.time, meter.strays = time, 0
        return
    meter.strays = 0
    if time > meter.time:
        meter.weight *= 2.0 ** min(
            min(time - meter.time, DAY_MS) / state.recipe[0].half_life_ms, _MOST_HALF_LIVES
        )
        meter.time = time


@step
def update_unit(state: State, added: float) -> None:
    """After a label of this weight has been counted."""
    meter = state.meter[0]
    meter.unit += (meter.weight - meter.unit) * min(added / meter.mass, 1.0)


def halved(state: State, labels: Array) -> State:
    """Halve every weight, but spare the counts of an idle category: easy ones get no review labels."""
    columns = state.columns
    factors = np.where(columns["open"] & (columns["newest_weight"] < _IDLE_WEIGHT), 1, 0.5).astype(np.float32)
    state = scaled(state, factors)
    for name in ("mass", "title_mass", "priced_mass", "price_sum", "price_squares", "newest_weight"):
        columns[name] *= factors
    labels["weight"] *= factors[labels["column"]] if len(factors) else 0.5
    labels["steps"] *= 0.5
    state.meter["mass"] = math.fsum(columns["mass"])
    state.meter["weight"] *= 0.5
    state.meter["unit"] *= 0.5
    return state
