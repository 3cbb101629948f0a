"""From the evidence of one recording to its verdict."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stethos.inference.rules import UNJUDGED, Probabilities, Verdict, unjudged
from stethos.nn.predictor import Evidence
from stethos.types import Murmur, Outcome

LEAST_HEART = 0.0  # the logit below which a recording holds no heart that can be judged
LEAST_PULSE = 3.0  # whatever a network has learnt: steady sounds have under 2, and real hearts over 12
NO_HEART = "no regular heartbeat was heard in it"
UNCLEAR = "it is too noisy or too faint to rule out a murmur"
DIASTOLIC = "Diastolic"
NO_DOUBT = (
    "the model got no Unknown patients, so it can call a noisy heart Absent; "
    "one that is fine-tuned with --from shipped knows doubt"
)
TASKS = ("murmur", "outcome", "beats")
GAPS = {
    "murmur": "the model did not get both Present and Absent patients, so it says nothing of murmurs; "
    "in the Challenge's outputs it always answers Unknown",
    "outcome": "the model did not get both Abnormal and Normal patients, so it says nothing of the outcome; "
    "in the Challenge's outputs it refers everyone",
}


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
class Decider:
    """The paper's way: the most likely class, and 0.5 for the outcome."""

    taught: tuple[str, ...]  # of the TASKS

    def chances(self, evidence: Evidence) -> Probabilities:
        present = evidence["present"] - np.logaddexp(evidence["unknown"], 0)
        return Probabilities(*map(sigmoid, (present, evidence["unknown"], evidence["abnormal"])))

    def decide(self, evidence: Evidence) -> Verdict:
        logits, chances = (evidence["present"], evidence["unknown"], 0.0), self.chances(evidence)
        outcome = Outcome.ABNORMAL if chances.abnormal > 0.5 else Outcome.NORMAL
        return self._verdict(list(Murmur)[np.argmax(logits)], outcome, chances)

    def _verdict(self, murmur: Murmur, outcome: Outcome, chances: Probabilities) -> Verdict:
        """The Challenge wants an answer to every task. One that was never taught clears nobody."""
        reason = UNCLEAR if murmur is Murmur.UNKNOWN else None
        if "murmur" not in self.taught:
            murmur, chances, reason = Murmur.UNKNOWN, UNJUDGED._replace(abnormal=chances.abnormal), None
        if "outcome" not in self.taught:
            outcome, chances = Outcome.ABNORMAL, chances._replace(abnormal=UNJUDGED.abnormal)
        return Verdict(murmur, outcome, chances, reason)

    def describe(self, evidence: Evidence) -> tuple[str | None, str | None]:
        """A murmur's timing and grade."""
        return None, None

    def gaps(self) -> list[str]:
        """What users should know that this model cannot do."""
        return [gap for task, gap in GAPS.items() if task not in self.taught]


@dataclass(frozen=True)
class CalibratedDecider(Decider):
    scores: dict[str, Linear]  # for each of the Probabilities that could be learnt
    operating_points: Probabilities
    timings: dict[str, Linear]  # empty, like the grades, unless they beat the commonest class
    grades: dict[str, Linear]

    def chances(self, evidence: Evidence) -> Probabilities:
        if not holds_a_heart(evidence):
            return UNJUDGED
        scores = map(self.scores.get, Probabilities._fields)
        return Probabilities(*(sigmoid(score(evidence)) if score else 0.0 for score in scores))

    def decide(self, evidence: Evidence) -> Verdict:
        if not holds_a_heart(evidence):
            return unjudged(NO_HEART)
        chances = self.chances(evidence)
        present, doubtful, abnormal = np.greater_equal(chances, self.operating_points)
        murmur = Murmur.PRESENT if present else Murmur.UNKNOWN if doubtful else Murmur.ABSENT
        outcome = Outcome.ABNORMAL if abnormal or murmur is not Murmur.ABSENT else Outcome.NORMAL
        return self._verdict(murmur, outcome, chances)

    def describe(self, evidence: Evidence) -> tuple[str | None, str | None]:
        if "beats" in self.taught and evidence["in_diastole"] > evidence["in_systole"]:
            return DIASTOLIC, None  # the grades that were learnt are those of systolic murmurs
        return likeliest(self.timings, evidence), likeliest(self.grades, evidence)

    def gaps(self) -> list[str]:
        return super().gaps() + [NO_DOUBT] * ("murmur" in self.taught and "doubtful" not in self.scores)


def decider_from_json(stored: dict[str, Any]) -> Decider:
    if list(stored) == ["taught"]:
        return Decider(tuple(stored["taught"]))
    scores, timings, grades = (
        {name: Linear(**score) for name, score in stored[kind].items()}
        for kind in ("scores", "timings", "grades")
    )
    return CalibratedDecider(
        tuple(stored["taught"]), scores, Probabilities(*stored["operating_points"]), timings, grades
    )


def holds_a_heart(evidence: Evidence) -> bool:
    return evidence["heart"] >= LEAST_HEART and evidence["pulse"] >= LEAST_PULSE


def likeliest(classes: dict[str, Linear], evidence: Evidence) -> str | None:
    return max(classes, key=lambda name: classes[name](evidence), default=None)


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
