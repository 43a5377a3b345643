"""Whether some labelled titles look like others."""

from collections.abc import Sequence

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Integers, Keys, Rows
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.features.extraction import list_features
from stream_topcat.records import Offer


def words_of(trainer: Trainer, rows: Rows) -> tuple[Keys, Integers, Integers]:
    """The different words of these labels, and for each word of each label, once: its place there and in
    `rows`.
    """
    owners, keys, _ = list_features(trainer.extractor, trainer.book.ledger.texts.take(rows), only_words=True)
    vocabulary, words = np.unique(keys, return_inverse=True)
    pairs = np.sort(words * len(rows) + owners)  # `unique` would hash them, which takes ten times as long
    return vocabulary, *np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(rows))


def word_keys(trainer: Trainer, texts: Sequence[str]) -> list[list[int]]:
    owners, keys, _ = list_features(
        trainer.extractor, OfferColumns.of(list(map(Offer, texts))), only_words=True
    )
    return [keys[owners == place].tolist() for place in range(len(texts))]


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
