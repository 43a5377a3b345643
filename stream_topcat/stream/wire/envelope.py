"""What a Kafka message holds besides its value: the key, the headers and the time."""

import functools
import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from confluent_kafka import Message

from stream_topcat.errors import Refused

type Headers = Sequence[tuple[str, Any]] | dict[str, Any] | None
type HeaderList = list[tuple[str, bytes]]

FORMAT_HEADER = "topcat-format"
"""On an entry of the label log: the format that a reader must know."""
SOURCE_TIME_HEADER = "topcat-updated-at"
"""On a tombstone of the predictions topic: the source time of the delete, in decimal milliseconds."""
CLOCKS_HEADER = "topcat-clocks"
"""On a prediction, its tombstone, and a forwarded or replayed offer: `sent,updated,stated` in decimal."""
ORIGIN_HEADER = "topcat-origin"
"""On the last prediction of each transaction in a partition: a `commit_note.Origin` as JSON."""
KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER = "__key_schema_id", "__value_schema_id"
"""Where a producer may put the prefix of a key or a value, which is then a bare body."""

_CLOCKS = re.compile(rb"(\d{1,18}),(\d{1,18}),([012])")


class Stated(IntEnum):
    """How an offer's producer gave its `updated_at`."""

    NOT = 0
    MILLISECONDS = 1
    SECONDS = 2


def clocks_header(sent: int, updated: int, stated: int) -> tuple[str, bytes]:
    return CLOCKS_HEADER, b"%d,%d,%d" % (sent, updated, stated)


def read_clocks(headers: Headers) -> tuple[int, int, int] | None:
    return _clocks(header(headers, CLOCKS_HEADER) or b"")


@functools.lru_cache(maxsize=256)  # a feed's offers are sent within a few milliseconds of each other
def _clocks(text: bytes) -> tuple[int, int, int] | None:
    found = _CLOCKS.fullmatch(text)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def header(headers: Headers, name: str) -> bytes | None:
    """The last header of that name."""
    return dict(headers).get(name) if headers else None


def record_time(message: Message) -> int:
    return max(message.timestamp()[1], 0)


def split_key(key: bytes) -> tuple[str, str]:
    """The store and offer id: the reverse of `records.offer_key`."""
    store, slash, offer_id = key_text(key).partition("/")
    if not slash:
        raise Refused(f"the key {store[:100]!r} is not store/offer_id")
    return store.replace("%2F", "/").replace("%2f", "/").replace("%25", "%"), offer_id


def key_text(key: bytes) -> str:
    try:
        text = key.decode()
    except UnicodeDecodeError:
        raise Refused("the key is not UTF-8 text") from None
    if text.startswith("\0"):
        raise Refused("the key names a schema; set the source's key_fields")
    return text
