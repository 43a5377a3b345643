"""How sure and how ordinary an answer must be for `auto`. Samples come most confident first.

`allowed` is the share of `auto` answers that may be wrong.
"""

import bisect
import functools
import math
from typing import NamedTuple

import numpy as np

from stream_topcat.categoriser.trust.evidence import Checks
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Floats, Mask

_CUTS_TRIED = 19


class Bar(NamedTuple):
    without_category: float = math.inf
    with_category: float = math.inf
    """The least confidence, by whether the store's own category was evidence."""
    strangeness: float = p.MOST_STRANGENESS
    """The most."""

    @property
    def lowest(self) -> float:
        return min(self.without_category, self.with_category)

    def passes(self, checks: Checks) -> Mask:
        least = np.where(checks["knew_store_category"], self.with_category, self.without_category)
        return (checks["confidence"] >= least) & (checks["strangeness"] <= self.strangeness)

    def widened(self, doubt: float) -> Bar:
        """One that allows so many times the doubt."""
        return Bar(
            1 - doubt * (1 - self.without_category), 1 - doubt * (1 - self.with_category), self.strangeness
        )

    def at_least(self, other: Bar) -> Bar:
        bars = (
            max(self.without_category, other.without_category),
            max(self.with_category, other.with_category),
        )
        return Bar(*bars, min(self.strangeness, other.strangeness))


def spare(allowed: float, answers: Floats | int, errors: Floats) -> Floats:
    """By how many standard errors so many errors among so many answers are fewer than is allowed."""
    return (allowed * answers - errors) / np.sqrt(allowed * (1 - allowed) * np.maximum(answers, 10))


def least_confidence(sample: Checks, allowed: float) -> float:
    """The lowest at which the sample meets the target with a little to spare, else infinity."""
    confidences = sample["confidence"]
    met = spare(allowed, np.arange(1, len(sample) + 1), (~sample["right"]).cumsum()) >= p.SPARE_ERRORS
    met[: p.LEAST_ANSWERS - 1] = False
    met[:-1] &= confidences[1:] < confidences[:-1]
    if not met.any():
        return math.inf
    # If the whole sample passes, its least confidence says only that it was easy, not where errors begin.
    return max(min(float(confidences[met][-1]), young_bar(allowed) if met[-1] else 1), p.LEAST_BAR)


def young_bar(allowed: float) -> float:
    """For answers that no sample covers. If confidence spreads evenly above it, it meets the target."""
    return 1 - 2 * allowed


def fit(sample: Checks, allowed: float, doubt: float, held: float) -> Bar:
    """Beyond what the target needs, hold back the share `held` of the sample: the unsure, then the strange.

    No `auto` answer should doubt itself more than `doubt` times the allowed error.
    """
    if math.isinf(plain := least_confidence(sample, allowed)):
        return Bar()
    passing = sample[sample["confidence"] >= plain]
    wanted = len(passing) - (held + p.EASY_HELD_SHARE * (plain == p.LEAST_BAR)) * len(sample)
    floor = min(
        1 - doubt * allowed,
        passing["confidence"][max(int(wanted + p.LEAST_STRANGE_SHARE * len(sample)), 1) - 1],
    )
    signs = passing["strangeness"][np.isfinite(passing["strangeness"])]
    shares = np.linspace(p.MOST_STRANGE_SHARE, p.LEAST_STRANGE_SHARE, _CUTS_TRIED)
    cuts = np.quantile(signs, 1 - shares) if len(signs) >= p.LEAST_ANSWERS else np.array([p.MOST_STRANGENESS])
    cuts = cuts.clip(p.LEAST_STRANGENESS, p.MOST_STRANGENESS).tolist()

    @functools.cache
    def under(cut: float) -> tuple[Checks, float, bool]:
        ordinary = sample[sample["strangeness"] <= cut]
        least = max(_or(least_confidence(ordinary, allowed), plain), float(floor))
        return ordinary, least, int((ordinary["confidence"] >= least).sum()) >= wanted

    cut = cuts[bisect.bisect_left(cuts, True, hi=len(cuts) - 1, key=lambda cut: under(cut)[2])]
    ordinary, least, _ = under(cut)
    return Bar(_without_category(ordinary, allowed, least), least, cut)


def _or(confidence: float, otherwise: float) -> float:
    return confidence if math.isfinite(confidence) else otherwise


def _without_category(sample: Checks, allowed: float, least: float) -> float:
    """Where most of history has the store's category, the easy answers that it gives must not pay for the
    rest.
    """
    bare = sample[~sample["knew_store_category"]]
    if 2 * len(bare) > len(sample):
        return least
    return max(least, _or(least_confidence(bare, allowed), 1 - allowed))


def tightened(bar: Bar, sample: Checks, audits: Checks, allowed: float) -> Bar:
    """Raise a bar if audits find more mistakes than the sample leads one to expect.

    Those just under the bar show that sooner than the few above it. All are too few to say where precision
    recovers, so the sample lends its shape: its errors at each confidence, scaled by the excess, count as
    SHAPE_AUDITS more audits.
    """
    excess = max(_excess(sample, audits, near) for near in (bar, bar.widened(p.NEAR_DOUBT)))
    audits, shape = audits[bar.passes(audits)], sample[bar.passes(sample)]
    if excess == 1 or not len(shape):
        return bar
    answers = np.arange(1, len(shape) + 1)
    rates = ((~shape["right"]).cumsum() + 1) / (answers + 1)
    above = np.searchsorted(-audits["confidence"], -shape["confidence"], side="right")
    expected = np.append(0, (~audits["right"]).cumsum())[above] + p.SHAPE_AUDITS * rates * excess
    met = (spare(allowed, above + p.SHAPE_AUDITS, expected) >= p.SPARE_ERRORS) & (answers >= p.LEAST_ANSWERS)
    if met[-1]:
        return bar
    least = float(shape["confidence"][met][-1]) if met.any() else math.inf
    return bar.at_least(Bar(least, least, math.inf))


def _excess(sample: Checks, audits: Checks, bar: Bar) -> float:
    """Above a bar, the audits' rate of errors over the sample's. It is 1 if that could well be chance."""
    usual, wrong = (~checks["right"][bar.passes(checks)] for checks in (sample, audits))
    rate = (usual.sum() + 1) / (len(usual) + 2)
    if wrong.sum() < p.LEAST_ERRORS or spare(rate, len(wrong), wrong.sum()) > -p.SHORT_ERRORS:
        return 1
    return float(wrong.mean() / rate)


def audits_to_a_bar(sample: Checks, allowed: float) -> int:
    """The fewest more audits after which there could be a bar, if all found sure answers right."""
    errors = np.append(0, (~sample["right"]).cumsum())
    margin = p.SPARE_ERRORS * math.sqrt(allowed * (1 - allowed))
    needed = np.ceil(((margin + np.sqrt(margin**2 + 4 * allowed * errors)) / (2 * allowed)) ** 2)
    return max(int((needed.clip(p.LEAST_ANSWERS) - np.arange(len(errors))).min()), 1)
