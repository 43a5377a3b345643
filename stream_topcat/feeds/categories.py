"""The one path that a cell names, whatever lists and separators it is written with."""

import functools
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from stream_topcat.errors import Refused
from stream_topcat.feeds.platforms import Notation
from stream_topcat.feeds.values import is_nothing, text_of, unescaped
from stream_topcat.taxonomy import MAX_CATEGORIES, SEPARATOR, tidy_path

_ARROW = re.compile(r"(?:-{1,2}|=)?>+|[›→＞]|(?<!\S)»(?!\S)")
_DOUBTFUL_SEPARATORS = ("/", "\\", "::", " - ")
"""Names hold these too, so they separate levels only where the file's other categories show it."""
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_PROMOTION = re.compile(
    r"(on )?sales?|new( arrivals| in)?|featured|best ?sellers|clearance|deals|offers|outlet"
    r"|(shop )?all( products)?|angebote|neu|promo(tions?|zioni|ciones|ções|cje)?|soldes|nouveautés|ofertas"
    r"|novedades|акции|новинки",
    re.IGNORECASE,
)
_MAX_CELL_CHARS = 20_000


class Categories:
    """Reads the cells of one column. `neighbours` gives its first cells, and is called only in doubt."""

    def __init__(self, notation: Notation, neighbours: Callable[[], Collection[str]]) -> None:
        self._notation, self._neighbours = notation, neighbours
        self._spellings: dict[str, str] = {}
        self.path = functools.lru_cache(maxsize=1 << 14)(self._path)
        """The path that a cell names, or nothing."""
        self.label = functools.lru_cache(maxsize=1 << 14)(self._label)
        """The same, spelled as its first twin in the file. Raises `Refused` if there is none."""

    def _label(self, cell: str) -> str:
        if not (path := self._path(cell)):
            raise Refused(f"the category is {cell[:60] or 'empty'}")
        spelled = ""
        for name in path.split(SEPARATOR):
            spelled = f"{spelled}{SEPARATOR}{name}" if spelled else name
            if len(self._spellings) < 4 * MAX_CATEGORIES:
                self._spellings.setdefault(spelled.casefold(), spelled)
            spelled = self._spellings.get(spelled.casefold(), spelled)
        return sys.intern(spelled)  # a million rows in memory share a few thousand paths

    def _path(self, cell: str) -> str:
        if len(cell) > _MAX_CELL_CHARS:
            raise Refused(f"the categories are longer than {_MAX_CELL_CHARS:,} characters")
        paths = self._paths(cell)
        if len(paths) == 1:
            return self._separated(paths[0])
        return self._narrowest(paths) if paths else ""

    def _paths(self, cell: str) -> list[str]:
        notation, text = self._notation, _unlisted(unescaped(cell))
        if is_nothing(text):
            return []
        if number := _WHOLE_NUMBER.fullmatch(text):
            return [number[1]]
        text = _ARROW.sub(">", text)
        if notation.between:
            parts = [part.replace("\\,", ",") for part in re.split(rf"(?<!\\)(?:{notation.between})", text)]
        elif ">" not in text:
            parts = [text.replace("|", ">")]
        else:
            parts = _listed_paths(text)
        paths = map(self._tidied, parts)
        return [path for path in paths if path and path.lower() not in notation.unset]

    def _tidied(self, path: str) -> str:
        levels, roots = self._notation.levels, self._notation.roots
        if levels and ">" not in path:
            path = re.sub(rf"(?<!\\){re.escape(levels)}", ">", path).replace(f"\\{levels}", levels)
        path = tidy_path(path)
        return re.sub(rf"^(?:(?:{roots})(?: > |$|(?<=:)))+", "", path) if roots else path

    def _narrowest(self, paths: list[str]) -> str:
        """The deepest that is no promotion. Of equals, the first that is no wider shelf for another."""
        if self._notation.last:
            return paths[-1]
        paths = [path for path in paths if not _PROMOTION.fullmatch(path.partition(SEPARATOR)[0])] or paths
        depth = max(path.count(">") for path in paths)
        deepest = [path for path in paths if path.count(">") == depth]
        if len(deepest) == 1:
            return deepest[0]
        cells = [self._cells_with.get(path, set()) for path in deepest]
        wider = [any(other and other < own for other in cells) for own in cells]
        return deepest[wider.index(False)]

    @functools.cached_property
    def _cells_with(self) -> dict[str, set[int]]:
        found = defaultdict(set)
        for number, cell in enumerate(self._neighbours()):
            for path in self._paths(cell):
                found[path].add(number)
        return found

    def _separated(self, path: str) -> str:
        if ">" in path or self._notation.levels or self._notation.between or "://" in path:
            return path
        for separator in _DOUBTFUL_SEPARATORS:
            if separator in path:
                split = tidy_path(path.replace(separator, ">"))
                if separator in self._shown_separators or split.casefold() in self._folded_neighbours:
                    return split
        return path

    @functools.cached_property
    def _folded_neighbours(self) -> set[str]:
        return {path.casefold() for path in self._cells_with}

    @functools.cached_property
    def _shown_separators(self) -> list[str]:
        """Those that most categories have, with a parent that several share, in a file that has no `>`."""
        paths, shown = self._folded_neighbours, []
        for separator in _DOUBTFUL_SEPARATORS:
            parents = Counter(path.strip(separator).partition(separator)[0].strip() for path in paths)
            most = 2 * sum(separator in path for path in paths) > len(paths)
            if most and max(parents.values()) > 1:
                shown.append(separator)
        return [] if any(">" in path for path in paths) else shown


def _listed_paths(text: str) -> list[str]:
    """Several paths, where `|` or `;` stands between two that have levels."""
    parts = re.split("[|;]", text)
    paths = [tidy_path(part) for part in parts]
    roots = {path.partition(SEPARATOR)[0] for path in paths}
    return parts if sum(">" in path for path in paths) > 1 or len(roots) < len(paths) else [text]


def _unlisted(text: str) -> str:
    """A list that a program has printed into the cell, such as `['Drinks', 'Tea']`, as the list itself."""
    if not text.startswith(("['", '["', "[[", "[]")):
        return text
    import ast

    try:
        return text_of(ast.literal_eval(text))
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return text
