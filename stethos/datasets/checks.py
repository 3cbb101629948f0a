"""`stethos check`: what a data folder holds, and everything that training would stop at or pass over."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from stethos.datasets.examples import people_behind, read_case, sound_marks, teachable, unfit_for_training
from stethos.datasets.folders import read_dataset
from stethos.errors import StethosError, printable
from stethos.inference.decisions import TASKS
from stethos.io.console import Console
from stethos.training.config import Config


def check(data: Path, console: Console) -> None:
    config, dataset = Config(), read_dataset(data)
    errors, warnings = dataset.errors + unfit_for_training(data, dataset.patients), list(dataset.warnings)
    cases = []
    for patient in console.progress(dataset.patients, "Reading", "patient"):
        findable = [listing for listing in patient.recordings if listing.exists or not listing.row]
        case = read_case(replace(patient, recordings=findable), config)
        warnings += [*(f"{fault}; it would be left out" for fault in case.faults), *case.notes]
        cases.append(case)
    recordings = [recording for case in cases for recording in case.recordings]
    people = people_behind(cases)
    owners: dict[str, str] = {}
    for case, marks in zip(cases, sound_marks(cases), strict=True):
        for owner in {owners.setdefault(mark, case.patient.id) for mark in marks} - {case.patient.id}:
            warnings.append(
                f"patients {owner} and {case.patient.id} share a recording, so they count as one person"
            )
    learnt = teachable(cases, config)
    if not recordings:
        errors.append(f"{data}: no recording can be used")
    if len(set(people)) < config.folds:
        errors.append(
            f"{data}: {config.folds} folds need at least as many people, and there are {len(set(people))}"
        )

    hours = sum(len(recording.sound) for recording in recordings) / config.rate_hz / 3600
    segmented = sum(len(recording.segments) > 0 for recording in recordings)
    lines = [
        f"Patients: {len(cases)}, who are {len(set(people))} people",
        f"Usable recordings: {len(recordings)}, of {hours:.2f} hours; {segmented} are segmented",
        f"Murmur: {_tally(case.labels.murmur for case in cases)}",
        f"Outcome: {_tally(case.labels.outcome for case in cases)}",
        f"Age: {_tally(case.patient.person.age for case in cases)}",
        f"Sex: {_tally(case.patient.person.sex for case in cases)}",
        f"Group: {_tally(case.patient.group for case in cases)}",
        f"A model would learn: {', '.join(task for task in TASKS if task in learnt) or 'nothing'}",
        *(f"error: {error}" for error in errors),
        *(f"warning: {warning}" for warning in warnings),
    ]
    print(*map(printable, lines), sep="\n")
    if errors:
        raise StethosError(f"{data}: training would stop; the errors are listed above")


def _tally(values: Iterable[str | None]) -> str:
    return ", ".join(f"{value or 'not given'} {count}" for value, count in Counter(values).most_common())
