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
        self._files = {framing.prefix_of(c): w for c, w in by_fingerprint(settings.schema_files).items()}
        self._writers: dict[tuple[str, bytes], WriterSchema] = {}
        """By subject too, since each of a registry's contexts numbers its schemas anew."""
        self._prefixes: dict[tuple[RecordType, int], bytes] = {}
        for prefix, writer in self._files.items():
            if writer.kind:
                self.current[writer.kind].add(prefix)

    def writer(self, subject: str, prefix: bytes) -> WriterSchema:
        known = self._writers.get((subject, prefix)) or self._files.get(prefix)
        return known or self._remember(subject, prefix, self._look_up(subject, framing.schema_name(prefix)))

    def prefix(self, record_type: RecordType, label_format: int = LABEL_FORMAT) -> bytes:
        """What goes before a body that we write. The first call registers the schema."""
        form = record_type, label_format
        if form not in self._prefixes:
            definition, subject = schema(*form), self.subjects[record_type]
            name = self.registry.register(subject, definition) if self.registry else fingerprint(definition)
            self._prefixes[form] = framing.prefix_of(name)
            self._remember(subject, self._prefixes[form], own(*form))
        return self._prefixes[form]

    def _look_up(self, subject: str, name: framing.SchemaName) -> WriterSchema:
        if isinstance(name, bytes):
            raise UnknownSchema(f"no schema has the fingerprint {name.hex()}; add it to schema_files")
        if not self.registry:
            raise UnknownSchema(f"it names schema {name} of a registry, and registry_url is not set")
        return self.registry.schema(subject, name)

    def _remember(self, subject: str, prefix: bytes, writer: WriterSchema) -> WriterSchema:
        self._writers[subject, prefix] = writer
        if writer.kind and subject == self.subjects[writer.kind]:
            self.current[writer.kind].add(prefix)
        return writer
