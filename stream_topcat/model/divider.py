"""Chooses among the heirs of one family: ridge regression on TF-IDF features, fitted to the heirs' labels."""

from collections.abc import Sequence

import numpy as np

from stream_topcat.columns import OfferColumns
from stream_topcat.jit import kernel
from stream_topcat.model.machine import Array
from stream_topcat.model.memory import Memory
from stream_topcat.model.state import TABLES
from stream_topcat.records import Offer

LATEST = 500
"""Labels read for each heir, and old labels read for their word frequencies."""
P = dict(ridge=0.5, passes=12, sharp=8.0, tw=np.ones(TABLES), name=1, idfp=1.0)


@kernel
def _fit(
    starts: Array, columns: Array, values: Array, order: Array, residuals: Array, weights: Array, ridge: float
) -> None:
    """Dual coordinate descent. `residuals` starts as the targets, and loses ridge × each dual variable."""
    for example in order:
        entries = range(starts[example], starts[example + 1])
        for heir in range(len(weights)):
            error = residuals[example, heir]
            for i in entries:
                error -= weights[heir, columns[i]] * values[i]
            change = error / (1 + ridge)
            residuals[example, heir] -= ridge * change
            for i in entries:
                weights[heir, columns[i]] += change * values[i]


class Divider:
    """Each heir's name counts as one more label. The family's old labels lend only their word frequencies."""

    def __init__(self, memory: Memory, labelled: Sequence[Array], names: Sequence[str], old: Array) -> None:
        self._memory = memory
        rows = np.concatenate([part[-LATEST:] for part in labelled])
        heirs = np.repeat(np.arange(len(names)), [len(part[-LATEST:]) for part in labelled])
        heirs = np.append(heirs, np.arange(len(names)))
        offers, keys, tables = memory.features(memory.ledger.texts.take(rows))
        named = memory.features(OfferColumns.of([Offer(name) for name in names]))
        offers, keys, tables = (
            np.append(offers, named[0] + len(rows)),
            np.append(keys, named[1]),
            np.append(tables, named[2]),
        )
        background = memory.features(memory.ledger.texts.take(old[-LATEST:]))[1]
        self._keys, frequencies = np.unique(np.append(keys, background), return_counts=True)
        documents = len(heirs) + len(old[-LATEST:])
        self._idf = (
            1 + np.log((1 + documents) / (1 + np.minimum(np.append(frequencies, 0), documents)))
        ) ** P["idfp"]
        columns, values = self._vectors(offers, keys, tables)
        self._weights = np.zeros((len(names), len(self._idf)))
        random = np.random.RandomState(0)
        order = np.concatenate([random.permutation(len(heirs)) for _ in range(P["passes"])])
        targets = np.eye(len(names))[heirs] - 1 / len(names)
        _fit(
            np.searchsorted(offers, np.arange(len(heirs) + 1)),
            columns,
            values,
            order,
            targets,
            self._weights,
            P["ridge"],
        )

    def shares(self, offers: OfferColumns) -> Array:
        """For each offer, the heirs' shares of 1."""
        owners, keys, tables = self._memory.features(offers)
        columns, values = self._vectors(owners, keys, tables)
        scores = [
            np.bincount(owners, weights[columns] * values, len(offers.prices)) for weights in self._weights
        ]
        odds = np.exp(P["sharp"] * np.transpose(scores))
        return odds / odds.sum(axis=1, keepdims=True)

    def _vectors(self, offers: Array, keys: Array, tables: Array) -> tuple[Array, Array]:
        """Unit TF-IDF vectors. Unknown features share a last column, whose weight stays 0."""
        columns = np.searchsorted(self._keys, keys)
        columns[self._keys.take(columns, mode="clip") != keys] = len(self._keys)
        values = self._idf[columns] * P["tw"][tables]
        return columns, values / np.sqrt(np.bincount(offers, values**2))[offers]
