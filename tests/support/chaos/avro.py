"""Avro single-object encoding, from the published schemas alone."""

import functools
import io
import json
from pathlib import Path

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

SCHEMAS = Path(__file__).parents[3] / "schemas"


@functools.cache
def _schema(name):
    schema = json.loads((SCHEMAS / f"{name}.avsc").read_text("utf-8"))
    prefix = b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
    return fastavro.parse_schema(schema), prefix


def encode(name, record):
    schema, prefix = _schema(name)
    fastavro.schemaless_writer(body := io.BytesIO(), schema, record)
    return prefix + body.getvalue()


def decode(name, value):
    """None for a tombstone. Raises `ValueError` for bytes of another schema."""
    if value is None:
        return None
    schema, prefix = _schema(name)
    if not value.startswith(prefix):
        raise ValueError(f"not a {name}: {value[:20]!r}")
    return fastavro.schemaless_reader(io.BytesIO(value[len(prefix) :]), schema)
