import numpy as np
import pandas as pd
import pytest
from sklearn import naive_bayes

from stream_nb import CategoricalNB, ComplementNB


def sparse_counts(chance, rows, words, fractional):
    counts = chance.poisson(0.4, (rows, words)).astype(float)
    return counts * chance.random((rows, words)) if fractional else counts


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize(
    ("alpha", "classes", "fractional"), [(1, 2, False), (0.01, 7, True), (2.5, 40, True)]
)
def test_complement_scores_agree(alpha, classes, fractional, norm):
    chance = np.random.default_rng(classes)
    X, y = sparse_counts(chance, 400, 60, fractional), chance.integers(classes, size=400)
    weights, asked = 3 * chance.random(400), sparse_counts(chance, 30, 60, fractional)
    theirs = naive_bayes.ComplementNB(alpha=alpha, norm=norm).fit(X, y, weights)
    ours = ComplementNB(alpha, norm)
    for row, label, weight in zip(X, y.tolist(), weights, strict=True):
        ours.predict_one(dict(enumerate(row)))  # Derived weights must not go stale.
        ours.learn_one(dict(enumerate(row)), label, weight)
    frame = pd.DataFrame(asked)
    scores = ours.joint_log_likelihood_many(frame)[theirs.classes_]
    np.testing.assert_allclose(scores, theirs.predict_joint_log_proba(asked), rtol=0, atol=1e-6)
    chances = ours.predict_proba_many(frame)[theirs.classes_]
    np.testing.assert_allclose(chances, theirs.predict_proba(asked), rtol=0, atol=1e-6)
    assert ours.predict_many(frame).tolist() == theirs.predict(asked).tolist()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"alpha": 0.05}, {"alpha": 0.05}),
        ({"class_prior": "uniform"}, {"fit_prior": False}),
        ({"class_prior": {0: 7, 1: 2, 2: 1}}, {"class_prior": [0.7, 0.2, 0.1]}),
        ({"categories": dict.fromkeys(range(4), range(9))}, {"min_categories": 9}),
    ],
)
def test_categorical_scores_agree(ours, theirs):
    chance = np.random.default_rng(1)
    X, y = chance.integers([2, 3, 5, 7], size=(300, 4)), chance.choice(3, 300, p=[0.6, 0.3, 0.1])
    weights = 3 * chance.random(300)
    asked = chance.integers(9, size=(40, 4)) if "categories" in ours else X[:40]
    reference = naive_bayes.CategoricalNB(**theirs).fit(X, y, weights)
    model = CategoricalNB(**ours)
    for row, label, weight in zip(X.tolist(), y.tolist(), weights, strict=True):
        model.predict_one(dict(enumerate(row)))
        model.learn_one(dict(enumerate(row)), label, weight)
    scores = model.joint_log_likelihood_many(pd.DataFrame(asked))[reference.classes_]
    np.testing.assert_allclose(scores, reference.predict_joint_log_proba(asked), rtol=0, atol=1e-6)
    assert [model.p_class(c) for c in range(3)] == pytest.approx(np.exp(reference.class_log_prior_))
    expected = np.exp(reference.feature_log_prob_[2][1, 4])
    assert model.p_feature_given_class(2, 4, 1) == pytest.approx(expected)
