"""The metrics of yes-or-no predictions, each with the interval that suits it."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stethos.evaluation.intervals import Bootstrap, Estimate, score_interval
from stethos.metrics import BinaryPredictions, mean, ratio
from stethos.types import Array

BIN_EDGES = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 1)
LEAST_PROBABILITY = 0.01  # in the log loss: what cannot be judged has a probability of 0 by convention


def main_metrics(predictions: BinaryPredictions, bootstrap: Bootstrap) -> dict[str, Estimate]:
    return {
        "sensitivity": proportion(predictions.predicted, predictions.truth, bootstrap),
        "specificity": proportion(~predictions.predicted, ~predictions.truth, bootstrap),
        "auroc": auroc(predictions, bootstrap),
    }


def further_metrics(predictions: BinaryPredictions, bootstrap: Bootstrap) -> dict[str, Estimate]:
    truth, predicted, probability = predictions.truth, predictions.predicted, predictions.probability
    log_losses = -np.log(np.where(truth, probability, 1 - probability).clip(LEAST_PROBABILITY))
    return {
        "positive_predictive_value": proportion(truth, predicted, bootstrap),
        "negative_predictive_value": proportion(~truth, ~predicted, bootstrap),
        "accuracy": proportion(truth == predicted, np.ones(len(truth)), bootstrap),
        "share_predicted_positive": proportion(predicted, np.ones(len(truth)), bootstrap),
        "brier_score": mean_loss((probability - truth) ** 2, 1, bootstrap),
        "log_loss": mean_loss(log_losses, -math.log(LEAST_PROBABILITY), bootstrap),
        "calibration_error": calibration_error(predictions, bootstrap),
    }


def proportion(hits: Array, among: Array, bootstrap: Bootstrap) -> Estimate:
    """Wilson's interval. Where people have several rows, the resamples tell how much those add."""
    return _wilson(bootstrap.means(hits, among), among, bootstrap, most_scale=1)


def _wilson(values: Array, among: Array, bootstrap: Bootstrap, most_scale: float) -> Estimate:
    people, rows = bootstrap.sizes(among)
    return score_interval(
        values, lambda share: share * (1 - share) / people, (people / rows, most_scale), step=1 / (people + 2)
    )


def mean_loss(losses: Array, largest: float, bootstrap: Bootstrap) -> Estimate:
    """A few large losses make most of the mean, so the interval has to reach further up than down."""
    values = bootstrap.means(losses)
    scaled = score_interval(values / largest, lambda share: share * (1 - share) / len(losses), (0, math.inf))
    return Estimate(values, scaled.low * largest, scaled.high * largest)


def auroc(predictions: BinaryPredictions, bootstrap: Bootstrap) -> Estimate:
    """Newcombe's score interval (2006, method 5), widened where the resamples vary more than it assumes."""
    truth, probability = predictions.truth, predictions.probability
    ranked, at_or_below = _ranked(probability[~truth], bootstrap.weights[~truth])
    below, up_to = (np.searchsorted(ranked, probability[truth], side) for side in ("left", "right"))
    weights = bootstrap.weights[truth]
    wins = np.einsum("ij,ij->j", weights, at_or_below[below] + at_or_below[up_to]) / 2  # a tie is half a win
    values = ratio(wins, weights.sum(axis=0) * at_or_below[-1])

    (positives, positive_rows), (negatives, negative_rows) = bootstrap.sizes(truth), bootstrap.sizes(~truth)

    def variance(area: float) -> float:
        pairing = ((positives + negatives) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return area * (1 - area) * (1 + pairing) / (positives * negatives)

    least_scale = max(positives / positive_rows, negatives / negative_rows)
    return score_interval(values, variance, (least_scale, math.inf), 0.25 / (min(positives, negatives) + 2))


def _ranked(scores: Array, weights: Array) -> tuple[Array, Array]:
    """The scores in rising order, and for each resample the weight of the lowest 0, 1, 2... of them."""
    order = np.argsort(scores)
    totals = np.zeros((len(scores) + 1, weights.shape[1]))
    np.cumsum(weights[order], axis=0, out=totals[1:])
    return scores[order], totals


@dataclass(frozen=True)
class OperatingPoint:
    """The best threshold that reaches a wanted specificity or sensitivity."""

    fixed: str  # "specificity" or "sensitivity"
    wanted: float
    reached: float
    threshold: float  # a probability from which the answer is yes; infinite if it never is
    other: Estimate  # the sensitivity at that specificity, or the reverse


def operating_point(
    predictions: BinaryPredictions, bootstrap: Bootstrap, fixed: str, wanted: float
) -> OperatingPoint:
    """Each resample chooses a threshold of its own, so the interval holds the doubt about that too."""
    truth, probability = predictions.truth, predictions.probability
    # With the classes swapped and the scores turned round, a sensitivity is a specificity.
    held, scores = (~truth, probability) if fixed == "specificity" else (truth, -probability)
    ranked, totals = _ranked(scores[held], bootstrap.weights[held])
    cuts = ranked[(totals[1:] >= wanted * totals[-1] - 1e-9).argmax(axis=0)]
    weights, passed = bootstrap.weights[~held], scores[~held, None] > cuts
    values = ratio((weights * passed).sum(axis=0), np.where(totals[-1], weights.sum(axis=0), math.nan))
    if fixed == "specificity":
        threshold = probability[probability > cuts[0]].min(initial=math.inf)
    else:
        threshold = -cuts[0]
    other = _wilson(values, ~held, bootstrap, most_scale=math.inf)
    people, _ = bootstrap.sizes(held)
    if (1 - wanted) * people < 2 - 1e-9:  # resamples cannot see past the most extreme person
        other = Estimate(values, math.nan, math.nan)
    return OperatingPoint(fixed, wanted, mean(scores[held] <= cuts[0]), float(threshold), other)


def calibration_error(predictions: BinaryPredictions, bootstrap: Bootstrap) -> Estimate:
    """The mean distance between probability and true share, over the bins.

    Noise only ever adds to such a distance, so the resamples' own percentiles lie too high. But the estimate
    is off by no more than the bins' errors together, and the resamples tell how large those get.
    """
    errors = _in_bins(predictions) * (predictions.probability - predictions.truth)  # (bins, rows)
    gaps = ratio(errors @ bootstrap.weights, bootstrap.weights.sum(axis=0))
    margin = np.nanpercentile(np.abs(gaps - gaps[:, :1]).sum(axis=0), 95)
    margin += 1 / bootstrap.sizes(np.ones(errors.shape[1]))[0]  # for a rare miss that the sample lacks
    values = np.abs(gaps).sum(axis=0)
    return Estimate(values, float(max(values[0] - margin, 0)), float(min(values[0] + margin, 1)))


@dataclass(frozen=True)
class CalibrationBin:
    low: float
    high: float
    count: int
    mean_probability: float
    true_share: float


def calibration_bins(predictions: BinaryPredictions) -> list[CalibrationBin]:
    return [
        CalibrationBin(
            low, high, int(rows.sum()), mean(predictions.probability[rows]), mean(predictions.truth[rows])
        )
        for (low, high), rows in zip(pairwise(BIN_EDGES), _in_bins(predictions), strict=True)
    ]


def _in_bins(predictions: BinaryPredictions) -> Array:
    """(bins, rows): whether a row's probability falls in a bin."""
    return np.equal.outer(range(len(BIN_EDGES) - 1), np.digitize(predictions.probability, BIN_EDGES[1:-1]))
