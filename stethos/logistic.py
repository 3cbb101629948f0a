"""Logistic regression with an L2 penalty, in NumPy, so that the plain install can fit one."""

import numpy as np

from stethos.types import Array

MOST_STEPS = 100
TOLERANCE = 1e-9


def sigmoid(logits: Array | float) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def fit_logistic(
    features: Array, labels: Array, penalty: float, weights: Array | None = None
) -> tuple[Array, float]:
    """The coefficients and the intercept that minimise the summed log loss + penalty * |coefficients|² / 2.

    This is scikit-learn's `LogisticRegression(alpha=penalty)`. Labels may also lie between 0 and 1.
    """
    design = np.column_stack([features, np.ones(len(labels))])
    weights = np.ones(len(labels)) if weights is None else weights
    penalties = np.append(np.full(features.shape[1], penalty), 0.0)  # the intercept is free

    def loss(parameters: Array) -> float:
        logits = design @ parameters
        return float(weights @ (np.logaddexp(0, logits) - labels * logits) + penalties @ parameters**2 / 2)

    parameters = np.zeros(design.shape[1])
    for _ in range(MOST_STEPS):  # of Newton's method
        probabilities = sigmoid(design @ parameters)
        gradient = design.T @ (weights * (probabilities - labels)) + penalties * parameters
        hessian = (design.T * (weights * probabilities * (1 - probabilities))) @ design + np.diag(penalties)
        step = np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        close = gradient @ step < TOLERANCE
        while not close and loss(parameters - step) > loss(parameters):  # a whole step can overshoot
            step /= 2
        parameters -= step
        if close:
            break
    return parameters[:-1], float(parameters[-1])
