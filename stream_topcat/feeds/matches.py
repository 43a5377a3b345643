"""The file in which a person checks what becomes of each category that a new release lacks."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from stream_topcat.errors import Refused, TopcatError
from stream_topcat.feeds.formats import read_records
from stream_topcat.feeds.input_file import InputFile
from stream_topcat.feeds.layout import Columns
from stream_topcat.feeds.output import CsvWriter, unquoted
from stream_topcat.feeds.platforms import plain_name
from stream_topcat.feeds.values import text_of
from stream_topcat.taxonomy import Category, State, Taxonomy, tidy_path
from stream_topcat.taxonomy_changes import Difference
from stream_topcat.taxonomy_release import Match

_HEADER = ("old", "new", "labels", "why", "other candidates")
_RETIRE = "retire"


def write_matches(path: Path, matches: Iterable[Match], counts: Mapping[str, int]) -> None:
    """Those with most labels come first, as they matter most."""
    rows = [(m.old.path, m.new, counts.get(m.old.id, 0), m.why, " | ".join(m.others)) for m in matches]
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells Excel the encoding
        CsvWriter(file, _HEADER).write(sorted(rows, key=lambda row: -row[2]))


def read_matches(path: Path, taxonomy: Taxonomy, difference: Difference) -> list[Match]:
    """`new` is a path or an id of the release, `retire`, or empty for a category that stays.

    A row that has been applied already is passed over, so that an interrupted run can be repeated.
    """

    def refuse(line: int, reason: str) -> None:
        raise TopcatError(f"line {line}: {reason}")

    missing = {category.path: category for category in difference.missing}
    targets = _targets(taxonomy, difference)
    matches: dict[str, Match] = {}
    try:
        for line, header, cells in read_records(InputFile(path), Columns({"title": "old"}, False), refuse):
            names = [plain_name(name) for name in header]
            if not {"old", "new"} <= set(names):
                raise TopcatError("a file of matches has the columns `old` and `new`")
            try:
                row = dict(zip(names, (tidy_path(unquoted(text_of(cell))) for cell in cells), strict=False))
                old, new = row.get("old", ""), row.get("new", "")
                if old in missing:
                    match = _match(missing[old], new, targets)
                    if matches.setdefault(old, match) != match:
                        raise Refused(f"{old!r} has another match on an earlier line")
                elif old or new:
                    _check_applied(taxonomy, old, new)
            except Refused as error:
                refuse(line, str(error))
    except TopcatError as error:
        raise TopcatError(f"{path.name}: {error}") from error
    return list(matches.values())


def _targets(taxonomy: Taxonomy, difference: Difference) -> dict[str, str]:
    """The release's paths, by path and by id."""
    missing = {category.id for category in difference.missing}
    paths = {category.id: category.path for category in taxonomy if category.id not in missing}
    paths |= {category.id: path for category, path in difference.moved}
    paths |= {entry.id or entry.path: entry.path for entry in difference.added}
    aliases = {name: paths[id_] for name, id_ in _aliases(taxonomy, difference) if id_ in paths}
    return aliases | paths | {path: path for path in paths.values()}


def _aliases(taxonomy: Taxonomy, difference: Difference) -> Iterable[tuple[str, str]]:
    yield from ((name, taxonomy.categories[number].id) for name, number in taxonomy.dump()["ids"].items())
    yield from ((entry.alias, entry.id) for entry in difference.entries if entry.alias)


def _match(old: Category, new: str, targets: Mapping[str, str]) -> Match:
    if new in targets or not new:
        return Match(old, targets.get(new, ""))
    if new.lower() == _RETIRE:
        return Match(old, retire=True)
    raise Refused(f"{new[:200]!r} is not in the taxonomy file; write a path or an id, `retire`, or nothing")


def _check_applied(taxonomy: Taxonomy, old: str, new: str) -> None:
    if not (category := taxonomy.find(old)):
        raise Refused(f"unknown category {old[:200]!r}")
    retired = new.lower() == _RETIRE and category.state is State.RETIRED
    if new and not retired and taxonomy.find(new) != category:
        raise Refused(
            f"{old[:200]!r} is in the taxonomy file, or has changed since; propose the matches again"
        )
