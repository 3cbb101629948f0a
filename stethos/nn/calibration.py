"""From a recording's pooled features to its calibrated probabilities."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stethos.inference.linear import Linear
from stethos.inference.rules import ALONE, FAINT, UNJUDGED, Probabilities
from stethos.inference.thresholds import DOUBTFUL_FROM
from stethos.nn.spectra import constant
from stethos.types import Damage, is_target_feature

LEAST_HEART = 0.0  # the logit below which a recording holds no heart that can be judged
UNSURE_HEART, SURE_HEART = -1.0, 2.0  # between these, the check for damage decides, where there is one
CLEAR_HEART = 3.0  # below this, in a short clip, a murmur can be found but not ruled out
LEAST_PULSE = 3.0  # whatever a network has learnt: steady sounds have under 2, and real hearts over 12
LEAST_SECONDS = 4.4  # in a shorter clip, murmurs are missed and faked more often
# In spite of damage, a murmur counts if its logit is 1 over the threshold, or more if that kind can fake one.
PLAIN_BY = {
    Damage.NO_HEART: 3.0,
    Damage.ROOM: 3.0,
    Damage.GAIN: 3.5,
    Damage.CLIPPING: 2.0,
    Damage.BREATH: 1.5,
}
ALONE_ODDS = 3  # doubt is judged best from all sites together, so one recording needs so many times the odds
NO_HINT, SUSPICION = -3.5, 0.6  # a healthy heart's logit of Present, and how much each unit above it counts
NEVER = Linear(-100.0, {}, {})


@dataclass(frozen=True)
class Regressions:
    """What calibrates one network."""

    scores: Mapping[str, Linear] = field(default_factory=dict)  # for the Probabilities, FAINT and targets
    grades: Mapping[str, Linear] = field(default_factory=dict)
    damaged_from: float | None = None  # the feature `damage`, where the network has it

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Regressions:
        scores, grades = (
            {name: Linear(**row) for name, row in stored[kind].items()} for kind in ("scores", "grades")
        )
        return cls(scores, grades, stored.get("damaged_from"))


class Calibration(nn.Module):
    """(..., features) -> (..., names): the Probabilities, the sound's faults, targets and grades."""

    def __init__(self, regressions: Regressions, features: Sequence[str]):
        super().__init__()
        self.features, self.grades = features, len(regressions.grades)
        answers = (*Probabilities._fields, FAINT, *filter(is_target_feature, features))
        self.names = (
            *answers[:3],
            ALONE,
            "judged",
            "damaged",
            "too_short",
            *answers[3:],
            *regressions.grades,
        )
        rows = [*(regressions.scores.get(name, NEVER) for name in answers), *regressions.grades.values()]
        weights, usual = (
            np.array([[getattr(row, part).get(name, 0.0) for name in features] for row in rows])
            for part in ("weights", "usual")
        )
        self.weights = constant(weights.T)
        self.bias = constant(np.array([row.bias for row in rows]) - (weights * usual).sum(axis=1))
        self.damaged_from = constant(np.array([regressions.damaged_from or 0]))
        self.knows_murmurs = constant(np.array(["present" in regressions.scores]))

    def forward(self, features: Tensor) -> Tensor:
        value = dict(zip(self.features, features.split(1, dim=-1), strict=True))
        logits = features @ self.weights + self.bias
        present, doubtful, abnormal, faint = logits[..., :4].split(1, dim=-1)
        targets, grades = logits[..., 4:].split([len(self.bias) - 4 - self.grades, self.grades], dim=-1)

        damaged = too_short = torch.zeros_like(present)
        if "damage" in value:  # what could hide a murmur makes the recording Unknown, unless one is plain
            # Where a murmur is nearly flagged, a little damage could have made the difference.
            excess = value["damage"] - self.damaged_from + SUSPICION * (present - NO_HINT).clamp(0, 2)
            damaged = (2 * (value["damage"] - self.damaged_from)).sigmoid()
            too_short = (value["log_seconds"] < math.log(LEAST_SECONDS)).float()
            plain_by = sum(PLAIN_BY.get(kind, 1.0) * value[kind] for kind in Damage)
            # A short clip needs a clearer heart, since the stethoscope may have been lifted for much of it.
            unsure = CLEAR_HEART - value["heart"] - 3 * (value["log_seconds"] - math.log(7)).clamp(0, 1)
            present = present - plain_by * damaged - too_short - unsure.clamp(0, 2) / 2
            worst = torch.maximum(excess, unsure) + 50 * too_short
            doubtful = torch.maximum(doubtful, 2 * worst + math.log(DOUBTFUL_FROM / (1 - DOUBTFUL_FROM)))

        judged = holds_a_heart(value)
        alone = torch.maximum(doubtful, faint - math.log(ALONE_ODDS))
        answers = [
            torch.where(judged, logit.sigmoid(), otherwise)
            for logit, otherwise in zip((present, doubtful, abnormal, alone), (*UNJUDGED, 1.0), strict=True)
        ]
        columns = [
            *answers,
            judged.float(),
            damaged,
            too_short,
            faint.sigmoid(),
            targets.sigmoid(),
            grades.softmax(dim=-1),
        ]
        return torch.cat([column for column in columns if column.shape[-1]], dim=-1)


class Uncalibrated(nn.Module):
    """The paper's way: the network's own probabilities."""

    def __init__(self, features: Sequence[str]):
        super().__init__()
        self.features, self.targets = features, tuple(filter(is_target_feature, features))
        self.names = (*Probabilities._fields, ALONE, *self.targets, "judged")
        self.knows_murmurs = constant(np.ones(1))

    def forward(self, features: Tensor) -> Tensor:
        value = dict(zip(self.features, features.split(1, dim=-1), strict=True))
        present = value["present"] - F.softplus(value["unknown"])
        logits = torch.cat(
            [present, *(value[name] for name in ("unknown", "abnormal", "unknown", *self.targets))], dim=-1
        )
        return torch.cat([logits.sigmoid(), torch.ones_like(present)], dim=-1)


def calibration(regressions: Regressions | None, features: Sequence[str]) -> Calibration | Uncalibrated:
    return Calibration(regressions, features) if regressions else Uncalibrated(features)


def holds_a_heart(features: Mapping[str, Any]) -> Any:
    """For numbers and tensors alike."""
    pulsing = features["pulse"] >= LEAST_PULSE
    if "damage" not in features:
        return pulsing & (features["heart"] >= LEAST_HEART)
    # Two heads judge this. An odd heart may put off one of them, but seldom both.
    accepted = (features["damage"] <= 0) | (features[Damage.NO_HEART] <= 0.5)
    return pulsing & ((features["heart"] >= SURE_HEART) | (accepted & (features["heart"] >= UNSURE_HEART)))
