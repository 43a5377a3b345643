"""The `export` and `restore` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_topcat.cli.files import format_option
from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.streaming import caught_up_learner, counted, iso, plural, say, with_cluster
from stream_topcat.errors import TopcatError

if TYPE_CHECKING:
    from stream_topcat.settings import Settings

_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_CSV_COLUMNS = (
    *("store", "offer_id", "title", "price", "currency", "brand", "store_category", "url"),
    *("category", "path", "confidence", "status", "reason", "ancestor", "verdict", "label_id"),
    *("audit", "model_version", "time"),
)
_ALL_COLUMNS = (*_CSV_COLUMNS, "updated_at", "alternatives", "ancestor_confidence")


@click.group()
def export() -> None:
    """Write the label log, the model or the current predictions to a file."""


@export.command()
@click.argument("file", type=_FILE)
@click.option("--without-editor", multiple=True, metavar="NAME", help="Leave out this editor's labels.")
@click.option("--without-store", multiple=True, metavar="NAME", help="Leave out this store's labels.")
@with_cluster
def labels(
    settings: Settings, file: Path, without_editor: tuple[str, ...], without_store: tuple[str, ...]
) -> None:
    """Back up the label log, with retractions, rules and taxonomy changes, as an Avro file.

    The file needs no registry, and `restore` reads it.
    """
    from stream_topcat.feeds.output import replacing
    from stream_topcat.stream.admin import archive
    from stream_topcat.stream.admin.erasure import without

    def unreadable(offset: int, reason: str) -> None:
        say(f"Offset {offset} is unreadable and is left out: {reason}", err=True)

    with replacing(file) as output, progress_bar("Exporting labels") as advance:
        events = counted(archive.logged_events(settings, unreadable), advance)
        count = archive.write_archive(output, without(events, without_editor, without_store))
    click.echo(f"Exported {plural(count, 'record')} of {settings.topics.labels}.", err=True)


@export.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_cluster
def model(settings: Settings, file: Path) -> None:
    """Save the cluster's model as it is now, for `predict`, `serve --model` and `Model.load`.

    It holds the text of all labels, with the decisions and rules, so it answers as the replicas do.
    """
    from stream_topcat.stream.deployment import with_replicas_model
    from stream_topcat.stream.kafka.cluster import Cluster

    if not file.parent.is_dir():
        raise TopcatError(f"cannot save the model: there is no folder {file.parent}")
    Cluster(settings).topic(settings.topics.labels)  # a mistyped name must create no topic
    with caught_up_learner(with_replicas_model(settings)) as learner:
        if not learner.version:
            raise TopcatError(f"{settings.topics.labels} is empty, so there is no model yet")
        learner.model.save(file, note={"version": learner.version})
    click.echo(
        f"Exported the model of {plural(learner.version, 'record')} of {settings.topics.labels}.", err=True
    )


@export.command()
@click.argument("file", type=_FILE, default="-")
@format_option
@click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl.")
@with_cluster
def predictions(settings: Settings, file: Path, output_format: str | None, as_json: bool) -> None:
    """Write the current prediction of every live offer, to FILE or stdout.

    JSON Lines and Parquet have every field, the alternatives too.
    """
    from stream_topcat.feeds.output import encoded, format_for, write_parts
    from stream_topcat.stream.admin.predictions import live_columns

    if as_json and output_format not in (None, "jsonl"):
        raise click.UsageError(f"--json and --format {output_format} contradict each other")
    chosen = format_for(file, "jsonl" if as_json else output_format)
    names = _CSV_COLUMNS if chosen == "csv" else _ALL_COLUMNS
    with progress_bar("Reading predictions") as advance:
        found = live_columns(settings, names, advance)
        batches = found if chosen == "parquet" else map(_as_text, found)  # Parquet has a type for times
        parts = (encoded(chosen, names, list(columns.values())) for columns in batches)
        write_parts(file, chosen, names, parts)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_cluster
def restore(settings: Settings, file: Path) -> None:
    """Restore an export of the labels into an empty label log.

    If it is interrupted, run it again: it goes on where it stopped.
    """
    from stream_topcat.stream.admin.archive import read_archive, unrestored
    from stream_topcat.stream.kafka.publisher import Publisher
    from stream_topcat.stream.kafka.topics import ensure_topics

    ensure_topics(settings, [settings.topics.labels])
    with progress_bar("Checking the file") as advance:  # a damaged file must write nothing
        total = sum(1 for _ in counted(read_archive(file), advance))
    with Publisher(settings) as publisher, progress_bar("Restoring labels", total) as advance:
        written = publisher.publish(counted(unrestored(settings, file), advance)).count
    earlier = f"; {total - written:,} were there already" if written < total else ""
    click.echo(f"Restored {plural(written, 'record')} to {settings.topics.labels}{earlier}.")


def _as_text(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    for name in columns.keys() & {"time", "updated_at"}:
        written = {time: time and iso(time) for time in set(columns[name])}
        columns[name] = list(map(written.get, columns[name]))
    return columns | {"confidence": [round(confidence, 6) for confidence in columns["confidence"]]}
