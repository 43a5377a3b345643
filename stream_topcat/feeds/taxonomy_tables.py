"""Taxonomies in columns: an id and one column for each level, as Google's are, or under a header."""

import csv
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
_ID_VALUE = re.compile(r"\d+|gid://\S+|[a-z]{2}(-\d+)+")
_NUMBER = re.compile(r"[\d.,]+")


class Listed(NamedTuple):
    line: int
    path: str
    id: str


def as_table(lines: list[tuple[int, str]]) -> Table | None:
    """The lines as columns. None for a list of paths, whose names may have commas."""
    for delimiter in "\t;,|":
        table = [
            (n, [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter))]) for n, text in lines
        ]
        widths = [len(cells) for _, cells in table]
        if max(widths) == 1 or any(">" in cells[0] for _, cells in table):
            continue
        header = widths[0] > 1 and _is_header(table[0][1])
        numbered = min(widths) > 1 and all(_ID_VALUE.fullmatch(cells[0]) for _, cells in table[1:] or table)
        even = len(table) > 1 and min(widths) == max(widths)
        padded = any(not cells[-1] for _, cells in table) or len({cells[0] for _, cells in table}) < len(
            table
        )
        spaced = any(", " in text for _, text in lines) and delimiter == ","
        if delimiter == "\t" or header or numbered or (even and (padded or widths[0] > 2) and not spaced):
            return table
        if even and any(not cells[-1] for _, cells in table):
            return table
    return None


def from_table(table: Table) -> Iterator[Listed]:
    width = max(len(cells) for _, cells in table)
    table = [(number, cells + [""] * (width - len(cells))) for number, cells in table]
    first = table[0][1]
    numbered = all(_ID_VALUE.fullmatch(cells[0]) for _, cells in table[1:] or table)
    if _is_header(first):
        return _under_header(first, table[1:])
    if numbered and not _ID_VALUE.fullmatch(first[0]):  # a header in words that we do not know
        table = table[1:]
    return _by_level(table, 0 if numbered else None, list(range(numbered, width)))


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
        yield Listed(number, SEPARATOR.join(names[:depth]), "" if id_column is None else cells[id_column])


def _by_parent(rows: Table, id_column: int, parent_column: int, name_column: int) -> Iterator[Listed]:
    by_id = {cells[id_column]: cells for _, cells in rows}
    for number, cells in rows:
        names, parent = [cells[name_column]], cells[parent_column]
        while parent in by_id and parent and len(names) <= MAX_DEPTH:
            names.insert(0, by_id[parent][name_column])
            parent = by_id[parent][parent_column]
        if parent.lower() not in ("", "0", "null"):
            raise Refused(
                f"line {number}: the parent {parent[:40]!r} is not in the file, or is its own ancestor"
            )
        yield Listed(number, SEPARATOR.join(names), cells[id_column])
