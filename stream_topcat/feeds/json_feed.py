"""JSON Lines, and JSON documents that hold a list of offers, such as `{"products": [...]}`."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.documents import flattened, records_of
from stream_topcat.feeds.input_file import (
    MAX_NESTING,
    MAX_RECORD_CHARS,
    TOO_DEEP,
    TOO_LONG,
    InputFile,
    Record,
    Reject,
    bounded_lines,
)
from stream_topcat.feeds.layout import Columns

type Place = tuple[str, ...]
"""The keys that lead to a list."""

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_WHOLE_STRINGS = re.compile(rf'\A(?:[^"]++|{_STRING})*+')
_STRING_OR_NAN = re.compile(rf"({_STRING})|NaN|-?Infinity")
_LISTS = {"products", "items", "offers"}
_LINE_CHARS = 500_000
"""So much of the first lines shows whether each is a record."""
_LOOK_WITHIN = 100_000
"""The list of offers starts within so many elements of other lists."""


def read_json(input_file: InputFile, columns: Columns, reject: Reject) -> Iterator[Record]:
    place = _place_of_offers(input_file, columns)
    with input_file.text() as file:
        if place is None:
            input_file.format = "JSON Lines"
            yield from records_of(_lines(file, reject), reject)
        else:
            offers = (element for other, element in Elements(file) if other == place)
            yield from records_of(enumerate(offers, 1), reject)


def _lines(file: IO[str], reject: Reject) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(bounded_lines(file), 1):
        if not (text := line.strip().removesuffix(",")):
            continue
        if len(line) > MAX_RECORD_CHARS:
            reject(number, TOO_LONG)
            continue
        try:
            yield number, json.loads(text, strict=False)
        except RecursionError:
            reject(number, TOO_DEEP)
        except ValueError as error:
            reject(number, f"not JSON: {getattr(error, 'msg', error)}")


def _place_of_offers(input_file: InputFile, columns: Columns) -> Place | None:
    """None if each line is an offer. An offer may hold lists too, such as its variants."""
    with input_file.text() as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(_LINE_CHARS), "")))
        first, second = next(lines, ""), next(lines, "")
    if first.startswith("["):
        return ()
    own, titled = None, False
    with contextlib.suppress(ValueError, RecursionError):
        own = json.loads(first.removesuffix(","), strict=False)
        titled = _rank(own, columns)[0]
    is_long = len(first) > _LINE_CHARS // 2 and own is None
    by_line = own is not None or (second.startswith("{") and not first.endswith("[") and not is_long)
    if by_line and second and (titled or not any(f'"{name}"' in first for name in _LISTS)):
        return None
    try:
        with input_file.text() as file:
            place = _likeliest_list(Elements(file), columns, titled)
    except TopcatError:
        if by_line or is_long:
            return None
        raise
    if place is None and not (by_line or is_long):
        raise TopcatError("this JSON document holds no list of offers")
    return place


def _likeliest_list(elements: Elements, columns: Columns, titled: bool) -> Place | None:
    """`titled` says that the document has a title of its own, and so may be the offer itself."""
    ranks: dict[Place, tuple[bool, int]] = {}
    try:
        for place, element in itertools.islice(elements, _LOOK_WITHIN):
            if elements.documents > 1:
                return None
            if place and isinstance(element, dict) and place not in ranks:
                ranks[place] = _rank(element, columns)
                if place[-1].lower() in _LISTS and (ranks[place][0] or not titled):
                    return place
    except TopcatError:
        if not ranks:
            raise  # otherwise the offers before the fault are read first
    if titled or elements.documents > 1:
        return None
    empty = (place for place in elements.places - ranks.keys() if place and place[-1].lower() in _LISTS)
    return min(empty, default=None) or max(ranks, key=ranks.__getitem__, default=None)


def _rank(document: Any, columns: Columns) -> tuple[bool, int]:
    """Whether it has a title, and how many fields."""
    names = list(flattened(document)) if isinstance(document, dict) else []
    return bool(columns.places(names)["title"]), columns.rank(names)[0]


class Elements:
    """The elements of a document's outermost lists, each with the place of its list, one at a time."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._pending = 0
        """The characters read since the last element."""
        self._count = 0
        self._unfinished = ""
        self.documents = 0
        self.places: set[Place] = set()
        """Of the first lists, empty ones too."""

    def __iter__(self) -> Iterator[tuple[Place, Any]]:
        events = ijson.basic_parse(self, multiple_values=True)
        keys: list[str] = []
        try:
            for event, value in events:
                if event == "start_map":
                    self.documents += not keys
                    keys.append("")
                    self._check_depth(len(keys))
                elif event == "end_map":
                    keys.pop()
                elif event == "map_key":
                    keys[-1] = value
                elif event == "start_array":
                    if len(self.places) < _LOOK_WITHIN:
                        self.places.add(tuple(keys))
                    for element in self._list(events, 0):
                        self._pending, self._count = 0, self._count + 1
                        yield tuple(keys), element
        except (ijson.JSONError, UnicodeError) as error:
            detail = str(error).partition("\n")[0][:80]
            raise self._fault(f"the JSON is broken or cut short ({detail})") from None

    def read(self, size: int) -> bytes:
        """For the parser, which stops at no limit, and does not know the `NaN` that Python writes."""
        text = ""
        while size and not text:
            if self._pending > MAX_RECORD_CHARS:
                raise self._fault(TOO_LONG)
            more = self._file.read(max(size, len(self._unfinished)))
            self._pending += len(more)
            text = self._unfinished + more
            if not more:
                self._unfinished = ""
                break
            end = len(_WHOLE_STRINGS.findall(text)[0].rstrip("NaInfity-"))
            text, self._unfinished = text[:end], text[end:]
        if "NaN" in text or "Infinity" in text:
            text = _STRING_OR_NAN.sub(lambda match: match[1] or "null", text)
        return text.encode(errors="surrogateescape")

    def _list(self, events: Iterator[tuple[str, Any]], depth: int) -> Iterator[Any]:
        for event, value in events:
            if event == "end_array":
                return
            yield self._value(event, value, events, depth + 1)

    def _value(self, event: str, value: Any, events: Iterator[tuple[str, Any]], depth: int) -> Any:
        if event == "start_array":
            self._check_depth(depth)
            return list(self._list(events, depth))
        if event != "start_map":
            return float(value) if isinstance(value, Decimal) else value
        self._check_depth(depth)
        keys = itertools.takewhile(lambda pair: pair[0] != "end_map", events)
        return {key: self._value(*next(events), events, depth + 1) for _, key in keys}

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self._fault(TOO_DEEP)

    def _fault(self, reason: str) -> TopcatError:
        return TopcatError(f"record {self._count + 1}: {reason}")
