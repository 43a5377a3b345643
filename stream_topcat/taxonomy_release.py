"""Carries the categories in use over to a new release of their taxonomy, whose ids may say nothing.

`propose` suggests a successor for each category that the release lacks. A person checks these, and `changes`
turns them into ordinary changes of the taxonomy, so that labels and decisions follow.
"""

import functools
import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from stream_topcat.records import Entry, Label, Operation, TaxonomyChange
from stream_topcat.taxonomy import Category, Taxonomy, leaf_name, lineage, parent_path
from stream_topcat.taxonomy_changes import Difference

_ENOUGH = 0.6
"""The least score of a proposal. A name gives up to 0.6, parents 0.4, and offers 0.5."""
_SAME = 0.9
"""The likeness of names that differ only in plurals, accents or the order of words."""
_NEAR = 0.7
_CANDIDATES = 40
_OTHERS = 3
_MIN_TITLES, _MAX_TITLES = 3, 50
_ENDINGS = re.compile(r"(?<=\w\w)(ies|y|(?<=[sxh])es|(?<!s)s|e|es)$")

type Vector = dict[str, float]


class Match(NamedTuple):
    old: Category
    new: str = ""
    """The path that takes over. If empty, the category stays, unless `retire`."""
    retire: bool = False
    why: str = ""
    others: tuple[str, ...] = ()
    """The next best paths."""


def propose(taxonomy: Taxonomy, difference: Difference, titles: Mapping[str, Sequence[str]]) -> list[Match]:
    """A match for each missing category, in order of path. `titles` has some labelled titles, by category id.

    A category with no likely successor goes to its nearest ancestor that has one.
    """
    missing = {category.id for category in difference.missing}
    successors = {c.path: c.path for c in taxonomy if c.id not in missing}
    successors |= {category.path: path for category, path in difference.moved}
    examples = {successors[c.path]: titles.get(c.id, ()) for c in taxonomy if c.id not in missing}
    added = [entry.path for entry in difference.added]
    parents = {parent_path(category.path) for category in difference.missing}
    judge = _Judge(examples | dict.fromkeys(added, ()), successors, examples if added else (), parents)
    matches = []
    for old in sorted(difference.missing, key=lambda category: category.path.split(" > ")):  # parents first
        match = judge.match(old, titles.get(old.id, ()))
        if match.new:
            successors[old.path] = match.new
        matches.append(match)
    return matches


def changes(
    taxonomy: Taxonomy, difference: Difference, matches: Sequence[Match], retire_missing: bool = False
) -> list[TaxonomyChange]:
    """The events that load the release with these matches.

    The first category to match a new path takes that path and keeps its id. Any other is merged.
    """
    new_entries = {entry.path: entry for entry in difference.added}
    settled = {match.old.id for match in matches}
    matches = [match for match in matches if match.new or match.retire]
    ids = {c.path: c.id for c in taxonomy if c.id not in settled}
    ids |= {path: category.id for category, path in difference.moved}
    heirs: dict[str, str] = {}
    # Of several, the one with the path's own name is the category itself.
    for old, new, *_ in sorted(matches, key=_unlikeness):
        if new in new_entries:
            heirs.setdefault(new, old.id)
    ids |= heirs
    loads = [load for entry in difference.entries for load in _taken_over(entry, heirs.get(entry.path))]
    unsettled = [category for category in difference.missing if category.id not in settled]
    events = [TaxonomyChange(Operation.RETIRE, match.old.id) for match in matches if match.retire]
    events += replace(difference, entries=loads, missing=unsettled).changes(retire_missing)
    merged = (match for match in matches if match.new and ids[match.new] != match.old.id)
    return events + [TaxonomyChange(Operation.MERGE, match.old.id, ids[match.new]) for match in merged]


def described(difference: Difference, matches: Sequence[Match]) -> list[str]:
    """The lines of a dry run."""
    moved = [(match.old, match.new) for match in matches if match.new]
    followed, taken = {old.id for old, _ in moved}, {new for _, new in moved}
    added = [entry for entry in difference.added if entry.path not in taken]
    missing = [category for category in difference.missing if category.id not in followed]
    return list(replace(difference, added=added, moved=difference.moved + moved, missing=missing).lines())


def sample_titles(taxonomy: Taxonomy, labels: Iterable[Label]) -> dict[str, Sequence[str]]:
    """The latest titles that were labelled with each category, by its id."""
    find = functools.cache(taxonomy.find)
    titles: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MAX_TITLES))
    for label in labels:
        if label.category and (category := find(label.category)):
            titles[category.id].append(label.offer.title)
    return dict(titles)


def _unlikeness(match: Match) -> tuple[bool, bool]:
    old, new = leaf_name(match.old.path), leaf_name(match.new)
    return old != new, _words(old) != _words(new)


def _taken_over(entry: Entry, heir: str | None) -> list[Entry]:
    if heir is None:
        return [entry]
    return [Entry(entry.path, heir, alias) for alias in list(filter(None, (entry.id, entry.alias))) or [""]]


