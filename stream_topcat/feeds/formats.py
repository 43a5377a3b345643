"""Chooses the format by the file's first bytes, since downloads seldom keep a telling name."""

from collections.abc import Iterator

from stream_topcat.errors import TopcatError
from stream_topcat.feeds import documents
from stream_topcat.feeds.delimited import read_delimited
from stream_topcat.feeds.input_file import InputFile, Record, Reject
from stream_topcat.feeds.layout import Columns
from stream_topcat.feeds.merchant_xml import read_merchant_xml


def read_records(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    """A table's first record is its header, with no values. Other formats name the columns in each record."""
    try:
        yield from _read(input_file, columns, reject)
    except TopcatError, FileNotFoundError, PermissionError, ImportError:
        raise
    except Exception as error:  # the formats' libraries raise all kinds of error on a damaged file
        raise TopcatError(f"the file is damaged or cut short ({error or type(error).__name__})") from error


def _read(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    with input_file.binary() as file:
        magic = file.read(4)
        file.seek(0)
        if magic == b"PK\x03\x04":
            from stream_topcat.feeds.workbook import read_workbook

            yield from read_workbook(file, columns, input_file.sheet)
        elif magic == b"PAR1":
            yield from documents.read_parquet(file, reject)
        elif magic == b"Obj\x01":
            yield from documents.read_avro(file, reject)
        elif magic == b"\xd0\xcf\x11\xe0":
            raise TopcatError("this workbook is an old xls or has a password; save it as plain xlsx or CSV")
        else:
            yield from _read_text(input_file, columns, reject)


def _read_text(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    with input_file.text() as file:
        start = file.tell()
        head = file.read(4096)
        file.seek(start)
        if not head or (head.isspace() and len(head) < 4096):
            raise TopcatError("the file is empty")
        head = head.lstrip()
        if head.startswith("<"):
            yield from read_merchant_xml(file)
        elif head.startswith(("{", "[")) or {".jsonl", ".ndjson"} & {
            s.lower() for s in input_file.path.suffixes
        }:
            yield from documents.read_json_lines(file, reject)
        else:
            yield from read_delimited(file, columns, reject)
