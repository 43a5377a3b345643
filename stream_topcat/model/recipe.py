"""The model's options, in the form that kernels read."""

import numpy as np

from stream_topcat.model import state as t
from stream_topcat.model.decay import DAY_MS
from stream_topcat.model.machine import Array
from stream_topcat.model.paper import EVIDENCE, PaperFormula

K = dict(split=0, paired=8, inword=1, rankstep=0, idfs=1, idfb=1, pur=0.7, pur0=0.5, head=32, vs=0.3, vw=10, gap=99, ps=0.3, rs=1, ls=1, rvw=10, eta=0.3, C=0.3, rep=1, reh=0, ep=3, lr=0.01, wd=1, x=0, y=0, z=0)  # fmt: skip


def new_recipe(half_life_days: float, paper: PaperFormula | None) -> Array:
    recipe = np.zeros(1, t.RECIPE)
    recipe["paper"], recipe["half_life_ms"] = paper is not None, half_life_days * DAY_MS
    recipe["alpha"] = (paper or PaperFormula()).alpha
    recipe["k"][0, : len(K)] = list(K.values())
    recipe["tw"][0, : t.TITLE] = 1
    recipe["tw"][0, [t.GRAM, t.PRICE, t.STORE]] = 0.6, 5, 2
    if paper:
        recipe["tables"][0, [*EVIDENCE.values(), t.PRIOR, t.TITLE]] = True
        recipe["evidence"][0, [table for name, table in EVIDENCE.items() if name not in paper.without]] = True
    else:
        recipe["tables"] = True
    return recipe
