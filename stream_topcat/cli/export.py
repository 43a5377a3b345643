"""The `export` and `restore` commands."""

import io
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from stream_topcat.cli.progress import progress_bar
from stream_topcat.cli.streaming import counted, iso, plural, say, with_cluster

if TYPE_CHECKING:
    from stream_topcat.settings import Settings

_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_COLUMNS = (
    *("store", "offer_id", "title", "price", "currency", "brand", "store_category", "url"),
    *("category", "path", "confidence", "status", "reason", "ancestor", "verdict", "label_id"),
    *("audit", "model_version", "time"),
)


@click.group()
def export() -> None:
    """Write the label log or the current predictions to a file."""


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
    from stream_topcat.stream.admin import archive
    from stream_topcat.stream.admin.erasure import without

    def unreadable(offset: int, reason: str) -> None:
        say(f"Offset {offset} is unreadable and is left out: {reason}", err=True)

    with _replacing(file) as output, progress_bar("Exporting labels") as advance:
        events = counted(archive.logged_events(settings, unreadable), advance)
        count = archive.write_archive(output, without(events, without_editor, without_store))
    click.echo(f"Exported {plural(count, 'record')} of {settings.topics.labels}.", err=True)


@export.command()
@click.argument("file", type=_FILE, default="-")
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines, as for a FILE named *.jsonl.")
@with_cluster
def predictions(settings: Settings, file: Path, as_json: bool) -> None:
    """Write the current prediction of every live offer as CSV, to FILE or stdout.

    JSON Lines has every field, the alternatives too.
    """
    from stream_topcat.feeds.output import CsvWriter
    from stream_topcat.stream.admin.archive import current_predictions

    with _replacing(file) as output, progress_bar("Reading predictions") as advance:
        rows: Iterator[dict[str, Any]] = map(_row, current_predictions(settings, advance))
        first = list(itertools.islice(rows, 1))  # a fault comes before any output
        rows = itertools.chain(first, rows)
        text = io.TextIOWrapper(output, "utf-8", newline="")
        if as_json or file.suffix in (".jsonl", ".ndjson"):
            text.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        else:
            CsvWriter(text, _COLUMNS).write([row[name] for name in _COLUMNS] for row in rows)
        text.detach()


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


def _row(fields: dict[str, Any]) -> dict[str, Any]:
    times = {name: fields[name] and iso(fields[name]) for name in ("time", "updated_at")}
    return fields | times | {"confidence": round(fields["confidence"], 6)}


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yesterday's export stays until today's is whole and on disk."""
    if str(file) == "-" or (file.exists() and not file.is_file()):
        with click.open_file(str(file), "wb") as stream:
            yield stream
        return
    file = file.resolve()
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if file.exists():
                partial.chmod(file.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
