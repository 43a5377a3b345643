"""`run`: one replica."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli.options import with_settings

if TYPE_CHECKING:
    from stream_topcat.settings import Settings


@click.command()
@with_settings("bootstrap_servers", "state_dir", "replica_id", "http_port", "target_precision", "formula")
def run(settings: Settings) -> None:
    """Classify offers and learn from labels until stopped.

    Creates missing topics. To scale out, start more replicas.
    """
    from stream_topcat.stream.replica import run as run_replica

    run_replica(settings)
