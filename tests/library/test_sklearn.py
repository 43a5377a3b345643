import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from stream_topcat import Model
from stream_topcat.sklearn import TopcatClassifier

CHECKS_WITH_NO_NUMBERS = """estimator_cloneable estimator_repr estimator_tags_renamed valid_tag_types
no_attributes_set_in_init do_not_raise_errors_in_init_or_set_params parameters_default_constructible
get_params_invariance set_params mixin_order""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def frame(labelled):
    return pd.DataFrame([offer._asdict() | {"category": category} for offer, category in labelled[:600]])


@pytest.mark.filterwarnings("ignore:Can't test estimator")
def test_it_passes_the_estimator_checks_that_need_no_numeric_input():
    estimator_checks.check_estimator(TopcatClassifier())
    for name in CHECKS_WITH_NO_NUMBERS:
        getattr(estimator_checks, f"check_{name}")("TopcatClassifier", TopcatClassifier())
    with pytest.raises(NotFittedError):
        TopcatClassifier().predict(["tea"])
    with pytest.raises(ValueError, match="no class for row 1"):
        TopcatClassifier().fit(["tea", "mug"], ["Tea", float("nan")])


def test_its_answers_are_the_model_stages_and_survive_a_copy(frame, offers):
    classifier, model = TopcatClassifier().fit(frame, frame["category"]), Model()
    model.learn(frame, "category")
    asked = [*offers, *frame["title"][:20]]
    chances, guesses = classifier.predict_proba(asked), model.guess(asked)
    assert classifier.predict(asked).tolist() == [answer.path for answer in guesses]
    assert classifier.classes_[chances.argmax(axis=1)].tolist() == [answer.path for answer in guesses]
    assert chances.sum(axis=1) == pytest.approx(1)
    surplus = chances.max(axis=1) - [answer.confidence for answer in guesses]
    assert surplus == pytest.approx(chances.min(axis=1), abs=1e-5)
    assert np.array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(asked), chances)


@pytest.mark.parametrize(
    "labels", [[3, -1, 10], ["A > B", "A>B", ""], ["Tea", "tea", "Tea > Green"], [True, False, True]]
)
def test_any_labels_come_back_as_they_were(labels):
    titles = ["kettle", "toaster", "hose"]
    classifier = TopcatClassifier().fit([*titles, ""], [*labels, labels[0]])
    assert classifier.predict(titles).tolist() == labels
    assert (
        classifier.predict(["", "zzz"]).tolist()
        == classifier.classes_[classifier.predict_proba(["", "zzz"]).argmax(1)].tolist()
    )


def test_partial_fit_adds_classes_and_fit_forgets_them():
    classifier = TopcatClassifier().partial_fit(["kettle"], [5], classes=[5, 9]).partial_fit(["hose"], [1])
    assert classifier.classes_.tolist() == [1, 5, 9]
    assert classifier.predict(["kettle", "hose"]).tolist() == [5, 1]
    assert classifier.fit(["hose"], ["Garden"]).predict_proba(["kettle"]).tolist() == [[1]]


def test_it_works_in_a_pipeline_and_in_parallel(frame):
    chosen = ColumnTransformer([("kept", "passthrough", ["title", "price"])], verbose_feature_names_out=False)
    pipeline = make_pipeline(chosen.set_output(transform="pandas"), TopcatClassifier())
    scores = [cross_val_score(pipeline, frame, frame["category"], cv=2, n_jobs=n).tolist() for n in (1, 2)]
    assert scores[0] == scores[1]
    assert min(scores[0]) > 0.7
