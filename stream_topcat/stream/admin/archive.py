"""The label log as a file, and the predictions as a table."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import fastavro

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Entry, Event, Label, Operation, Retraction, TaxonomyChange, Verdict
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.reader import Reader, read_all
from stream_topcat.stream.wire import fields
from stream_topcat.stream.wire.codec import LABEL_FORMAT, Codec
from stream_topcat.stream.wire.schemas import RecordType, WriterSchema, schema
from stream_topcat.taxonomy import Taxonomy

_FORMAT_KEY = "topcat.format"


def logged_events(settings: Settings, on_unreadable: Callable[[int, str], None]) -> Iterator[Event]:
    """The whole label log, from offset 0, with every time filled in."""
    codec = Codec(settings)
    for message in read_all(settings, settings.topics.labels, {0: 0}):
        try:
            yield codec.event(message)
        except Refused as error:
            on_unreadable(message.offset() or 0, str(error))


def without(events: Iterable[Event], editors: Collection[str], stores: Collection[str]) -> Iterator[Event]:
    """Leaves out these editors' and stores' labels. The editors' other changes stay, without their names."""
    taxonomy = Taxonomy()
    for event in events:
        grew = _grows(taxonomy, event)
        if not isinstance(event, Label):
            if not (isinstance(event, Retraction) and event.of_editor and event.of_editor in editors):
                yield replace(event, editor="") if event.editor in editors else event
        elif event.editor not in editors and event.offer.store not in stores:
            yield event
        elif grew:  # later changes may name the category that this label created
            yield TaxonomyChange(Operation.ADD, entries=(Entry(event.category),), time=event.time)


def _grows(taxonomy: Taxonomy, event: Event) -> bool:
    """Follow the event, and say whether it created a category."""
    before = len(taxonomy.categories)
    with suppress(Refused):
        if isinstance(event, TaxonomyChange):
            taxonomy.apply(event)
        elif isinstance(event, Label) and event.verdict is Verdict.CATEGORY:
            taxonomy.admit(event.category)
    return len(taxonomy.categories) > before


def write_archive(file: IO[bytes], events: Iterable[Event]) -> int:
    """An Avro container, which carries its own schema. Returns the number of events."""
    metadata = {_FORMAT_KEY: str(LABEL_FORMAT)}
    writer = fastavro.write.Writer(file, schema(RecordType.LABEL), "deflate", 1 << 18, metadata)
    count = 0
    for event in events:
        writer.write(fields.to_fields(event)[1])
        count += 1
    writer.flush()
    return count


def read_archive(path: Path) -> Iterator[Event]:
    with path.open("rb") as file:
        try:
            records = fastavro.reader(file)
            version = int(records.metadata[_FORMAT_KEY])
        except Exception:  # fastavro raises many types on bad input
            raise TopcatError(f"{path} was not written by `stream-topcat export labels`") from None
        if version > LABEL_FORMAT:
            raise TopcatError(f"{path} has format {version}; upgrade stream-topcat")
        try:
            writer = WriterSchema(records.writer_schema)
            for record in records:
                yield fields.event(writer.conformed(record, RecordType.LABEL))
        except Exception as error:
            raise TopcatError(f"{path} is damaged: {str(error) or type(error).__name__}") from None


def unrestored(settings: Settings, path: Path) -> Iterator[Event]:
    """The archive's events that the log lacks. The log must be empty, or hold the archive's first events."""
    archived = read_archive(path)
    for event in logged_events(settings, lambda *_: None):
        expected = next(archived, None)
        if expected is None:
            break
        if expected != event:
            raise TopcatError(
                f"{settings.topics.labels} holds other labels. Restore into an empty log: "
                "set labels_topic or topic_prefix to a new name."
            )
    return archived


def current_predictions(settings: Settings, advance: Callable[[int], None]) -> Iterator[fields.Fields]:
    """The latest prediction of each live offer, in order of key. The table is kept on disk meanwhile."""
    codec = Codec(settings)
    try:
        with closing(sqlite3.connect("")) as table:
            table.execute("CREATE TABLE latest (key BLOB PRIMARY KEY, value BLOB)")
            with Reader(settings, settings.topics.predictions) as reader:
                for batch in reader.drain():
                    rows = [(message.key(), message.value()) for message in batch]
                    table.executemany("INSERT OR REPLACE INTO latest VALUES (?, ?)", rows)
                    advance(len(rows))
            for (value,) in table.execute("SELECT value FROM latest WHERE value NOT NULL ORDER BY key"):
                yield codec.fields_of(RecordType.PREDICTION, value)
    except sqlite3.Error as error:
        raise TopcatError(f"cannot keep the table in a temporary file ({error}); set TMPDIR") from None
