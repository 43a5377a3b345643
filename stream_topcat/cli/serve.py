"""`serve`: answers over HTTP."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_topcat.cli.options import with_settings

if TYPE_CHECKING:
    from stream_topcat.settings import Settings


@click.command()
@click.option(
    "--model",
    "model_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Answer from this file, with no Kafka.  [default: follow the label log]",
)
@click.option("--host", help="Overrides TOPCAT_SERVE_HOST.")
@click.option("--port", type=click.IntRange(0, 65535), help="Overrides TOPCAT_SERVE_PORT.")
@with_settings("bootstrap_servers", "state_dir")
def serve(settings: Settings, model_path: Path | None, host: str | None, port: int | None) -> None:
    """Answer offers over HTTP, from a model file or following the label log.

    `POST /predict` takes a JSON list of offers. It listens once it has read the whole log.
    """
    from stream_topcat.server.process import run

    given = {
        name: value for name, value in {"serve_host": host, "serve_port": port}.items() if value is not None
    }
    run(settings.model_copy(update=given), model_path)
