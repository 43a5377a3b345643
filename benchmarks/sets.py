"""The labelled sets that benchmarks read. docs/data.md says where they come from."""

from pathlib import Path

import click

from stream_topcat.evaluation.labelled import Labelled, own_folds
from stream_topcat.feeds.reader import Feed


def with_sets(*names):
    """Gives a command `data`, a folder, and `names`, the sets in it to measure."""
    folder = click.option(
        "--data", type=click.Path(exists=True, path_type=Path), default="data", show_default=True
    )
    sets = click.option("--set", "names", multiple=True, default=names, help="NAME.csv.gz in --data.")
    return lambda command: folder(sets(command))


def read(data, name):
    return Labelled.read(Feed(data / f"{name}.csv.gz"))


def train_and_test(data, name):
    labelled = read(data, name)
    return [labelled.take(rows) for rows in own_folds(labelled)[0]]
