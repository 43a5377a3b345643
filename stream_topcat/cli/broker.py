"""The `broker` command."""

import contextlib
from pathlib import Path

import click


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=9092, show_default=True, help="0 picks one.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the topics are kept.  [default: stream-topcat/broker in your data folder]",
)
def broker(port: int, data_dir: Path | None) -> None:
    """Run a local Apache Kafka on loopback until stopped.

    It needs no Docker and no installed Java. Kafka is downloaded on first use, and topics survive a restart.
    """
    import platformdirs

    from stream_topcat.local.broker import Broker
    from stream_topcat.local.process import interrupt_on_signals

    interrupt_on_signals()
    data_dir = data_dir or platformdirs.user_data_path("stream-topcat") / "broker"
    with contextlib.suppress(KeyboardInterrupt), Broker(data_dir, port) as kafka:
        click.echo(
            f"Kafka is ready on {kafka.bootstrap_servers}, with its data in {data_dir}. Ctrl-C stops it."
        )
        kafka.wait()
