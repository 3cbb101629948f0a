"""The patients and recordings that are scored: their labels, and the subgroups that they fall into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from stethos.datasets.splits import group_people
from stethos.datasets.targets import WORDS
from stethos.errors import StethosError
from stethos.evaluation.intervals import Bootstrap
from stethos.io.tables import column_name, decimal, meaning
from stethos.types import AGE_GROUPS, Array, Murmur, Outcome, Patient, Recording

PRESENT, UNKNOWN, ABNORMAL = "Murmur Present", "Murmur Unknown", "Outcome Abnormal"
CLASS_TARGETS = {PRESENT: Murmur.PRESENT, UNKNOWN: Murmur.UNKNOWN, ABNORMAL: Outcome.ABNORMAL}
NOT_GIVEN = "not given"
MOST_NUMBERS = 6  # a column with more different numbers is split at its quartiles


def as_targets(murmur: str | None, outcome: str | None) -> dict[str, bool]:
    """The classes as yes-or-no targets: each against the rest."""
    given = {PRESENT: murmur, UNKNOWN: murmur, ABNORMAL: outcome}
    return {target: label == CLASS_TARGETS[target] for target, label in given.items() if label}


@dataclass(frozen=True)
class Observation:
    """A patient, or one of their recordings."""

    patient: Patient
    recording: Recording | None = None

    @cached_property
    def labels(self) -> dict[str, bool]:
        """By target. A recording has its patient's label, unless the data gives it one of its own."""
        labels = self.patient.labels
        if not self.recording:
            return dict(labels.targets) | as_targets(labels.murmur, labels.outcome)
        own = {name: meaning(name, self.cell(column_name(name)), WORDS) for name in labels.targets}
        targets = {name: labels.targets[name] if label is None else label for name, label in own.items()}
        return targets | as_targets(self.recording.murmur, labels.outcome)

    def cell(self, column: str) -> str:
        patient, recording = self.patient, self.recording
        usual = {"group": patient.group, "age": patient.person.age, "sex": patient.person.sex}
        if column in usual:
            return usual[column] or ""
        if column == "site":
            return (recording and recording.site) or ""
        if column == "folder" and patient.source:
            return patient.source
        return (recording and recording.columns.get(column)) or patient.columns.get(column, "")

    @property
    def age_years(self) -> float | None:
        """An age group alone would put all adults together."""
        years = decimal(self.patient.columns.get("age", "").casefold().removesuffix("years"))
        return years if self.patient.person.age and math.isfinite(years) else None

    def known_without_sound(self) -> dict[str, str | float | None]:
        patient = self.patient
        return vars(patient.person) | {
            "years": self.age_years,
            "group": patient.group,
            "folder": patient.source,
        }


@dataclass(frozen=True)
class Sample:
    """All patients, or all their recordings."""

    unit: str  # "patients" or "recordings"
    observations: Sequence[Observation]
    people: Array  # the number of each observation's person

    @classmethod
    def of(cls, patients: Sequence[Patient]) -> Sample:
        people = group_people([patient.marks() for patient in patients])
        return cls("patients", [Observation(patient) for patient in patients], people)

    def recordings(self) -> Sample:
        patients = [observation.patient for observation in self.observations]
        observations = [
            Observation(patient, recording) for patient in patients for recording in patient.recordings
        ]
        return Sample(
            "recordings", observations, self.people.repeat([len(patient.recordings) for patient in patients])
        )

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.of(self.people)

    def truth(self, target: str) -> tuple[Array, Array]:
        """Which observations have a label for this target, and which are positive."""
        labels = [observation.labels.get(target) for observation in self.observations]
        return np.array([label is not None for label in labels]), np.array([bool(label) for label in labels])

    def subgroups(self, column: str) -> dict[str, Array]:
        """Which observations have each value of a column."""
        cells = [observation.cell(column) for observation in self.observations]
        given = [observation for observation, cell in zip(self.observations, cells, strict=True) if cell]
        if column == "age" and all(
            observation.patient.person.adult and observation.age_years for observation in given
        ):
            cells = [
                f"{observation.age_years:g}" if observation.age_years else ""
                for observation in self.observations
            ]
        return _split(cells) if given else {}


def _split(cells: Sequence[str]) -> dict[str, Array]:
    numbers, given = np.array([decimal(cell) for cell in cells]), np.array([bool(cell) for cell in cells])
    if np.isfinite(numbers[given]).all():
        groups = _split_numbers(numbers, np.unique(numbers[given]))
    else:
        folded = np.array([cell.casefold() for cell in cells])
        spellings = {cell.casefold(): cell for cell in reversed(cells) if cell}.values()
        order = AGE_GROUPS if set(spellings) <= set(AGE_GROUPS) else sorted(spellings)
        groups = {word: folded == word.casefold() for word in order}
    groups[NOT_GIVEN] = groups.get(NOT_GIVEN, False) | ~given
    return {value: members for value, members in groups.items() if members.any()}


def _split_numbers(numbers: Array, values: Array) -> dict[str, Array]:
    if len(values) <= MOST_NUMBERS:
        return {f"{value:.10g}": numbers == value for value in values}
    groups = {}
    for low, high in pairwise([-math.inf, *np.nanpercentile(numbers, (25, 50, 75, 100))]):
        if (members := (low < numbers) & (numbers <= high)).any():
            groups[f"{numbers[members].min():.10g} to {numbers[members].max():.10g}"] = members
    return groups


def column_names(patients: Sequence[Patient]) -> set[str]:
    recordings = (recording for patient in patients for recording in patient.recordings)
    return set().union(
        *(patient.columns for patient in patients), *(recording.columns for recording in recordings)
    )


def describes_recordings(patients: Sequence[Patient], column: str) -> bool:
    """Whether a column differs among some patient's recordings. One that the data lacks is refused."""
    if column in ("group", "age", "sex") or (column == "folder" and patients[0].source):
        return False
    known = {"group", "age", "sex", "site"} | column_names(patients)
    if column not in known:
        raise StethosError(f"--by {column}: the data has no such column, only {', '.join(sorted(known))}")
    return column == "site" or any(
        recording.columns.get(column) and column not in patient.columns
        for patient in patients
        for recording in patient.recordings
    )
