"""The four ways in which a record names its writer's schema."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from stream_topcat.errors import Refused
from stream_topcat.settings import Settings
from stream_topcat.stream.faults import UnknownSchema
from stream_topcat.stream.wire.schemas import (
    RecordType,
    WriterSchema,
    by_fingerprint,
    fingerprint,
    own,
    schema,
)

SINGLE_OBJECT = b"\xc3\x01"
_CONFLUENT, _GUID = b"\x00", b"\x01"
_PREFIX_BYTES = {_CONFLUENT[0]: 5, _GUID[0]: 17, SINGLE_OBJECT[0]: 10}

Headers = Sequence[tuple[str, Any]] | dict[str, Any] | None


def header(headers: Headers, name: str) -> bytes | None:
    """The last header of that name."""
    return dict(headers).get(name) if headers else None


class Framing:
    """Finds the schema behind a prefix, and the prefix for what we write. Both are cached."""

    def __init__(self, settings: Settings) -> None:
        self.registry = None
        if settings.registry_url:
            from stream_topcat.stream.wire.registry import Registry  # its HTTP client is slow to import

            self.registry = Registry(settings)
        self.subjects = {
            kind: f"{topic}-value" for kind, topic in zip(RecordType, settings.topics, strict=True)
        }
        self.current: dict[RecordType, set[bytes]] = {kind: set() for kind in RecordType}
        """The prefixes met so far whose bodies have exactly today's layout."""
        self._writers: dict[bytes, WriterSchema] = {}
        self._prefixes: dict[RecordType, bytes] = {}
        for crc, writer in by_fingerprint(settings.schema_files).items():
            self._remember(SINGLE_OBJECT + crc, writer)

    def prefix(self, kind: RecordType) -> bytes:
        """What goes before a body that we write. The first call registers the schema."""
        if kind not in self._prefixes:
            if self.registry:
                prefix = _CONFLUENT + self.registry.register(self.subjects[kind], schema(kind)).to_bytes(4)
            else:
                prefix = SINGLE_OBJECT + fingerprint(schema(kind))
            self._remember(prefix, own(kind))
            self._prefixes[kind] = prefix
        return self._prefixes[kind]

    def open(self, data: bytes, prefix: bytes | None = None) -> tuple[WriterSchema, bytes]:
        """The writer's schema and the body. `prefix` is given if it came in a header, and `data` is bare."""
        if prefix is None:
            if not data:
                raise Refused("the value is empty")
            size = _PREFIX_BYTES.get(data[0], 1)
            prefix, data = data[:size], data[size:]
        return self._writers.get(prefix) or self._remember(prefix, self._look_up(prefix)), data

    def _look_up(self, prefix: bytes) -> WriterSchema:
        if prefix[:1] in (b"{", b"["):
            raise Refused("it looks like JSON text, not Avro")
        if not prefix.startswith((_CONFLUENT, _GUID, SINGLE_OBJECT)):
            raise Refused(f"it starts with 0x{prefix[:2].hex()}, which is no Avro framing")
        if len(prefix) != _PREFIX_BYTES[prefix[0]]:
            raise Refused(f"{len(prefix)} bytes cannot name an Avro schema")
        if prefix.startswith(SINGLE_OBJECT):
            raise UnknownSchema(f"no schema has the fingerprint {prefix[2:].hex()}; add it to schema_files")
        id_ = UUID(bytes=prefix[1:]) if prefix.startswith(_GUID) else int.from_bytes(prefix[1:], signed=True)
        if not self.registry:
            raise UnknownSchema(f"it names schema {id_} of a registry, and registry_url is not set")
        return self.registry.schema(id_)

    def _remember(self, prefix: bytes, writer: WriterSchema) -> WriterSchema:
        self._writers[prefix] = writer
        if writer.kind:
            self.current[writer.kind].add(prefix)
        return writer
