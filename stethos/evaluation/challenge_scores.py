"""The Challenge's weighted accuracy and cost, with intervals, beside the best constant answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stethos.challenge import scores
from stethos.evaluation.estimates import proportion
from stethos.evaluation.intervals import Estimate, percentile_interval
from stethos.evaluation.observations import ABNORMAL, PRESENT, UNKNOWN, Sample
from stethos.evaluation.systems import System
from stethos.types import Array, Murmur, Outcome

NONE = -1  # in place of a class's number


@dataclass(frozen=True)
class Classes:
    """Each patient's true or predicted classes, numbered in the order of Murmur and Outcome."""

    murmur: Array
    outcome: Array

    @classmethod
    def true(cls, sample: Sample) -> Classes:
        return cls._of([observation.labels for observation in sample.observations])

    @classmethod
    def predicted(cls, system: System) -> Classes:
        answers = system.answers["patients"]
        return cls._of([{target: label for target, (label, _) in answer.items()} for answer in answers])

    @classmethod
    def _of(cls, labels: Sequence[dict[str, bool]]) -> Classes:
        murmur = [
            [row[PRESENT], row[UNKNOWN], True].index(True) if PRESENT in row else NONE for row in labels
        ]
        outcome = [int(not row[ABNORMAL]) if ABNORMAL in row else NONE for row in labels]
        return cls(np.array(murmur), np.array(outcome))


def best_constant(truth: Classes) -> tuple[str, Classes]:
    """The murmur with the highest weighted accuracy and the outcome with the lowest cost, and their name."""
    murmurs, abnormal = truth.murmur[truth.murmur != NONE], truth.outcome[truth.outcome != NONE] == 0
    murmur, outcome, names = NONE, NONE, []
    if len(murmurs):
        murmur = int((np.bincount(murmurs, minlength=len(Murmur)) * scores.MURMUR_WEIGHTS).argmax())
        names.append(str(list(Murmur)[murmur]))
    if len(abnormal):
        costs = [scores.mean_cost(abnormal, np.full(len(abnormal), referred)) for referred in (True, False)]
        outcome = int(np.argmin(costs))
        names.append(str(list(Outcome)[outcome]))
    answers = Classes(np.full_like(truth.murmur, murmur), np.full_like(truth.outcome, outcome))
    return f"Always {' and '.join(names)}", answers


def challenge_scores(
    truth: Classes, predicted: Classes, sample: Sample, members: Array
) -> dict[str, Estimate]:
    judged = members & (truth.murmur != NONE) & (predicted.murmur != NONE)
    weights = np.array(scores.MURMUR_WEIGHTS)[truth.murmur] * judged
    judged = members & (truth.outcome != NONE) & (predicted.outcome != NONE)
    abnormal, referred = truth.outcome == 0, predicted.outcome == 0
    shares = (
        sample.bootstrap.means(rows, judged) for rows in (referred, abnormal & referred, abnormal & ~referred)
    )
    return {
        "weighted_accuracy": proportion(truth.murmur == predicted.murmur, weights, sample.bootstrap),
        "cost": percentile_interval(scores.cost(1, *shares)),
    }


@dataclass(frozen=True)
class ConfusionRow:
    truth: str
    count: int
    predicted: dict[str, float]  # patients by their predicted murmur and outcome; NaN if that is not judged


def confusion(truth: Classes, predicted: Classes, sample: Sample) -> list[ConfusionRow]:
    grades = np.array([observation.patient.labels.grade or "" for observation in sample.observations])
    groups = {f"Murmur {name}": truth.murmur == number for number, name in enumerate(Murmur)}
    groups |= {f"Murmur of grade {name}": grades == name for name in sorted(set(grades) - {""})}
    groups |= {f"Outcome {name}": truth.outcome == number for number, name in enumerate(Outcome)}
    tasks = ((Murmur, predicted.murmur), (Outcome, predicted.outcome))

    def answers(members: Array) -> dict[str, float]:
        return {
            str(name): math.nan if (numbers == NONE).all() else int((numbers[members] == number).sum())
            for task, numbers in tasks
            for number, name in enumerate(task)
        }

    return [ConfusionRow(name, int(rows.sum()), answers(rows)) for name, rows in groups.items() if rows.any()]
