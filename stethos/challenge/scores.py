"""The Challenge's scores. Classes are numbered in the order of Murmur and Outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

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
    return _ratio(counts.diagonal(), counts.sum(axis=1))


def f_measures(counts: Array) -> Array:
    return _ratio(2 * counts.diagonal(), counts.sum(axis=0) + counts.sum(axis=1))


def curve_areas(positive: Array, scores: Array) -> tuple[float, float]:
    """The areas under the ROC curve and under the precision-recall steps; NaN where undefined."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))  # tied scores pass together
    hits = np.append(0, np.cumsum(positive[order])[ends])
    alarms = np.append(0, ends + 1) - hits
    gains = np.diff(_ratio(hits, hits[-1]))
    specificity = _ratio(alarms[-1] - alarms, alarms[-1])
    roc = 0.5 * gains * (specificity[1:] + specificity[:-1])
    precision_recall = gains * (hits[1:] / (ends + 1))
    # A running sum rounds as the official scorer's does, which shows in the third decimal of a tie.
    return float(roc.cumsum()[-1]), float(precision_recall.cumsum()[-1])


def _ratio(part: Array, whole: Any) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(part / whole)
