"""Labelled offers in memory, and their division into what is learned and what is held out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stream_topcat.errors import TopcatError
from stream_topcat.feeds.reader import Feed
from stream_topcat.feeds.taxonomies import admitted
from stream_topcat.model.features.text import normal_title
from stream_topcat.records import Offer
from stream_topcat.taxonomy import Taxonomy, tidy_path

FOLDS = 5


@dataclass(frozen=True)
class Labelled:
    offers: list[Offer]
    categories: list[str]
    splits: list[str]
    """The file's `split` column, empty where it has none."""

    @classmethod
    def read(cls, feed: Feed) -> Labelled:
        rows = list(admitted(feed.labelled(), Taxonomy(), feed.reject))
        if not rows:
            raise TopcatError(f"{feed.path.name}: there is no labelled row")
        return cls([r.offer for r in rows], [tidy_path(r.category) for r in rows], [r.split for r in rows])

    def __len__(self) -> int:
        return len(self.offers)

    def take(self, rows: Iterable[int]) -> Labelled:
        rows = list(rows)
        return Labelled(
            [self.offers[i] for i in rows], [self.categories[i] for i in rows], [self.splits[i] for i in rows]
        )


class Fold(NamedTuple):
    """Row numbers, ascending."""

    train: list[int]
    test: list[int]

    @classmethod
    def holding_out(cls, held: Iterable[bool]) -> Fold:
        mask = np.fromiter(held, np.bool_)
        return cls(np.flatnonzero(~mask).tolist(), np.flatnonzero(mask).tolist())


def title_folds(data: Labelled, count: int = FOLDS) -> list[Fold]:
    """Equal titles stay together, or a system would be scored on what it has seen."""
    titles = [normal_title(offer.title) for offer in data.offers]
    distinct = sorted(set(titles))
    if len(distinct) < count:
        raise TopcatError(f"{count} folds need at least {count} different titles; there are {len(distinct)}")
    places = dict(zip(distinct, np.random.default_rng(0).permutation(len(distinct)) % count, strict=True))
    folds = np.array([places[title] for title in titles])
    return [Fold.holding_out(folds == fold) for fold in range(count)]


def own_folds(data: Labelled) -> list[Fold]:
    """The `test` rows against the rest if there is a `split` column, else five folds."""
    if not any(data.splits):
        return title_folds(data)
    fold = Fold.holding_out(split == "test" for split in data.splits)
    if not fold.train or not fold.test:
        found = ", ".join(map(repr, sorted(set(data.splits))[:5]))
        raise TopcatError(
            f"the split column must mark some rows `test` and some not, but holds {found}; "
            "--column split= ignores it"
        )
    return [fold]


def validation_fold(data: Labelled, fold: Fold) -> Fold:
    """Holds out a fifth of the fold's training rows, and leaves its test rows unused."""
    inner = title_folds(data.take(fold.train))[0]
    return Fold([fold.train[i] for i in inner.train], [fold.train[i] for i in inner.test])


def describe(data: Labelled, folds: list[Fold]) -> str:
    method = (
        f"{len(folds)} folds, with equal titles kept together"
        if len(folds) > 1
        else f"{len(folds[0].train):,} are learned and {len(folds[0].test):,} held out"
    )
    return f"{len(data):,} offers in {len(set(data.categories)):,} categories; {method}."
