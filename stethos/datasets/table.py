"""The patients of a labels table, which has a row for each recording."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from stethos.datasets.dataset import Dataset, once_each, some_names
from stethos.datasets.rows import FILE, PATIENT, LabelsTable, file_name, patient_id, patient_key
from stethos.datasets.sites import site_in, usual_spelling
from stethos.errors import StethosError, naming
from stethos.io.demographics import read_demographics
from stethos.io.tables import YES_OR_NO, Row, column_name, meaning
from stethos.types import Demographics, Labels, Murmur, Outcome, Patient, Recording, patient_murmur

PERSON = ("age", "sex", "height", "weight", "pregnant")
OPTIONAL = (
    "murmur",
    "outcome",
    "site|auscultation site|recording location",
    "age|age (years)|age_years",
    "sex|gender",
    "height|height (cm)|height_cm",
    "weight|weight (kg)|weight_kg",
    "pregnant|pregnancy|pregnancy status",
    "group",
    "fold",
)
MURMURS = {str(name): name for name in Murmur} | {
    word: Murmur.PRESENT if yes else Murmur.ABSENT for word, yes in YES_OR_NO.items()
}
OUTCOMES = {str(name): name for name in Outcome} | {
    word: Outcome.ABNORMAL if yes else Outcome.NORMAL for word, yes in (YES_OR_NO | {"-1": False}).items()
}
LONGEST_ID = 60


def read_spreadsheet(path: Path, labelled: bool, targets: Sequence[str] = ()) -> Dataset:
    table = LabelsTable(path, PATIENT, optional=OPTIONAL)
    reader = _Reader(table, labelled)
    patients = [reader.patient(rows) for rows in _rows_by_patient(table.rows)]
    warnings = reader.warnings
    if unused := _unused_columns(list(table.rows[0].cells), targets):
        warnings.insert(0, f"{path}: these columns are not used: {', '.join(unused)}")
    if alike := _nearly_equal([patient.id for patient in patients]):
        warnings.append(
            f"{path}: these ids are nearly the same, but count as two patients: {some_names(alike)}"
        )
    if unlisted := table.unlisted():
        names = some_names([str(sound.relative_to(path.parent)) for sound in unlisted])
        warnings.append(f"{path}: recordings that it does not list are not used: {names}")
    return Dataset(patients, warnings)


def _rows_by_patient(rows: Sequence[Row]) -> list[list[Row]]:
    """A row with no sure id could be anyone's. Then no patient is known to be whole, so none is read."""
    by_patient: dict[str, list[Row]] = {}
    errors = []
    for row in rows:
        try:
            by_patient.setdefault(patient_key(patient_id(row)), []).append(row)
        except StethosError as error:
            errors.append(f"{row.place}: {error}")
    if errors:
        raise StethosError(once_each(errors)[0])
    return list(by_patient.values())


def _nearly_equal(ids: Sequence[str]) -> list[str]:
    """Ids that differ only in accents or punctuation. Between digits that counts: 1-12 is not 11-2."""
    by_letters: dict[tuple[str, ...], list[str]] = {}
    for id_ in ids:
        letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", patient_key(id_)))
        parts = re.split(r"(?<=\d)[-_.,/](?=\d)", letters)
        by_letters.setdefault(tuple(re.sub(r"[-_.,/']", "", part) for part in parts), []).append(id_)
    return [" and ".join(alike) for alike in by_letters.values() if len(alike) > 1]


def _unused_columns(header: Sequence[str], targets: Sequence[str]) -> list[str]:
    used = {"", *map(column_name, targets)}
    for column in (FILE, PATIENT, *OPTIONAL):
        spellings = column.split("|")
        used |= {spellings[0], *[name for name in header if name in spellings][:1]}
    return [name for name in header if name not in used]


class _Reader:
    def __init__(self, table: LabelsTable, labelled: bool):
        self.table, self.labelled = table, labelled
        self.warnings: list[str] = []

    def patient(self, rows: Sequence[Row]) -> Patient:
        """What is said of a patient may stand in any one of their rows, or in all of them."""
        errors: list[str] = []
        facts: dict[str, Any] = {}
        recordings = []
        for row in rows:
            try:
                with naming(row.place):
                    recordings.append(self._recording(row))
                    _merge(facts, self._facts(row))
            except StethosError as error:
                errors.append(str(error))
        murmurs = [recording.murmur for recording in recordings if recording.murmur]
        murmur = patient_murmur(murmurs) if murmurs else None
        if len(set(murmurs)) == 1:
            recordings = [replace(recording, murmur=murmur) for recording in recordings]
        return Patient(
            rows[0].id("patient"),
            file_name(rows[0].id("patient")),
            recordings,
            Demographics(*map(facts.get, PERSON)),
            Labels(murmur, facts.get("outcome")),
            facts.get("group"),
            errors=errors,
            columns=_agreed_columns(recordings),
        )

    def _facts(self, row: Row) -> dict[str, Any]:
        if len(row.id("patient")) > LONGEST_ID:
            raise StethosError(f"its patient needs an id of at most {LONGEST_ID} characters")
        person, complaints = read_demographics(*(row[name] for name in PERSON))
        self.warnings += [f"{row.place}: {complaint}; it counts as missing" for complaint in complaints]
        return {
            "patient": row.id("patient"),
            "outcome": meaning("outcome", row["outcome"], OUTCOMES) if self.labelled else None,
            "group": self.table.group(row),
            **dict(zip(PERSON, astuple(person), strict=True)),
        }

    def _recording(self, row: Row) -> Recording:
        path = self.table.file(row)
        hidden = ("",) if self.labelled else ("", "murmur", "outcome")
        return Recording(
            path,
            usual_spelling(row["site"]) or site_in(path),
            meaning("murmur", row["murmur"], MURMURS) if self.labelled else None,
            segmentation=path.parent / f"{path.stem}.tsv",
            row=row.place,
            columns={name: row[name] for name in row.cells if name not in hidden},
        )


def _merge(facts: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        if value is not None and facts.setdefault(name, value) != value:
            raise StethosError(f"its {name} is {value}, but an earlier row of this patient has {facts[name]}")


def _agreed_columns(recordings: Sequence[Recording]) -> dict[str, str]:
    """The columns that have one value for this patient. An empty cell disagrees with nothing."""
    texts: dict[str, list[str]] = {}
    for recording in recordings:
        for name, text in recording.columns.items():
            if text and name not in ("file", "patient"):
                texts.setdefault(name, []).append(text)
    return {name: cells[0] for name, cells in texts.items() if len(set(map(column_name, cells))) == 1}
