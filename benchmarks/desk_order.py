"""How many waiting offers do an editor's first decisions settle, in the desk's order and in arrival order?

    python -m benchmarks.desk_order --data data

A model imports a random tenth of a labelled set. The other rows that it cannot answer alone are the queue.
A simulated editor gives each card the file's category for its first offer; in every order, a card holds all
equal titles. The model learns each label at once, and scores the queue again at intervals, as a sweep does.
An offer counts if it ends with the file's category, whether from a label or as an `auto` answer.
"""

import tempfile
from pathlib import Path

import click

from stream_topcat.categoriser import Model
from stream_topcat.feeds.reader import Feed
from tests.support.review_queue import Queue, desk_order, file_order, import_history, settled, shuffled_order

SETS = ("uhtt_ru", "yahoo_tw_zh", "mwpd", "bigbasket", "b2w_pt", "instacart")


@click.command()
@click.argument("sets", nargs=-1)
@click.option(
    "--data", default="data", type=click.Path(exists=True, path_type=Path), help="Holds SET.csv.gz."
)
@click.option("--history", default=0.1, show_default=True, help="The share of the rows that is imported.")
@click.option("--decisions", default=500, show_default=True)
def main(sets, data, history, decisions):
    print("| Set | Queue | Desk's order | Arrival as in the file | Ratio | Arrival shuffled | Ratio |")
    print("|---" * 7 + "|")
    for name in sets or SETS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model"
            rows = import_history(list(Feed(data / f"{name}.csv.gz").labelled()), history, path)
            orders = (desk_order, file_order, shuffled_order)
            desk, *others = (settled(Queue(Model.load(path), rows), order, decisions) for order in orders)
        cells = "".join(
            f" {right:,} ({wrong:,}) | {desk[0] / max(right, 1):.2f} |" for right, wrong in others
        )
        print(f"| `{name}` | {len(rows):,} | {desk[0]:,} ({desk[1]:,}) |{cells}", flush=True)


if __name__ == "__main__":
    main()
