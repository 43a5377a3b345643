"""The prefix by which a value names its writer's schema.

00     4-byte id     in a Schema Registry (Confluent's framing)
01     16-byte GUID  in a Schema Registry
C3 01  8-byte CRC    of a schema that we have as a file (Avro's single-object encoding)
"""

from uuid import UUID

from stream_topcat.errors import Refused

type SchemaName = int | UUID | bytes
"""A registry's id or GUID, or a fingerprint."""

_BY_ID, _BY_GUID, _BY_FINGERPRINT = b"\x00", b"\x01", b"\xc3\x01"
_PREFIX_BYTES = {_BY_ID[0]: 5, _BY_GUID[0]: 17, _BY_FINGERPRINT[0]: 10}


def split(value: bytes) -> tuple[bytes, bytes]:
    """The prefix and the body."""
    if not value:
        raise Refused("the value is empty")
    size = _PREFIX_BYTES.get(value[0], 1)
    return value[:size], value[size:]


def names_a_registry(value: bytes) -> bool:
    return value.startswith((_BY_ID, _BY_GUID))


def schema_name(prefix: bytes) -> SchemaName:
    if prefix[:1] in (b"{", b"["):
        raise Refused('it looks like JSON text, not Avro; a source can have format = "json"')
    if not prefix.startswith((_BY_ID, _BY_GUID, _BY_FINGERPRINT)):
        raise Refused(f"it starts with 0x{prefix[:2].hex()}, which is no Avro framing")
    if len(prefix) != _PREFIX_BYTES[prefix[0]]:
        raise Refused(f"{len(prefix)} bytes cannot name an Avro schema")
    if prefix.startswith(_BY_FINGERPRINT):
        return prefix[2:]
    return UUID(bytes=prefix[1:]) if prefix.startswith(_BY_GUID) else int.from_bytes(prefix[1:], signed=True)


def prefix_of(name: int | bytes) -> bytes:
    return _BY_ID + name.to_bytes(4) if isinstance(name, int) else _BY_FINGERPRINT + name
