"""Google Merchant feeds in RSS and Atom. Nothing outside the file is read, and no entity is expanded."""

import html
from collections.abc import Iterator
from typing import IO, Any
from xml.parsers import expat

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.input_file import MAX_NESTING, MAX_RECORD_CHARS, TOO_DEEP, TOO_LONG, Record

_ITEMS = {"item", "entry"}
_ROOTS = {"rss", "feed", "RDF"}
_GOOGLE = "http://base.google.com/"
_CHUNK_CHARS = 1 << 16


def read_merchant_xml(file: IO[str]) -> Iterator[Record]:
    chunk = file.read(_CHUNK_CHARS)
    start = chunk.lstrip()  # shop templates often print a blank line before the declaration
    items = _Items(chunk.count("\n", 0, len(chunk) - len(start)))
    chunk, pending = start, 0
    while True:
        fault = items.parse(chunk)
        pending = 0 if items.done else pending + len(chunk)
        yield from items.done
        items.done.clear()
        if fault or pending > MAX_RECORD_CHARS:
            raise TopcatError(f"line {items.line}: {fault or TOO_LONG}")
        if not chunk:
            return
        chunk = file.read(_CHUNK_CHARS)


class _Items:
    """Collects each item's elements by dotted path, so that `shipping.price` is never taken for `price`."""

    def __init__(self, lines_above: int) -> None:
        self.done: list[Record] = []
        self._lines_above = lines_above
        self._google_prefixes = {"g"}
        self._depth = 0
        self._item_line = 0
        self._open: list[tuple[str, list[str]]] = []
        """The path and text so far of the item and each open element in it."""
        self._fields: dict[str, str] = {}
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = self._refuse_entity
        parser.SkippedEntityHandler = lambda name, _: self._text(html.unescape(f"&{name};"))

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber + self._lines_above

    def parse(self, chunk: str) -> str | None:
        """An empty chunk ends the file. Returns what is wrong, if anything."""
        try:
            self._parser.Parse(chunk.encode(errors="surrogateescape"), not chunk)
        except expat.ExpatError as error:
            return f"the XML is broken or cut short ({expat.ErrorString(error.code)})"
        except TopcatError as error:
            return str(error)
        return None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        prefix, _, name = tag.rpartition(":")
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise TopcatError(TOO_DEEP)
        if self._depth == 1 and name not in _ROOTS:
            raise TopcatError(f"<{tag[:60]}> starts neither an RSS nor an Atom feed")
        if attributes:
            self._google_prefixes.update(k[6:] for k, v in attributes.items() if v.startswith(_GOOGLE))
        if self._open:
            parent = self._open[-1][0]
            name = f"g:{name}" if prefix in self._google_prefixes else tag
            link = attributes.get("href", "") if attributes.get("rel", "alternate") == "alternate" else ""
            self._open.append((f"{parent[:200]}.{name}" if parent else name, [link]))
        elif name in _ITEMS:
            self._item_line, self._fields = self.line, {}
            self._open.append(("", []))

    def _text(self, text: str) -> None:
        if self._open:
            self._open[-1][1].append(text)

    def _end(self, _: str) -> None:
        self._depth -= 1
        if not self._open:
            return
        path, texts = self._open.pop()
        if not self._open:
            # Google's own elements come first, and so win: `g:id` over Atom's `id`.
            names = sorted(self._fields, key=lambda name: not name.startswith("g:"))
            self.done.append((self._item_line, tuple(names), [self._fields[name] for name in names]))
        elif (text := "".join(texts)).strip():
            self._fields.setdefault(path, text)
            if len(self._open) > 1:  # markup inside a title
                self._text(text)

    def _refuse_entity(self, name: str, *_: Any) -> None:
        raise TopcatError(f"the XML declares the entity {name[:60]!r}; entities are not read")
