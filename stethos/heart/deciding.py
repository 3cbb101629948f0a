"""From the evidence of one recording to its verdict."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stethos.challenge.classes import Murmur, Outcome
from stethos.challenge.scores import MURMUR_WEIGHTS
from stethos.heart.listening import Evidence
from stethos.heart.rules import Chances, Verdict, unjudged

LEAST_HEART = 0.0  # the logit below which a recording holds no heart that can be judged
NO_HEART = "no regular heartbeat was heard in it"
DIASTOLIC = "Diastolic"

# An answer pays once its probability, times its weight in the score, passes that of Absent.
PRESENT_FROM, DOUBTFUL_FROM = (
    MURMUR_WEIGHTS[2] / (MURMUR_WEIGHTS[2] + weight) for weight in MURMUR_WEIGHTS[:2]
)


@dataclass(frozen=True)
class Linear:
    """A weighted sum of evidence. A missing value counts as the usual one."""

    bias: float
    weights: dict[str, float]
    usual: dict[str, float]

    def __call__(self, evidence: Evidence) -> float:
        terms = (weight * (evidence[name] - self.usual[name]) for name, weight in self.weights.items())
        return self.bias + sum(term for term in terms if not math.isnan(term))


@dataclass(frozen=True)
class CalibratedDecider:
    """Calibrated probabilities and operating points. What the training data could not teach is None."""

    present: Linear | None
    doubtful: Linear | None
    abnormal: Linear | None
    operating_points: Chances
    timings: dict[str, Linear]  # empty, like the grades, unless they beat the commonest class
    grades: dict[str, Linear]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "CalibratedDecider":
        present, doubtful, abnormal = (stored[name] and Linear(**stored[name]) for name in Chances._fields)
        timings, grades = (
            {name: Linear(**score) for name, score in stored[kind].items()} for kind in ("timings", "grades")
        )
        return cls(present, doubtful, abnormal, Chances(*stored["operating_points"]), timings, grades)

    def decide(self, evidence: Evidence) -> Verdict:
        if not evidence["heart"] >= LEAST_HEART:
            return unjudged(NO_HEART)
        if self.present is None:
            return unjudged("the model has not learnt to tell murmurs")
        chances = Chances(
            sigmoid(self.present(evidence)),
            sigmoid(self.doubtful(evidence)) if self.doubtful else 0.0,
            sigmoid(self.abnormal(evidence)) if self.abnormal else 0.5,
        )
        present, doubtful, abnormal = np.greater_equal(chances, self.operating_points)
        murmur = Murmur.PRESENT if present else Murmur.UNKNOWN if doubtful else Murmur.ABSENT
        outcome = Outcome.ABNORMAL if abnormal or murmur is not Murmur.ABSENT else Outcome.NORMAL
        return Verdict(murmur, outcome, chances)

    def describe(self, evidence: Evidence) -> tuple[str | None, str | None]:
        """A murmur's timing and grade. The grades that were learnt are those of systolic murmurs."""
        if evidence["in_diastole"] > evidence["in_systole"]:
            return DIASTOLIC, None
        return likeliest(self.timings, evidence), likeliest(self.grades, evidence)

    def gaps(self) -> list[str]:
        """What users should know that this model cannot do."""
        if self.present is None:
            return ["the model did not get both Present and Absent patients, so it always answers Unknown"]
        if self.abnormal is None:
            return ["the model did not get both Abnormal and Normal patients, so it refers everyone"]
        return []


class PlainDecider:
    """The paper's way: the most likely class, and 0.5 for the outcome."""

    def decide(self, evidence: Evidence) -> Verdict:
        logits = (evidence["present"], evidence["unknown"], 0.0)
        chances = Chances(
            sigmoid(logits[0] - np.logaddexp(*logits[1:])), sigmoid(logits[1]), sigmoid(evidence["abnormal"])
        )
        outcome = Outcome.ABNORMAL if chances.abnormal > 0.5 else Outcome.NORMAL
        return Verdict(list(Murmur)[np.argmax(logits)], outcome, chances)

    def describe(self, evidence: Evidence) -> tuple[None, None]:
        return None, None

    def gaps(self) -> list[str]:
        return []


Decider = CalibratedDecider | PlainDecider


def likeliest(classes: dict[str, Linear], evidence: Evidence) -> str | None:
    return max(classes, key=lambda name: classes[name](evidence), default=None)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
