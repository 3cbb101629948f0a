"""`stethos screen`: from the paths on the command line to patients."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stethos.datasets.folders import read_dataset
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
    listed = _listed_patients(paths[0], console) if len(paths) == 1 else None
    if listed is None:
        return _from_files(paths, person, ids, each, console)
    if person != NOBODY:
        raise StethosError(f"{paths[0]}: a data folder has its own demographics, so leave those options out")
    patients = _chosen(listed, ids, paths[0]) if ids else listed
    if not each:
        return Found(patients)
    unlisted = _audio_files(paths[0]) if paths[0].is_dir() and not ids else []
    return Found(_one_for_each_file(patients, unlisted), ids_are_guesses=True)


def _listed_patients(path: Path, console: Console) -> Sequence[Patient] | None:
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
    for warning in dataset.warnings:
        console.warn(warning)
    return dataset.patients


def _chosen(patients: Sequence[Patient], ids: Sequence[str], source: Path) -> list[Patient]:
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


def _files_at(path: Path, folder_allowed: bool) -> list[Path]:
    if not path.is_dir():
        with naming(path):
            size_of(path)
        return [path]
    if not folder_allowed:
        raise StethosError(
            f"{path}: to screen a folder, give it alone, with patient files (ID.txt) or a labels.csv in it. "
            "Or add --each to judge each file alone, or --patient ID if all are one patient's"
        )
    if not (files := _audio_files(path)):
        raise StethosError(f"{path}: it holds no audio files")
    return files


def _audio_files(folder: Path) -> list[Path]:
    return sounds_among(files_under(folder))
