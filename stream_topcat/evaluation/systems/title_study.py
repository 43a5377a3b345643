"""The title-only study: two Vowpal Wabbit learners on five feature sets."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import fasttext
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from stream_topcat.evaluation.systems.base import (
    CHUNK,
    Matrix,
    Numbers,
    Peer,
    Progress,
    pairs,
    tracked,
    words,
)
from stream_topcat.evaluation.systems.classic import sum_by_category
from stream_topcat.evaluation.systems.fast_text import train
from stream_topcat.evaluation.systems.wabbit import Wabbit
from stream_topcat.records import Offer

STUDY_CATEGORIES = 319
_ETA = 0.01
"""LDA's prior count of each word in each topic."""


@dataclass
class Unigram(Peer):
    """The title's words."""

    tournament: bool
    rate: float = 4.0
    passes: int = 2

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return not self.tournament

    def _fit(self, offers: Sequence[Offer], labels: Numbers, progress: Progress) -> None:
        self.vectoriser = CountVectorizer(analyzer=self._terms)
        counts = self.vectoriser.fit_transform(offers)
        self._prepare(offers, counts, labels)
        progress(len(offers) // 2)
        self.wabbit = Wabbit(self.tournament, len(self.names), self._features(counts[:1]).shape[1], self.rate)
        chunks = [slice(start, start + CHUNK) for start in range(0, len(offers), CHUNK)] * self.passes
        for chunk in tracked(chunks, progress, len(offers) - len(offers) // 2):
            self.wabbit.learn(self._features(counts[chunk]), labels[chunk].tolist())

    def _predict(self, offers: Sequence[Offer]) -> tuple[Numbers, Matrix | None]:
        return self.wabbit.predict(self._features(self.vectoriser.transform(offers)))

    def _terms(self, offer: Offer) -> list[str]:
        return words(offer.title)

    def _prepare(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> None:
        """Learn whatever `_features` needs."""

    def _features(self, counts: Matrix) -> Matrix:
        return counts


@dataclass
class Bigram(Unigram):
    """Words and word pairs."""

    def _terms(self, offer: Offer) -> list[str]:
        return (title := words(offer.title)) + pairs(title)


@dataclass
class MeanOfWords(Unigram):
    """A title's features are the mean of its known words' vectors."""

    rate: float = 2.0
    passes: int = 1

    def _prepare(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> None:
        self.vectors = self._word_vectors(offers, counts, labels)

    def _features(self, counts: Matrix) -> Matrix:
        return normalize(counts, "l1") @ self.vectors

    @abstractmethod
    def _word_vectors(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> Matrix: ...


@dataclass
class MutualInformation(MeanOfWords):
    """A word is on a category's list if log2(P(word, category) / P(word) P(category)) is above `bits`.

    No word can reach 5 bits among 32 equal categories, so the bar is `bits` at the study's 319 categories
    and moves with the logarithm of their number.
    """

    bits: float = 5.0

    def _word_vectors(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> Matrix:
        cells = sum_by_category(counts, labels, len(self.names)).T.tocoo()
        by_word, by_category = np.bincount(cells.row, cells.data), np.bincount(cells.col, cells.data)
        information = np.log2(cells.data * by_word.sum() / (by_word[cells.row] * by_category[cells.col]))
        cells.data = 1.0 * (information > self.bits * math.log(len(self.names), STUDY_CATEGORIES))
        return cells.tocsr()


@dataclass
class Topics(MeanOfWords):
    """LDA with η = 0.01, and `alpha` as the sum over all topics. A word is divided among its topics."""

    rate: float = 8.0
    alpha: float = 10.0
    topics: int = 300
    epochs: int = 1

    def _word_vectors(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> Matrix:
        lda = LatentDirichletAllocation(
            self.topics,
            doc_topic_prior=min(self.alpha / self.topics, 1.0),  # scikit-learn takes none higher
            topic_word_prior=_ETA,
            learning_method="online",
            learning_decay=0.5,
            learning_offset=1.0,
            batch_size=2_000,
            max_iter=self.epochs,
            random_state=0,
        )
        shares = normalize((lda.fit(counts).components_.T - _ETA).clip(min=0), "l1")
        return sparse.csr_matrix(np.where(shares >= shares.mean(axis=1, keepdims=True), shares, 0))


@dataclass
class Embeddings(MeanOfWords):
    """word2vec on the training titles: skip-gram, hierarchical softmax, window 5.

    The vectors are whitened. A linear learner can express the same with them, and finds it in one pass.
    """

    dimensions: int = 200
    epochs: int = 40

    def _word_vectors(self, offers: Sequence[Offer], counts: Matrix, labels: Numbers) -> Matrix:
        model = train(
            fasttext.train_unsupervised,
            (" ".join(self._terms(offer)) for offer in offers),
            model="skipgram",
            dim=self.dimensions,
            ws=5,
            loss="hs",
            minCount=1,
            maxn=0,  # no subwords
            bucket=0,
            t=1e-3,  # word2vec's thinning of frequent words
            epoch=self.epochs,
        )
        vectors = np.array([model[word] for word in self.vectoriser.get_feature_names_out()])
        whitener = PCA(0.99999, whiten=True, svd_solver="covariance_eigh")  # all but the axes that are empty
        return whitener.fit(normalize(counts[:50_000], "l1") @ vectors).transform(vectors)
