import csv

import pytest

from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.feeds.reader import Feed
from stream_topcat.local.synthetic import SyntheticOffers


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    """1,500 generated offers in 12 categories, with a split column."""
    path = tmp_path_factory.mktemp("evaluation") / "synthetic.csv"
    SyntheticOffers(categories=12).write_csv(path, 1_500)
    return path


@pytest.fixture(scope="session")
def data(labelled_file):
    return Labelled.read(Feed(labelled_file))


@pytest.fixture
def write(tmp_path):
    """`write(header, rows)` gives the path of a CSV file."""

    def write_csv(header, rows):
        with (path := tmp_path / "rows.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header.split(","), *rows])
        return path

    return write_csv
