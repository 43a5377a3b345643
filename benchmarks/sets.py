"""The labelled sets that benchmarks read. docs/data.md says where they come from."""

import functools
import statistics
from collections import Counter
from pathlib import Path

import click
import numpy as np

from stream_topcat import Model
from stream_topcat.evaluation.labelled import Labelled, own_folds, validation_fold
from stream_topcat.feeds.reader import Feed

SMALL = "instacart", "mwpd", "bigbasket", "b2w_pt", "pricerunner", "kolkostruva_bg"
ALL = *SMALL, "yahoo_tw_zh", "uhtt_ru"
_TRADES = {
    "instacart": {"groceries", "household"},
    "bigbasket": {"groceries", "household"},
    "kolkostruva_bg": {"groceries"},
    "pricerunner": {"devices"},
    "b2w_pt": {"devices", "household"},
    "mwpd": {"groceries", "household", "devices"},
}


def with_sets(*names):
    """Gives a command `data`, a folder, and `names`, the sets in it to measure."""
    folder = click.option(
        "--data", type=click.Path(exists=True, path_type=Path), default="data", show_default=True
    )
    sets = click.option("--set", "names", multiple=True, default=names, help="NAME.csv.gz in --data.")
    return lambda command: folder(sets(command))


@functools.cache
def read(data, name):
    return Labelled.read(Feed(data / f"{name}.csv.gz"))


@functools.cache
def train_and_test(data, name, validation=False):
    """With `validation`, a fifth of the training rows stands in for the test rows."""
    labelled = read(data, name)
    fold = own_folds(labelled)[0]
    return [labelled.take(rows) for rows in (validation_fold(labelled, fold) if validation else fold)]


def trained(labelled):
    model = Model()
    model.learn(labelled.offers, labelled.categories)
    return model


def hidden_categories(labelled, draw):
    """A random fifth of them."""
    categories = sorted(set(labelled.categories))
    return set(np.random.default_rng(draw).permutation(categories)[: len(categories) // 5].tolist())


def sample(labelled, n, draw):
    return labelled.take(np.random.default_rng(draw).permutation(len(labelled))[:n])


def with_offers(labelled, change):
    offers = list(map(change, labelled.offers, labelled.categories, strict=True))
    return Labelled(offers, labelled.categories, labelled.splits)


def other_trades(name):
    """The small sets that sell nothing that this one does."""
    return [other for other in SMALL if not _TRADES[name] & _TRADES[other]]


def foreign_feed(history, other, draw):
    """Some of another set's offers, under the name of the largest store of the history."""
    store = Counter(offer.store for offer in history.offers).most_common(1)[0][0]
    return with_offers(sample(other, 2_000, draw), lambda offer, _: offer._replace(store=store))


def print_summary(ratios):
    """`ratios` has for each set our speed over the peer's, by comparison."""
    for comparison in next(iter(ratios.values())):
        found = {name: own[comparison] for name, own in ratios.items()}
        worst = min(found, key=found.get)
        mean = statistics.geometric_mean(found.values())
        print(f"{comparison:48} geometric mean {mean:.2f}×, worst {found[worst]:.2f}× ({worst})")
