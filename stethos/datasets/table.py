"""The patients of a labels.csv, which has a row for each recording."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from stethos.datasets.dataset import Dataset
from stethos.datasets.loose_files import site_in, usual_spelling
from stethos.errors import StethosError, naming
from stethos.io.demographics import read_demographics
from stethos.io.files import Finder
from stethos.io.tables import YES_OR_NO, Row, first_spellings, meaning, read_table
from stethos.types import Demographics, Labels, Murmur, Outcome, Patient, Recording, patient_murmur

PERSON = ("age", "sex", "height", "weight", "pregnant")
COLUMNS = ("file", "patient", "murmur", "outcome", "site", *PERSON, "group")
MURMURS = {str(name): name for name in Murmur} | {
    word: Murmur.PRESENT if yes else Murmur.ABSENT for word, yes in YES_OR_NO.items()
}
OUTCOMES = {str(name): name for name in Outcome}
LONGEST_ID = 60


def read_spreadsheet(path: Path, labelled: bool) -> Dataset:
    rows = read_table(path, "file", "patient")
    reader = _Reader(path.parent, labelled, first_spellings(rows, "group"))
    if unused := [name for name in rows[0].cells if name not in (*COLUMNS, "", "fold")]:
        reader.warnings.append(f"{path}: these columns are not used: {', '.join(unused)}")
    by_patient: dict[str, list[Row]] = {}
    for row in rows:
        by_patient.setdefault(row.id("patient").casefold() or row.place, []).append(row)
    return Dataset([reader.patient(its_rows) for its_rows in by_patient.values()], reader.warnings)


class _Reader:
    def __init__(self, folder: Path, labelled: bool, groups: Mapping[str, str]):
        self.folder, self.labelled, self.groups, self.find = folder, labelled, groups, Finder()
        self.listed: set[Path] = set()
        self.warnings: list[str] = []

    def patient(self, rows: Sequence[Row]) -> Patient:
        """What is said of a patient may stand in any one of their rows, or in all of them."""
        errors: list[str] = []
        facts: dict[str, Any] = {}
        listings = []
        for row in rows:
            try:
                with naming(row.place):
                    _merge(facts, self._facts(row))
                    listings.append(self._listing(row))
            except StethosError as error:
                errors.append(str(error))
        murmurs = [listing.murmur for listing in listings if listing.murmur]
        murmur = patient_murmur(murmurs) if murmurs else None
        if len(set(murmurs)) == 1:
            listings = [replace(listing, murmur=murmur) for listing in listings]
        id_, person = rows[0].id("patient"), Demographics(*map(facts.get, PERSON))
        labels = Labels(murmur, facts.get("outcome"))
        return Patient(id_, file_name(id_), listings, person, labels, facts.get("group"), errors=errors)

    def _facts(self, row: Row) -> dict[str, Any]:
        if not 0 < len(row.id("patient")) <= LONGEST_ID:
            raise StethosError(f"its patient needs an id of 1 to {LONGEST_ID} characters")
        person, complaints = read_demographics(*(row[name] for name in PERSON))
        self.warnings += [f"{row.place}: {complaint}; it counts as missing" for complaint in complaints]
        return {
            "patient": row.id("patient"),
            "outcome": meaning("outcome", row["outcome"], OUTCOMES) if self.labelled else None,
            "group": self.groups[row["group"]] or None,
            **dict(zip(PERSON, astuple(person), strict=True)),
        }

    def _listing(self, row: Row) -> Recording:
        if not row["file"]:
            raise StethosError("its file is empty")
        path = self.find(self.folder / row["file"].replace("\\", "/"))
        if path in self.listed:
            raise StethosError(f"{row['file']} is listed twice")
        self.listed.add(path)
        murmur = meaning("murmur", row["murmur"], MURMURS) if self.labelled else None
        site = usual_spelling(row["site"]) or site_in(path)
        return Recording(path, site, murmur, segmentation=path.parent / f"{path.stem}.tsv", row=row.place)


def _merge(facts: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        if value is not None and facts.setdefault(name, value) != value:
            raise StethosError(f"its {name} is {value}, but an earlier row of this patient has {facts[name]}")


def file_name(patient: str) -> str:
    """An id as a name that stays inside its folder on every system."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.', lambda unsafe: f"%{ord(unsafe[0]):02X}", patient)
