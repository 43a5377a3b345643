"""Accuracy, calibration and routing on each set's test rows, with default settings."""

import click
import numpy as np

from benchmarks.sets import ALL, SMALL, train_and_test, trained, with_sets
from stream_topcat.evaluation import metrics

COLUMNS = "micro-F1", "macro-F1", "ECE", "auto share", "auto right"


def measure(train, test):
    answers = trained(train).guess(test.offers)
    said = [answer.category for answer in answers]
    right, auto = (
        metrics.hits(test.categories, said),
        np.array([answer.status == "auto" for answer in answers]),
    )
    error = metrics.expected_calibration_error([answer.confidence for answer in answers], right)
    return right.mean(), metrics.macro_f1(test.categories, said), error, auto.mean(), right[auto].mean()


def row(name, figures):
    print(f"{name:34}", *(f"{figure:11.4f}" for figure in figures), flush=True)


@click.command(help=__doc__)
@with_sets(*ALL)
@click.option("--orders", default=3, help="Also learn each small set sorted, and in this many random orders.")
def main(data, names, orders):
    print(" " * 34, *(f"{column:>11}" for column in COLUMNS))
    results = []
    for name in names:
        train, test = train_and_test(data, name)
        results.append(measure(train, test))
        row(name, results[-1])
        if orders and name in SMALL:
            row(
                "  sorted by category", measure(train.take(np.argsort(train.categories, kind="stable")), test)
            )
            shuffles = (np.random.default_rng(seed).permutation(len(train)) for seed in range(orders))
            found = [measure(train.take(order), test) for order in shuffles]
            row("  random orders, least", np.min(found, axis=0))
            row("  random orders, most", np.max(found, axis=0))
    row("mean, in the files' own order", np.mean(results, axis=0))


if __name__ == "__main__":
    main()
