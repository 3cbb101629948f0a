"""From a recording's pooled features to its calibrated probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stethos.inference.linear import Linear
from stethos.inference.rules import UNJUDGED, Probabilities
from stethos.nn.pooling import FEATURES
from stethos.nn.spectra import constant

LEAST_HEART = 0.0  # the logit below which a recording holds no heart that can be judged
LEAST_PULSE = 3.0  # whatever a network has learnt: steady sounds have under 2, and real hearts over 12
NEVER = Linear(-100.0, {}, {})


@dataclass(frozen=True)
class Regressions:
    """The logistic regressions that calibrate one network."""

    scores: Mapping[str, Linear] = field(
        default_factory=dict
    )  # for each of the Probabilities that was learnt
    grades: Mapping[str, Linear] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Regressions":
        scores, grades = (
            {name: Linear(**row) for name, row in stored[kind].items()} for kind in ("scores", "grades")
        )
        return cls(scores, grades)


class Calibration(nn.Module):
    """(..., FEATURES) -> (..., names). Demographics, where a regression has them, count as the usual ones."""

    def __init__(self, regressions: Regressions):
        super().__init__()
        self.names = (*Probabilities._fields, "judged", *regressions.grades)
        rows = [
            *(regressions.scores.get(name, NEVER) for name in Probabilities._fields),
            *regressions.grades.values(),
        ]
        weights, usual = (
            np.array([[getattr(row, part).get(name, 0.0) for name in FEATURES] for row in rows])
            for part in ("weights", "usual")
        )
        self.weights = constant(weights.T)
        self.bias = constant(np.array([row.bias for row in rows]) - (weights * usual).sum(axis=1))
        self.unjudged = constant(np.array(UNJUDGED))

    def forward(self, features: Tensor) -> Tensor:
        logits, judged = features @ self.weights + self.bias, holds_a_heart(features)[..., None]
        answers = torch.where(judged, logits[..., : len(UNJUDGED)].sigmoid(), self.unjudged)
        grades = [logits[..., len(UNJUDGED) :].softmax(dim=-1)] if len(self.bias) > len(UNJUDGED) else []
        return torch.cat([answers, judged.float(), *grades], dim=-1)


class Uncalibrated(nn.Module):
    """The paper's way: the network's own probabilities."""

    names = (*Probabilities._fields, "judged")

    def forward(self, features: Tensor) -> Tensor:
        present, unknown, abnormal = (feature(features, name) for name in ("present", "unknown", "abnormal"))
        logits = torch.stack([present - nn.functional.softplus(unknown), unknown, abnormal], dim=-1)
        return torch.cat([logits.sigmoid(), torch.ones_like(present)[..., None]], dim=-1)


def calibration(regressions: Regressions | None) -> Calibration | Uncalibrated:
    return Calibration(regressions) if regressions else Uncalibrated()


def holds_a_heart(features: Tensor) -> Tensor:
    return (feature(features, "heart") >= LEAST_HEART) & (feature(features, "pulse") >= LEAST_PULSE)


def feature(features: Tensor, name: str) -> Tensor:
    return features[..., FEATURES.index(name)]
