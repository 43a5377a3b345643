"""The `adopt` and `repartition` commands."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.streaming import with_cluster

if TYPE_CHECKING:
    from stream_topcat.settings import Settings


@click.command()
@with_cluster
def adopt(settings: Settings) -> None:
    """Accept another label log, or a predictions topic that was made again.

    Replicas refuse both, since a mistyped name would blank every answer. Stop them first. When they start
    again, they decide every offer from the label log that these settings name.
    """
    from stream_topcat.stream.admin import repair

    for line in repair.adopt(settings):
        click.echo(line)


@click.command()
@click.argument("count", type=click.IntRange(1))
@with_cluster
def repartition(settings: Settings, count: int) -> None:
    """Give the offers, predictions and review topics COUNT partitions, keeping every answer and task.

    Stop the replicas, the desk and the indexers first; producers may go on. If it breaks off, run it again.
    """
    from stream_topcat.stream.admin import repair

    with progress_bar("Copying records") as advance:
        for line in repair.repartition(settings, count, advance):
            click.echo(line)
