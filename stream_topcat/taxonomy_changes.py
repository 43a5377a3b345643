"""From a change as a person words it to one that the log cannot misread, and what that change does.

A category's first path is usually its id, and stays so after a rename. So one text can be the path of one
category and the id of another. The log reads ids first, since tools rely on them. A person means the path
that they see.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stream_topcat.records import Entry, Operation, TaxonomyChange
from stream_topcat.taxonomy import SEPARATOR, Category, State, Taxonomy, lineage, parent_path, tidy_path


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
        return (self._taxonomy.holder(self.branch(name)) or self._taxonomy.live(name)).id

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
