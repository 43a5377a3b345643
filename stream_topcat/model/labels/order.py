"""Notices imports that did not come shuffled, from nothing but the log's own order.

Imports are cut into stretches. One differs from the rest if its own categories, or stores, predict its next
label far better than all earlier imports do. From then on, the end of each stretch has every import so far
taught again in a shuffled order.
"""

import math

from stream_topcat.jit import subroutine
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Record
from stream_topcat.model.labels.layout import Ledger


@subroutine
def _surprise_saved(head: Record, arrivals: Record) -> float:
    """Count one import of a category or store. Returns the log of P(it | this stretch) / P(it | all)."""
    if arrivals.stretch != head.stretch:
        arrivals.stretch, arrivals.stretch_imports = head.stretch, 0
    usual = (arrivals.imports + 1) / (head.imports + 1)
    odds = (arrivals.stretch_imports / usual + p.STRETCH_PRIOR) / (head.stretch_imports + p.STRETCH_PRIOR)
    arrivals.imports += 1
    arrivals.stretch_imports += 1
    return math.log(odds)


@subroutine
def note_import(ledger: Ledger, row: int) -> None:
    head, label = ledger.head[0], ledger.labels[row]
    head.skew[0] += _surprise_saved(head, ledger.categories[label.category])
    head.skew[1] += _surprise_saved(head, ledger.stores[label.store])
    head.imports += 1
    head.stretch_imports += 1
    if head.stretch_imports >= max(p.LEAST_STRETCH, p.STRETCH_SHARE * head.imports):
        if head.shuffled_rows or max(head.skew[0], head.skew[1]) > p.SKEW_LOG_ODDS:
            head.shuffled_rows = row + 1
        else:
            head.fair_rows = row + 1
        head.stretch += 1
        head.stretch_imports = head.skew[0] = head.skew[1] = 0
