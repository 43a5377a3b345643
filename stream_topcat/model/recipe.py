"""The model's options, in the form that kernels read."""

import numpy as np

from stream_topcat.model import state as t
from stream_topcat.model.decay import DAY_MS
from stream_topcat.model.machine import Array
from stream_topcat.model.paper import EVIDENCE, PaperFormula


def new_recipe(half_life_days: float, paper: PaperFormula | None) -> Array:
    recipe = np.zeros(1, t.RECIPE)
    recipe["paper"], recipe["half_life_ms"] = paper is not None, half_life_days * DAY_MS
    recipe["alpha"] = (paper or PaperFormula()).alpha
    if paper:
        recipe["tables"][0, [*EVIDENCE.values(), t.PRIOR, t.TITLE]] = True
        recipe["evidence"][0, [table for name, table in EVIDENCE.items() if name not in paper.without]] = True
    else:
        recipe["tables"] = True
    return recipe
