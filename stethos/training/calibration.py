"""Fitting a calibration to the predictions of networks that never saw the patients."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from stethos.datasets.examples import Example
from stethos.datasets.fingerprints import Fingerprints
from stethos.inference.decisions import Decider
from stethos.inference.demographics import encode
from stethos.inference.held_out import CONTRASTS, LEAST_TO_REPLACE, too_few
from stethos.inference.linear import Linear, logit_of
from stethos.inference.results import PatientResult, RecordingResult, combine, judge_channel, placed
from stethos.inference.rules import FAINT, unjudged
from stethos.inference.session import Prediction
from stethos.logistic import fit_logistic
from stethos.nn.calibration import ALONE_ODDS, Regressions, calibration, holds_a_heart
from stethos.types import DEMOGRAPHIC_FEATURES, TASKS, Labels, Murmur, is_target_feature, target_feature

INPUTS = {
    "present": ("present", "murmur_frames"),
    "doubtful": ("unknown", "heart"),
    "abnormal": ("abnormal", "present", "infant", "past_childhood", "pregnant", "build"),
}
JOINT_INPUTS = ("unknown", "heart", "log_seconds", "brightness")
PENALTIES = {"present": 1, "doubtful": 1, "abnormal": 10}
DAMAGED_PATIENTS = 0.03  # of those whom a clinician could judge, so many are asked to record again
DAMAGE_LIMITS = (-0.9, -0.3)
REFITS = 3
LEAST_GRADED = 20  # patients with a graded murmur, below which no grade is learnt

type Values = Mapping[str, float]  # a recording's features, and its patient's encoded demographics


@dataclass(frozen=True)
class Predicted:
    """A patient, and the network's uncalibrated prediction for each of their recordings."""

    example: Example
    predictions: Sequence[Prediction]
    fold: int = 0

    @cached_property
    def audible(self) -> dict[int, Values]:
        """By the recording's number, for those that hold a heart."""
        person = encode(self.example.patient.person)
        features = enumerate(prediction.features for prediction in self.predictions)
        return {number: {**values, **person} for number, values in features if holds_a_heart(values)}


class Bag(NamedTuple):
    """A patient's audible recordings, with the one answer that they share."""

    recordings: Sequence[Values]
    answer: bool
    fold: int


@dataclass(frozen=True)
class Calibrated:
    """Everything that stands between a network and a verdict."""

    regressions: Regressions | None  # inside the exported file
    decider: Decider  # outside it
    features: tuple[str, ...]

    def results(self, patients: Sequence[Predicted], seen: Fingerprints | None = None) -> list[PatientResult]:
        """As the saved model would give them. `seen` holds what the network was trained on before."""
        module, results = calibration(self.regressions, self.features), []
        for patient in patients:
            example, person = patient.example, patient.example.patient.person
            features = torch.tensor([[*prediction.features.values()] for prediction in patient.predictions])
            rows = module(features).tolist() if patient.predictions else []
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
                placed(RecordingResult(unjudged(reason, self.decider.targets), self.decider), listed)
                for listed, reason in example.faults
            ]
            results.append(combine(recordings, self.decider, "", example.patient.id, person))
        return results


def fit_calibration(
    patients: Sequence[Predicted],
    features: tuple[str, ...],
    known: set[str],
    start: Calibrated | None,
    even_odds_at_most: bool,
) -> tuple[Calibrated, set[str]]:
    """With the names of the probabilities that these patients are too few for, and that `start` still gives.

    The thresholds are left to be fitted. With `even_odds_at_most`, a set in which most have a murmur is
    calibrated as if half had one, since no model may clear a likely murmur.
    """
    old = start.regressions if start and start.regressions else Regressions()
    patients = [patient for patient in patients if patient.audible]
    bags = {name: _bags(name, patients) for name in (*CONTRASTS, *filter(is_target_feature, features))}
    kept = old.scores.keys() & _too_few(patients, bags)
    new = {
        name: _fit_score(name, bags[name], even_odds_at_most)
        for name in bags
        if name not in kept
        and {bag.answer for bag in bags[name]} == {True, False}
        and ("murmur" in known or name not in ("present", "doubtful"))
    }
    demographics = start.decider.demographics if start else None
    if "abnormal" in new:
        new["abnormal"], demographics = split_demographics(new["abnormal"])
    if "doubtful" in new:
        new |= _with_joint_doubt(new["doubtful"], bags["doubtful"])
    scores = {name: score for name, score in old.scores.items() if name != FAINT or "doubtful" in kept} | new

    damaged_from = old.damaged_from
    if "damage" in features and (damaged_from is None or "present" not in kept):
        damaged_from = _fit_damage_limit(patients)
    learnt = {"murmur": "present" in scores, "outcome": "abnormal" in scores, "beats": "beats" in known}
    decider = Decider(tuple(task for task in TASKS if learnt[task]), None, demographics, "doubtful" in scores)
    regressions = Regressions(scores, _fit_grades(patients) or old.grades, damaged_from)
    return Calibrated(regressions, decider, features), kept


