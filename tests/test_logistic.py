"""The logistic regression that calibration and the baselines share."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from stethos.logistic import fit_logistic, sigmoid


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((200, 4)) * (0.1, 1, 3, 30) + 2
    labels = rng.random(200) < sigmoid(features @ (3, -1, 0.5, 0.02))
    penalty, weights = 10.0 ** (seed % 3 - 1), rng.uniform(0, 3, 200) if seed % 2 else None
    reference = LogisticRegression(alpha=penalty, solver="newton-cholesky", tol=1e-10)
    reference.fit(features, labels, weights)
    coefficients, intercept = fit_logistic(features, labels, penalty, weights)
    assert [*coefficients, intercept] == pytest.approx([*reference.coef_[0], *reference.intercept_], abs=1e-6)


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]])
def test_separable_or_constant_labels_and_twin_columns_give_finite_answers(labels):
    features = np.array([[-200, -200], [-1, -1], [1, 1], [300, 300]])
    coefficients, intercept = fit_logistic(features, np.array(labels), penalty=1e-6)
    assert sigmoid(features @ coefficients + intercept) == pytest.approx(labels, abs=0.001)


def test_with_no_features_it_finds_the_prevalence():
    _, intercept = fit_logistic(np.zeros((4, 0)), np.array([1, 0, 0, 0]), penalty=1)
    assert intercept == pytest.approx(np.log(1 / 3))
