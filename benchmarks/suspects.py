"""Moves a twentieth of a set's labels to a sibling category, and counts how many `suspects` finds."""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from stream_topcat.evaluation.labelled import Labelled
from stream_topcat.evaluation.suspects import find_suspects
from stream_topcat.feeds.reader import Feed
from stream_topcat.records import Offer
from stream_topcat.taxonomy import parent_path


def misfile(data: Labelled) -> set[Offer]:
    """Changes the labels in place, and returns their offers."""
    chance, families = random.Random(0), defaultdict(list)
    for category in sorted(set(data.categories)):
        families[parent_path(category)].append(category)
    movable = [
        row for row, category in enumerate(data.categories) if len(families[parent_path(category)]) > 1
    ]
    rows = chance.sample(movable, len(data) // 20)
    for row in rows:
        right = data.categories[row]
        data.categories[row] = chance.choice([c for c in families[parent_path(right)] if c != right])
    return {data.offers[row] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of the labelled sets")
    parser.add_argument("sets", nargs="*", default=["mwpd", "kolkostruva_bg"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        data = Labelled.read(Feed(arguments.data / f"{name}.csv.gz"))
        moved = misfile(data)
        found = sum(suspect.offer in moved for suspect in find_suspects(data)[: len(moved)])
        print(f"{name}: the top 5% holds {found:,} of {len(moved):,} moved labels ({found / len(moved):.1%})")


if __name__ == "__main__":
    main()
