"""From a change as a person words it to one that the log cannot misread, and what that change does.

A category's first path is usually its id, and stays so after a rename. So one text can be the path of one
category and the id of another. The log reads ids first, since tools rely on them. A person means the path
that they see.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import SEPARATOR, Category, State, Taxonomy, lineage, parent_path, tidy_path

_NEAR, _GUESSES = 0.66, 3


class Effect(NamedTuple):
    """What a change does to one category. `before` is None for a new one."""

    before: Category | None
    after: Category
    successors: list[str]
    """The paths that take over its offers."""

    @property
    def fate(self) -> str:
        """`new`, `renamed` (or moved), `merged`, `split` or `retired`."""
        if self.before is None:
            return "new"
        if self.before.path != self.after.path:
            return "renamed"
        return "split" if self.successors and self.after.state is State.LIVE else self.after.state.value

    @property
    def ends(self) -> bool:
        """Whether the decisions and rules for the category lapse."""
        return self.fate in ("split", "retired")


class Names:
    """Reads a name as a present path first, then as an id, and only then as a former path."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self._taxonomy = taxonomy
        self._branches = {branch for category in taxonomy for branch in lineage(category.path)}
        self._spellings = {branch.casefold(): branch for branch in sorted(self._branches, reverse=True)}

    def branch(self, name: str) -> str:
        """The present path of a category or of a mere parent."""
        path = tidy_path(name)
        return path if path in self._branches else self.spelled(self._taxonomy.root(name))

    def category(self, name: str) -> str:
        """The id of a live category. Raises `Refused` if there is none."""
        if found := self._taxonomy.holder(path := self.branch(name)):
            return found.id
        if self._taxonomy.find(name):
            return self._taxonomy.live(name).id
        if path in self._branches:
            example = min(category.path for category in self._taxonomy.under(path))
            raise Refused(f"{path!r} is a branch; name a category in it, such as {example!r}")
        raise self.unknown(name)

    def unknown(self, name: str) -> Refused:
        """Names the paths that end in the name's last part, or in one that is spelled nearly so."""
        path, by_leaf = tidy_path(name)[:200].casefold(), defaultdict(list)
        for branch in self._branches:
            by_leaf[branch.casefold().rpartition(SEPARATOR)[2]].append(branch)
        leaves = get_close_matches(path.rpartition(SEPARATOR)[2], by_leaf, 1, _NEAR)
        near = sorted(by_leaf[leaves[0]]) if leaves else []
        near.sort(key=lambda branch: -SequenceMatcher(None, path, branch.casefold()).ratio())
        guess = f"; the nearest is {' or '.join(map(repr, near[:_GUESSES]))}" if near else ""
        return Refused(f"unknown category {name[:200]!r}{guess}")

    def spelled(self, path: str) -> str:
        """A path whose existing parts have their existing case, so that it starts no twin tree."""
        spelled = ""
        for name in tidy_path(path).split(SEPARATOR):
            spelled = f"{spelled}{SEPARATOR}{name}" if spelled else name
            if spelled not in self._branches:
                spelled = self._spellings.get(spelled.casefold(), spelled)
        return spelled

    def heir(self, entry: Entry) -> Entry:
        """With an id, since the log would take a former path for the category that had it."""
        if entry.id:
            return entry._replace(path=self.spelled(entry.path))
        path = self.spelled(entry.path)
        found = self._taxonomy.holder(path) or self._with_own_id(entry.path)
        return Entry(found.path, found.id) if found else Entry(path, self._taxonomy.unused_id(path))

    def _with_own_id(self, name: str) -> Category | None:
        """The live category with this id, unless the id is merely a path that it once had."""
        category = self._taxonomy.find(name)
        named = category and category.state is State.LIVE and not self._taxonomy.was_path(name)
        return category if named else None


def unambiguous(taxonomy: Taxonomy, change: TaxonomyChange) -> TaxonomyChange:
    """The change to write for what a person asked. Raises `Refused` if it names no category."""
    names = Names(taxonomy)
    match change.operation:
        case Operation.ADD:
            return replace(
                change, entries=tuple(e._replace(path=names.spelled(e.path)) for e in change.entries)
            )
        case Operation.RENAME:
            root, target = names.branch(change.category), tidy_path(change.target)
            if parent := parent_path(target):
                target = names.spelled(parent) + target.removeprefix(parent)
            return replace(change, category=root, target=target, literal=taxonomy.root(root) != root)
        case Operation.MOVE:
            root, parent = (
                names.branch(change.category),
                change.target.strip() and names.branch(change.target),
            )
            misread = any(path and taxonomy.root(path) != path for path in (root, parent))
            return replace(change, category=root, target=parent, literal=misread)
        case Operation.MERGE:
            return replace(
                change, category=names.category(change.category), target=names.category(change.target)
            )
        case Operation.SPLIT:
            heirs = tuple(map(names.heir, change.entries))
            return replace(change, category=names.category(change.category), entries=heirs)
        case Operation.RETIRE:
            return replace(change, category=names.category(change.category))
    return change


def apply_with_effects(taxonomy: Taxonomy, change: TaxonomyChange) -> list[Effect]:
    """Changes `taxonomy`, so a preview passes a copy."""
    old = list(taxonomy.categories)
    taxonomy.apply(change)
    effects = []
    for after in taxonomy.categories:
        before = old[after.number] if after.number < len(old) else None
        if after != before:
            passes_on = before and change.operation in (Operation.MERGE, Operation.SPLIT)
            heirs = [taxonomy.live(heir).path for heir in after.successors] if passes_on else []
            effects.append(Effect(before, after, heirs))
    return effects


