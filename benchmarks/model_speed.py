"""`Model.learn`, `predict` and `load` beside fastText, in turn on one core, on titles new to both."""

import gc
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

from benchmarks.peers import fast_text
from benchmarks.sets import ALL, print_summary, with_sets
from benchmarks.stream_rig import CACHE
from benchmarks.stream_speed import read_set
from stream_topcat import Model
from stream_topcat.feeds.reader import Feed
from stream_topcat.local.kernels import compile_kernels

OFFERS = 5_000


def timed(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def learn(file, path):
    """In a process of its own, so that its peak memory is the training rows and the model."""
    offers, categories = [], []
    for row in Feed(file).labelled():
        if row.split != "test":
            offers.append(row.offer)
            categories.append(row.category)
    model = Model()
    seconds, _ = timed(lambda: model.learn(offers, categories))
    model.save(path)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compare(contenders, offers, truth, rounds, batch):
    """Each answer's category is read inside the timing. Returns our speed over each peer's."""
    costs, said, ratios = {name: [] for name in contenders}, {}, {}
    batches = [offers[start : start + batch] for start in range(0, len(offers), batch)]
    for _ in range(rounds):
        for name, predict in contenders.items():
            seconds, said[name] = timed(
                lambda predict=predict: [a[0] for part in batches for a in predict(part)]
            )
            costs[name].append(1e6 * seconds / len(offers))
    for name, found in costs.items():
        right = np.mean([(a or "").replace(" ", "_") == b for a, b in zip(said[name], truth, strict=True)])
        ratio = statistics.median(found) / statistics.median(costs["topcat"])
        print(
            f"  batches of {batch:<5} {name:18} {statistics.median(found):6.1f} µs"
            f" ({min(found):.1f}–{max(found):.1f}) {ratio:5.2f}× ours, {right:.3f} right"
        )
        if name != "topcat":
            ratios[f"{name}, {batch:,} a call"] = ratio
    return ratios


def peer(path):
    model = fast_text.load(path)
    return lambda offers: fast_text.predict(
        model, [fast_text.line(o.title, o.store, o.price) for o in offers]
    )


@click.command(help=__doc__)
@with_sets(*ALL)
@click.option("--rounds", default=5)
@click.option("--epochs", default=1, help="For fastText with softmax, whose training time is linear in them.")
def main(data, names, rounds, epochs):
    compile_kernels()
    ratios = {}
    for name in names:
        file = data / f"{name}.csv.gz"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
                learning, megabytes = pool.submit(learn, file, path).result()
            loading, model = timed(lambda path=path: Model.load(path))
            size = path.stat().st_size / 2**20
        history, unseen = read_set(data, name)
        softmax, seconds = fast_text.train(history, CACHE, epochs)
        epoch = seconds / epochs
        tree, _ = fast_text.train(history, CACHE, 10, loss="hs")
        print(
            f"{name}: learned in {learning:.1f} s, {megabytes:.0f} MB; {size:.0f} MB load in {loading:.2f} s"
        )
        print(f"  fastText: {epoch:.1f} s an epoch, so 10 take {10 * epoch / learning:.1f}× ours")
        categories = {
            row.offer: row.category.replace(" ", "_") for row in Feed(file).labelled() if row.split == "test"
        }
        contenders = {"topcat": model.predict, "fastText softmax": peer(softmax), "fastText hs": peer(tree)}
        offers, ratios[name] = unseen[:OFFERS], {}
        gc.collect()
        gc.freeze()  # or every full collection would walk the sets, whoever's turn it fell in
        for batch in (OFFERS, 1):
            ratios[name] |= compare(
                contenders, offers, [categories[offer] for offer in offers], rounds, batch
            )
    print_summary(ratios)


if __name__ == "__main__":
    main()
