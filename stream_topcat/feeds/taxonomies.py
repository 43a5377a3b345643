"""Taxonomy files, and how one differs from the taxonomy in use."""

import functools
import itertools
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.input_file import InputFile, Reject, bounded_lines
from stream_topcat.feeds.reader import Row
from stream_topcat.feeds.values import text_of
from stream_topcat.records import MAX_FIELD_CHARS, Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import MAX_CATEGORIES, MAX_DEPTH, Category, State, Taxonomy, tidy_path

_GOOGLE = re.compile(r"(?P<id>\d+) - (?P<path>.+)")
_HEADER = re.compile(r'(?i)"?(id|path|category|name)"?[,;]')
_SHOPIFY = re.compile(r"(?P<gid>gid://\S+/(?P<id>[^\s/]+))\s+: (?P<path>.+)")


def read_taxonomy(path: Path, encoding: str | None = None) -> list[Entry]:
    """Reads `id - path` (Google), `gid : path` (Shopify) or a bare path from each line.

    Shopify's id is the last part of the gid, because the rest has changed between releases.
    """
    try:
        with InputFile(path, encoding).text() as file:
            texts = ((number, text_of(line)) for number, line in enumerate(bounded_lines(file), 1))
            wanted = ((number, text) for number, text in texts if text and not text.startswith("#"))
            lines = list(itertools.islice(map(_within_limit, wanted), MAX_CATEGORIES + 1))
        if not 0 < len(lines) <= MAX_CATEGORIES:
            raise Refused(f"a taxonomy file lists from 1 to {MAX_CATEGORIES:,} categories, one a line")
        return _entries(lines)
    except (TopcatError, EOFError, UnicodeError) as error:
        raise TopcatError(f"{path.name}: {error}") from error


def _within_limit(line: tuple[int, str]) -> tuple[int, str]:
    if len(line[1]) > MAX_FIELD_CHARS or line[1].count(">") >= MAX_DEPTH:
        raise Refused(
            f"line {line[0]} is past the limit of {MAX_FIELD_CHARS:,} characters or {MAX_DEPTH} levels"
        )
    return line


def _entries(lines: list[tuple[int, str]]) -> list[Entry]:
    # A plain list may have a few paths such as "3 - 6 months", so most lines must agree on the form.
    forms = (f for f in (_GOOGLE, _SHOPIFY) if 2 * sum(bool(f.match(text)) for _, text in lines) > len(lines))
    form = next(forms, None)
    seen: dict[str, tuple[int, Entry]] = {}
    entries: dict[Entry, None] = {}
    for number, text in lines:
        if "\t" in text or _HEADER.match(text):
            raise Refused(f"line {number} has several columns; write `id - path` or the path alone")
        match = form.match(text) if form else None
        parts = match.groupdict() if match else {"path": text}
        entry = Entry(tidy_path(parts["path"]), parts.get("id", ""), parts.get("gid", ""))
        if not entry.path:
            raise Refused(f"line {number} has no path")
        for name in filter(None, (entry.path, entry.id)):
            earlier, other = seen.setdefault(name, (number, entry))
            if other != entry:
                raise Refused(f"lines {earlier} and {number} both have {name!r}")
        entries[entry] = None
    return list(entries)


@dataclass
class Difference:
    added: list[Entry] = field(default_factory=list)
    moved: list[tuple[Category, str]] = field(default_factory=list)
    """Renamed or moved: the category as it is, and its new path."""
    missing: list[Category] = field(default_factory=list)
    """Live, but not in the file."""
    unchanged: int = 0
    entries: list[Entry] = field(default_factory=list)
    """What must be loaded."""

    def summary(self) -> str:
        return (
            f"{len(self.added):,} new, {len(self.moved):,} renamed or moved, "
            f"{len(self.missing):,} not in the file, {self.unchanged:,} unchanged"
        )

    def lines(self) -> Iterator[str]:
        yield from (f"+ {entry.path}" for entry in self.added)
        yield from (f"~ {category.path}  ->  {path}" for category, path in self.moved)
        yield from (f"- {category.path}" for category in self.missing)

    def changes(self, retire_missing: bool = False) -> list[TaxonomyChange]:
        """The events that bring the taxonomy in line with the file."""
        retired = self.missing if retire_missing else []
        changes = [TaxonomyChange(Operation.RETIRE, category.id) for category in retired]
        if self.entries:
            changes.append(TaxonomyChange(Operation.LOAD, entries=tuple(self.entries)))
        return changes


def difference(taxonomy: Taxonomy, entries: Sequence[Entry]) -> Difference:
    """Matches by id, else by path. A category matched by path keeps its id, and the file's is an alias."""
    ids = taxonomy.dump()["ids"]  # `find` would follow merges and paths
    known = [_identified(taxonomy, ids, entry) for entry in entries]
    matched = {category.id for category in known if category}
    by_path = {category.path: category for category in taxonomy if category.id not in matched}
    result = Difference()
    for entry, category in zip(entries, known, strict=True):
        if category and category.state is State.MERGED:
            result.unchanged += 1  # its id stays a redirect
            continue
        category = category or by_path.pop(entry.path, None)
        if not category or category.state is not State.LIVE:
            result.added.append(entry)
        elif category.path != entry.path:
            result.moved.append((category, entry.path))
        else:
            result.unchanged += 1
        result.entries += _loads(entry, category, ids, taxonomy.loaded)
    result.missing = list(by_path.values())
    return result


def _identified(taxonomy: Taxonomy, ids: Mapping[str, int], entry: Entry) -> Category | None:
    """The category with the entry's id. With no id, a merged one whose path no other has taken."""
    if entry.id:
        return taxonomy.categories[ids[entry.id]] if entry.id in ids else None
    found = taxonomy.find(entry.path)
    if not found or found.path == entry.path:
        return None
    return next((c for c in taxonomy.categories if c.path == entry.path and c.state is State.MERGED), None)


def _loads(entry: Entry, category: Category | None, ids: Container[str], loaded: bool) -> list[Entry]:
    if category is None:
        return [entry]
    aliases = [name for name in (entry.id, entry.alias) if name and name not in ids]
    if not aliases and loaded and category.state is State.LIVE and category.path == entry.path:
        return []
    return [Entry(entry.path, category.id, alias) for alias in aliases or [""]]


def admitted(rows: Iterable[Row], taxonomy: Taxonomy, reject: Reject) -> Iterator[Row]:
    """The rows whose category the taxonomy would accept. The taxonomy itself is not changed."""
    admit = functools.cache(Taxonomy.restore(taxonomy.dump()).admit)
    for row in rows:
        try:
            admit(row.category)
        except Refused as error:
            reject(row.line, str(error))
        else:
            yield row
