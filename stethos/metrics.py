"""How good a yes-or-no answer is, with intervals from resampling people. For hearts and coughs alike."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stethos.types import Array

RESAMPLES = 1000
BIN_EDGES = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 1)
LEAST_PROBABILITY = 0.01  # in the log loss: what cannot be judged has a probability of 0 by convention


def curve_areas(positive: Array, scores: Array) -> tuple[float, float]:
    """The areas under the ROC curve and under the precision-recall steps; NaN where undefined."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))  # tied scores pass together
    hits = np.append(0, np.cumsum(positive[order])[ends])
    alarms = np.append(0, ends + 1) - hits
    gains = np.diff(ratio(hits, hits[-1]))
    specificity = ratio(alarms[-1] - alarms, alarms[-1])
    roc = 0.5 * gains * (specificity[1:] + specificity[:-1])
    precision_recall = gains * (hits[1:] / (ends + 1))
    # A running sum rounds as the official scorer's does, which shows in the third decimal of a tie.
    return float(roc.cumsum()[-1]), float(precision_recall.cumsum()[-1])


def ratio(part: Array, whole: Any) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(part / whole)


def mean(values: Array) -> float:
    return float(values.mean()) if len(values) else math.nan


@dataclass(frozen=True)
class BinaryPredictions:
    """The truth, the answer and its probability, for each of some patients."""

    truth: Array
    predicted: Array
    probability: Array

    def select(self, rows: Array) -> "BinaryPredictions":
        return BinaryPredictions(self.truth[rows], self.predicted[rows], self.probability[rows])

    def auroc(self) -> float:
        return curve_areas(self.truth, self.probability)[0] if len(self.truth) else math.nan

    def metrics(self) -> dict[str, float]:
        truth, predicted, probability = self.truth, self.predicted, self.probability
        return {
            "AUROC": self.auroc(),
            "Sensitivity": mean(predicted[truth]),
            "Specificity": mean(~predicted[~truth]),
            "Positive predictive value": mean(truth[predicted]),
            "Negative predictive value": mean(~truth[~predicted]),
            "Share answered yes": mean(predicted),
            "Brier score": mean((probability - truth) ** 2),
            "Log loss": mean(-np.log(np.where(truth, probability, 1 - probability).clip(LEAST_PROBABILITY))),
            "Calibration error": mean(np.abs(self._bin_means(probability - truth))[self._bins()]),
        }

    def calibration(self) -> tuple[Array, Array, Array]:
        """For each bin of probability: how many fall in it, their mean probability and their true share."""
        counts = np.bincount(self._bins(), minlength=len(BIN_EDGES) - 1)
        return counts, self._bin_means(self.probability), self._bin_means(self.truth)

    def _bins(self) -> Array:
        return np.digitize(self.probability, BIN_EDGES[1:-1])

    def _bin_means(self, values: Array) -> Array:
        bins, size = self._bins(), len(BIN_EDGES) - 1
        return np.asarray(np.bincount(bins, values, size) / np.bincount(bins, minlength=size).clip(1))


@dataclass(frozen=True)
class Estimate:
    """A metric on the patients as they are, and on each resampling of them."""

    value: float
    draws: Array
    signed: bool = False

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Paired, since `estimate` always draws the same samples from the same people."""
        return Estimate(self.value - other.value, self.draws - other.draws, signed=True)

    @property
    def interval(self) -> tuple[float, float]:
        """The middle 95% of the draws in which the metric is defined."""
        defined = self.draws[np.isfinite(self.draws)]
        low, high = np.percentile(defined, (2.5, 97.5)) if len(defined) else (math.nan, math.nan)
        return float(low), float(high)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "-"
        places = 0 if max(map(abs, self.interval)) > 20 else 3  # only a cost is that large
        style = f"{'+' if self.signed else ''},.{places}f"
        return "{} ({} to {})".format(*(format(value, style) for value in (self.value, *self.interval)))


def estimate(metric: Callable[[Array], Mapping[str, float]], people: Array) -> dict[str, Estimate]:
    """Each metric of some rows, with the bootstrap's draws. `people` numbers the person in each row."""
    values = metric(np.arange(len(people)))
    draws = np.array([list(metric(rows).values()) for rows in _resamples(people)])
    return {
        name: Estimate(value, column) for (name, value), column in zip(values.items(), draws.T, strict=True)
    }


def _resamples(people: Array) -> Iterator[Array]:
    """A person is drawn with all their rows."""
    everyone, person = np.unique(people, return_inverse=True)
    rng, count = np.random.default_rng(0), len(everyone)
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(max(count, 1), size=count), minlength=count)
        yield np.repeat(np.arange(len(people)), times[person])
