"""Taxonomies in columns: an id and one column for each level, as Google's are, or under a header."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.feeds.platforms import plain_name
from stream_topcat.taxonomy import MAX_DEPTH, SEPARATOR

NO_TAXONOMY = "is not a taxonomy file"

type Table = list[tuple[int, list[str]]]
"""Rows with their line numbers."""

_ID = re.compile(r"(category|taxonomy|google)?(id|code)|gid")
_PARENT = re.compile(r"parent(category)?(id|code)?")
_PATH = re.compile(r"(category|full)?path|fullname|breadcrumbs?|googleproductcategory")
_LEVEL = re.compile(r"(main|top|(sub)*)(category|cat)?(level|lvl|tier|l)?\d?(name)?|department")
_OFFER = re.compile(r"(product)?title|productname|(regular|variant|sale)?price|sku|brand|store")
_ID_VALUE = re.compile(r"\d+(\.0)?|gid://\S+|[a-z]{2}(-\d+)+")
_NUMBER = re.compile(r"[\d.,]+(E\+\d+)?")


class Listed(NamedTuple):
    line: int
    path: str
    id: str


def as_table(lines: list[tuple[int, str]]) -> Table | None:
    """The lines as columns. None for a list of paths, whose names may have commas."""
    for delimiter in "\t;,|":
        if 2 * sum(delimiter in text for _, text in lines) <= len(lines) - 1:
            continue
        table = _trimmed([(number, _cells(text, delimiter)) for number, text in lines])
        widths = {len(cells) for _, cells in table}
        if max(widths, default=1) == 1 or any(">" in cells[0] for _, cells in table):
            continue
        if delimiter == "\t" or _numbered(table) or (len(table[0][1]) > 1 and _is_header(table[0][1])):
            return table
        if len(table) > 1 and len(widths) == 1:
            padded = any(not cells[-1] for _, cells in table)
            shares_roots = len({cells[0] for _, cells in table}) < len(table)
            prose = delimiter == "," and any(", " in text for _, text in lines)
            if padded or ((shares_roots or max(widths) > 2) and not prose):
                return table
    return None


def from_table(table: Table) -> Iterator[Listed]:
    table = _trimmed(table)
    width = max(len(cells) for _, cells in table)
    table = [(number, cells + [""] * (width - len(cells))) for number, cells in table]
    first = table[0][1]
    if _is_header(first):
        return _under_header(first, table[1:])
    if not _numbered(table):
        return _by_level(table, None, list(range(width)))
    if not _ID_VALUE.fullmatch(first[0]) and all(cells[1] != first[1] for _, cells in table[1:]):
        table = table[1:]  # a header in words that we do not know
    for number, cells in table:
        if not _ID_VALUE.fullmatch(cells[0]):
            raise Refused(f"line {number} has {cells[0][:40]!r} where the others have an id")
    return _by_level(table, 0, list(range(1, width)))


def _cells(text: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter))]


def _trimmed(table: Table) -> Table:
    """Without empty rows, and without any title above a header or the first id."""
    table = [(number, cells) for number, cells in table if any(cells)]
    below = list(itertools.dropwhile(lambda row: not any(row[1][1:]), table))
    return below if below and (_is_header(below[0][1]) or _numbered(below)) else table


def _numbered(table: Table) -> bool:
    """Whether the first column holds ids."""
    return 2 * sum(len(cells) > 1 and bool(_ID_VALUE.fullmatch(cells[0])) for _, cells in table) >= len(table)


def _id(cell: str) -> str:
    return cell.removesuffix(".0") if _ID_VALUE.fullmatch(cell) else cell


def _is_header(cells: list[str]) -> bool:
    names = [plain_name(cell) for cell in cells if cell]
    known = (_ID, _PARENT, _PATH, _LEVEL, _OFFER)
    found = sum(any(kind.fullmatch(name) for kind in known) for name in names if not name.isdigit())
    return found >= min(2, len(names)) or bool(names and _ID.fullmatch(names[0]))


def _under_header(header: list[str], rows: Table) -> Iterator[Listed]:
    def columns(kind: re.Pattern[str]) -> list[int]:
        return [place for place, name in enumerate(header) if name and kind.fullmatch(plain_name(name))]

    ids, parents, paths, levels = map(columns, (_ID, _PARENT, _PATH, _LEVEL))
    id_column = ids[0] if ids else None
    titled = [place for place in columns(_OFFER) if plain_name(header[place]) == "title"]
    if parents and id_column is not None and (names := levels or titled) and not paths:
        return _by_parent(rows, id_column, parents[0], names[0])
    named_apart = len(levels) > 1 and any(plain_name(header[place]) == "name" for place in levels)
    if columns(_OFFER) or (named_apart and not paths):
        raise Refused(f"this looks like a file of offers, and {NO_TAXONOMY}")
    others = [place for place in range(len(header)) if place != id_column]
    return _by_level(rows, id_column, paths[:1] or levels or others)


def _by_level(rows: Table, id_column: int | None, columns: list[int]) -> Iterator[Listed]:
    filled = [[cells[place] for place in columns] for _, cells in rows]
    with_numbers = sum(any(_NUMBER.fullmatch(name) or "://" in name for name in names) for names in filled)
    if 2 * with_numbers > len(rows):
        raise Refused(f"most rows hold numbers or links in place of names, so this {NO_TAXONOMY}")
    for (number, cells), names in zip(rows, filled, strict=True):
        depth = sum(map(bool, names))
        if any(names[depth:]):
            raise Refused(f"line {number} has an empty level above another, so this {NO_TAXONOMY}")
        yield Listed(
            number, SEPARATOR.join(names[:depth]), "" if id_column is None else _id(cells[id_column])
        )


def _by_parent(rows: Table, id_column: int, parent_column: int, name_column: int) -> Iterator[Listed]:
    by_id = {_id(cells[id_column]): cells for _, cells in rows}
    for number, cells in rows:
        names, parent = [cells[name_column]], _id(cells[parent_column])
        while parent in by_id and parent and len(names) <= MAX_DEPTH:
            names.insert(0, by_id[parent][name_column])
            parent = _id(by_id[parent][parent_column])
        if parent.lower() not in ("", "0", "null"):
            raise Refused(
                f"line {number}: the parent {parent[:40]!r} is not in the file, or is its own ancestor"
            )
        yield Listed(number, SEPARATOR.join(names), _id(cells[id_column]))
