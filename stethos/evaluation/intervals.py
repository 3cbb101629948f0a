"""95% intervals. They count people, not rows: one person's visits and recordings are not independent."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stethos.metrics import ratio
from stethos.types import Array

RESAMPLES = 1000
Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of people, as weights, so that one product of matrices gives a metric on all of them."""

    people: Array  # (rows,): the number of each row's person
    weights: Array  # (rows, 1 + RESAMPLES): how often a row is drawn. Column 0 is the data itself, all ones

    @classmethod
    def of(cls, people: Array) -> Bootstrap:
        everyone, person = np.unique(people, return_inverse=True)
        rng, count = np.random.default_rng(0), len(everyone)
        draws = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)]
        return cls(person, np.column_stack([np.ones(count), *draws])[person])

    def select(self, rows: Array) -> Bootstrap:
        return Bootstrap(self.people[rows], self.weights[rows])

    def means(self, values: Array, among: Array | None = None) -> Array:
        """The mean in the data and in each resample. `among` picks or weighs the rows."""
        among = np.ones(len(values)) if among is None else among
        return ratio((values * among) @ self.weights, among @ self.weights)

    def sizes(self, among: Array) -> tuple[float, float]:
        """The effective sample size if each person's rows are copies, and if they are independent."""
        return _kish_size(np.bincount(self.people, among)), _kish_size(among)


def _kish_size(weights: Array) -> float:
    return float(ratio(weights.sum() ** 2, (weights**2).sum()))


@dataclass(frozen=True)
class Estimate:
    """A metric with its interval."""

    values: Array  # on the data, and then on each resample; NaN where undefined
    low: float
    high: float
    step: float = 0.0  # about how far one person's result moves the metric
    signed: bool = False

    @property
    def value(self) -> float:
        return float(self.values[0])

    def __sub__(self, other: Estimate) -> Estimate:
        """The paired difference of two estimates from one Bootstrap.

        Resamples cannot show a disagreement that a small sample happens to lack. So the interval allows for
        one more person in favour of each side, as Bonett and Price's does for paired proportions.
        """
        plain = percentile_interval(self.values - other.values)
        margin = Z * math.hypot(self.step, other.step)
        low = plain.value - math.hypot(plain.value - plain.low, margin)
        high = plain.value + math.hypot(plain.high - plain.value, margin)
        if self.step:  # only metrics from 0 to 1 have one
            low, high = max(low, -1), min(high, 1)
        return Estimate(plain.values, low, high, signed=True)

    def __format__(self, style: str) -> str:
        if math.isnan(self.value):
            return "-"
        style = ("+z" if self.signed else "") + (style or ".3f")
        if math.isnan(self.low):
            return f"{self.value:{style}} (too few for an interval)"
        if self.low == self.high and not self.signed:
            return format(self.value, style)
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"

    def __str__(self) -> str:
        return format(self)


def percentile_interval(values: Array) -> Estimate:
    """The middle 95% of the resamples in which the metric is defined."""
    if math.isnan(values[0]):
        return Estimate(values, math.nan, math.nan)
    low, high = np.percentile(values[np.isfinite(values)], (2.5, 97.5))
    return Estimate(values, float(min(low, values[0])), float(max(high, values[0])))


def score_interval(
    values: Array, variance: Callable[[float], float], scales: tuple[float, float], step: float = 0.0
) -> Estimate:
    """For a metric from 0 to 1: the true values from which the estimate is at most Z standard errors away.

    `variance` is that of the estimate at a true value. For a proportion this is Wilson's interval. It does
    not shrink to a point at 0 or 1, where all resamples agree. The variance is scaled to match the
    resamples', by a factor between the two `scales`.
    """
    value = float(values[0])
    if math.isnan(value):
        return Estimate(values, math.nan, math.nan)
    scale = 1.0
    if (observed := np.nanvar(values)) and variance(value):
        allowance = 3 * step  # resamples of few people understate the variance
        scale = float(np.clip(observed / variance(value) + allowance, *scales))

    def bound(outside: float) -> float:
        inside = value
        for _ in range(40):  # bisection
            middle = (inside + outside) / 2
            if (middle - value) ** 2 <= Z**2 * scale * variance(middle):
                inside = middle
            else:
                outside = middle
        return inside

    return Estimate(values, bound(0.0), bound(1.0), step)
