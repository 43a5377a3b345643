"""Whether `auto` keeps its promise when traffic is unlike the first import.

Each figure is a mean of draws.
"""

import functools
from collections import Counter, defaultdict

import click
import numpy as np

from benchmarks.editor import work
from benchmarks.sets import (
    ALL,
    SMALL,
    foreign_feed,
    hidden_categories,
    other_trades,
    sample,
    train_and_test,
    trained,
    with_offers,
    with_sets,
)
from stream_topcat import Label, Model
from stream_topcat.evaluation import metrics
from stream_topcat.evaluation.drift import DriftKind, invent, siblings, telling_word
from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.evaluation.systems.base import words
from stream_topcat.records import Source
from stream_topcat.taxonomy import parent_path

MOST_OFFERS = 6_000
"""Of a traffic that an editor works on."""
SITUATIONS = {}


def situation(*suited):
    return lambda measure: SITUATIONS.setdefault(measure.__name__, (measure, suited))[0]


class Set:
    def __init__(self, data, name, validation, audit_share):
        self.name, self.audit_share = name, audit_share
        self.other = functools.partial(train_and_test, data, validation=validation)
        self.train, self.test = self.other(name)

    @functools.cached_property
    def model(self):
        return trained(self.train)

    def work(self, model, traffic, answers, draw):
        return work(model, traffic, answers, draw, self.audit_share)


def judged(model, labelled):
    answers = model.guess(labelled.offers)
    right = metrics.hits(labelled.categories, [answer.category for answer in answers])
    return right, np.array([answer.status == "auto" for answer in answers])


def summary(right, auto):
    return {
        "accuracy": right.mean(),
        "auto": auto.mean(),
        "precision": right[auto].mean() if auto.any() else np.nan,
    }


def mean_of(figures):
    """A draw with no `auto` answer has no precision, and is left out of that mean."""
    known = [figure for figure in figures if not np.isnan(figure)]
    return np.mean(known) if known else np.nan


def where(labelled, keep):
    return labelled.take(
        i for i, row in enumerate(zip(labelled.offers, labelled.categories, strict=True)) if keep(*row)
    )


@situation(*ALL)
def ordinary(s, draw):
    """The set's own test rows."""
    return summary(*judged(trained(sample(s.train, len(s.train), draw)) if draw else s.model, s.test))


@situation(*SMALL)
def foreign(s, draw):
    """The share `auto` of other sets' titles, under the name of the largest known store."""
    shares = {
        name: judged(s.model, foreign_feed(s.train, s.other(name)[1], draw))[1].mean()
        for name in SMALL
        if name != s.name
    }
    strangers = [shares[name] for name in other_trades(s.name)] or [np.nan]
    return {
        "other trades": np.mean(strangers),
        "worst": max(strangers),
        "any other set": np.mean(list(shares.values())),
    }


@situation(*SMALL)
def unseen_kinds(s, draw):
    """A fifth of the categories never had a label. Then an editor gives 500 answers."""
    hidden = hidden_categories(s.train, draw)
    model = trained(where(s.train, lambda _, category: category not in hidden))
    right, auto = judged(model, s.test)
    first = {
        "theirs auto": auto[np.isin(s.test.categories, list(hidden))].mean(),
        "precision": right[auto].mean(),
    }
    right, auto = judged(model, s.work(model, sample(s.test, MOST_OFFERS, draw), 500, draw))
    return first | {"then auto": auto.mean(), "then precision": summary(right, auto)["precision"]}


