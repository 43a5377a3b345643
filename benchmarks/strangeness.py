"""Fits the weights of `parameters.STRANGENESS`, on training rows alone, by hiding whole categories."""

import click
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.sets import (
    SMALL,
    foreign_feed,
    hidden_categories,
    other_trades,
    sample,
    train_and_test,
    trained,
    with_sets,
)
from stream_topcat.categoriser.sheet import SHEET
from stream_topcat.columns import OfferColumns
from stream_topcat.model.scoring.strangeness import SIGNS

DRAWS, MOST_OFFERS, FOREIGN_OFFERS = 3, 6_000, 600


def signs_of(model, offers):
    """Strangeness is linear in its signs, so a weight of 1 on each in turn reads them out."""
    categoriser, columns, n = model.categoriser, OfferColumns.of(offers), len(offers)
    categoriser.refresh()
    weights, found = categoriser.model.trainer.counts.strangeness, []
    for unit in np.eye(len(SIGNS)):
        weights[:] = unit
        lists = categoriser.model.score(columns, np.zeros(n, SHEET))
        found.append(lists["strangeness"])
    return np.array(found).T, lists["probabilities"].max(axis=1)


def examples(data, name, draw):
    """The signs of the offers that confidence alone would make `auto`, and which are of an unknown kind.

    Those are of hidden categories, or a few from other trades.
    """
    train, held = train_and_test(data, name, validation=True)
    hidden, held = hidden_categories(train, draw), sample(held, MOST_OFFERS, draw)
    model = trained(train.take(i for i, category in enumerate(train.categories) if category not in hidden))
    feeds = (
        foreign_feed(train, train_and_test(data, other, validation=True)[1], draw)
        for other in other_trades(name)
    )
    foreign = [offer for feed in feeds for offer in feed.offers[:FOREIGN_OFFERS]]
    signs, confidences = signs_of(model, held.offers + foreign)
    sure = confidences >= min(model.threshold, 0.9)
    return signs[sure], np.append(np.isin(held.categories, list(hidden)), np.ones(len(foreign), bool))[sure]


def fit(groups):
    """Each set has an intercept of its own, as each model sets its own cut.

    It weighs as much as its share of unknown offers: on hard sets, confidence holds most of them back anyway.
    """
    intercepts = 3 * np.eye(len(groups))
    inputs = [np.hstack([signs, intercepts[[i] * len(signs)]]) for i, (signs, _) in enumerate(groups)]
    weights = [
        1e4 * unknown.mean() * np.where(unknown, 1 / unknown.sum(), 2 / (~unknown).sum())
        for _, unknown in groups
    ]
    rule, unknown = (
        LogisticRegression(alpha=10, max_iter=1_000),
        np.concatenate([group[1] for group in groups]),
    )
    return rule.fit(np.vstack(inputs), unknown, np.concatenate(weights)).coef_[0, : len(SIGNS)]


def caught(weights, signs, unknown):
    """The share of the unknown that is stranger than 95% of the rest."""
    return (signs[unknown] @ weights > np.quantile(signs[~unknown] @ weights, 0.95)).mean()


@click.command(help=__doc__)
@with_sets(*SMALL)
def main(data, names):
    groups = []
    for name in names:
        drawn = [examples(data, name, draw) for draw in range(DRAWS)]
        groups.append(tuple(map(np.concatenate, zip(*drawn, strict=True))))
    weights = fit(groups)
    for place, name in enumerate(names):
        own, without = (
            caught(w, *groups[place]) for w in (weights, fit(groups[:place] + groups[place + 1 :]))
        )
        print(f"{name:16} caught {own:.2f}; fitted without it {without:.2f}")
    print("STRANGENESS =", tuple(weights.round(2).tolist()))


if __name__ == "__main__":
    main()
