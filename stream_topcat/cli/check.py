"""The `check` command."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli.streaming import json_option, report, with_cluster

if TYPE_CHECKING:
    from stream_topcat.settings import Settings


@click.command()
@click.option(
    "--sample", type=click.IntRange(1), default=200, show_default=True, help="Records to read per partition."
)
@json_option
@with_cluster
def check(settings: Settings, sample: int, as_json: bool) -> None:
    """Try the connection, the topics' settings and a sample of real records, and say what to fix.

    It creates no topic and writes no record. The exit code is 1 if there is a problem.
    """
    from stream_topcat.stream.admin import check

    report(check.check(settings, sample), as_json)
