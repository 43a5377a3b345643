"""The TopCat paper's baselines and a linear SVM, on scikit-learn."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from stream_topcat.evaluation.systems.base import (
    Matrix,
    Numbers,
    Peer,
    Progress,
    highest,
    pairs,
    tokens,
    tokens_and_pairs,
    tracked,
    widest_lead,
    words,
)
from stream_topcat.records import Offer
from stream_topcat.taxonomy import leaf_name


def sum_by_category(rows: Matrix, labels: Numbers, categories: int) -> Matrix:
    members = (np.ones(len(labels)), (labels, np.arange(len(labels))))
    return sparse.csr_matrix(members, shape=(categories, len(labels))) @ rows


@dataclass
class Svm(Peer):
    """One-against-all on TF-IDF of words, word pairs and character 3- to 5-grams."""

    c: float = 0.5

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = make_union(
            TfidfVectorizer(analyzer=tokens_and_pairs, sublinear_tf=True),
            TfidfVectorizer(
                analyzer="char_wb",
                ngram_range=(3, 5),
                preprocessor=lambda offer: " ".join(words(offer.title)),
                sublinear_tf=True,
            ),
        )
        rows = self.vectoriser.fit_transform(offers)
        # One category at a time, so that the bar moves and the weights stay sparse.
        machines = [
            LinearSVC(C=self.c, dual=True, tol=0.1, random_state=0).fit(rows, labels == number).sparsify()
            for number in tracked(range(len(self.names)), progress, len(offers))
        ]
        self.weights = sparse.vstack([machine.coef_ for machine in machines]).T.tocsr()
        self.intercepts = np.concatenate([machine.intercept_ for machine in machines])

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        return widest_lead((self.vectoriser.transform(offers) @ self.weights).toarray() + self.intercepts)


@dataclass
class NaiveBayes(Peer):
    """Multinomial naive Bayes, with every offer scaled to the mean length."""

    smoothing: float = 0.1
    gives_probabilities = True

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = CountVectorizer(analyzer=tokens)
        counts = self.vectoriser.fit_transform(tracked(offers, progress, len(offers)))
        self.length = counts.sum() / len(offers)
        # A row for each category gives the same counts, without scikit-learn's offers-by-categories array.
        totals = sum_by_category(self._scaled(counts), labels, len(self.names))
        self.bayes = MultinomialNB(alpha=self.smoothing, class_prior=np.bincount(labels) / len(labels))
        self.bayes.fit(totals, np.arange(len(self.names)))

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        return highest(self.bayes.predict_proba(self._scaled(self.vectoriser.transform(offers))))

    def _scaled(self, counts: Matrix) -> Matrix:
        return normalize(counts, "l1") * self.length


@dataclass
class Neighbours(Peer):
    """The majority of the `k` nearest by TF-IDF cosine. Similarity breaks ties."""

    k: int = 4

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = TfidfVectorizer(analyzer=tokens, dtype=np.float32)
        rows = self.vectoriser.fit_transform(tracked(offers, progress, len(offers)))
        self.index = NearestNeighbors(n_neighbors=min(self.k, len(offers)), metric="cosine").fit(rows)
        self.labels = labels

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        distances, nearest = self.index.kneighbors(self.vectoriser.transform(offers))
        votes = np.zeros((len(offers), len(self.names)))
        weights = (distances < 1) * (1 + (1 - distances) / (self.k + 1))
        np.add.at(votes, (np.arange(len(offers))[:, None], self.labels[nearest]), weights)
        return highest(votes)


@dataclass
class ClassFeatureCentroid(Peer):
    """A term weighs b^(share of the category's offers with it) × ln(categories / categories with it).

    The offer's vector is normalised and the centroid is not: the denormalised cosine.
    """

    b: float = 2.0

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = TfidfVectorizer(analyzer=tokens)
        present = self.vectoriser.fit_transform(tracked(offers, progress, len(offers))).sign()
        cells = sum_by_category(present, labels, len(self.names)).tocoo()
        inner = self.b ** (cells.data / np.bincount(labels)[cells.row])
        cells.data = inner * np.log(len(self.names) / np.bincount(cells.col)[cells.col])
        self.centroids = cells.T.tocsr()

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        return widest_lead((self.vectoriser.transform(offers) @ self.centroids).toarray())


@dataclass
class AutoCat(Peer):
    """A weighted sum of four cosines: to the words and to the word pairs of a category's titles and name.

    The weights are the best of a grid on training offers that the vectors leave out meanwhile.
    """

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = TfidfVectorizer(analyzer=lambda text: (found := words(text)) + pairs(found))
        names = [leaf_name(name) for name in self.names]
        rows = self.vectoriser.fit_transform(names + [offer.title for offer in offers])
        named, titles = rows[: len(names)], rows[len(names) :]
        self.is_pair = np.array(["_" in term for term in self.vectoriser.get_feature_names_out()])
        held = min(2_000, len(offers) // 5 + 1)
        self._profile(named, titles[held:], labels[held:])
        cosines = self._cosines(titles[:held])
        grid = np.array(list(itertools.product([1], *[(0, 0.1, 0.25, 0.5, 1, 2)] * 3)), np.float32)
        self.weights = max(
            tracked(list(grid), progress, len(offers)),
            key=lambda weights: ((cosines @ weights).argmax(axis=1) == labels[:held]).sum(),
        )
        self._profile(named, titles, labels)

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix]:
        titles = self.vectoriser.transform([offer.title for offer in offers])
        return widest_lead(self._cosines(titles) @ self.weights)

    def _words_and_pairs(self, rows: Matrix) -> list[Matrix]:
        return [normalize(rows.multiply(kept).tocsr()) for kept in (~self.is_pair, self.is_pair)]

    def _profile(self, named: Matrix, titles: Matrix, labels: Numbers) -> None:
        described = sum_by_category(titles, labels, len(self.names)).sqrt()  # common words must not drown it
        self.profiles = self._words_and_pairs(described) + self._words_and_pairs(named)

    def _cosines(self, titles: Matrix) -> Matrix:
        parts = zip(self._words_and_pairs(titles) * 2, self.profiles, strict=True)
        return np.stack([(part @ profile.T).toarray() for part, profile in parts], axis=2, dtype=np.float32)
