"""Taxonomy files, and how a file's labels meet the taxonomy in use."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.formats import WORKBOOKS, format_of
from stream_topcat.feeds.input_file import InputFile, Reject, bounded_lines, damage_named
from stream_topcat.feeds.reader import Row
from stream_topcat.feeds.taxonomy_tables import NO_TAXONOMY, Listed, as_table, from_table
from stream_topcat.feeds.values import text_of, unescaped
from stream_topcat.records import MAX_FIELD_CHARS, Entry
from stream_topcat.taxonomy import MAX_CATEGORIES, MAX_DEPTH, Taxonomy, tidy_path
from stream_topcat.taxonomy_changes import Names

_GOOGLE = re.compile(r"(?P<id>\d+) - (?P<path>.+)")
_SHOPIFY = re.compile(r"(?P<id>gid://\S+/[^\s/]+)\s+: (?P<path>.+)")
_MOST_WORDS = 12
_HOW_MANY = f"a taxonomy file lists from 1 to {MAX_CATEGORIES:,} categories"


def read_taxonomy(path: Path, encoding: str | None = None) -> list[Entry]:
    """Reads lines (`id - path`, `gid : path` or a bare path), columns, or Shopify's JSON."""
    try:
        with damage_named():
            return _entries(_listed(InputFile(path, encoding)))
    except TopcatError as error:
        raise TopcatError(f"{path.name}: {error}") from error


def _listed(input_file: InputFile) -> Iterable[Listed]:
    input_file.format = kind = format_of(input_file)
    if kind in WORKBOOKS:
        from stream_topcat.feeds.workbook import sheets_of

        with sheets_of(input_file) as sheets:
            rows = ((n, [text_of(cell) for cell in cells]) for n, cells in enumerate(sheets[0].rows(), 1))
            table = _bounded((n, cells) for n, cells in rows if any(cells) and not cells[0].startswith("#"))
        if any(any(cells[1:]) for _, cells in table):
            return from_table(table)
        return _from_lines([(number, cells[0]) for number, cells in table])
    if kind == "JSON":
        return _from_json(input_file)
    if kind != "CSV":
        raise Refused(f"this {kind} {NO_TAXONOMY}")
    with input_file.text() as file:
        texts = ((number, text_of(line)) for number, line in enumerate(bounded_lines(file), 1))
        lines = _bounded(_within_limit(*line) for line in texts if line[1] and not line[1].startswith("#"))
    if not _form(lines) and (in_columns := as_table(lines)):
        return from_table(in_columns)
    return _from_lines(lines)


def _bounded[Item](items: Iterable[Item]) -> list[Item]:
    if not 0 < len(found := list(itertools.islice(items, MAX_CATEGORIES + 2))) <= MAX_CATEGORIES + 1:
        raise Refused(_HOW_MANY)
    return found


def _within_limit(number: int, text: str) -> tuple[int, str]:
    if len(text) > MAX_FIELD_CHARS or text.count(">") >= MAX_DEPTH:
        raise Refused(
            f"line {number} is past the limit of {MAX_FIELD_CHARS:,} characters or {MAX_DEPTH} levels"
        )
    return number, text


def _form(lines: list[tuple[int, str]]) -> re.Pattern[str] | None:
    """A plain list may have a few paths such as "3 - 6 months", so most lines must agree on the form."""
    forms = (f for f in (_GOOGLE, _SHOPIFY) if 2 * sum(bool(f.match(text)) for _, text in lines) > len(lines))
    return next(forms, None)


def _from_lines(lines: list[tuple[int, str]]) -> Iterator[Listed]:
    form = _form(lines)
    if not form and 2 * sum(">" not in text and len(text.split()) > _MOST_WORDS for _, text in lines) > len(
        lines
    ):
        raise Refused(f"most lines are sentences, so this {NO_TAXONOMY}")
    for number, text in lines:
        match = form.match(text) if form else None
        yield Listed(number, match["path"], match["id"]) if match else Listed(number, text, "")


def _from_json(input_file: InputFile) -> list[Listed]:
    """Shopify's: each category is an object with an `id` and a `full_name`."""
    import ijson

    def categories(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
        open_objects: list[dict[str, Any]] = []
        key = ""
        for event, value in events:
            if event == "start_map":
                open_objects.append({})
                if len(open_objects) > 2 * MAX_DEPTH:
                    return
            elif event == "map_key":
                key = value
            elif event == "end_map" and "full_name" in (found := open_objects.pop()):
                yield text_of(found["full_name"]), text_of(found.get("id"))
            elif event in ("string", "number") and key in ("id", "full_name") and open_objects:
                open_objects[-1][key] = value

    with input_file.binary() as file:
        file.seek(3 if file.read(3) == b"\xef\xbb\xbf" else 0)
        try:
            found = list(itertools.islice(categories(ijson.basic_parse(file)), MAX_CATEGORIES + 1))
        except ijson.JSONError:
            raise Refused(f"this JSON is broken, or {NO_TAXONOMY}") from None
    if not found:
        raise Refused(f"this JSON has no category with a `full_name`, as Shopify's has, so it {NO_TAXONOMY}")
    return [Listed(number, *category) for number, category in enumerate(found, 1)]


def _entries(listed: Iterable[Listed]) -> list[Entry]:
    """A path that has several ids is one category, which answers to them all."""
    first_ids: dict[str, str] = {}
    seen: dict[str, tuple[int, str]] = {}
    entries: dict[Entry, None] = {}
    for number, written, name in listed:
        if not (path := tidy_path(unescaped(_within_limit(number, written)[1]))):
            raise Refused(f"line {number} has no path")
        # Shopify's id is the last part of the gid, because the rest has changed between releases.
        id_ = name.rpartition("/")[2] if name.startswith("gid://") else name
        earlier, other = seen.setdefault(id_, (number, path))
        if id_ and other != path:
            raise Refused(f"lines {earlier} and {number} both have {id_!r}")
        first = first_ids.setdefault(path, id_)
        aliases = [alias for alias in dict.fromkeys((id_, name)) if alias != first]
        entries |= dict.fromkeys(Entry(path, first, alias) for alias in aliases or [""])
    if not 0 < len(first_ids) <= MAX_CATEGORIES:
        raise Refused(_HOW_MANY)
    return list(entries)


def admitted(rows: Iterable[Row], taxonomy: Taxonomy, reject: Reject) -> Iterator[Row]:
    """The rows whose category the taxonomy would accept, spelled as it does. The taxonomy is not changed."""
    trial, names = taxonomy.copy(), Names(taxonomy)

    @functools.lru_cache(maxsize=1 << 16)
    def admit(category: str, written: str) -> str:
        if written != category and taxonomy.find(written):  # such as `Audio/Video`, if that is one name
            category = tidy_path(written)
        elif not taxonomy.find(category):
            category = names.spelled(category)
        trial.admit(category)
        return category

    for row in rows:
        try:
            category = admit(row.category, row.written)
        except Refused as error:
            reject(row.line, str(error))
        else:
            yield row if category == row.category else row._replace(category=category)
