"""The schema behind a prefix, and the prefix for what we write. Both are cached."""

from stream_topcat.settings import Settings
from stream_topcat.stream.faults import UnknownSchema
from stream_topcat.stream.wire import framing
from stream_topcat.stream.wire.schemas import (
    LABEL_FORMAT,
    RecordType,
    WriterSchema,
    by_fingerprint,
    fingerprint,
    own,
    schema,
)


class SchemaFinder:
    def __init__(self, settings: Settings) -> None:
        self.registry = None
        if settings.registry_url:
            from stream_topcat.stream.wire.registry import Registry  # its HTTP client is slow to import

            self.registry = Registry(settings)
        self.subjects = dict(zip(RecordType, (f"{topic}-value" for topic in settings.topics), strict=True))
        self.current: dict[RecordType, set[bytes]] = {record_type: set() for record_type in RecordType}
        """The prefixes met so far whose bodies have exactly a layout that we write."""
        self._writers: dict[bytes, WriterSchema] = {}
        self._prefixes: dict[tuple[RecordType, int], bytes] = {}
        for crc, writer in by_fingerprint(settings.schema_files).items():
            self._remember(framing.prefix_of(crc), writer)

    def writer(self, prefix: bytes) -> WriterSchema:
        return self._writers.get(prefix) or self._remember(prefix, self._look_up(framing.schema_name(prefix)))

    def prefix(self, record_type: RecordType, label_format: int = LABEL_FORMAT) -> bytes:
        """What goes before a body that we write. The first call registers the schema."""
        form = record_type, label_format
        if form not in self._prefixes:
            definition, subject = schema(*form), self.subjects[record_type]
            name = self.registry.register(subject, definition) if self.registry else fingerprint(definition)
            self._prefixes[form] = framing.prefix_of(name)
            self._remember(self._prefixes[form], own(*form))
        return self._prefixes[form]

    def _look_up(self, name: framing.SchemaName) -> WriterSchema:
        if isinstance(name, bytes):
            raise UnknownSchema(f"no schema has the fingerprint {name.hex()}; add it to schema_files")
        if not self.registry:
            raise UnknownSchema(f"it names schema {name} of a registry, and registry_url is not set")
        return self.registry.schema(name)

    def _remember(self, prefix: bytes, writer: WriterSchema) -> WriterSchema:
        self._writers[prefix] = writer
        if writer.kind:
            self.current[writer.kind].add(prefix)
        return writer
