"""How good yes-or-no predictions are, for hearts and coughs alike. `stethos.evaluation` adds intervals."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stethos.types import Array


def roc_counts(positive: Array, scores: Array) -> tuple[Array, Array]:
    """The true and the false positives, from none to all, as the threshold falls."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))  # tied scores pass together
    hits = np.append(0, np.cumsum(positive[order])[ends])
    return hits, np.append(0, ends + 1) - hits


def curve_areas(positive: Array, scores: Array) -> tuple[float, float]:
    """The areas under the ROC curve and under the precision-recall steps; NaN where undefined."""
    hits, alarms = roc_counts(positive, scores)
    gains = np.diff(ratio(hits, hits[-1]))
    specificity = ratio(alarms[-1] - alarms, alarms[-1])
    roc = 0.5 * gains * (specificity[1:] + specificity[:-1])
    precision_recall = gains * (hits[1:] / (hits + alarms)[1:])
    # A running sum rounds as the official scorer's does, which shows in the third decimal of a tie.
    return float(roc.cumsum()[-1]), float(precision_recall.cumsum()[-1])


def ratio(part: Array, whole: Any) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(part / whole)


def mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


@dataclass(frozen=True)
class BinaryPredictions:
    """The true label, the predicted label and the probability of yes, for some patients or recordings."""

    truth: Array
    predicted: Array
    probability: Array

    def select(self, rows: Array) -> BinaryPredictions:
        return BinaryPredictions(self.truth[rows], self.predicted[rows], self.probability[rows])

    def without_gaps(self) -> BinaryPredictions:
        """A missing probability becomes the median, which favours neither class."""
        given = np.isfinite(self.probability)
        return replace(
            self, probability=np.where(given, self.probability, np.median(self.probability[given]))
        )

    @property
    def has_both_classes(self) -> bool:
        return bool(self.truth.any() and not self.truth.all())

    def auroc(self) -> float:
        return curve_areas(self.truth, self.probability)[0] if len(self.truth) else math.nan

    def counts(self) -> dict[str, int]:
        """The 2 x 2 table."""
        return {
            "true_positives": int((self.truth & self.predicted).sum()),
            "false_negatives": int((self.truth & ~self.predicted).sum()),
            "false_positives": int((~self.truth & self.predicted).sum()),
            "true_negatives": int((~self.truth & ~self.predicted).sum()),
        }


def weighted_median(values: Array, weights: Array) -> float:
    """Halfway between two values, where exactly half of the weight lies on each side of them."""
    return float(np.quantile(values, (0.5 - 1e-6, 0.5 + 1e-6), weights=weights, method="inverted_cdf").mean())
