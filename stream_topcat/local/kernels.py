"""`python -m stream_topcat.local.kernels` fills the cache of compiled kernels, with no broker."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from stream_topcat.clock import now
from stream_topcat.local.synthetic import SyntheticOffers
from stream_topcat.records import Label, Rule


def _use_model() -> None:
    from stream_topcat.categoriser import Model
    from stream_topcat.clock import DAY_MS
    from stream_topcat.columns import OfferColumns

    offers, categories = zip(*SyntheticOffers(8).labelled(1_500), strict=True)
    model = Model(half_life_days=1)
    days = range(100)  # enough for the weights to be rescaled
    model.apply([Label(offers[day], categories[day], "editor-1", time=now() + day * DAY_MS) for day in days])
    model.retract_editor("editor-1")
    model.learn(offers, categories)
    model.add("Unlabelled")
    model.add_rule(Rule(words="word", category="Unlabelled"))
    model.split(categories[0], [categories[0], "Heir"])
    model.learn(offers[:1], ["Heir"])
    model.explain(offers[0])
    model.merge("Heir", categories[0])
    model.stats()
    model.decided(OfferColumns.of(offers[:1]))
    model.categoriser.model.book.store_numbers(np.zeros(1, np.uint64))
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        Model.load(Path(folder, "model")).predict(offers[:1])

    model = Model()
    model.add(categories[0])
    model.predict(offers[:1])  # by its name alone
    model.learn(offers, categories)
    moved = [offer._replace(title=f"{offer.title} new") for offer in offers if "mp4" in offer.title]
    model.apply([Label(offer, "Electronics > Audio > Radios", "editor-1") for offer in moved[:15]])
    model.predict(moved)  # with a word whose meaning has moved


def _use_stream() -> None:
    from stream_topcat.stream.replica.columnar import sources
    from stream_topcat.stream.replica.warmup import warm_up_answers

    warm_up_answers()
    sources.warm_up()


def compile_kernels() -> None:
    """The compiler uses one core, so each set of kernels gets a process."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(_use_model), pool.submit(_use_stream)]:
            job.result()


if __name__ == "__main__":
    compile_kernels()
