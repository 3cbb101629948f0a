"""Reading a data folder's patients: from its labels.csv if it has one, else from its patient files."""

from pathlib import Path

from stethos.challenge.folders import patient_files, read_patient_file
from stethos.datasets.dataset import Dataset
from stethos.datasets.table import read_spreadsheet
from stethos.errors import StethosError, naming
from stethos.io.files import Finder
from stethos.io.tables import LABELS
from stethos.types import Labels, Murmur, Patient, Recording


def read_dataset(folder: Path, labelled: bool = True) -> Dataset:
    """A problem with one patient stays with that patient. Unless `labelled`, no label is read at all."""
    find = Finder()
    if (table := find(folder / LABELS)).exists():
        return read_spreadsheet(table, labelled)
    patients: list[Patient] = []
    warnings: list[str] = []
    for path in _patient_files(folder):
        try:
            patients.append(_from_patient_file(path, labelled, find, warnings))
        except StethosError as error:
            patients.append(Patient(path.stem, path.stem, errors=[str(error)]))
    return Dataset(patients, warnings)


def _patient_files(folder: Path) -> list[Path]:
    try:
        return patient_files(folder)
    except StethosError as error:
        raise StethosError(f"{error}, and no {LABELS}" if folder.is_dir() else str(error)) from error


def _from_patient_file(path: Path, labelled: bool, find: Finder, warnings: list[str]) -> Patient:
    file = read_patient_file(path)
    with naming(path):
        labels = file.labels() if labelled else Labels()
    person, complaints = file.demographics()
    warnings += [f"{path}: {complaint}; it counts as missing" for complaint in complaints]
    listings = []
    for files in file.recordings:
        elsewhere = labels.murmur is Murmur.PRESENT and files.site.casefold() not in file.murmur_sites()
        murmur = Murmur.ABSENT if elsewhere else labels.murmur  # a murmur counts only where it was heard
        segmentation = find(path.parent / files.segmentation) if files.segmentation else None
        listings.append(
            Recording(find(path.parent / files.audio), files.site, murmur, file.rate_hz, segmentation)
        )
    return Patient(file.id, path.stem, listings, person, labels, file["Campaign"] or None, file.ids[1:])
