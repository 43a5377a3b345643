"""Avro schemas: ours, every released version, and writers' own."""

import functools
import io
import json
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import load_schema, to_parsing_canonical_form

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.stream.wire import logical

_PACKAGE = Path(__file__).parents[2]
FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"
"""Inside the package in a wheel, beside it in a checkout. Replaced versions go in a subfolder, and stay."""

_CONVERTED = "topcat-converted"
"""Our one logical type. fastavro's own fail on values that Python cannot hold, even in an unused field."""


class RecordType(StrEnum):
    """What a topic holds, and the name of its schema's file."""

    OFFER = "offer"
    PREDICTION = "prediction"
    REVIEW_TASK = "review_task"
    LABEL = "label"
    DEAD_LETTER = "dead_letter"


LABEL_FORMAT = 2
"""The newest format of the label log. It rises when an older release would misread an entry."""


@functools.cache
def schema(kind: RecordType, label_format: int = LABEL_FORMAT) -> dict[str, Any]:
    """Today's schema, or that of an older format of the label log."""
    folder = FOLDER if label_format == LABEL_FORMAT else FOLDER / f"format-{label_format}"
    return json.loads((folder / f"{kind}.avsc").read_bytes())


def fingerprint(definition: Any) -> bytes:
    """CRC-64-AVRO, in the byte order of single-object encoding."""
    return bytes.fromhex(fastavro.schema.fingerprint(to_parsing_canonical_form(definition), "CRC-64-AVRO"))


class WriterSchema:
    """Reads and writes the bodies of one schema. `references` come before the schemas that use them."""

    def __init__(self, definition: Any, references: Iterable[Any] = ()) -> None:
        self.named_types: dict[str, Any] = {}
        for reference in references:
            fastavro.parse_schema(_plain(reference), self.named_types)
        self.definition = _plain(definition)
        # A record with one field has the same bytes, and can carry the named types whatever the top level is.
        holder = {"type": "record", "name": "_Body", "fields": [{"name": "body", "type": self.definition}]}
        parsed: Any = fastavro.parse_schema(holder, self.named_types)
        self._parsed, self.parsed = parsed, parsed["fields"][0]["type"]
        """The definition with full names, which are keys of `named_types`."""

    @functools.cached_property
    def kind(self) -> RecordType | None:
        """Which of the schemas that we write has exactly this layout."""
        layout = _layout(self.definition)
        if layout == _layout(own(RecordType.LABEL, 1).definition):
            return RecordType.LABEL
        return next((kind for kind in RecordType if layout == _layout(own(kind).definition)), None)

    def read(self, body: bytes) -> Any:
        """The one value in `body`."""
        stream = io.BytesIO(body)
        try:
            holder: Any = fastavro.schemaless_reader(stream, self._parsed, handle_unicode_errors="replace")
        except Exception as error:  # fastavro raises a dozen types on bad input
            cause = "it ends too early" if isinstance(error, EOFError) else str(error)[:200]
            raise Refused(f"the body does not fit its schema: {cause}") from None
        if extra := len(body) - stream.tell():
            raise Refused(f"the body does not fit its schema: {extra:,} bytes are left over")
        return holder["body"]

    def conformed(self, value: Any, kind: RecordType) -> dict[str, Any]:
        """The fields of a schema that we write. Another's are matched by name, filled in and checked."""
        if self.kind is kind:
            return value
        if self.kind or not isinstance(value, dict):
            raise Refused(f"it was written with {self.kind or 'another'}.avsc, not {kind}.avsc")
        today = own(kind)
        return today.read(today.write({name: item for name, item in value.items() if item is not None}))

    def write(self, fields: dict[str, Any]) -> bytes:
        stream = io.BytesIO()
        try:
            fastavro.schemaless_writer(stream, self._parsed, {"body": fields})
        except (AttributeError, OverflowError, TypeError, ValueError) as error:
            raise Refused(f"it does not fit {self.kind}.avsc: {str(error)[:300]}") from None
        return stream.getvalue()


@functools.cache
def own(kind: RecordType, label_format: int = LABEL_FORMAT) -> WriterSchema:
    return WriterSchema(schema(kind, label_format))


def by_fingerprint(paths: Iterable[Path]) -> dict[bytes, WriterSchema]:
    """Our released schemas, and those in these files and folders."""
    return dict(_loaded(paths)) | _released()


@functools.cache
def _released() -> dict[bytes, WriterSchema]:
    return dict(_loaded([FOLDER]))


def _loaded(paths: Iterable[Path]) -> Iterator[tuple[bytes, WriterSchema]]:
    for path in paths:
        for file in sorted(path.rglob("*.avsc")) if path.is_dir() else [path]:
            try:
                definition = load_schema(str(file))  # finds a named type in the sibling file of that name
                yield fingerprint(definition), WriterSchema(definition)
            except Exception as error:
                cause = error.__cause__ or error
                raise TopcatError(f"cannot read the schema {file}: {type(cause).__name__}: {cause}") from None


def _plain(definition: Any) -> Any:
    """Only the logical types that `logical` knows are kept. Other times stay numbers, which is faster."""

    def strip(node: dict[str, Any]) -> dict[str, Any]:
        for name in (node.pop("logicalType", None), node.get("connect.name")):
            if logical.reader(name, 0):
                node |= {"logicalType": _CONVERTED, _CONVERTED: name}
        return {key: value for key, value in node.items() if not key.startswith("__")}

    return json.loads(json.dumps(definition), object_hook=strip)


def converter(node: dict[str, Any]) -> Callable[[Any], Any] | None:
    """What converts the values of this part of a parsed schema, if they need it."""
    return logical.reader(node.get(_CONVERTED), node.get("scale", 0))


def _convert(value: Any, node: Any, _reader_schema: Any) -> Any:
    convert = converter(node)
    return convert(value) if convert else value


fastavro.read.LOGICAL_READERS.update(
    {f"{base}-{_CONVERTED}": _convert for base in ("long", "bytes", "fixed")}
)


def _layout(node: Any) -> Any:
    """What decides how bytes are read: no documentation, defaults or spelling of namespaces."""
    if isinstance(node, list):
        return [_layout(item) for item in node]
    if isinstance(node, dict):
        keys = ("name", "type", "fields", "items", "values", "symbols", "size", "logicalType")
        kept = {key: _layout(node[key]) for key in keys if key in node}
        return kept["type"] if list(kept) == ["type"] else kept
    return node.rpartition(".")[2] if isinstance(node, str) else node
