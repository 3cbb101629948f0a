"""A fitted logistic regression, as a model folder stores it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Linear:
    """A weighted sum of named values. A missing one counts as the usual one."""

    bias: float
    weights: dict[str, float]
    usual: dict[str, float]

    def __call__(self, values: Mapping[str, float]) -> float:
        terms = (weight * (values[name] - self.usual[name]) for name, weight in self.weights.items())
        return self.bias + sum(term for term in terms if not math.isnan(term))


def logit_of(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))


def shifted(probability: float, logit: float) -> float:
    """The probability after this much is added to its logit."""
    weight = probability * math.exp(logit)
    return weight / (weight + 1 - probability)
