"""XML as a stream of flat elements. Nothing outside the file is read, and no entity is expanded."""

import html
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple
from xml.parsers import expat

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.input_file import MAX_NESTING, MAX_RECORD_CHARS, TOO_DEEP, TOO_LONG

_GOOGLE = "http://base.google.com/"
_CHUNK_CHARS = 1 << 16


class Element(NamedTuple):
    path: tuple[str, ...]
    """The tags from the root down to it, in lower case and with no prefix."""
    line: int
    fields: dict[str, Any]
    """What it holds, by dotted path, so that `shipping.price` is never taken for `price`."""
    text: str


class _Open(NamedTuple):
    name: str
    texts: list[str]
    """Its own text and its children's, in order."""
    children: list[tuple[str, str]]


class Parser:
    """Calls `start`, `text` and `end`, which a subclass defines, and yields what these put in `done`."""

    def __init__(self, file: IO[str]) -> None:
        self.done: list[Element] = []
        self._file = file
        self._lines_above = 0
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self.start, self.end
        parser.CharacterDataHandler = self.text
        parser.EntityDeclHandler = _refuse_entity
        parser.SkippedEntityHandler = lambda name, _: self.text(html.unescape(f"&{name};"))
        parser.UseForeignDTD(True)  # so that HTML's entities are skipped to the handler, and are no error

    def __iter__(self) -> Iterator[Element]:
        head = self._file.read(_CHUNK_CHARS)
        chunk, pending = head.lstrip(), 0  # shop templates often print a blank line before the declaration
        self._lines_above = head.count("\n", 0, len(head) - len(chunk))
        while True:
            fault = self._parse(chunk)
            pending = 0 if self.done else pending + len(chunk)
            yield from self.done
            self.done.clear()
            if fault or pending > MAX_RECORD_CHARS:
                raise TopcatError(f"line {self.line}: {fault or TOO_LONG}")
            if not chunk:
                return
            chunk = self._file.read(_CHUNK_CHARS)

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber + self._lines_above

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def text(self, text: str) -> None:
        pass

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def _parse(self, chunk: str) -> str | None:
        """An empty chunk ends the file. Returns what is wrong, if anything."""
        try:
            self._parser.Parse(chunk.encode(errors="surrogateescape"), not chunk)
        except expat.ExpatError as error:
            return f"the XML is broken or cut short ({expat.ErrorString(error.code)})"
        except TopcatError as error:
            return str(error)
        return None


class Outline(Parser):
    """Every element that has attributes or children, with only the names of these."""

    def __init__(self, file: IO[str]) -> None:
        super().__init__(file)
        self._open: list[Element] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= MAX_NESTING:
            raise TopcatError(TOO_DEEP)
        above = self._open[-1].path if self._open else ()
        if not above and _local(tag) == "html":
            raise TopcatError("this is a web page, not a feed")
        if above:
            self._open[-1].fields[_local(tag)] = ""
        self._open.append(Element((*above, _local(tag)), 0, attributes, ""))

    def end(self, tag: str) -> None:
        if (element := self._open.pop()).fields:
            self.done.append(element)


class Collector(Parser):
    """The outermost elements whose path is `wanted`, with all that they hold."""

    def __init__(self, file: IO[str], wanted: Callable[[tuple[str, ...]], bool]) -> None:
        super().__init__(file)
        self._wanted = wanted
        self._google_prefixes = {"g"}
        self._path: tuple[str, ...] = ()
        self._open: list[_Open] = []
        self._first_line = 0
        self._fields: dict[str, Any] = {}
        self._attributes: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._path) + len(self._open) > MAX_NESTING:
            raise TopcatError(TOO_DEEP)
        if attributes:
            self._google_prefixes.update(k[6:] for k, v in attributes.items() if v.startswith(_GOOGLE))
        if not self._open:
            self._path += (_local(tag),)
            if self._wanted(self._path):
                self._first_line, self._fields, self._attributes = self.line, {}, attributes
                self._open.append(_Open("", [], []))
            return
        prefix, _, name = tag.rpartition(":")
        name = f"g:{name}" if prefix in self._google_prefixes else tag
        if parent := self._open[-1].name:
            name = f"{parent[:200]}.{name}"
        for key, value in attributes.items():
            self._attributes.setdefault(f"{name}.{key}", value)
        linked = "href" in attributes and attributes.get("rel", "alternate") == "alternate"
        self._open.append(_Open(name, [attributes["href"]] if linked else [], []))

    def text(self, text: str) -> None:
        if self._open:
            self._open[-1].texts.append(text)

    def end(self, tag: str) -> None:
        if self._open:
            element = self._open.pop()
            text = "".join(element.texts)
            if self._open:
                self._keep(element, text)
                return
            more = {name: value for name, value in self._attributes.items() if name not in self._fields}
            self.done.append(Element(self._path, self._first_line, self._fields | more, text))
        self._path = self._path[:-1]

    def _keep(self, element: _Open, text: str) -> None:
        if not text.strip():
            return
        if len(self._open) > 1:
            self._open[-1].texts.append(text)
            self._open[-1].children.append((element.name, text))
        if value := _value(element, text) if element.children else text:
            self._fields.setdefault(element.name, value)


def _value(element: _Open, text: str) -> str | list[str] | None:
    """Of an element with children: text with markup in it, a list of like children, or else nothing."""
    names, texts = zip(*element.children, strict=True)
    if len(texts) == 1 or "".join(text.split()) != "".join("".join(texts).split()):
        return text
    return list(texts) if len(set(names)) == 1 else None


def _local(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _refuse_entity(name: str, *_: Any) -> None:
    raise TopcatError(f"the XML declares the entity {name[:60]!r}; entities are not read")
