"""`stethos screen`: from the paths on the command line to patients."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stethos.datasets.dataset import Dataset
from stethos.datasets.folders import read_dataset, read_datasets
from stethos.datasets.loose_files import each_alone, names_agree, sort_into_patients
from stethos.datasets.rows import files_under, find_table, patient_key, sounds_among
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.io.files import size_of
from stethos.io.tables import is_table
from stethos.types import NOBODY, Demographics, Patient


class Found(NamedTuple):
    patients: Sequence[Patient]
    ids_are_guesses: bool = False  # they come from the files' names, which another person's files may share


def find_patients(
    paths: Sequence[Path], person: Demographics, ids: Sequence[str], each: bool, console: Console
) -> Found:
    """`ids` choose among the patients of a data folder, or name the one patient of audio files."""
    if not all(id_.strip() for id_ in ids):
        raise StethosError("--patient needs an id that is not empty")
    dataset = _listed_patients(paths)
    if dataset is None:
        return _from_files(paths, person, ids, each, console)
    for warning in dataset.warnings:
        console.warn(warning)
    source = ", ".join(map(str, paths))
    if person != NOBODY:
        raise StethosError(f"{source}: a data folder has its own demographics, so leave those options out")
    patients = _chosen(dataset.patients, ids, source) if ids else dataset.patients
    if not each:
        return Found(patients)
    unlisted = [] if ids else [file for path in paths if path.is_dir() for file in _audio_files(path)]
    return Found(_one_for_each_file(patients, unlisted), ids_are_guesses=True)


def _listed_patients(paths: Sequence[Path]) -> Dataset | None:
    """None unless every path is a data folder or a table."""
    if len(paths) == 1:
        return _dataset_at(paths[0])
    if all(path.is_dir() or is_table(path) for path in paths) and all(map(_dataset_at, paths)):
        return read_datasets(paths, labelled=False)
    return None


def _dataset_at(path: Path) -> Dataset | None:
    """The patients of a data folder or a table. None for an audio file, and for a plain folder of them."""
    if not path.is_dir() and not is_table(path):
        return None
    try:
        dataset = read_dataset(path, labelled=False)
    except StethosError:
        if find_table(path) or not _audio_files(path):
            raise
        return None
    only_notes = not find_table(path) and not any(patient.recordings for patient in dataset.patients)
    if only_notes and not any(path.glob("*.hea")) and _audio_files(path):
        return None
    return dataset


def _chosen(patients: Sequence[Patient], ids: Sequence[str], source: str) -> list[Patient]:
    chosen = set()
    for id_ in ids:
        matches = {patient.id for patient in patients if patient_key(patient.id) == patient_key(id_)}
        if not matches:
            raise StethosError(f"{source}: there is no patient {id_}")
        chosen |= {id_} if id_ in matches else matches
    return [patient for patient in patients if patient.id in chosen]


def _one_for_each_file(patients: Sequence[Patient], others: Sequence[Path]) -> list[Patient]:
    """A listed file keeps its site and its patient's demographics."""
    listed = {
        os.path.abspath(recording.path): (recording, patient.person)
        for patient in patients
        for recording in patient.recordings
    }
    paths = [*(recording.path for recording, _ in listed.values()), *others]
    singles = []
    for single in each_alone(paths):
        recording, person = listed.get(
            os.path.abspath(single.recordings[0].path), (single.recordings[0], NOBODY)
        )
        singles.append(replace(single, recordings=[recording], person=person))
    return singles + [patient for patient in patients if patient.errors]


def _from_files(
    paths: Sequence[Path], person: Demographics, ids: Sequence[str], each: bool, console: Console
) -> Found:
    if each and ids:
        raise StethosError("--patient makes the files one patient, and --each judges each alone; choose one")
    if len(set(ids)) > 1:
        raise StethosError("audio files are one patient's, so give --patient only once")
    files = [file for path in paths for file in _files_at(path, folder_allowed=each or bool(ids))]
    if each:
        return Found(each_alone(files, person), ids_are_guesses=True)
    if ids:
        for folder in filter(Path.is_dir, paths):
            _refuse_many_patients(folder, ids[0])
        with suppress(StethosError):  # unclear names are what --patient is for
            if (count := len(sort_into_patients(files))) > 1:
                console.warn(f"the files' names show {count} patients, but --patient makes them all {ids[0]}")
        return Found(sort_into_patients(files, person, patient=ids[0]))
    patients = sort_into_patients(files, person)
    if len(patients) > 1:
        console.warn(
            f"the files' names show {len(patients)} patients, who are judged apart. "
            "If they are one patient's, add --patient ID"
        )
    elif not names_agree(patients[0]):
        console.warn(
            f"these {len(files)} files are judged as one patient's, but their names do not show that. "
            "Add --patient ID to confirm it, or --each to judge each file alone"
        )
    return Found(patients, ids_are_guesses=True)


def _refuse_many_patients(folder: Path, id_: str) -> None:
    """Of a data folder, --patient chooses one patient. Whoever means that must not get everyone as one."""
    files = _audio_files(folder)
    for inner in dict.fromkeys(parent for file in files for parent in file.parents):
        if inner.is_relative_to(folder) and _dataset_at(inner):
            raise StethosError(
                f"{inner}: it is a data folder, and --patient would make all its recordings one patient's. "
                "To choose one of its patients, give that folder alone"
            )
    try:
        named = [patient_key(patient.id) for patient in sort_into_patients(files)]
    except StethosError:  # unclear names are what --patient is for
        return
    if len(named) > 1 and patient_key(id_) in named:
        raise StethosError(
            f"{folder}: the files' names show {id_} and other patients, and --patient would make them all "
            f"one. In place of the folder, give the files of {id_}"
        )


def _files_at(path: Path, folder_allowed: bool) -> list[Path]:
    if not path.is_dir():
        with naming(path):
            size_of(path)
        return [path]
    if not folder_allowed:
        raise StethosError(
            f"{path}: to screen a folder, put patient files (ID.txt) or a labels.csv in it, and give only "
            "such folders. Or add --each to judge each file alone, or --patient ID if all are one patient's"
        )
    if not (files := _audio_files(path)):
        raise StethosError(f"{path}: it holds no audio files")
    return files


def _audio_files(folder: Path) -> list[Path]:
    return sounds_among(files_under(folder))
