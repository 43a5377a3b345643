"""A way to teach the count tables and to score with them.

The default is the combiner; `paper` has another.
"""

from collections.abc import Callable
from typing import NamedTuple

from stream_topcat.model.arithmetic import Records
from stream_topcat.model.counts import teaching
from stream_topcat.model.features.extraction import every_table
from stream_topcat.model.scoring import shortlists


class Formula(NamedTuple):
    options: Records
    """For the extractor."""
    teach: Callable[..., int]
    """Called as `teaching.teach` is."""
    score: Callable[..., None]
    """Called as `shortlists.score` is."""
    plain_prices: bool = False
    takes_hints: bool = True
    """Whether moved words and the names of categories change its answers."""


COMBINER = Formula(every_table(), teaching.teach, shortlists.score)