class _Judge:
    """Scores the release's paths as the successor of an old category."""

    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        successors: Mapping[str, str],
        stood_beside: Container[str],
        parents: Container[str],
    ) -> None:
        """`examples` has every path of the release, with its labelled titles.

        `stood_beside` are those that the old release had too, and so told apart from the missing ones.
        `parents` are the missing ones that have children.
        """
        self._stood_beside, self._parents = stood_beside, parents
        self._examples, self._successors = examples, successors
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        self._titled: defaultdict[str, list[str]] = defaultdict(list)
        for path, titles in examples.items():
            self._children[parent_path(path)].append(path)
            for word in _words(leaf_name(path)):
                self._named[word].append(path)
            for word in _usual_words(titles):
                self._titled[word].append(path)
        self._name = functools.cache(lambda text: self._vector(dict.fromkeys(_words(text), 1.0), self._named))
        self._offers = functools.cache(lambda path: self._vector(_usual_words(examples[path]), self._titled))

    def match(self, old: Category, titles: Sequence[str]) -> Match:
        ancestors = list(lineage(parent_path(old.path)))
        home = next((self._successors[path] for path in ancestors if path in self._successors), "")
        own = _words(leaf_name(old.path))  # titles repeat their category's name, which is judged apart
        usual = {word: share for word, share in _usual_words(titles).items() if word not in own}
        offers = self._vector(usual, self._titled)
        scores = {}
        for path in self._candidates(old, home, usual):
            nearness = 1 if path == home else self._nearness(old, home, path)
            name = self._likeness(old.path, path, nearness)
            if name < _SAME and path in lineage(parent_path(home)):  # too wide
                continue
            named = sum(
                weight**2 * usual.get(word, 0) for word, weight in self._name(leaf_name(path)).items()
            )
            alike = max(named, _cosine(offers, self._offers(path)) ** 2)
            doubt = 0.7 if path in self._stood_beside and parent_path(path) != home else 1
            scores[path] = 0.6 * name * doubt + 0.4 * nearness + 0.5 * alike, name, alike
        best = heapq.nlargest(_OTHERS + 1, scores, key=lambda path: (scores[path][0], -len(path)))
        if best and scores[best[0]][0] >= _ENOUGH and best[0] != home:
            _, name, alike = scores[best[0]]
            reasons = ["same name" if name >= _SAME else "similar name" if name >= 0.5 else ""]
            reasons += ["same parent" * (parent_path(best[0]) == home), "similar offers" * (alike > 0.3)]
            return Match(old, best[0], why=", ".join(filter(None, reasons)), others=tuple(best[1:]))
        others = tuple(path for path in best if path != home)[:_OTHERS]
        return Match(old, home, why="nearest ancestor" if home else "no match", others=others)

    def _candidates(self, old: Category, home: str, usual: Vector) -> list[str]:
        """The parent's children, and the paths that share most words with the name or the titles."""
        found = self._children[home][: 10 * _CANDIDATES] + [home] * bool(home)
        name = self._name(leaf_name(old.path))
        for words, index in ((name, self._named), (usual, self._named), (usual, self._titled)):
            shared: defaultdict[str, float] = defaultdict(float)
            for word in words:
                for path in index.get(word, ()):
                    shared[path] += words[word] * self._name(leaf_name(path)).get(word, 1)
            found += heapq.nlargest(_CANDIDATES, shared, key=shared.__getitem__)
        return list(dict.fromkeys(found))

    def _likeness(self, old: str, new: str, nearness: float) -> float:
        """1 for the same name, 0.5 or more for a near one that covers it, and little for shared words."""
        if leaf_name(old).casefold() == leaf_name(new).casefold():
            return 1
        if _words(leaf_name(old)) == _words(leaf_name(new)):
            return _SAME if old not in self._parents or self._children.get(new) else 0.5  # `Baseballs`
        shared = _cosine(self._name(leaf_name(old)), self._name(leaf_name(new)))
        return 0.5 + 0.4 * shared if nearness >= _NEAR and _covers(leaf_name(new), old) else 0.3 * shared

    def _nearness(self, old: Category, home: str, path: str) -> float:
        """1 for a child of the parent's successor, and less the fewer ancestors and words they share."""
        above, wanted = set(lineage(parent_path(path))), set(lineage(home))
        if above == wanted:
            return 1
        shared = len(above & wanted) / len(above | wanted)
        words = _cosine(self._name(parent_path(old.path)), self._name(parent_path(path)))
        return 0.9 * max(shared, words)

    def _vector(self, shares: Vector, index: Mapping[str, list[str]]) -> Vector:
        """Of length 1, with rare words weighing most."""
        weights = {
            word: share * math.log(2 + len(self._examples) / (1 + len(index.get(word, ()))))
            for word, share in shares.items()
        }
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}


def _covers(name: str, path: str) -> bool:
    """Whether the name lists the path's kind of thing, and narrows it by no new word.

    `Gloves & Cuffs` covers `Fencing Gloves`. `Coffee Cakes` does not cover `Cakes`, nor `Skis` `Ski Bags`.
    """
    heads, known = {head for head, _ in _things(leaf_name(path))}, set(_words(path))
    return any(head in heads and known.issuperset(words) for head, words in _things(name))


def _things(name: str) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Each part of a name such as `Ski & Snowboard Bags`: its last word, and all its words."""
    parts = filter(None, map(str.split, re.split(r"[&,/]| and ", name)))
    return [(_words(part[-1]), _words(" ".join(part))) for part in parts]


@functools.lru_cache(maxsize=1 << 16)
def _words(text: str) -> tuple[str, ...]:
    """In order, with no case, accents or plural. A script with no spaces gives pairs of characters."""
    plain = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", text.casefold()))
    words = []
    for word in re.findall(r"[^\W_]+", plain):
        unspaced = len(word) > 2 and unicodedata.east_asian_width(word[0]) == "W"
        words += [word[i : i + 2] for i in range(len(word) - 1)] if unspaced else [_ENDINGS.sub("", word)]
    return tuple(sorted(set(words) - {"and"}))


def _usual_words(titles: Sequence[str]) -> Vector:
    """The share of the titles that has each word, for the words that recur."""
    if len(titles) < _MIN_TITLES:
        return {}
    counts = Counter(word for title in titles for word in _words(title))
    return {word: count / len(titles) for word, count in counts.most_common(30) if count > 1}


def _cosine(first: Vector, second: Vector) -> float:
    return sum(weight * second.get(word, 0) for word, weight in first.items())
