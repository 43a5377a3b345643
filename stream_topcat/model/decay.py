"""Decay by forward weights: a new label weighs 2^(t / half-life), so old counts need no update.

Readers divide by the present weight. When it reaches 2, everything is halved, which floats do exactly.
"""

from stream_topcat.jit import step
from stream_topcat.model.machine import Array
from stream_topcat.model.state import State
from stream_topcat.model.tables import halved_rows

DAY_MS = 86_400_000
_MOST_FORGOTTEN = 4.0
"""In labels, for one new label: the model cannot forget much faster than it is taught."""
_LEAST_MASS = 64.0
_LATE_MS = 30 * DAY_MS


@step
def advance(state: State, time: int) -> None:
    """Move the clock to a label's time, but by no more than a day. A time of 0 is unknown."""
    meter = state.meter[0]
    if time <= 0:
        return
    if meter.time and time > meter.time:
        half_lives = min(time - meter.time, DAY_MS) / state.recipe[0].half_life_ms
        meter.weight *= 2.0 ** min(half_lives, _MOST_FORGOTTEN / max(meter.mass / meter.weight, _LEAST_MASS))
    # Labels come a little out of order, but one from the far future must not stop the clock for good.
    if time > meter.time or time < meter.time - _LATE_MS:
        meter.time = time


def halved(state: State, labels: Array) -> State:
    """Halve every weight, and drop the cells that have faded."""
    state = halved_rows(state)
    for array, names in (
        (state.meter, ("mass", "weight")),
        (state.columns, ("mass", "priced_mass", "price_sum", "price_squares", "newest_weight")),
        (labels, ("weight", "steps")),
    ):
        for name in names:
            array[name] *= 0.5
    return state
