import pickle

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from w2vbench.starspace import StarSpaceClassifier

LOWER_CASE = np.vectorize(str.lower)


@pytest.mark.parametrize("first", [FunctionTransformer(LOWER_CASE), TfidfVectorizer()])
def test_a_grid_search_over_a_pipeline(topics, first):
    pipeline = make_pipeline(first, StarSpaceClassifier(dim=8))
    search = GridSearchCV(pipeline, {"starspaceclassifier__lr": [0, 0.01]}, error_score="raise")
    search.fit(*topics)
    assert (search.best_params_, search.best_score_) == ({"starspaceclassifier__lr": 0.01}, 1)
    assert pickle.loads(pickle.dumps(search)).predict(["OWL", "Saw"]).tolist() == ["bird", "tool"]


def test_it_feeds_another_classifier(topics):
    pipeline = make_pipeline(StarSpaceClassifier(), LogisticRegression()).fit(*topics)
    assert pipeline.score(*topics) == 1


def test_scores_follow_the_classes(topics):
    texts, labels = topics
    model = StarSpaceClassifier().fit(texts, labels)
    for scores in (model.predict_proba(texts), model.decision_function(texts)):
        assert model.classes_[scores.argmax(axis=1)].tolist() == labels
    np.testing.assert_allclose(model.predict_proba(["owl", "?"]).sum(axis=1), 1)
    is_bird = np.array(labels) == "bird"
    np.testing.assert_array_equal(model.fit(texts, is_bird).decision_function(texts) > 0, is_bird)
    assert not hasattr(StarSpaceClassifier(loss="hinge"), "predict_proba")


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [(["x", "y"], None, "y"), ([0, 1], None, 1), ([1, -1], None, -1), (["x", "y"], "z", "z")],
)
def test_an_unknown_text_gets_the_most_frequent_class_unless_one_is_given(classes, given, expected):
    model = StarSpaceClassifier(unknown_label=given)
    model.fit(["a", "b", "c"] * 20, [*classes, classes[1]] * 20)
    assert sorted(model.predict_proba(["unseen"])[0]) == pytest.approx([1 / 3, 2 / 3])
    assert model.predict(["a", "unseen"]).tolist() == [classes[0], expected]


@parametrize_with_checks([StarSpaceClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_input_of_another_width_or_kind_is_refused(topics):
    matrix = TfidfVectorizer().fit_transform(topics[0])
    model = StarSpaceClassifier().fit(matrix, topics[1])
    np.testing.assert_array_equal(model.predict(matrix.toarray()), topics[1])
    for wrong, cause in [(matrix[:, 1:], "18 features"), (topics[0], "a list of texts")]:
        with pytest.raises(ValueError, match=f"{cause}.*expecting 19 features"):
            model.predict(wrong)
    with pytest.raises(ValueError, match="expecting texts"):
        model.fit(*topics).predict(matrix)


def test_sample_weights_count():
    for weights, expected in (([9, 1], "x"), ([1, 9], "y")):
        model = StarSpaceClassifier().fit(["a"] * 80, ["x", "y"] * 40, weights * 40)
        assert model.predict(["a"]) == [expected]


def test_it_is_checked_when_fitted_and_not_before():
    model = clone(StarSpaceClassifier(dim=-1))
    with pytest.raises(NotFittedError):
        model.predict(["a"])
    with pytest.raises(ValueError, match="dim"):
        model.fit(["a"], ["x"])


@pytest.mark.parametrize(("classes", "given"), [([0, 1], "none"), (["x", "y"], -1)])
def test_an_unknown_label_of_another_type_leaves_the_classes_as_they_are(classes, given):
    model = StarSpaceClassifier(unknown_label=given, epochs=20).fit(["a", "b"] * 20, classes * 20)
    assert model.predict(["a", "unseen"]).tolist() == [classes[0], given]
