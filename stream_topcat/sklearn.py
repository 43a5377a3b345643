"""The model as a scikit-learn classifier. Only this module needs scikit-learn."""

import contextlib
import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from stream_topcat.categoriser import Model
from stream_topcat.categoriser.sheet import SUGGESTIONS
from stream_topcat.errors import Refused
from stream_topcat.frames.inputs import Offers, offers_of
from stream_topcat.frames.values import is_missing

_NOISE = 1e-12


class TopcatClassifier(ClassifierMixin, BaseEstimator):
    """`X` is whatever `Model.predict` takes. Answers are the model stage's, even for a title it has learned.

    The fitted `Model` is `model_`.

    >>> classifier = TopcatClassifier().fit(["Green tea", "Claw hammer"], ["Tea", "Tools"])
    >>> classifier.predict(["Black tea"]).tolist()
    ['Tea']
    """

    classes_: NDArray[Any]

    def __init__(self, target_precision: float = 0.95, half_life_days: float = 730.0) -> None:
        self.target_precision = target_precision
        self.half_life_days = half_life_days

    def fit(self, X: Offers, y: Any) -> Self:
        self.__dict__.pop("model_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Offers, y: Any, classes: Any = None) -> Self:
        """New classes may come in any call. A row with no title teaches nothing."""
        offers, y = offers_of(X), _classes_of(y)
        check_consistent_length(offers, y)
        if not offers:
            raise Refused("there is no offer to learn")
        check_classification_targets(y)
        known = [self.classes_] if hasattr(self, "model_") else []
        self.classes_ = unique_labels(y, *known, *([] if classes is None else [classes]))
        if not known:
            self.model_ = Model(self.target_precision, self.half_life_days)
            self._categories: dict[Any, str] = {}
        for label in self.classes_.tolist():
            if label not in self._categories:
                self._categories[label] = self._new_category(label)
        titled = [pair for pair in zip(offers, y.tolist(), strict=True) if pair[0].title.strip()]
        self.model_.learn([offer for offer, _ in titled], [self._categories[label] for _, label in titled])
        return self

    def predict(self, X: Offers) -> NDArray[Any]:
        places, _ = self._suggestions(X)
        return self.classes_[np.maximum(places[:, 0], 0)]

    def predict_proba(self, X: Offers) -> NDArray[np.float64]:
        """What the model's five suggestions leave over is shared equally by all classes."""
        places, chances = self._suggestions(X)
        found = np.zeros((len(places), len(self.classes_) + 1))  # the last column takes the padding
        np.put_along_axis(found, places, chances, axis=1)
        found = found[:, :-1]
        found += np.maximum(1 - found.sum(axis=1, keepdims=True), 0) / len(self.classes_)
        return found / found.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.two_d_array, inputs.string, inputs.dict, inputs.allow_nan = False, True, True, True
        return tags

    def _new_category(self, label: Any) -> str:
        """Its id. A class's name is knowledge, where it can be a path that no other class has."""
        taxonomy = self.model_.taxonomy
        if isinstance(label, str) and not taxonomy.find(label):
            with contextlib.suppress(Refused):
                self.model_.add(label)
                return taxonomy.live(label).id
        numbers = itertools.count(len(self._categories))
        while taxonomy.find(name := f"#{next(numbers)}"):
            pass
        self.model_.add(name)
        return name

    def _suggestions(self, X: Offers) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Their places in `classes_`, padded with -1, and their probabilities. Ties go to the first class."""
        check_is_fitted(self, "model_")
        place_of = {self._categories[label]: place for place, label in enumerate(self.classes_.tolist())}
        answers = self.model_.guess(X)
        places, chances = np.full((len(answers), SUGGESTIONS), -1), np.zeros((len(answers), SUGGESTIONS))
        for row, answer in enumerate(answers):
            suggested = [(answer.category, answer.path, answer.confidence), *answer.alternatives]
            for rank, (category, _, chance) in enumerate(suggested):
                if chance > _NOISE:
                    places[row, rank], chances[row, rank] = place_of.get(category or "", -1), chance
        order = np.lexsort((places, -chances))
        return np.take_along_axis(places, order, 1), np.take_along_axis(chances, order, 1)


def _classes_of(y: Any) -> NDArray[Any]:
    column = column_or_1d(y, warn=True)
    given = np.asarray(y, object).ravel()  # in a list of text, NumPy makes NaN the class "nan"
    if True in (missing := list(map(is_missing, given))):
        raise ValueError(f"y has no class for row {missing.index(True)}; leave out the rows that have none")
    return column
