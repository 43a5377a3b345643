"""`desk`: the editors' web app."""

from typing import TYPE_CHECKING

import click

from stream_topcat.cli.options import with_settings

if TYPE_CHECKING:
    from stream_topcat.settings import Settings


@click.command("desk")
@with_settings("bootstrap_servers", "state_dir", "desk_host", "desk_port")
def desk(settings: Settings) -> None:
    """Serve the editors' desk: review, audits, search, taxonomy and a dashboard."""
    from stream_topcat.desk.server import serve

    serve(settings, lambda link: click.echo(f"To sign in, open {link}"))