def common_path(paths: Sequence[str]) -> str:
    """The deepest path that all of these are at or below."""
    return (
        max(set.intersection(*(set(lineage(path)) for path in paths)), key=len, default="") if paths else ""
    )


@dataclass
class Difference:
    """How a taxonomy file differs from the taxonomy in use."""

    added: list[Entry] = field(default_factory=list)
    moved: list[tuple[Category, str]] = field(default_factory=list)
    """Renamed or moved: the category as it is, and its new path."""
    missing: list[Category] = field(default_factory=list)
    """Live, but not in the file."""
    ended: list[Category] = field(default_factory=list)
    """In the file, but since merged, split or retired. They stay so."""
    unchanged: int = 0
    entries: list[Entry] = field(default_factory=list)
    """What must be loaded."""

    def summary(self) -> str:
        ended = f", {len(self.ended):,} left merged, split or retired" if self.ended else ""
        return (
            f"{len(self.added):,} new, {len(self.moved):,} renamed or moved, "
            f"{len(self.missing):,} not in the file, {self.unchanged:,} unchanged{ended}"
        )

    def lines(self) -> Iterator[str]:
        yield from (f"+ {entry.path}" for entry in self.added)
        yield from (f"~ {category.path}  ->  {path}" for category, path in self.moved)
        yield from (f"- {category.path}" for category in self.missing)
        yield from (f"= {category.path} stays {category.state}" for category in self.ended)

    def changes(self, retire_missing: bool = False) -> list[TaxonomyChange]:
        """The events that bring the taxonomy in line with the file."""
        retired = self.missing if retire_missing else []
        changes = [TaxonomyChange(Operation.RETIRE, category.id) for category in retired]
        if self.entries:
            changes.append(TaxonomyChange(Operation.LOAD, entries=tuple(self.entries)))
        return changes


def difference(taxonomy: Taxonomy, entries: Sequence[Entry], revive: bool = False) -> Difference:
    """What loading `entries` should do, and in `changes()` the events that do it.

    Entries are matched by id, else by path. A category matched by path keeps its id, and the file's is an
    alias. A merged category stays merged. A split or retired one stays so too, unless `revive`.
    """
    ids = taxonomy.dump()["ids"]  # `find` would follow merges and paths
    aliases: dict[Entry, list[str]] = {}
    for entry in entries:
        aliases.setdefault(Entry(tidy_path(entry.path), entry.id), []).extend(filter(None, [entry.alias]))
    known = _identified(taxonomy, ids, list(aliases))
    matched = {category.id for category in known if category and category.state is State.LIVE}
    by_path = {category.path: category for category in taxonomy if category.id not in matched}
    result = Difference()
    for (entry, others), found in zip(aliases.items(), known, strict=True):
        if found and found.state is State.LIVE:
            category: Category | None = found
        else:
            category = by_path.pop(entry.path, None) or found
        if category and category.state is not State.LIVE and (category.state is State.MERGED or not revive):
            result.ended.append(category)
            continue
        if not category or category.state is not State.LIVE:
            result.added.append(entry)
        elif category.path != entry.path:
            result.moved.append((category, entry.path))
        else:
            result.unchanged += 1
        result.entries += _loads(entry, others, category, ids, taxonomy.loaded)
    heirs = _heirs(taxonomy, ids, [*result.ended, *filter(None, known)])
    result.missing = [category for category in by_path.values() if category.id not in heirs]
    return result


def _identified(taxonomy: Taxonomy, ids: Mapping[str, int], entries: list[Entry]) -> list[Category | None]:
    """For each entry the category with its id, else the one that last had its path."""
    paths, named = taxonomy.dump()["paths"], {entry.id for entry in entries}
    taken = {ids[name] for name in named if name in ids}
    found: list[Category | None] = []
    for entry in entries:
        if entry.id in ids:
            found.append(taxonomy.categories[ids[entry.id]])
        elif entry.path in paths and paths[entry.path] not in taken:
            category = taxonomy.categories[paths[entry.path]]
            found.append(
                category if category.path == entry.path or category.state is not State.LIVE else None
            )
        else:
            found.append(None)
    return found


def _heirs(taxonomy: Taxonomy, ids: Mapping[str, int], categories: list[Category]) -> set[str]:
    """The ids of all that took over from these. They stand in for them, and so are not missing."""
    heirs: set[str] = set()
    waiting = [heir for category in categories for heir in category.successors]
    while waiting:
        if (heir := waiting.pop()) not in heirs:
            heirs.add(heir)
            waiting += taxonomy.categories[ids[heir]].successors
    return heirs


def _loads(
    entry: Entry, aliases: list[str], category: Category | None, ids: Container[str], loaded: bool
) -> list[Entry]:
    if category is None:
        return [entry._replace(alias=alias) for alias in aliases or [""]]
    aliases = [name for name in (entry.id, *aliases) if name and name not in ids]
    if not aliases and loaded and category.state is State.LIVE and category.path == entry.path:
        return []
    return [Entry(entry.path, category.id, alias) for alias in aliases or [""]]
