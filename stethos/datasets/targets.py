"""A user's own yes-or-no columns, as labels."""

from collections.abc import Sequence
from dataclasses import replace

from stethos.errors import StethosError, naming
from stethos.io.tables import YES_OR_NO, column_name, meaning
from stethos.types import Patient, Recording

WORDS = YES_OR_NO | {
    **dict.fromkeys(("present", "positive", "abnormal"), True),
    **dict.fromkeys(("absent", "negative", "normal"), False),
}


def with_targets(patients: Sequence[Patient], targets: Sequence[str]) -> list[Patient]:
    """A patient is yes if any of their rows is, and has no label if all of them are empty."""
    columns = {name for patient in patients for name in patient.columns}
    columns.update(*(recording.columns for patient in patients for recording in patient.recordings))
    for target in targets:
        if column_name(target) not in columns:
            known = f"; the columns are {', '.join(name[:30] for name in sorted(columns))}" if columns else ""
            raise StethosError(f"the target {target!r} is no column of the data{known}")
    labelled = []
    for patient in patients:
        answers = {target: answer for target in targets if (answer := _answer(patient, target)) is not None}
        labelled.append(replace(patient, labels=replace(patient.labels, targets=answers)))
    return labelled


def at_recording(patient: Patient, recording: Recording) -> dict[str, bool]:
    """A recording has its patient's labels, unless its own row gives others."""
    own = {
        name: meaning(name, recording.columns.get(column_name(name), ""), WORDS)
        for name in patient.labels.targets
    }
    return {**patient.labels.targets, **{name: label for name, label in own.items() if label is not None}}


def _answer(patient: Patient, target: str) -> bool | None:
    cells = [(recording.row, recording.columns) for recording in patient.recordings]
    answers = []
    for place, columns in (*cells, (f"patient {patient.id}", patient.columns)):
        if text := columns.get(column_name(target)):
            with naming(place):
                answers.append(meaning(target, text, WORDS))
    return any(answers) if answers else None
