"""Any XML with an element for each offer, and the table of categories that it may have."""

import itertools
from collections import Counter
from collections.abc import Container, Iterator

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.input_file import InputFile, Record
from stream_topcat.feeds.layout import Columns
from stream_topcat.feeds.platforms import plain_name, platform_of
from stream_topcat.feeds.xml_parser import Collector, Element, Outline
from stream_topcat.taxonomy import MAX_CATEGORIES, MAX_DEPTH, SEPARATOR

_OFFER_TAGS = {"item", "entry", "offer", "product", "shopitem", "o"}
_TABLE_TAGS = {"categories", "sections", "catalog", "catalogue"}
_CATEGORY_TAGS = {"category", "section"}
_OTHER_TAGS = {"channel", "shop", "image", "author", "currency", "brand", "param", "link", *_CATEGORY_TAGS}
_FEED_ROOTS = {"rss", "feed", "rdf", "yml_catalog"}
_OUTLINE_ELEMENTS = 200_000
_ENOUGH_OFFERS = 200
_MAX_TABLE_ROWS = 5 * MAX_CATEGORIES


def read_xml(input_file: InputFile, columns: Columns) -> Iterator[Record]:
    if not (path := _offer_path(input_file, columns)):
        return
    input_file.element = path[-1]
    table = _CategoryTable()
    for element in _elements(input_file, path):
        if _in_table(element.path):
            table.add(element)
            continue
        fields = element.fields
        if reference := next((name for name in fields if plain_name(name) == "categoryid"), None):
            if not table.rows and not table.searched:  # it may come after the offers
                table.search(_elements(input_file, path))
            if table.rows:
                fields["categories"] = table.path(str(fields[reference]).strip())
        # Google's own elements come first, and so win: `g:id` over Atom's `id`.
        names = sorted(fields, key=lambda name: not name.startswith("g:"))
        yield element.line, tuple(names), [fields[name] for name in names]


def _elements(input_file: InputFile, offer: tuple[str, ...]) -> Iterator[Element]:
    has_table = _CATEGORY_TAGS.isdisjoint(offer)  # else the offers are filed inside their categories

    def wanted(path: tuple[str, ...]) -> bool:
        return has_table if _in_table(path) else path[-1] == offer[-1] and len(path) >= min(2, len(offer))

    with input_file.text() as file:
        yield from Collector(file, wanted)


def _in_table(path: tuple[str, ...]) -> bool:
    parent = path[-2] if len(path) > 1 else ""
    return parent in _TABLE_TAGS and (
        path[-1] in _CATEGORY_TAGS or (parent, path[-1]) == ("categories", "item")
    )


def _offer_path(input_file: InputFile, columns: Columns) -> tuple[str, ...]:
    """The element that looks most like an offer, near the file's start. Empty for a feed with no offers."""
    counts: Counter[tuple[str, ...]] = Counter()
    names: dict[tuple[str, ...], list[str]] = {}
    with input_file.text() as file:
        try:
            for path, _, fields, _ in itertools.islice(Outline(file), _OUTLINE_ELEMENTS):
                if path[-1] not in _OTHER_TAGS and not _in_table(path):
                    counts[path] += 1
                    names.setdefault(path, list(fields))
                    if counts[path] == _ENOUGH_OFFERS and _has_title(path, names[path], columns):
                        break
        except TopcatError:
            if not any(path[-1] in _OFFER_TAGS for path in names):
                raise  # otherwise the offers before the fault are read first

    def likeness(path: tuple[str, ...]) -> tuple[int, ...]:
        titled, usual = _has_title(path, names[path], columns), path[-1] in _OFFER_TAGS
        several_fields = len(names[path]) > 1
        return usual and titled, usual and several_fields, counts[path] > 1, titled, -len(path), counts[path]

    holders = [path for path in names if not _is_part(path, counts)]
    best = max(holders, key=likeness, default=())
    if not best or not any(likeness(best)[:4]):
        if any(path[0] in _FEED_ROOTS for path in names):
            return ()
        raise TopcatError("this XML has no element that holds an offer")
    return () if len(best) == 1 and best[0] in _FEED_ROOTS else best


def _has_title(path: tuple[str, ...], names: list[str], columns: Columns) -> bool:
    return bool(columns.places(names, platform_of(names, path[-1]))["title"])


def _is_part(path: tuple[str, ...], seen: Container[tuple[str, ...]]) -> bool:
    """Whether it lies inside an offer, as a variant or a parameter does."""
    return any(path[depth - 1] in _OFFER_TAGS and path[:depth] in seen for depth in range(2, len(path)))


class _CategoryTable:
    """Rows such as `<category id="2" parentId="1">Tea</category>`, or with these as children."""

    def __init__(self) -> None:
        self.rows: dict[str, tuple[str, str]] = {}
        self.searched = False

    def add(self, element: Element) -> None:
        fields = {plain_name(name): str(value).strip() for name, value in element.fields.items()}
        id_ = fields.get("id") or fields.get("categoryid")
        name = fields.get("name") or fields.get("title") or element.text.strip()
        if id_ and name:
            self.rows[id_] = name, fields.get("parentid") or fields.get("parent", "")
        if len(self.rows) > _MAX_TABLE_ROWS:
            raise TopcatError(f"the table of categories is past the limit of {_MAX_TABLE_ROWS:,}")

    def search(self, elements: Iterator[Element]) -> None:
        self.searched = True
        for element in elements:
            if _in_table(element.path):
                self.add(element)

    def path(self, id_: str) -> str:
        """Empty for an id that the table lacks."""
        names: dict[str, str] = {}
        while id_ in self.rows and id_ not in names and len(names) <= MAX_DEPTH:
            name, parent = self.rows[id_]
            names[id_], id_ = name, parent
        return SEPARATOR.join(reversed(names.values()))
