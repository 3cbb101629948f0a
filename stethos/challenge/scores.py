"""The Challenge's scores. Classes are numbered in the order of Murmur and Outcome."""

from typing import Any

import numpy as np

from stethos.metrics import ratio
from stethos.types import Array

MURMUR_WEIGHTS = (5, 3, 1)
OUTCOME_WEIGHTS = (5, 1)


def confusion(truth: Array, answers: Array, classes: int) -> Array:
    """Counts of patients, by true class and then by answer."""
    return np.bincount(truth * classes + answers, minlength=classes**2).reshape(classes, classes)


def weighted_accuracy(truth: Array, answers: Array, weights: tuple[int, ...]) -> float:
    weight = np.asarray(weights)[truth]
    return float(weight[truth == answers].sum() / weight.sum())


def cost(patients: Any, referred: Any, treated: Any, missed: Any) -> Any:
    """The mean cost of a screening, from its counts: numbers, arrays or tensors alike."""
    share = referred / patients
    experts = (25 + 397 * share - 1718 * share**2 + 11296 * share**4) * patients
    return (10 * patients + experts + 10_000 * treated + 50_000 * missed) / patients


def mean_cost(abnormal: Array, referred: Array) -> float:
    """The cost of these referrals. Given probabilities for `abnormal`, it is the expected cost."""
    treated = (abnormal * referred).sum()
    return float(cost(len(referred), referred.sum(), treated, abnormal.sum() - treated))


def recalls(counts: Array) -> Array:
    return ratio(counts.diagonal(), counts.sum(axis=1))


def f_measures(counts: Array) -> Array:
    return ratio(2 * counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1))
