"""The label log as a file."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import fastavro

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.records import Event
from stream_topcat.settings import Settings
from stream_topcat.stream.kafka.reader import read_all
from stream_topcat.stream.wire import entries
from stream_topcat.stream.wire.codec import Codec
from stream_topcat.stream.wire.schemas import LABEL_FORMAT, RecordType, WriterSchema, schema

_FORMAT_KEY = "topcat.format"


def logged_events(settings: Settings, on_unreadable: Callable[[int, str], None]) -> Iterator[Event]:
    """The whole label log, from offset 0, with every time filled in."""
    codec = Codec(settings)
    for message in read_all(settings, settings.topics.labels, {0: 0}):
        try:
            yield codec.event(message)
        except Refused as error:
            on_unreadable(message.offset() or 0, str(error))


def write_archive(file: IO[bytes], events: Iterable[Event]) -> int:
    """An Avro container, which carries its own schema. Returns the number of events."""
    metadata = {_FORMAT_KEY: str(LABEL_FORMAT)}
    writer = fastavro.write.Writer(file, schema(RecordType.LABEL), "deflate", 1 << 18, metadata)
    count = 0
    for event in events:
        writer.write(entries.to_fields(event))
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
                yield entries.event(writer.conformed(record, RecordType.LABEL))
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
