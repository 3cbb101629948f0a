"""Reading data folders: those with a labels table, with patient files, or with the 2016 release."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stethos.challenge.folders import patient_files, read_patient_file
from stethos.datasets.cinc2016 import REFERENCE, read_release
from stethos.datasets.dataset import Dataset, once_each, some_names
from stethos.datasets.rows import file_name, files_under, find_tables, sounds_among
from stethos.datasets.table import read_spreadsheet
from stethos.datasets.targets import with_targets
from stethos.errors import StethosError, naming
from stethos.io.files import Finder
from stethos.io.tables import LABELS
from stethos.types import Labels, Murmur, Patient, Recording


def read_dataset(folder: Path, labelled: bool = True, targets: Sequence[str] = ()) -> Dataset:
    """The patients of a folder, or of a table given by its own path.

    A problem with one patient stays with that patient. Unless `labelled`, no label is read at all.
    `targets` names yes-or-no columns to read into `Patient.labels.targets`.
    """
    return read_datasets([folder], labelled, targets)


def read_datasets(folders: Sequence[Path], labelled: bool = True, targets: Sequence[str] = ()) -> Dataset:
    """Like `read_dataset`, for folders of any kinds. A target needs a column in only one of them."""
    datasets = [_read_folder(folder, labelled, targets) for folder in folders]
    patients = datasets[0].patients if len(datasets) == 1 else _join(_source_names(folders), datasets)
    return Dataset(
        with_targets(patients, targets) if labelled and targets else patients,
        [warning for dataset in datasets for warning in once_each(dataset.warnings)],
        all(dataset.challenge for dataset in datasets),
    )


def _source_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with as much of its path as tells it from the others."""
    paths = [(find_tables(folder) or [folder])[0].resolve() for folder in folders]
    paths = [path.parent if path.stem.lower() == "labels" and path.is_file() else path for path in paths]
    for folder, path in zip(folders, paths, strict=True):
        if paths.count(path) > 1:
            raise StethosError(f"{folder}: it is given twice")
    for depth in range(1, max(len(path.parts) for path in paths)):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{path.name} {number}" for number, path in enumerate(paths, start=1)]


def _join(sources: Sequence[str], datasets: Sequence[Dataset]) -> list[Patient]:
    """Equal ids in two folders are two people, so each gets its folder's name in front."""
    folders_with = Counter(mark for dataset in datasets for mark in _spellings(dataset.patients))
    patients = []
    for source, dataset in zip(sources, datasets, strict=True):
        for patient in dataset.patients:
            if any(folders_with[mark] > 1 for mark in _spellings([patient])):
                patient = replace(
                    patient,
                    id=f"{source}/{patient.id}",
                    name=f"{file_name(source)}%2F{patient.name}",
                    other_ids=(patient.id, *patient.other_ids),
                )
            patients.append(replace(patient, source=source, group=patient.group or source))
    return patients


def _spellings(patients: Sequence[Patient]) -> set[str]:
    """Without letter case, which most disks ignore in the names of output files."""
    return {mark.casefold() for patient in patients for mark in (patient.id, patient.name)}


def _read_folder(folder: Path, labelled: bool, targets: Sequence[str]) -> Dataset:
    if tables := find_tables(folder):
        dataset = read_spreadsheet(tables[0], labelled, targets)
        ignored = [] if tables[0] == folder else [*tables[1:], *_patient_files_beside_table(folder)]
        if not ignored:
            return dataset
        names = some_names([path.name for path in ignored])
        warning = f"{folder}: {tables[0].name} lists the patients, so these files are not read: {names}"
        return replace(dataset, warnings=[*dataset.warnings, warning])
    try:
        dataset = _read_challenge(patient_files(folder), labelled)
    except StethosError as error:
        if _is_2016_release(folder):
            return read_release(folder, labelled)
        raise StethosError(f"{error}, and no {LABELS}" if folder.is_dir() else str(error)) from error
    only_notes = not any(patient.recordings for patient in dataset.patients)
    return read_release(folder, labelled) if only_notes and _is_2016_release(folder) else dataset


def _is_2016_release(folder: Path) -> bool:
    return any(path.name == REFERENCE for path in files_under(folder))


def _patient_files_beside_table(folder: Path) -> list[Path]:
    try:
        return [path for path in patient_files(folder) if _is_patient_file(path)]
    except StethosError:
        return []


def _is_patient_file(path: Path) -> bool:
    try:
        read_patient_file(path)
    except StethosError:
        return False
    return True


def _read_challenge(paths: Sequence[Path], labelled: bool) -> Dataset:
    find = Finder()
    patients: list[Patient] = []
    warnings: list[str] = []
    for path in paths:
        try:
            patients.append(_from_patient_file(path, labelled, find, warnings))
        except StethosError as error:
            patients.append(Patient(path.stem, path.stem, errors=[str(error)]))
    counts = Counter(patient.id for patient in patients)
    if repeated := [patient for patient, count in counts.items() if count > 1]:
        warnings.append(
            f"{paths[0].parent}: some ids have several patient files, which are judged apart: "
            + some_names(repeated)
        )
    if unlisted := _unlisted(paths[0].parent, patients):
        warnings.append(
            f"{paths[0].parent}: recordings that their patient's file does not list are not used: "
            + some_names(unlisted)
        )
    return Dataset(patients, warnings, challenge=True)


def _unlisted(folder: Path, patients: Sequence[Patient]) -> list[str]:
    """Recordings that bear a patient's id, as in 2530_MV.wav, and are missing from that patient's file."""
    ids = {patient.id for patient in patients if not patient.errors}
    listed = {recording.path.stem.casefold() for patient in patients for recording in patient.recordings}
    names = [name for name in sorted(os.listdir(folder)) if name.partition("_")[0] in ids]
    others = (folder / name for name in names if os.path.splitext(name)[0].casefold() not in listed)
    return [path.name for path in sounds_among(others) if path.suffix != ".hea"]


def _from_patient_file(path: Path, labelled: bool, find: Finder, warnings: list[str]) -> Patient:
    file = read_patient_file(path)
    with naming(path):
        labels = file.labels() if labelled else Labels()
    person, complaints = file.demographics()
    warnings += [f"{path}: {complaint}; it counts as missing" for complaint in complaints]
    recordings = []
    for files in file.recordings:
        elsewhere = labels.murmur is Murmur.PRESENT and files.site.casefold() not in file.murmur_sites()
        murmur = Murmur.ABSENT if elsewhere else labels.murmur  # a murmur counts only where it was heard
        segmentation = find(path.parent / files.segmentation) if files.segmentation else None
        recordings.append(
            Recording(find(path.parent / files.audio), files.site, murmur, file.rate_hz, segmentation)
        )
    columns = {name: file[name] for name in file.fields if file[name]} if labelled else {}
    group = file["Campaign"] or None
    return Patient(file.id, path.stem, recordings, person, labels, group, file.ids[1:], columns=columns)
