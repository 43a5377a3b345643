"""Results as rows of text, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import Any

from stream_topcat.evaluation.replay import Run

type Table = list[list[str]]
"""The first row is the header."""

_COMPARISON = {
    "micro_f1": ("Micro-F1", ".3f"),
    "macro_f1": ("Macro-F1", ".3f"),
    "weighted_f1": ("Weighted F1", ".3f"),
    "accuracy_by_level": ("Accuracy by level", ".2f"),
    "coverage": ("Coverage", ".2f"),
    "calibration_error": ("Calibration error", ".3f"),
    "train_seconds": ("Train s", ",.1f"),
    "predict_microseconds": ("µs an offer", ",.0f"),
}


def comparison_table(summaries: Sequence[dict[str, Any]]) -> Table:
    shown = {key: column for key, column in _COMPARISON.items() if key in summaries[0]}
    return [["System", *(heading for heading, _ in shown.values())]] + [
        [summary["system"], *(cell(summary[key], form) for key, (_, form) in shown.items())]
        for summary in summaries
    ]


def replay_tables(runs: Sequence[Run], drift_day: int) -> list[Table]:
    drifted = any(point.affected_accuracy is not None for run in runs for point in run.checkpoints)
    return [_accuracies(runs, drift_day), *([_affected_auto(runs, drift_day)] if drifted else [])]


def _accuracies(runs: Sequence[Run], drift_day: int) -> Table:
    header = ["System", "Start", "Lowest", "End", "Affected: at drift", "mean since", "end"]
    rows = [[*header, "Auto share", "Auto precision", "Labels"]]
    for system, points, _ in runs:
        overall = [point.accuracy for point in points if point.accuracy is not None]
        since = [
            p.affected_accuracy for p in points if p.day >= drift_day and p.affected_accuracy is not None
        ]
        affected = [since[0], sum(since) / len(since), since[-1]] if since else [None] * 3
        last = points[-1]
        shares = [
            points[0].accuracy,
            min(overall),
            last.accuracy,
            *affected,
            last.auto_share,
            last.auto_precision,
        ]
        rows.append([system, *(cell(share, ".3f") for share in shares), f"{last.labels:,}"])
    return rows


def _affected_auto(runs: Sequence[Run], drift_day: int) -> Table:
    """What would have been published unseen, of the affected offers alone."""
    rows = [["System", "Affected: auto at drift", "its precision", "auto at end", "its precision"]]
    for system, points, _ in runs:
        first = next(point for point in points if point.day >= drift_day)
        shares = [s for p in (first, points[-1]) for s in (p.affected_auto_share, p.affected_auto_precision)]
        rows.append([system, *(cell(share, ".3f") for share in shares)])
    return rows


def cell(value: float | list[float] | None, form: str) -> str:
    if isinstance(value, list):
        return " ".join(format(item, form) for item in value)
    return "–" if value is None else format(value, form)
