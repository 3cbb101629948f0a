"""Fitting a calibration to the predictions of networks that never saw the patients."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from stethos.datasets.examples import Example
from stethos.datasets.fingerprints import Fingerprints
from stethos.inference.decisions import TASKS, Decider
from stethos.inference.demographics import encode
from stethos.inference.held_out import CONTRASTS, LEAST_TO_REPLACE
from stethos.inference.linear import Linear
from stethos.inference.results import PatientResult, RecordingResult, combine, judge_channel, placed
from stethos.inference.rules import unjudged
from stethos.inference.session import Prediction
from stethos.logistic import fit_logistic
from stethos.nn.calibration import Regressions, calibration, holds_a_heart
from stethos.types import DEMOGRAPHIC_FEATURES, Murmur

INPUTS = {
    "present": ("present", "murmur_frames", "heart"),
    "doubtful": ("unknown", "heart"),
    "abnormal": ("abnormal", "present", "infant", "past_childhood", "pregnant", "build"),
}
PENALTIES = {"present": 1, "doubtful": 1, "abnormal": 10}
REFITS = 3
LEAST_GRADED = 20  # patients with a graded murmur, below which no grade is learnt

Values = Mapping[str, float]  # a recording's features, and its patient's encoded demographics


@dataclass(frozen=True)
class Predicted:
    """A patient, and the network's uncalibrated prediction for each of their recordings."""

    example: Example
    predictions: Sequence[Prediction]

    def features(self) -> torch.Tensor:
        return torch.tensor([[*prediction.features.values()] for prediction in self.predictions])

    def audible(self) -> dict[int, Values]:
        """By the recording's number, for those that hold a heart."""
        person = encode(self.example.patient.person)
        numbers = np.flatnonzero(holds_a_heart(self.features()).numpy()).tolist() if self.predictions else []
        return {number: {**self.predictions[number].features, **person} for number in numbers}


@dataclass(frozen=True)
class Calibrated:
    """Everything that stands between a network and a verdict."""

    regressions: Regressions | None  # inside the exported file
    decider: Decider  # outside it

    def results(self, patients: Sequence[Predicted], seen: Fingerprints | None = None) -> list[PatientResult]:
        """As the saved model would give them. `seen` holds what the network was trained on before."""
        module, results = calibration(self.regressions), []
        for patient in patients:
            example, person = patient.example, patient.example.patient.person
            rows = module(patient.features()).tolist() if patient.predictions else []
            recordings = []
            for recording, prediction, row in zip(example.recordings, patient.predictions, rows, strict=True):
                calibrated = replace(prediction, probabilities=dict(zip(module.names, row, strict=True)))
                recordings.append(
                    placed(
                        judge_channel(
                            recording.channel,
                            calibrated,
                            self.decider,
                            person,
                            bool(seen and recording.fingerprint in seen),
                        ),
                        recording.listed,
                    )
                )
            recordings += [
                placed(RecordingResult(unjudged(reason), self.decider), listed)
                for listed, reason in example.faults
            ]
            results.append(combine(recordings, self.decider, "", example.patient.id, person))
        return results


