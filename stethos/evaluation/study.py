"""Scoring systems on labelled patients. The results are plain data, for tables, plots and JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stethos.errors import StethosError
from stethos.evaluation import baselines, challenge_scores
from stethos.evaluation.challenge_scores import NONE, Classes, ConfusionRow
from stethos.evaluation.estimates import (
    CalibrationBin,
    OperatingPoint,
    calibration_bins,
    further_metrics,
    main_metrics,
    operating_point,
)
from stethos.evaluation.intervals import Bootstrap, Estimate
from stethos.evaluation.observations import (
    ABNORMAL,
    CLASS_TARGETS,
    PRESENT,
    UNKNOWN,
    Sample,
    describes_recordings,
)
from stethos.evaluation.systems import System
from stethos.metrics import BinaryPredictions
from stethos.types import Array

USUAL_COLUMNS = ("group", "age", "sex")
BASELINE = "Demographics and group"

type Metrics = dict[str, Estimate]


@dataclass(frozen=True)
class Scores:
    """One system's, for one target."""

    metrics: Metrics
    counts: dict[str, int]
    unanswered: int = 0  # observations with no probability
    operating_points: list[OperatingPoint] = field(default_factory=list)
    calibration: list[CalibrationBin] = field(default_factory=list)


@dataclass(frozen=True)
class Subgroup:
    unit: str  # "patients" or "recordings"
    column: str | None  # None for all of them
    value: str | None
    count: int
    systems: Mapping[str, Scores]


@dataclass(frozen=True)
class TargetReport:
    count: int
    positives: int
    systems: dict[str, Scores]
    baselines: dict[str, Scores]
    differences: dict[str, Metrics]
    conclusions: dict[str, str]  # by system: whether the audio adds to the baseline
    subgroups: list[Subgroup]
    curves: dict[str, BinaryPredictions] = field(repr=False)  # for the plots


@dataclass(frozen=True)
class ChallengeReport:
    suits_data: bool  # its weights and costs were made for Challenge folders
    systems: dict[str, Metrics]
    baselines: dict[str, Metrics]
    differences: dict[str, Metrics]
    subgroups: list[Subgroup]
    confusion: dict[str, list[ConfusionRow]]


@dataclass(frozen=True)
class Report:
    patients: int
    people: int
    seen: dict[str, dict[str, int] | None]  # by system: the recordings that it was trained on, if known
    targets: dict[str, TargetReport]
    challenge: ChallengeReport | None