def _history_and_new(s, draw):
    stores = sorted({offer.store for offer in s.train.offers})
    known = set(np.random.default_rng(draw).permutation(stores)[: len(stores) // 8].tolist())
    return where(s.train, lambda o, _: o.store in known), where(s.test, lambda o, _: o.store not in known)


@situation("kolkostruva_bg", "pricerunner", "mwpd")
def new_stores(s, draw):
    """An eighth of the stores are history, and an editor gives 1,500 answers.

    Counts stores with 30 `auto`.
    """
    history, traffic = _history_and_new(s, draw)
    model = trained(history)
    first = summary(*judged(model, traffic))
    left = s.work(model, traffic, 1_500, draw)
    (right, auto), stores = judged(model, left), np.array([offer.store for offer in left.offers])
    precisions = [
        right[rows].mean() for store in set(stores) if (rows := auto & (stores == store)).sum() >= 30
    ]
    under = {"stores": len(precisions), "under .90": sum(precision < 0.9 for precision in precisions)}
    return {"first auto": first["auto"], "first precision": first["precision"]} | summary(right, auto) | under


@situation("instacart", "bigbasket", "b2w_pt", "mwpd")
def store_categories(s, draw):
    """History has the true category, or its parent, as `store_category`.

    A new store has none, or other meanings.
    """
    random, categories = np.random.default_rng(draw), sorted(set(s.train.categories + s.test.categories))
    shown = {c: c if random.random() < 0.7 else parent_path(c) for c in categories}
    other = dict(zip(categories, random.permutation(list(shown.values())).tolist(), strict=True))
    model = trained(with_offers(s.train, lambda o, c: o._replace(store="old", store_category=shown[c])))
    found = {}
    for case, store, names in (
        ("own", "old", shown),
        ("missing", "new", defaultdict(str)),
        ("other", "new", other),
    ):
        feed = with_offers(s.test, lambda o, c: o._replace(store=store, store_category=names[c]))  # noqa: B023
        figures = summary(*judged(model, feed))
        found |= {f"{case} auto": figures["auto"], f"{case} precision": figures["precision"]}
    return found


@situation("instacart", "bigbasket", "kolkostruva_bg", "pricerunner", "yahoo_tw_zh")
def later_import(s, draw):
    """4,000 rows are history, or 20,000 of a large set.

    The rest of one of the largest categories follows. The others' change.
    """
    chosen, order = (
        Counter(s.train.categories).most_common(3)[draw % 3][0],
        sample(s.train, len(s.train), draw),
    )
    cut = 4_000 if s.name in SMALL else 20_000
    model, others = trained(order.take(range(cut))), where(s.test, lambda _, category: category != chosen)
    before = summary(*judged(model, others))
    later = where(order.take(range(cut, len(order))), lambda _, category: category == chosen)
    model.learn(later.offers, later.categories)
    return {"labels": len(later)} | {
        name: now - before[name] for name, now in summary(*judged(model, others)).items()
    }


@situation("instacart", "mwpd", "bigbasket", "b2w_pt")
def sorted_import(s, draw):
    """The change in accuracy from shuffled, if another tool writes imports sorted, or each department is a
    file.
    """
    rows, shuffled = sample(s.train, len(s.train), draw), judged(s.model, s.test)[0].mean()
    departments = [category.split(" > ")[0] for category in rows.categories]
    models = {case: Model() for case in ("by category", "by department", "as files")}
    for case, keys in (("by category", rows.categories), ("by department", departments)):
        order = np.argsort(keys, kind="stable")
        models[case].apply(Label(rows.offers[i], rows.categories[i], "", Source.IMPORT) for i in order)
    for department in sorted(set(departments)):
        file = rows.take(np.flatnonzero(np.array(departments) == department))
        models["as files"].learn(file.offers, file.categories)
    figures = {case: summary(*judged(model, s.test)) for case, model in models.items()}
    changes = {case: found["accuracy"] - shuffled for case, found in figures.items()}
    return changes | {"least precision": min(found["precision"] for found in figures.values())}


@situation("pricerunner", "kolkostruva_bg", "mwpd")
def only_the_desk(s, draw):
    """No import, and 300 decisions."""
    model = Model()
    return summary(*judged(model, s.work(model, sample(s.test, MOST_OFFERS, draw), 300, draw)))


@situation("bigbasket", "instacart", "b2w_pt")
def names(s, draw):
    """A taxonomy and few labels: the share right at first place, and within five."""
    found = {}
    for labels in (0, 100, 1_000):
        model, few = Model(), sample(s.train, labels, draw)
        model.load_taxonomy(sorted({*s.train.categories, *s.test.categories}))
        model.learn(few.offers, few.categories)
        ranked = [
            [a.category, *(other.category for other in a.alternatives)] for a in model.guess(s.test.offers)
        ]
        for top in (1, 5):
            found[f"{labels}: top {top}"] = np.mean(
                [c in best[:top] for c, best in zip(s.test.categories, ranked, strict=True)]
            )
    return found


@situation("instacart", "mwpd", "bigbasket", "b2w_pt", "kolkostruva_bg")
def moved_words(s, draw):
    """Ten words move to a sibling, and each gets ten corrections. Accuracy as a share of never moved.

    Some offers with the word stay where they were, and get no label that says so. They are part of the rest.
    """
    both = Labelled(
        s.train.offers + s.test.offers, s.train.categories + s.test.categories, s.train.splits + s.test.splits
    )
    drift, n = invent(DriftKind.MOVED_MEANING, both, 10), len(s.train)
    moved = defaultdict(list)
    for row in np.random.default_rng(draw).permutation(np.flatnonzero(drift.affected[:n])).tolist():
        moved[both.categories[row]].append(row)
    corrections = {row for rows in moved.values() for row in rows[:10]}
    model = trained(
        Labelled(both.offers, drift.before, both.splits).take(i for i in range(n) if i not in corrections)
    )
    unaware = judged(model, s.test)[0]
    model.apply(Label(both.offers[row], both.categories[row], "editor-1") for row in corrections)
    now, never, affected = judged(model, s.test)[0], judged(s.model, s.test)[0], np.array(drift.affected[n:])
    word_of = {
        origin: telling_word(both, [row for row, c in enumerate(both.categories) if c == target])
        for origin, target in siblings(both, 10)
    }
    stayed = np.array(
        [word_of.get(c) in words(o.title) for o, c in zip(s.test.offers, s.test.categories, strict=True)]
    )
    others = ~affected & ~stayed
    return {
        "moved": now[affected].mean() / never[affected].mean(),
        "rest": now[~affected].mean() - unaware[~affected].mean(),
        "rest less those that stay": now[others].mean() - unaware[others].mean(),
        "words found": len(model.moved_words()),
    }


@click.command(help=__doc__)
@with_sets(*ALL)
@click.option("--situation", "chosen", multiple=True, default=list(SITUATIONS), type=click.Choice(SITUATIONS))
@click.option("--draws", default=3, show_default=True)
@click.option(
    "--validation", is_flag=True, help="Use a fifth of the training rows in place of the test rows."
)
@click.option(
    "--audit-share", default=0.8, show_default=True, help="Of the editor's answers, while audits wait."
)
def main(data, names, chosen, draws, validation, audit_share):
    sets = functools.cache(lambda name: Set(data, name, validation, audit_share))
    for key in chosen:
        measure, suited = SITUATIONS[key]
        print(f"{key}: {' '.join(measure.__doc__.split())}")
        for name in filter(suited.__contains__, names):
            drawn = [measure(sets(name), draw) for draw in range(draws if name in SMALL else 1)]
            figures = {figure: mean_of([one[figure] for one in drawn]) for figure in drawn[0]}
            print(
                f"  {name:15}",
                *(f"{figure} {mean:.4g}" for figure, mean in figures.items()),
                sep="  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
