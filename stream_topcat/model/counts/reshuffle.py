"""The order and the weights in which labels are taught again, once imports have come out of order."""

import numpy as np

from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Floats, Rows
from stream_topcat.model.labels.layout import Labels
from stream_topcat.model.labels.sources import IMPORT
from stream_topcat.model.shuffle import shuffled

_GOLDEN = 0.6180339887498949


def untaught(labels: Labels, stop: int, fair_rows: int) -> Rows:
    """Forget what teaching wrote into the labels before `stop`, and return those to teach, in order.

    They are those that were in force just then. Imports come first, shuffled, and editors' labels as they
    came.
    """
    early, replaced = labels[:stop], labels["replaced"][stop:]
    taught = early["in_force"].copy()
    taught[replaced[(replaced >= 0) & (replaced < stop)]] = True
    for name in ("steps", "confidence", "novelty", "typicality", "counted", "repeats_title", "turn"):
        early[name] = 0
    early["rivals"] = early["overturned"] = early["said"] = early["replaced"] = -1
    early["weight"], early["arrived_in_force"] = early["clock"] * early["share"], taught
    imports = np.flatnonzero(taught & (early["source"] == IMPORT))
    shares = _fair_shares(early["column"][imports], imports < fair_rows)
    early["sampled"][imports] = imports * _GOLDEN % 1 < shares
    early["weight"][imports] *= shares
    return np.append(imports[shuffled(len(imports))], np.flatnonzero(taught & (early["source"] != IMPORT)))


def _fair_shares(columns: Rows, fair: np.ndarray) -> Floats:
    """For each import, the share of its category's imports that a fair sample of traffic might hold.

    If the fair start had most of the categories, each of those may grow as the others did. Any other may be
    as large as its largest rival.
    """
    now = np.bincount(columns, minlength=2)
    before = np.bincount(columns[fair], minlength=len(now))
    caps = np.full(len(now), np.sort(now)[-2] + p.LEAST_STRETCH, float)
    if fair.sum() >= p.FEW_IMPORTS and np.count_nonzero(before) > max(2, np.count_nonzero(now) / 2):
        growth = np.median(now[before > 0] / before[before > 0])
        caps[before > 0] = (growth * (before + p.LEAST_EXAMPLES))[before > 0]
    return np.minimum(p.CATEGORY_EXCESS * caps / now.clip(1), 1)[columns]
