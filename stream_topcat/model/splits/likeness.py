"""Whether some labelled titles look like others."""

from collections.abc import Sequence

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers, Keys, Rows
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.features.tables import WORD
from stream_topcat.records import Offer


def words_of(trainer: Trainer, rows: Rows) -> tuple[Keys, Integers, Integers]:
    """The different words of these labels, and for each word of each label, once: its place there and in
    `rows`.
    """
    owners, keys, tables = trainer.features(trainer.book.ledger.texts.take(rows))
    vocabulary, words = np.unique(keys[tables == WORD], return_inverse=True)
    return vocabulary, *np.divmod(np.unique(words * len(rows) + owners[tables == WORD]), len(rows))


def word_keys(trainer: Trainer, texts: Sequence[str]) -> list[list[int]]:
    owners, keys, tables = trainer.features(OfferColumns.of([Offer(text) for text in texts]))
    return [keys[(owners == place) & (tables == WORD)].tolist() for place in range(len(texts))]


def drawn_from(trainer: Trainer, titles: Rows, others: Rows) -> bool:
    """Their words must be nearly as well known among the others as the others' own, and no common one
    missing.
    """
    _, words, owners = words_of(trainer, np.append(others, titles))
    is_other = owners < len(others)
    there, here = np.bincount(words, is_other), np.bincount(words, ~is_other)
    rates_there, rates_here = there / len(others), here / len(titles)
    common = (here >= p.LEAST_FOUNDERS) & (rates_here >= p.COMMON_WORD)
    if (common & (rates_there < p.MISSING_WORD * rates_here)).any():
        return False
    known = there[words] > is_other  # no title vouches for its own words
    return bool(known[~is_other].sum() * there.sum() > p.ALIKE * known[is_other].sum() * here.sum())
