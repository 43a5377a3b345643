"""One self-contained HTML page: no script, and nothing to fetch."""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2
import numpy as np

from stream_topcat.evaluation import metrics
from stream_topcat.evaluation.compare import Scored
from stream_topcat.evaluation.replay import Run, Scenario
from stream_topcat.evaluation.tables import comparison_table, replay_tables

type Points = list[tuple[float, float]]

_CURVE_POINTS = 200


class Chart(NamedTuple):
    """Shares against an axis from 0 to `right`."""

    x_name: str
    y_name: str
    lines: dict[str, Points]
    guide: Points
    """A dashed line to compare with."""
    right: float = 1

    @property
    def bottom(self) -> float:
        """The nearest of a few round floors below every point."""
        lowest = min((y for points in (*self.lines.values(), self.guide[-1:]) for _, y in points), default=0)
        return max(floor for floor in (0, 0.5, 0.75, 0.9) if floor <= lowest)

    @property
    def x_ticks(self) -> list[float]:
        power = 10 ** math.floor(math.log10(self.right / 5))
        spacing = next(n * power for n in (1, 2, 5, 10) if self.right / (n * power) <= 8)
        return [spacing * tick for tick in range(int(self.right / spacing + 1e-9) + 1)]


class Verdict(NamedTuple):
    """What a system would do with its own threshold."""

    system: str
    offers: int
    auto: int
    right: int
    """Of the `auto` answers."""

    @property
    def left(self) -> int:
        return self.offers - self.auto


def render(
    subject: str,
    method: str,
    results: Sequence[Scored],
    target: float,
    scenario: Scenario,
    runs: Sequence[Run],
) -> str:
    """The confusions are those of the first result."""
    source = files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    curves = {result.system: _precision(result) for result in results if result.guesses.confidences}
    bins = {result.system: _calibration(result) for result in results if result.probabilities}
    return template.render(
        subject=subject,
        method=method,
        target=target,
        verdicts=[_verdict(result) for result in results if result.guesses.auto],
        systems=list(dict.fromkeys([result.system for result in results] + [run.system for run in runs])),
        comparison=comparison_table([result.summary(target) for result in results]),
        precision=Chart("Coverage", "Precision", curves, [(0, target), (1, target)]),
        calibration=Chart("Stated confidence", "Accuracy", bins, [(1, 1), (0, 0)]),
        story=scenario.describe(),
        drifts=_drift_charts(scenario, runs),
        replay=replay_tables(runs, scenario.drift_day),
        confusions=metrics.worst_confusions(results[0].truth, results[0].guesses.categories),
    )


def _verdict(result: Scored) -> Verdict:
    auto = np.array(result.guesses.auto, bool)
    return Verdict(result.system, len(auto), int(auto.sum()), int(result.right[auto].sum()))


def _precision(result: Scored) -> Points:
    """The curve without its first hundredth, where one error moves it far."""
    coverage, precision = metrics.precision_coverage(result.guesses.confidences or [], result.right)
    places = np.unique(np.searchsorted(coverage, np.linspace(0.01, 1, _CURVE_POINTS)))
    return list(zip(coverage[places], precision[places], strict=True))


def _calibration(result: Scored) -> Points:
    return [
        (b.confidence, b.accuracy)
        for b in metrics.calibration(result.guesses.confidences or [], result.right)
    ]


def _drift_charts(scenario: Scenario, runs: Sequence[Run]) -> list[Chart]:
    charts = []
    for field, name in (
        ("affected_accuracy", "Accuracy on affected offers"),
        ("accuracy", "Accuracy on all"),
    ):
        lines: dict[str, Points] = {
            run.system: [(p.day, share) for p in run.checkpoints if (share := getattr(p, field)) is not None]
            for run in runs
        }
        guide: Points = [(scenario.drift_day, 0), (scenario.drift_day, 1)] if scenario.drift.story else []
        if any(lines.values()):
            charts.append(Chart("Day", name, lines, guide, scenario.plan.days))
    return charts
