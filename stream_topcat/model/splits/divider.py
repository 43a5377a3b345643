"""Chooses among the heirs of one family, from as few as ten labels each.

It is kernel ridge regression on unit TF-IDF vectors x. The family's old titles O have no heir's label, but
they show which words go together, so two titles are also alike if they resemble the same old titles:

    similarity(a, b) = a · b + s × centred(O a) · centred(O b)

That is linear in a title, so the fit ends as one weight for each feature and heir.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel
from stream_topcat.model import parameters as p
from stream_topcat.model.arithmetic import Bytes, Floats, Integers, Keys, Rows
from stream_topcat.model.counts.trainer import Trainer
from stream_topcat.model.features.extraction import FeatureList
from stream_topcat.model.features.tables import TABLES
from stream_topcat.records import Offer

_EMPHASIS = np.array([p.DIVIDER_EMPHASIS.get(table, 1) for table in range(TABLES)])


@kernel
def _multiply(rows: Integers, columns: Integers, values: Floats, dense: Floats, product: Floats) -> None:
    for i in range(len(values)):
        for j in range(dense.shape[1]):
            product[rows[i], j] += values[i] * dense[columns[i], j]


class _Sparse(NamedTuple):
    rows: Integers
    columns: Integers
    values: Floats
    shape: tuple[int, int]

    def times(self, dense: Floats) -> Floats:
        product = np.zeros((self.shape[0], dense.shape[1]))
        _multiply(self.rows, self.columns, self.values, dense, product)
        return product

    def transposed(self) -> _Sparse:
        return _Sparse(self.columns, self.rows, self.values, (self.shape[1], self.shape[0]))


def _solve(matrix: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """Conjugate gradients, for all columns at once."""
    solution, residual, direction = np.zeros_like(targets), targets, targets
    for _ in range(p.DIVIDER_ITERATIONS):
        image, size = matrix(direction), (residual**2).sum()
        if size < 1e-8:
            break
        length = size / (direction * image).sum()
        solution, residual = solution + length * direction, residual - length * image
        direction = residual + (residual**2).sum() / size * direction
    return solution


class Divider:
    """`labelled` holds each heir's ledger rows, and `old` the family's. An heir's name is one more label."""

    def __init__(self, trainer: Trainer, labelled: Sequence[Rows], names: Sequence[str], old: Rows) -> None:
        self._trainer = trainer
        labelled, old = [rows[-p.DIVIDER_LABELS :] for rows in labelled], old[-p.DIVIDER_LABELS :]
        self.sizes = np.array([len(rows) for rows in labelled])
        named = trainer.features(OfferColumns.of([Offer(name) for name in names]))
        given = trainer.features(trainer.book.ledger.texts.take(np.concatenate(labelled)))
        given = given._replace(offers=given.offers + len(names))
        taught = FeatureList(*map(np.append, named, given, strict=True))
        untaught = trainer.features(trainer.book.ledger.texts.take(old))
        heirs = np.vstack([np.eye(len(names)), np.eye(len(names)).repeat(self.sizes, axis=0)])
        self._keys, counts = np.unique(np.append(taught[1], untaught[1]), return_counts=True)
        titles = len(heirs) + len(old)
        self._scales = (
            1 + np.log((titles + 1) / (1 + np.append(counts, 0).clip(max=titles)))
        ) ** p.DIVIDER_IDF_POWER
        self._scales *= 1 + p.CONTRAST_WEIGHT * _contrast(self._vectors(len(heirs), *taught), heirs) ** 2
        targets = heirs - 1 / len(names)
        targets[: len(names)] *= p.NAME_WEIGHT
        family = self._vectors(len(old), *untaught)
        self._weights = p.DIVIDER_SHARPNESS * _fit(self._vectors(len(heirs), *taught), family, targets)
        self._bias = _size_correction(family.times(self._weights), self.sizes + 1.0)

    def shares(self, offers: OfferColumns) -> Floats:
        """For each offer, the heirs' shares of 1."""
        vectors = self._vectors(len(offers.prices), *self._trainer.features(offers))
        return _softmax(vectors.times(self._weights) + self._bias)

    def _vectors(self, n: int, owners: Integers, keys: Keys, tables: Bytes) -> _Sparse:
        """Unknown features share a last column, whose weight stays 0."""
        columns = np.searchsorted(self._keys, keys)
        columns[self._keys.take(columns, mode="clip") != keys] = len(self._keys)
        values = self._scales[columns] * _EMPHASIS[tables]
        return _Sparse(
            owners, columns, values / np.sqrt(np.bincount(owners, values**2))[owners], (n, len(self._scales))
        )


def _contrast(taught: _Sparse, heirs: Floats) -> Floats:
    """For each feature, how far apart the heirs' rates of using it are. Often one word decides a split."""
    presence = taught._replace(values=np.ones(len(taught.values)))
    return np.ptp(presence.transposed().times(heirs / (heirs.sum(axis=0) + 2)).clip(max=1), axis=1)


def _fit(taught: _Sparse, old: _Sparse, targets: Floats) -> Floats:
    def likeness(weights: Floats) -> Floats:
        found = old.times(weights)
        return found - found.sum(axis=0) / max(len(found), 1)

    probes = np.zeros((len(targets), min(len(targets), 16)))
    probes[np.linspace(0, len(targets) - 1, probes.shape[1]).astype(int), np.arange(probes.shape[1])] = 1
    scale = p.OLD_TITLES_WEIGHT / max(
        (likeness(taught.transposed().times(probes)) ** 2).sum(axis=0).mean(), 0.5
    )

    def weights_of(dual: Floats) -> Floats:
        direct = taught.transposed().times(dual)
        return direct + scale * old.transposed().times(likeness(direct))

    return weights_of(_solve(lambda dual: taught.times(weights_of(dual)) + p.DIVIDER_RIDGE * dual, targets))


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _size_correction(old_logits: Floats, labels: Floats) -> Floats:
    """Editors label each heir about equally, whatever its size. Two steps of EM on the old titles
    find the sizes, with the labels' own shares as a prior that is strong while they are very few.
    """
    bias, prior = np.zeros(len(labels)), 20 + 5_000 / np.median(labels) ** 2
    for _ in range(2):
        sizes = _softmax(old_logits + bias).sum(axis=0) + prior * labels / labels.sum()
        bias = np.log(sizes / sizes.sum() * labels.sum() / labels)
        bias[labels == 1] = p.UNLABELLED_BIAS if labels.max() > 10 else 0
    return bias