def fit_calibration(
    patients: Sequence[Predicted], known: set[str], start: Calibrated | None, even_odds_at_most: bool
) -> tuple[Calibrated, set[str]]:
    """With the names of the probabilities that these patients are too few for, and that `start` still gives.

    The thresholds are left to be fitted. With `even_odds_at_most`, a set in which most have a murmur is
    calibrated as if half had one, since no model may clear a likely murmur.
    """
    audible = [(patient.example.labels, list(patient.audible().values())) for patient in patients]
    counts = Counter(label for labels, bag in audible if bag for label in (labels.murmur, labels.outcome))
    old = start.regressions if start and start.regressions else Regressions()
    kept = {name for name in old.scores if min(counts[label] for label in CONTRASTS[name]) < LEAST_TO_REPLACE}
    scores = dict(old.scores)
    for name, (yes, no) in CONTRASTS.items():
        noes = (no, Murmur.UNKNOWN) if name == "present" else (no,)
        labelled = ((labels.outcome if name == "abnormal" else labels.murmur, bag) for labels, bag in audible)
        bags = [(bag, label == yes) for label, bag in labelled if bag and label in (yes, *noes)]
        share = np.mean([answer for _, answer in bags] or [False])
        if name not in kept and 0 < share < 1 and (name == "abnormal" or "murmur" in known):
            scores[name] = _fit_any(bags, INPUTS[name], PENALTIES[name])
            if name == "present" and even_odds_at_most and share > 0.5:
                scores[name] = replace(scores[name], bias=scores[name].bias - math.log(share / (1 - share)))

    demographics = start.decider.demographics if start else None
    if "abnormal" in scores.keys() - kept:
        scores["abnormal"], demographics = split_demographics(scores["abnormal"])
    learnt = {"murmur": "present" in scores, "outcome": "abnormal" in scores, "beats": "beats" in known}
    decider = Decider(tuple(task for task in TASKS if learnt[task]), None, demographics, "doubtful" in scores)
    return Calibrated(Regressions(scores, _fit_grades(patients) or old.grades), decider), kept


def split_demographics(score: Linear) -> tuple[Linear, Linear]:
    """The terms of the sound, which go into the exported file, and those of the demographics."""

    def part(bias: float, demographic: bool) -> Linear:
        names = [name for name in score.weights if (name in DEMOGRAPHIC_FEATURES) == demographic]
        return Linear(
            bias, *({name: values[name] for name in names} for values in (score.weights, score.usual))
        )

    return part(score.bias, False), part(0.0, True)


def _fit_any(bags: Sequence[tuple[Sequence[Values], bool]], inputs: Sequence[str], penalty: float) -> Linear:
    """A recording's logit, such that the highest among a patient's recordings is calibrated for the patient.

    The any-rules make the most worrying recording the deciding one, so each refit learns from that alone.
    """
    rows = [(values, answer) for bag, answer in bags for values in bag]
    for _ in range(REFITS + 1):
        score = _regress(rows, inputs, penalty)
        rows = [(max(bag, key=score), answer) for bag, answer in bags]
    return score


def _fit_grades(patients: Sequence[Predicted]) -> dict[str, Linear]:
    """Each grade's logit against the commonest one, so that a softmax gives their probabilities."""
    graded = [patient for patient in patients if patient.example.labels.grade]
    rows = [
        (values, str(patient.example.labels.grade))
        for patient in graded
        for number, values in patient.audible().items()
        if patient.example.recordings[number].listed.murmur is Murmur.PRESENT
    ]
    grades = [grade for grade, _ in Counter(grade for _, grade in rows).most_common()]
    if len(graded) < LEAST_GRADED or len(grades) < 2:
        return {}
    scores = {grades[0]: Linear(0.0, {}, {})}
    for name in grades[1:]:
        pairs = [(values, grade == name) for values, grade in rows if grade in (name, grades[0])]
        scores[name] = _regress(pairs, ("grade", "present"), penalty=3)
    return dict(sorted(scores.items()))


def _regress(rows: Sequence[tuple[Values, bool]], inputs: Sequence[str], penalty: float) -> Linear:
    """Logistic regression on standardised inputs."""
    table = np.array([[values[name] for name in inputs] for values, _ in rows])
    usual = np.nanmedian(np.where(np.isnan(table).all(axis=0), 0, table), axis=0)
    centred = np.nan_to_num(table - usual)
    scale = centred.std(axis=0).clip(min=0.1)
    weights, bias = fit_logistic(centred / scale, np.array([answer for _, answer in rows], float), penalty)
    return Linear(bias, *(dict(zip(inputs, part.tolist(), strict=True)) for part in (weights / scale, usual)))
