"""Chooses the format by the file's first bytes, since downloads seldom keep a telling name.

Each format's module is imported when a file needs it, so that a CSV file pays for no other.
"""

from collections.abc import Iterator

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.archives import ZIP_MAGIC
from stream_topcat.feeds.input_file import InputFile, Record, Reject, damage_named
from stream_topcat.feeds.layout import Columns

WORKBOOKS = ("xlsx", "xls")
_MAGIC = {ZIP_MAGIC: "xlsx", b"\xd0\xcf\x11\xe0": "xls", b"PAR1": "Parquet", b"Obj\x01": "Avro"}
_HEAD_CHARS = 4096


def format_of(input_file: InputFile) -> str:
    with input_file.binary() as raw:
        if binary := _MAGIC.get(raw.read(4)):
            return binary
    with input_file.text() as file:
        head = file.read(_HEAD_CHARS)
    if not head or (head.isspace() and len(head) < _HEAD_CHARS):
        raise TopcatError("the file is empty")
    head = head.lstrip()
    if head.startswith("<"):
        return "XML"
    named = {".jsonl", ".ndjson"} & {suffix.lower() for suffix in input_file.path.suffixes}
    return "JSON" if named or head.startswith(("{", "[")) else "CSV"


def read_records(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    """A table's first record is its header, with no values. Other formats name the columns in each record."""
    with damage_named():
        input_file.format = format_of(input_file)
        yield from _reader(input_file, columns, reject)


def _reader(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    match input_file.format:
        case "xlsx" | "xls":
            from stream_topcat.feeds.workbook import read_workbook

            return read_workbook(input_file, columns)
        case "Parquet":
            from stream_topcat.feeds.documents import read_parquet

            return read_parquet(input_file, reject)
        case "Avro":
            from stream_topcat.feeds.documents import read_avro

            return read_avro(input_file, reject)
        case "XML":
            from stream_topcat.feeds.xml_feed import read_xml

            return read_xml(input_file, columns)
        case "JSON":
            from stream_topcat.feeds.json_feed import read_json

            return read_json(input_file, columns, reject)
        case _:
            from stream_topcat.feeds.delimited import read_delimited

            return read_delimited(input_file, columns, reject)
