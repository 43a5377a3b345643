"""The `evaluate` command, and what `replay` shares with it."""

import json
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.files import with_feed
from stream_topcat.cli.options import with_settings
from stream_topcat.cli.progress import progress_bar

if TYPE_CHECKING:
    from stream_topcat.evaluation.replay import Player, Run, Scenario
    from stream_topcat.evaluation.tables import Table
    from stream_topcat.feeds.reader import Feed
    from stream_topcat.settings import Settings


def _page(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Checked now, so that a long run is not lost to a typo and no labelled file is overwritten."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the name must end in .html")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print a list with an object for each system."
)
report_option = click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_page,
    help="Also write a self-contained HTML page with curves and the worst confusions.",
)


@click.command()
@with_feed
@click.argument("more_systems", metavar="[SYSTEM]...", nargs=-1)
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="SYSTEM",
    help="A system or a group. Repeat it, or list several.  [default: topcat]",
)
@click.option(
    "--folds", type=click.IntRange(2, 100), help="Use this many folds, and ignore any split column."
)
@click.option("--validation", is_flag=True, help="For tuning: score on a fifth of the training rows instead.")
@json_option
@report_option
@with_settings("target_precision")
def evaluate(
    feed: Feed,
    systems: tuple[str, ...],
    more_systems: tuple[str, ...],
    folds: int | None,
    validation: bool,
    as_json: bool,
    report: Path | None,
    settings: Settings,
) -> None:
    """Compare categorisers on a labelled file.

    Rows whose split column says `test` are held out. Without that column there are five folds, with equal
    titles kept together. A system may carry settings, as in `knn:k=1` or `topcat-paper:alpha=3`.

    \b
    Ours:       topcat, topcat-paper
    Ablations:  topcat-paper-no-{price,store,description,first,second,third,segments,store-no-price}
    Peers:      svm, fasttext, autocat, mnb, knn, cfc, {oaa,ect}-{unigram,bigram,mi,lda,embeddings}
    Groups:     all, ablations, alphas
    """
    from stream_topcat.evaluation import compare, labelled, replay, tables
    from stream_topcat.evaluation.report import render
    from stream_topcat.evaluation.systems import choose

    target = settings.target_precision
    choices = choose(systems + more_systems or ["topcat"], target)
    data = labelled.Labelled.read(feed)
    parts = labelled.title_folds(data, folds) if folds else labelled.own_folds(data)
    parts = [labelled.validation_fold(data, parts[0])] if validation else parts
    results = []
    for place, choice in enumerate(choices, 1):
        with progress_bar(
            f"{choice.name} ({place} of {len(choices)})", compare.progress_total(parts)
        ) as advance:
            results.append(compare.evaluate(choice, data, parts, advance))
    summaries, method = [result.summary(target) for result in results], labelled.describe(data, parts)
    show(summaries if as_json else None, [method], [tables.comparison_table(summaries)], _notes(summaries))
    if report:
        scenario = replay.Scenario(data, replay.Plan(audit_rate=settings.audit_rate), parts[0])
        runs = play(scenario, replay.players(data, [settings.half_life_days], [target], has_peer()))
        report.write_text(render(feed.path.name, method, results, target, scenario, runs), "utf-8")


def has_peer() -> bool:
    return all(map(find_spec, ("vowpalwabbit", "sklearn")))


def play(scenario: Scenario, players: dict[str, Callable[[], Player]]) -> list[Run]:
    from stream_topcat.evaluation.replay import replay

    runs = []
    for name, player in players.items():
        with progress_bar(f"Days of {name}", scenario.plan.days) as advance:
            runs.append(replay(scenario, name, player(), advance))
    return runs


def show(
    objects: list[dict[str, Any]] | None, above: list[str], tables: list[Table], below: list[str]
) -> None:
    """Print the objects as JSON if there are any, else the tables between their notes."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    if objects:
        click.echo(json.dumps(objects, indent=2))
        return
    drawn = []
    for header, *rows in tables:
        columns = (
            Column(heading.replace(" ", "\n", 1), justify="right" if place else "left")
            for place, heading in enumerate(header)
        )
        drawn.append(Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True))
        for row in rows:
            drawn[-1].add_row(*row)
    # A terminal that is too narrow wraps the lines, which is better than cutting figures short.
    Console(width=sys.maxsize, markup=False, highlight=False, emoji=False).print(
        *above, *drawn, *below, sep="\n"
    )


def _notes(summaries: list[dict[str, Any]]) -> list[str]:
    target = summaries[0]["target_precision"]
    notes = [
        f"Coverage is at a precision of {target}, with the best threshold in hindsight. Times are CPU time."
    ]
    for summary in summaries:
        if summary["system"].partition(":")[0] == "topcat":
            right = (
                f", and {summary['auto_precision']:.1%} of those were right" if summary["auto_share"] else ""
            )
            notes.append(
                f"With its own threshold, {summary['system']} answered {summary['auto_share']:.1%}{right}."
            )
    return notes
