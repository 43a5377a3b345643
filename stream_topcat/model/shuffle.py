"""The order in which imports are learned. Exports come sorted by category, which is no fair sample."""

import numpy as np
from numpy.typing import NDArray


def shuffled(n: int) -> NDArray[np.int64]:
    """The same permutation of `range(n)` on every machine: `RandomState`'s stream is frozen."""
    return np.random.RandomState(0).permutation(n)
