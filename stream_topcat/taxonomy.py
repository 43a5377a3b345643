"""The category tree. Ids never change; paths may. A parent need not be a category itself."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from stream_topcat.errors import Refused
from stream_topcat.records import MAX_FIELD_CHARS, Entry, Operation, TaxonomyChange

SEPARATOR = " > "
MAX_DEPTH = 16
MAX_CATEGORIES = 60_000
"""Of those that are live and in use."""


class State(StrEnum):
    LIVE = "live"
    MERGED = "merged"
    SPLIT = "split"
    RETIRED = "retired"


class Category(NamedTuple):
    id: str
    path: str
    number: int
    """Its place in order of creation, never reused."""
    state: State = State.LIVE
    successors: tuple[str, ...] = ()


def tidy_path(path: str) -> str:
    """The path with single spaces, and one on each side of every `>`."""
    return SEPARATOR.join(name for part in path.split(">") if (name := " ".join(part.split())))


def parent_path(path: str) -> str:
    return path.rpartition(SEPARATOR)[0]


def leaf_name(path: str) -> str:
    return path.rpartition(SEPARATOR)[2]


def lineage(path: str) -> Iterator[str]:
    """The path and its ancestors, deepest first."""
    while path:
        yield path
        path = parent_path(path)


def _under(path: str, categories: Iterable[Category]) -> list[Category]:
    return [c for c in categories if c.path == path or c.path.startswith(path + SEPARATOR)]


def _checked(path: str) -> str:
    path = tidy_path(path)
    if not path:
        raise Refused("the category is empty")
    if len(path) > MAX_FIELD_CHARS or path.count(SEPARATOR) >= MAX_DEPTH:
        raise Refused(f"a category path is limited to {MAX_FIELD_CHARS:,} characters and {MAX_DEPTH} levels")
    return path


class Taxonomy:
    """Every method that raises `Refused` leaves the taxonomy as it was."""

    def __init__(self) -> None:
        self.categories: list[Category] = []
        """Live or not, indexed by number."""
        self.loaded = False
        """Once true, labels create no categories."""
        self.revision = 0
        self._ids: dict[str, int] = {}
        self._paths: dict[str, int] = {}
        self._ended = 0
        self._only_labelled: set[int] = set()
        """The categories that labels created, and that nothing else has named."""
        self._unused: set[int] = set()
        """Those of them whose labels were all retracted. They are hidden until they are named again."""

    def __iter__(self) -> Iterator[Category]:
        """The live categories, less those that only retracted labels named."""
        return filter(self.in_use, self.categories)

    def __len__(self) -> int:
        return len(self.categories) - self._ended - len(self._unused)

    def in_use(self, category: Category) -> bool:
        return category.state is State.LIVE and category.number not in self._unused

    def find(self, name: str) -> Category | None:
        """The category with this id, alias or path (present or former), after any merges."""
        number = self._ids.get(name, self._paths.get(name))
        if number is None:
            name = tidy_path(name)
            number = self._ids.get(name, self._paths.get(name))
        if number is None:
            return None
        category = self.categories[number]
        if category.state is not State.LIVE and name in self._paths:
            category = self.categories[self._paths[name]]
        while category.state is State.MERGED:
            category = self.categories[self._ids[category.successors[0]]]
        return category

    def with_id(self, id_: str) -> Category:
        """The category that has this id, whatever has become of it."""
        return self.categories[self._ids[id_]]

    def live(self, name: str) -> Category:
        """As `find`, but refuses a category that is unknown, split or retired."""
        category = self.find(name)
        if category is None:
            raise Refused(f"unknown category {name[:200]!r}")
        if category.state is State.SPLIT:
            raise Refused(f"category {name!r} was split into {', '.join(map(repr, category.successors))}")
        if category.state is State.RETIRED:
            raise Refused(f"category {name!r} is retired")
        return category

    def admit(self, name: str) -> Category:
        """The live category that a label names, created if no taxonomy has been loaded."""
        if self.loaded or self.find(name):
            category = self.live(name)
            self._revive(category)
            return category
        self._check_room(1)
        category = self._create(self._new(Entry(name)))
        self._only_labelled.add(category.number)
        return category

    def release(self, numbers: Iterable[int]) -> None:
        """These categories have lost their last label. Those that labels created go with it."""
        for number in self._only_labelled.intersection(numbers):
            self._unused.add(number)
            self._touch(number)

    def keep(self, category: Category) -> Category:
        """Someone has named the category, so it stays whatever becomes of its labels."""
        self._revive(category)
        self._only_labelled.discard(category.number)
        return category

    def check_admits(self, names: Iterable[str]) -> None:
        """Raise `Refused` if `admit` would for any of these."""
        new = set()
        for name in names:
            if self.loaded or self.find(name):
                self.live(name)
            else:
                new.add(_checked(name))
        self._check_room(len(new))

    def under(self, path: str) -> list[Category]:
        """The live categories at or below a present path."""
        return _under(path, self)

    def root(self, name: str) -> str:
        """The path of the live category that `find` gives, else the name as a path."""
        category = self.find(name)
        return category.path if category and category.state is State.LIVE else _checked(name)

    def holder(self, path: str) -> Category | None:
        """The live category that has this path now."""
        category = self.categories[self._paths[path]] if path in self._paths else None
        return category if category and category.state is State.LIVE and category.path == path else None

    def was_path(self, name: str) -> bool:
        """Whether any category has had this path."""
        return tidy_path(name) in self._paths

    def unused_id(self, wanted: str) -> str:
        """`wanted`, with a number if it names a category already: an id is never reused."""
        while wanted in self._ids or wanted in self._paths:
            wanted = f"{wanted} #{len(self.categories)}"
        return wanted

    def copy(self) -> Taxonomy:
        return Taxonomy.restore(self.dump())

    def apply(self, change: TaxonomyChange) -> None:
        root_of = _checked if change.literal else self.root
        match change.operation:
            case Operation.ADD:
                for entry in self._all_new(change.entries):
                    self._add(entry)
            case Operation.RENAME:
                root, target = root_of(change.category), _checked(change.target)
                self._graft(
                    root, target if SEPARATOR in target else f"{parent_path(root)} > {target}", root_of
                )
            case Operation.MOVE:
                root = root_of(change.category)
                parent = root_of(change.target) if change.target.strip() else ""
                if (parent + SEPARATOR).startswith(root + SEPARATOR):
                    raise Refused(f"{root!r} cannot move under itself")
                self._graft(root, f"{parent} > {leaf_name(root)}", root_of)
            case Operation.MERGE:
                source, target_category = self.live(change.category), self.live(change.target)
                if source == target_category:
                    raise Refused(f"{change.category!r} and {change.target!r} are one category already")
                self._store(source._replace(state=State.MERGED, successors=(self.keep(target_category).id,)))
            case Operation.SPLIT:
                self._split(self.live(change.category), change.entries)
            case Operation.RETIRE:
                self._store(self.live(change.category)._replace(state=State.RETIRED))
            case Operation.LOAD:
                self._load(change.entries)

    def dump(self) -> dict[str, Any]:
        """Plain data for JSON, which `restore` reads."""
        return {
            "categories": list(self.categories),
            "loaded": self.loaded,
            "revision": self.revision,
            "ids": dict(self._ids),
            "paths": dict(self._paths),
            "only_labelled": sorted(self._only_labelled),
            "unused": sorted(self._unused),
        }

    @classmethod
    def restore(cls, data: dict[str, Any]) -> Taxonomy:
        taxonomy = cls()
        taxonomy.categories = [
            Category(id_, path, number, State(state), tuple(successors))
            for id_, path, number, state, successors in data["categories"]
        ]
        taxonomy.loaded, taxonomy.revision = data["loaded"], data["revision"]
        taxonomy._ids, taxonomy._paths = dict(data["ids"]), dict(data["paths"])
        taxonomy._ended = sum(category.state is not State.LIVE for category in taxonomy.categories)
        taxonomy._only_labelled, taxonomy._unused = set(data["only_labelled"]), set(data["unused"])
        return taxonomy

    def _revive(self, category: Category) -> None:
        if category.number in self._unused:
            self._unused.remove(category.number)
            self._touch(category.number)

    def _touch(self, number: int) -> None:
        """Those who mirror the taxonomy know a changed category by its being another object."""
        self.categories[number] = self.categories[number]._replace()
        self.revision += 1

    def _check_room(self, new: int) -> None:
        if len(self) + new > MAX_CATEGORIES:
            raise Refused(f"a taxonomy is limited to {MAX_CATEGORIES:,} categories")

    def _new(self, entry: Entry) -> Entry:
        path = _checked(entry.path)
        if (holder := self.holder(path)) and holder.number not in self._unused:
            raise Refused(f"category {path!r} exists already")
        if entry.id in self._ids or len(entry.id) > MAX_FIELD_CHARS:
            raise Refused(f"the id {entry.id[:200]!r} is taken or too long")
        return entry._replace(path=path)

    def _all_new(self, entries: tuple[Entry, ...]) -> list[Entry]:
        new = [self._new(entry) for entry in entries]
        if len({e.path for e in new}) < len(new) or len({e.id or e.path for e in new}) < len(new):
            raise Refused("a new category is named twice")
        self._check_room(len(new))
        return new

    def _add(self, entry: Entry) -> Category:
        if unused := self.holder(entry.path):
            self._ids.setdefault(entry.id or unused.id, unused.number)
            return self.keep(unused)
        return self._create(entry)

    def _create(self, entry: Entry) -> Category:
        number = len(self.categories)
        id_ = entry.id or entry.path
        while id_ in self._ids:  # an earlier category had this path, and its id is never reused
            id_ = f"{id_} #{number}"
        category = Category(id_, entry.path, number)
        self.categories.append(category)
        self._ids[id_] = number
        self._store(category)
        return category

    def _store(self, category: Category) -> None:
        self._ended += (self.categories[category.number].state is State.LIVE) - (category.state is State.LIVE)
        self.categories[category.number] = category
        if category.state is State.LIVE:
            self._paths[category.path] = category.number
        else:
            self.keep(category)
        self.revision += 1

    def _graft(self, root: str, new_root: str, root_of: Callable[[str], str]) -> None:
        # Unless the change is literal, the root is looked up once more. Stored logs were folded so.
        new_root = tidy_path(new_root)
        branch = _under(root_of(root), (c for c in self.categories if c.state is State.LIVE))
        moved = [c._replace(path=_checked(new_root + c.path[len(root) :])) for c in branch]
        if not moved:
            raise Refused(f"unknown category {root!r}")
        numbers = {category.number for category in moved}
        for category in moved:
            if (holder := self.holder(category.path)) and holder.number not in numbers:
                raise Refused(f"category {category.path!r} exists already; merge into it instead")
        for category in moved:
            self._store(category)

    def _split(self, source: Category, entries: tuple[Entry, ...]) -> None:
        found = [self.find(e.id) if e.id else self.find(e.path) for e in entries]
        known = [c if c and c.state is State.LIVE else None for c in found]
        new = self._all_new(tuple(e for e, c in zip(entries, known, strict=True) if c is None))
        heirs = list(dict.fromkeys(c.id for c in known if c))
        if len(heirs) + len(new) < 2:
            raise Refused("a split needs at least two different heirs")
        for category in filter(None, known):
            self.keep(category)
        heirs += [self._add(entry).id for entry in new]
        state = State.LIVE if source.id in heirs else State.SPLIT
        self._store(source._replace(state=state, successors=tuple(heirs)))

    def _load(self, entries: tuple[Entry, ...]) -> None:
        entries = tuple(entry._replace(path=_checked(entry.path)) for entry in entries)
        if any(len(name) > MAX_FIELD_CHARS for entry in entries for name in (entry.id, entry.alias)):
            raise Refused(f"a category id is limited to {MAX_FIELD_CHARS:,} characters")
        self._check_room(sum(not (e.id in self._ids if e.id else self.holder(e.path)) for e in entries))
        for entry in entries:
            known = self.categories[self._ids[entry.id]] if entry.id in self._ids else None
            category = known if entry.id else self.holder(entry.path)
            if category is None:
                category = self._create(entry)
            elif category.state is not State.MERGED:
                self._store(category._replace(path=entry.path, state=State.LIVE))
            self.keep(category)
            if entry.alias:
                self._ids.setdefault(entry.alias, category.number)
        self.loaded = True
        self.revision += 1
