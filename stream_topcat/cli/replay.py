"""The `replay` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.evaluate import has_peer, json_option, play, report_option, show
from stream_topcat.cli.files import with_feed
from stream_topcat.cli.options import with_settings

if TYPE_CHECKING:
    from stream_topcat.feeds.reader import Feed
    from stream_topcat.settings import Settings

DRIFTS = ("split", "unannounced-split", "new-category", "moved-meaning", "new-store", "unseen-kind", "none")
_MOST_DAYS = 36_500


@click.command(context_settings={"show_default": True})
@with_feed
@click.option("--drift", type=click.Choice(DRIFTS), default="split", help="What changes in the catalog.")
@click.option("--days", type=click.IntRange(1, _MOST_DAYS), default=60, help="Simulated days.")
@click.option("--drift-day", type=click.IntRange(0), help="When it changes.  [default: after a third]")
@click.option("--changes", type=click.IntRange(1), default=3, help="How many pairs, stores or kinds drift.")
@click.option("--history", type=click.FloatRange(0, 1), default=0.5, help="The share of rows imported first.")
@click.option("--budget", type=click.IntRange(0), help="Labels a day.  [default: a fifth of a day's offers]")
@click.option(
    "--delay", "delay_days", type=click.IntRange(0, _MOST_DAYS), default=1, help="Days a label takes."
)
@click.option(
    "--half-life", "half_lives", type=float, multiple=True, help="In days, or inf. Repeat to compare."
)
@click.option("--target", "targets", type=float, multiple=True, help="A target precision. Repeat to compare.")
@click.option("--peer/--no-peer", default=None, help="Play Vowpal Wabbit too.  [default: if it is installed]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides the history and arrivals.")
@json_option
@report_option
@with_settings("audit_rate")
def replay(
    feed: Feed,
    drift: str,
    half_lives: tuple[float, ...],
    targets: tuple[float, ...],
    peer: bool | None,
    as_json: bool,
    report: Path | None,
    settings: Settings,
    **plan: Any,
) -> None:
    """Play a labelled file through the model, its routing and simulated editors, while the catalog drifts.

    No Kafka is needed. Accuracy is measured on held-out offers, which are never labelled. By default the
    half-life in your settings is compared with no decay, at the target precision in your settings.
    """
    from stream_topcat.evaluation import tables
    from stream_topcat.evaluation.drift import DriftKind
    from stream_topcat.evaluation.labelled import Labelled
    from stream_topcat.evaluation.replay import Plan, Scenario, players
    from stream_topcat.evaluation.report import render

    half_lives = half_lives or (settings.half_life_days, float("inf"))
    targets = targets or (settings.target_precision,)
    if not all(days > 0 for days in half_lives) or not all(0 < target < 1 for target in targets):
        raise click.UsageError("--half-life must be above 0, and --target between 0 and 1")
    data = Labelled.read(feed)
    scenario = Scenario(data, Plan(DriftKind(drift), audit_rate=settings.audit_rate, **plan))
    runs = play(scenario, players(data, half_lives, targets, has_peer() if peer is None else peer))
    notes = [
        "The first figures are accuracy on held-out offers. Auto share and precision are the last day's."
    ]
    if peer is None and not has_peer():
        notes.append("To play Vowpal Wabbit too, run `pip install '.[baselines]'` in the project's folder.")
    objects = [run.summary() for run in runs] if as_json else None
    show(objects, scenario.describe(), tables.replay_tables(runs, scenario.drift_day), notes)
    if report:
        method = f"The answers to the held-out offers after {scenario.plan.days:,} simulated days."
        page = render(feed.path.name, method, [run.last for run in runs], targets[0], scenario, runs)
        report.write_text(page, "utf-8")
