"""Avro containers and Parquet, and what they share with JSON: a nested value has a dotted name."""

from collections.abc import Iterable, Iterator
from typing import Any

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.archives import check_ratio
from stream_topcat.feeds.input_file import MAX_NESTING, MAX_RECORD_CHARS, TOO_DEEP, InputFile, Record, Reject

MAX_COLUMN_BYTES = 2_000_000_000
"""Unpacked, for one column of one Parquet row group."""
MAX_BATCH_BYTES = 64_000_000
_FEWEST_ROWS, _MOST_ROWS = 16, 1024


def read_avro(input_file: InputFile, reject: Reject) -> Iterator[Record]:
    import fastavro

    with input_file.binary() as file:
        documents = fastavro.reader(file, handle_unicode_errors="surrogateescape")
        yield from records_of(enumerate(documents, 1), reject)


def read_parquet(input_file: InputFile, reject: Reject) -> Iterator[Record]:
    from pyarrow import parquet

    with input_file.binary() as file:
        table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        # One value may be as large as its column, and be repeated in every row.
        rows = MAX_BATCH_BYTES // max(_column_sizes(table.metadata), default=1)
        batches = table.iter_batches(min(max(rows, _FEWEST_ROWS), _MOST_ROWS), use_threads=False)
        yield from records_of(enumerate(_rows(batches, input_file.path.stat().st_size), 1), reject)


def _column_sizes(metadata: Any) -> Iterator[int]:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            size = max(1, column.total_uncompressed_size)
            check_ratio(size, column.total_compressed_size)
            if size > MAX_COLUMN_BYTES:
                raise TopcatError(
                    f"a column unpacks past the limit of {MAX_COLUMN_BYTES:,} bytes; write smaller row groups"
                )
            if max(size, column.num_values) > MAX_RECORD_CHARS * max(1, group.num_rows):
                raise TopcatError(f"the records are longer than the limit of {MAX_RECORD_CHARS:,} characters")
            yield size


def _rows(batches: Iterable[Any], packed_size: int) -> Iterator[dict[str, Any]]:
    size = 0
    for batch in batches:
        if batch.nbytes > MAX_BATCH_BYTES:
            raise TopcatError(f"{len(batch):,} records unpack past the limit of {MAX_BATCH_BYTES:,} bytes")
        check_ratio(size := size + batch.nbytes, packed_size)
        yield from batch.to_pylist()


def records_of(documents: Iterable[tuple[int, Any]], reject: Reject) -> Iterator[Record]:
    for number, document in documents:
        try:
            if not isinstance(document, dict):
                raise Refused("the record is not an object with named fields")
            flat = flattened(document)
        except Refused as error:
            reject(number, str(error))
        else:
            yield number, tuple(flat), list(flat.values())


def flattened(document: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    """Of a list of objects, such as a product's variants, the first stands for all."""
    if depth > MAX_NESTING:
        raise Refused(TOO_DEEP)
    if {dict, list}.isdisjoint(map(type, document.values())):
        return document
    flat: dict[str, Any] = {}
    for name, value in document.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict):
            flat |= {f"{name[:200]}.{key}": v for key, v in flattened(inner, depth + 1).items()}
        else:
            flat[name] = value
    return flat