def _bags(name: str, patients: Sequence[Predicted]) -> list[Bag]:
    return [
        Bag(list(patient.audible.values()), answer, patient.fold)
        for patient in patients
        if (answer := _answer(name, patient.example.labels)) is not None
    ]


def _too_few(patients: Sequence[Predicted], bags: Mapping[str, Sequence[Bag]]) -> set[str]:
    """The probabilities for which these patients cannot replace what a model has."""
    labels = [patient.example.labels for patient in patients]
    return too_few(label for each in labels for label in (each.murmur, each.outcome)) | {
        name
        for name in filter(is_target_feature, bags)
        for side in (True, False)
        if sum(bag.answer is side for bag in bags[name]) < LEAST_TO_REPLACE
    }


def _fit_score(name: str, bags: Sequence[Bag], even_odds_at_most: bool) -> Linear:
    score = _fit_any(bags, INPUTS.get(name, (name, "present")), PENALTIES.get(name, 1))
    prevalence = wanted = float(np.mean([bag.answer for bag in bags]))
    if is_target_feature(name):
        wanted = _usual_prevalence(bags)
    elif name == "present" and even_odds_at_most:
        wanted = min(prevalence, 0.5)
    return replace(score, bias=score.bias + logit_of(wanted) - logit_of(prevalence))


def _usual_prevalence(bags: Sequence[Bag]) -> float:
    """The median over the folds, so that one large family or one person's many visits cannot set it.

    It is that of all the patients where there are too few for each fold to tell.
    """
    answers, folds = np.array([(bag.answer, bag.fold) for bag in bags]).T
    shares = [answers[folds == fold].mean() for fold in np.unique(folds)]
    enough = min(answers.sum(), (1 - answers).sum()) >= LEAST_TO_REPLACE and 0 < np.median(shares) < 1
    return float(np.median(shares) if enough else answers.mean())


def _with_joint_doubt(doubtful: Linear, bags: Sequence[Bag]) -> dict[str, Linear]:
    """FAINT's mean over a patient's recordings is calibrated for the patient. One alone then counts less."""
    if sum(bag.answer for bag in bags if len(bag.recordings) > 1) < LEAST_TO_REPLACE:
        return {}
    means = [
        ({name: float(np.mean([each[name] for each in bag.recordings])) for name in JOINT_INPUTS}, bag.answer)
        for bag in bags
    ]
    return {
        "doubtful": replace(doubtful, bias=doubtful.bias - math.log(ALONE_ODDS)),
        FAINT: _regress(means, JOINT_INPUTS, penalty=3),
    }


def _answer(name: str, labels: Labels) -> bool | None:
    """What a probability should be for this patient, if their labels tell."""
    if name not in CONTRASTS:
        return {target_feature(target): label for target, label in labels.targets.items()}.get(name)
    yes, no = CONTRASTS[name]
    label = labels.outcome if name == "abnormal" else labels.murmur
    return label == yes if label in (yes, no) or (label and name == "present") else None


def _fit_damage_limit(patients: Sequence[Predicted]) -> float:
    """What few ordinary patients reach. The bounds are for a set that is small, very clean or very noisy."""
    worst = [
        max(values["damage"] for values in patient.audible.values())
        for patient in patients
        if patient.example.labels.murmur is not Murmur.UNKNOWN
    ]
    return float(np.clip(np.quantile(worst or [0], 1 - DAMAGED_PATIENTS), *DAMAGE_LIMITS))


def split_demographics(score: Linear) -> tuple[Linear, Linear]:
    """The terms of the sound, which go into the exported file, and those of the demographics."""

    def part(bias: float, demographic: bool) -> Linear:
        names = [name for name in score.weights if (name in DEMOGRAPHIC_FEATURES) == demographic]
        return Linear(
            bias, *({name: values[name] for name in names} for values in (score.weights, score.usual))
        )

    return part(score.bias, False), part(0.0, True)


def _fit_any(bags: Sequence[Bag], inputs: Sequence[str], penalty: float) -> Linear:
    """A recording's logit, such that the highest among a patient's recordings is calibrated for the patient.

    The any-rules make the most worrying recording the deciding one, so each refit learns from that alone.
    """
    rows = [(values, bag.answer) for bag in bags for values in bag.recordings]
    for _ in range(REFITS + 1):
        score = _regress(rows, inputs, penalty)
        rows = [(max(bag.recordings, key=score), bag.answer) for bag in bags]
    return score


def _fit_grades(patients: Sequence[Predicted]) -> dict[str, Linear]:
    """Each grade's logit against the commonest one, so that a softmax gives their probabilities."""
    graded = [patient for patient in patients if patient.example.labels.grade]
    rows = [
        (values, str(patient.example.labels.grade))
        for patient in graded
        for number, values in patient.audible.items()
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
