"""JSON Lines, Avro containers and Parquet. A nested value is a column with a dotted name."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.input_file import (
    MAX_NESTING,
    MAX_RECORD_CHARS,
    TOO_DEEP,
    TOO_LONG,
    Record,
    Reject,
    bounded_lines,
)


def read_json_lines(file: IO[str], reject: Reject) -> Iterator[Record]:
    return _records(_json_documents(file, reject), reject)


def read_avro(file: IO[bytes], reject: Reject) -> Iterator[Record]:
    import fastavro

    return _records(enumerate(fastavro.reader(file, handle_unicode_errors="surrogateescape"), 1), reject)


def read_parquet(file: IO[bytes], reject: Reject) -> Iterator[Record]:
    from pyarrow import parquet

    table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    batches = table.iter_batches(batch_size=1024, use_threads=False)
    return _records(enumerate((row for batch in batches for row in batch.to_pylist()), 1), reject)


def _json_documents(file: IO[str], reject: Reject) -> Iterator[tuple[int, Any]]:
    started = False
    for number, line in enumerate(bounded_lines(file), 1):
        if not (text := line.strip().removesuffix(",")):
            continue
        if not started and (text[0] == "[" or text == "{"):
            raise TopcatError("this is one JSON document; write one object a line, as `jq -c '.[]'` does")
        started = True
        if len(line) > MAX_RECORD_CHARS:
            reject(number, TOO_LONG)
            continue
        try:
            yield number, json.loads(text, strict=False)
        except RecursionError:
            reject(number, TOO_DEEP)
        except ValueError as error:
            reject(number, f"not JSON: {getattr(error, 'msg', error)}")


def _records(documents: Iterable[tuple[int, Any]], reject: Reject) -> Iterator[Record]:
    for number, document in documents:
        try:
            if not isinstance(document, dict):
                raise Refused("the record is not an object with named fields")
            flat = _flattened(document, 1)
        except Refused as error:
            reject(number, str(error))
        else:
            yield number, tuple(flat), list(flat.values())


def _flattened(document: dict[str, Any], depth: int) -> dict[str, Any]:
    if depth > MAX_NESTING:
        raise Refused(TOO_DEEP)
    if dict not in map(type, document.values()):
        return document
    flat: dict[str, Any] = {}
    for name, value in document.items():
        if isinstance(value, dict):
            flat |= {f"{name[:200]}.{inner}": v for inner, v in _flattened(value, depth + 1).items()}
        else:
            flat[name] = value
    return flat
