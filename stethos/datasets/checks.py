"""What data folders hold, and everything that training would stop at or pass over."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from stethos.datasets.dataset import Dataset
from stethos.datasets.examples import (
    ChooseChannel,
    load_patients,
    people_behind,
    shared_sounds,
    teachable,
    unfit_for_training,
)
from stethos.io.console import Console
from stethos.types import TASKS, target_feature


class Findings(NamedTuple):
    summary: list[str]
    errors: list[str]
    warnings: list[str]


def check(dataset: Dataset, rate_hz: int, folds: int, console: Console, choose: ChooseChannel) -> Findings:
    errors, warnings = dataset.errors + unfit_for_training(dataset.patients), list(dataset.warnings)
    patients = [  # a table's missing files are among the errors already
        replace(
            patient, recordings=[listed for listed in patient.recordings if listed.exists or not listed.row]
        )
        for patient in dataset.patients
    ]
    examples = load_patients(patients, rate_hz, console, choose)
    for example in examples:
        warnings += [*(f"{fault}. It would be left out" for fault in example.faults), *example.notes]

    sounds = shared_sounds(examples)
    owners: dict[str, str] = {}
    for patient, marks in zip(patients, sounds, strict=True):
        for owner in {owners.setdefault(mark, patient.id) for mark in marks} - {patient.id}:
            warnings.append(
                f"patients {owner} and {patient.id} share a recording, so they count as one person"
            )

    recordings = [recording for example in examples for recording in example.recordings]
    people = len(set(people_behind(examples, sounds)))
    if not recordings:
        errors.append("no recording can be used")
    if people < folds:
        errors.append(f"{folds} folds need at least as many people, and there are {people}")

    hours = sum(len(recording.sound) for recording in recordings) / rate_hz / 3600
    segmented = sum(len(recording.segments) > 0 for recording in recordings)
    targets = list(dict.fromkeys(name for patient in patients for name in patient.labels.targets))
    learnt = teachable(examples)
    tasks: list[str] = [task for task in TASKS if task in learnt]
    tasks += [name for name in targets if target_feature(name) in learnt]
    answers = {True: "yes", False: "no", None: None}
    summary = [
        f"Patients: {len(examples)}, who are {people} people",
        f"Usable recordings: {len(recordings)}, of {hours:.2f} hours; {segmented} are segmented",
        f"Murmur: {_tally(patient.labels.murmur for patient in patients)}",
        f"Outcome: {_tally(patient.labels.outcome for patient in patients)}",
        *(
            f"{name}: {_tally(answers[patient.labels.targets.get(name)] for patient in patients)}"
            for name in targets
        ),
        f"Age: {_tally(patient.person.age for patient in patients)}",
        f"Sex: {_tally(patient.person.sex for patient in patients)}",
        f"Group: {_tally(patient.group for patient in patients)}",
        f"A model would learn: {', '.join(tasks) or 'nothing'}",
    ]
    return Findings(summary, errors, warnings)


def _tally(values: Iterable[str | None]) -> str:
    return ", ".join(f"{value or 'not given'} {count}" for value, count in Counter(values).most_common())
