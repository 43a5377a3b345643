"""How the model follows a split, two years of review labels, and words that change their meaning."""

import math
import tempfile
import time
import timeit
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from benchmarks.sets import read, with_sets
from stream_topcat import Label, Model
from stream_topcat.evaluation import metrics
from stream_topcat.evaluation.drift import DriftKind, siblings
from stream_topcat.evaluation.labelled import own_folds
from stream_topcat.evaluation.replay import Plan, Scenario, replay
from stream_topcat.model.shuffle import shuffled

PAIRS = 10
BUDGETS = 10, 25, 50
DRAWS = 4


def trained(rows):
    model = Model()
    model.learn(*zip(*rows, strict=True))
    return model


def splits(labelled, path):
    """The largest sibling pairs are learned as one category each, then get labels under their own names."""
    train, test = (labelled.take(rows) for rows in own_folds(labelled)[0])
    rows = [(train.offers[i], train.categories[i]) for i in shuffled(len(train))]
    by_category = defaultdict(list)
    for offer, category in rows:
        by_category[category].append(offer)
    pairs = [pair for pair in siblings(train, PAIRS) if len(by_category[pair[1]]) >= 2 * BUDGETS[-1]]
    old_names = {category: f"{pair[0]} (old)" for pair in pairs for category in pair}
    affected = np.array([category in old_names for category in test.categories])

    def accuracies(model):
        right = metrics.hits(test.categories, [answer.category for answer in model.guess(test.offers)])
        return np.array([right[affected].mean(), right[~affected].mean()])

    never_merged = accuracies(trained(rows))
    print(f"  {len(pairs)} pairs, {never_merged[0]:.3f} if never merged; share of that, and others' change")
    later = {offer for category in old_names for offer in by_category[category][: BUDGETS[-1]]}
    trained((o, old_names.get(c, c)) for o, c in rows if o not in later).save(path)
    for announced in (True, False):
        found = np.zeros((len(BUDGETS), 2))
        for draw in range(DRAWS):
            model, order = Model.load(path), np.random.default_rng(draw).permutation(BUDGETS[-1])
            for pair in pairs if announced else ():
                model.split(old_names[pair[0]], pair)
            for place, budget in enumerate(BUDGETS):  # labels given before are repeats, and count once
                model.apply(
                    Label(by_category[c][i], c, "editor-1") for i in order[:budget] for c in old_names
                )
                found[place] += accuracies(model) / DRAWS
        figures = (
            f"{budget} labels {own / never_merged[0]:.3f} {100 * (others - never_merged[1]):+.2f}"
            for budget, (own, others) in zip(BUDGETS, found, strict=True)
        )
        print(f"    {'announced' if announced else 'unannounced':12}", *figures, sep="   ", flush=True)


def two_years(labelled, half_lives):
    for drift in (DriftKind.NONE, DriftKind.MOVED_MEANING):
        scenario = Scenario(labelled, Plan(drift, days=730, changes=PAIRS))
        for half_life in half_lives:
            first, *_, last = points = replay(scenario, "", Model(half_life_days=half_life)).checkpoints
            moved = f", moved offers {last.affected_accuracy:.3f}" if drift is DriftKind.MOVED_MEANING else ""
            print(
                f"  {drift:14} half-life {half_life:4g}: accuracy {first.accuracy:.3f} at the start, "
                f"{min(point.accuracy for point in points):.3f} at least, {last.accuracy:.3f} at the end"
                f"{moved}; auto {first.auto_share:.2f} to {last.auto_share:.2f}, "
                f"{last.auto_precision or 0:.3f} right",
                flush=True,
            )


def many_changes(labelled):
    """What scoring costs after a category has been split, and its heirs merged, 500 times."""
    train, test = (labelled.take(rows) for rows in own_folds(labelled)[0])
    model, category = trained(zip(train.offers, train.categories, strict=True)), test.categories[0]

    def cost():
        return min(
            timeit.repeat(lambda: model.predict(test.offers), timer=time.process_time, number=1, repeat=7)
        )

    before = cost()
    for number in range(500):
        model.split(category, [category, f"Heir {number}"])
        model.merge(f"Heir {number}", category)
    print(f"  after 1,000 changes, an offer costs {cost() / before:.2f}× as much")


@click.command(help=__doc__)
@with_sets("instacart", "mwpd", "bigbasket")
@click.option("--half-life", "half_lives", multiple=True, default=[365.0, 730.0, math.inf])
def main(data, names, half_lives):
    for name in names:
        print(name)
        labelled = read(data, name)
        with tempfile.TemporaryDirectory() as folder:
            splits(labelled, Path(folder, "model"))
        many_changes(labelled)
        two_years(labelled, half_lives)


if __name__ == "__main__":
    main()