@dataclass(frozen=True)
class Study:
    patients: Sample
    systems: Sequence[System]  # the first is compared with each of the others
    own_targets: Sequence[str] = ()
    challenge: bool = False
    by: Sequence[str] = USUAL_COLUMNS
    fixed: Sequence[tuple[str, float]] = ()  # such as ("specificity", 0.9)

    def report(self) -> Report:
        targets = {name: self._target(name) for name in (*self.own_targets, PRESENT, ABNORMAL, UNKNOWN)}
        scored = {name: report for name, report in targets.items() if report}
        if not scored:
            raise StethosError("these outputs answer nothing for which the data has labels")
        seen: dict[str, dict[str, int] | None] = dict.fromkeys(system.name for system in self.systems)
        for system in self.systems:
            if system.seen is not None:
                seen[system.name] = {"seen": sum(system.seen), "recordings": len(system.seen)}
        challenge = self._challenge() if scored.keys() & CLASS_TARGETS.keys() else None
        return Report(
            len(self.patients.observations), len(set(self.patients.people)), seen, scored, challenge
        )

    def _target(self, target: str) -> TargetReport | None:
        labelled, truth = self.patients.truth(target)
        answered = self._predictions(self.patients, target, labelled)
        if not answered or (target == UNKNOWN and not truth.any()):
            return None
        truth, bootstrap = truth[labelled], self.patients.bootstrap.select(labelled)
        systems = {name: self._all_scores(predictions, bootstrap) for name, predictions in answered.items()}
        curves = {name: predictions.without_gaps() for name, predictions in answered.items()}

        constant = baselines.best_constant(truth)
        references = {
            f"Always {'yes' if constant.predicted[0] else 'no'}": _constant_scores(constant, bootstrap)
        }
        baseline = baselines.Baseline.fit(self._features[labelled], truth, bootstrap.people)
        conclusions = {
            name: baselines.conclusion(
                curves[name], baseline, bootstrap, np.isfinite(audio.probability), BASELINE.lower()
            )
            for name, audio in answered.items()
        }
        if baseline:
            references[BASELINE] = self._all_scores(baseline.predictions, bootstrap)
            curves[BASELINE] = baseline.predictions
        differences = self._differences({name: scores.metrics for name, scores in systems.items()})
        subgroups = self._target_subgroups(target)
        return TargetReport(
            len(truth), int(truth.sum()), systems, references, differences, conclusions, subgroups, curves
        )

    def _predictions(self, sample: Sample, target: str, rows: Array) -> dict[str, BinaryPredictions]:
        """Of the systems that answer this target for some of these observations."""
        found = {}
        for system in self.systems:
            predictions = system.predictions(sample, target)
            if predictions and np.isfinite(predictions.probability[rows]).any():
                stands_in = target != PRESENT and system.answering(target) == PRESENT
                found[f"{system.name} (murmur)" if stands_in else system.name] = predictions.select(rows)
        return found

    def _all_scores(self, predictions: BinaryPredictions, bootstrap: Bootstrap) -> Scores:
        scores, predictions = _main_scores(predictions, bootstrap), predictions.without_gaps()
        fixed = self.fixed if predictions.has_both_classes else ()
        return replace(
            scores,
            metrics=scores.metrics | further_metrics(predictions, bootstrap),
            operating_points=[operating_point(predictions, bootstrap, *aim) for aim in fixed],
            calibration=calibration_bins(predictions),
        )

    def _target_subgroups(self, target: str) -> list[Subgroup]:
        subgroups = []
        for sample, groups in self._subgroups:
            labelled, _ = sample.truth(target)
            answered = self._predictions(sample, target, labelled)
            for (column, value), members in groups.items():
                if answered and (members & labelled).any():
                    bootstrap = sample.bootstrap.select(members & labelled)
                    systems = {
                        name: _main_scores(predictions, bootstrap, members[labelled])
                        for name, predictions in answered.items()
                    }
                    subgroups.append(Subgroup(sample.unit, column, value, len(bootstrap.people), systems))
        return subgroups

    @cached_property
    def _subgroups(self) -> list[tuple[Sample, dict[tuple[Any, Any], Array]]]:
        """The patients, and then the recordings if any system has results for them; each with its groups."""
        patients = [observation.patient for observation in self.patients.observations]
        of_recordings = [column for column in self.by if describes_recordings(patients, column)]
        of_patients = [column for column in self.by if column not in of_recordings]
        samples = [(self.patients, _groups(self.patients, of_patients))]
        if any("recordings" in system.answers for system in self.systems):
            recordings = self.patients.recordings()
            everything = {(None, None): np.ones(len(recordings.observations), dtype=bool)}
            samples.append((recordings, everything | _groups(recordings, of_recordings)))
        elif of_recordings:
            raise StethosError(
                f"--by {of_recordings[0]} needs a result for each recording, and these outputs have none. "
                "Name the model that wrote them with --model"
            )
        return samples

    @cached_property
    def _features(self) -> Array:
        return baselines.encode(
            [observation.known_without_sound() for observation in self.patients.observations]
        )

    def _challenge(self) -> ChallengeReport:
        sample, truth = self.patients, Classes.true(self.patients)
        answers = {system.name: Classes.predicted(system) for system in self.systems}

        def score(systems: Mapping[str, Classes], members: Array) -> dict[str, Metrics]:
            return {
                name: challenge_scores.challenge_scores(truth, predicted, sample, members)
                for name, predicted in systems.items()
            }

        labelled = (truth.murmur != NONE) | (truth.outcome != NONE)
        systems = score(answers, labelled)
        constant = score(dict([challenge_scores.best_constant(truth)]), labelled)
        subgroups = []
        for (column, value), members in self._subgroups[0][1].items() if self.challenge else ():
            scores = {name: Scores(metrics, {}) for name, metrics in score(answers, members).items()}
            subgroups.append(Subgroup(sample.unit, column, value, int((members & labelled).sum()), scores))
        confusion = {
            name: challenge_scores.confusion(truth, found, sample) for name, found in answers.items()
        }
        differences = self._differences(systems | constant)
        return ChallengeReport(self.challenge, systems, constant, differences, subgroups, confusion)

    def _differences(self, metrics: Mapping[str, Metrics]) -> dict[str, Metrics]:
        first, *others = metrics
        answers = {system.name: system.answers["patients"] for system in self.systems}
        differences = {}
        for other in others:
            ours, theirs = metrics[first], metrics[other]
            if first in answers and answers[first] == answers.get(other):  # a copy differs by exactly nothing
                ours = theirs = {name: replace(estimate, step=0) for name, estimate in ours.items()}
            # Noise adds to each system's calibration error, so their difference has no honest interval.
            differences[f"{first} minus {other}"] = {
                name: ours[name] - theirs[name] for name in ours if name != "calibration_error"
            }
        return differences


def _groups(sample: Sample, columns: Sequence[str]) -> dict[tuple[Any, Any], Array]:
    return {
        (column, value): members for column in columns for value, members in sample.subgroups(column).items()
    }


def _main_scores(
    predictions: BinaryPredictions, bootstrap: Bootstrap, members: Array | None = None
) -> Scores:
    members = np.ones(len(predictions.truth), dtype=bool) if members is None else members
    unanswered = int(np.isnan(predictions.probability[members]).sum())
    predictions = predictions.without_gaps().select(members)
    return Scores(main_metrics(predictions, bootstrap), predictions.counts(), unanswered)


def _constant_scores(constant: BinaryPredictions, bootstrap: Bootstrap) -> Scores:
    """Its sensitivity, specificity and AUROC are the same in any sample, so they have no interval."""
    metrics = main_metrics(constant, bootstrap) | further_metrics(constant, bootstrap)
    for name in ("sensitivity", "specificity", "auroc", "share_predicted_positive"):
        metrics[name] = replace(metrics[name], low=metrics[name].value, high=metrics[name].value)
    return Scores(metrics, constant.counts())
