"""A training set in memory: patients, their recordings, and what each recording is labelled."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stethos.audio import read_wav
from stethos.challenge.classes import Murmur, Outcome
from stethos.challenge.folders import read_patients, read_segmentation
from stethos.challenge.patients import NOBODY, Demographics, Labels, Patient, RecordingFiles
from stethos.console import Console
from stethos.errors import StethosError, naming
from stethos.heart.config import Config
from stethos.heart.features import Sound, prepare

NO_SEGMENTS = np.empty((0, 3))


@dataclass(frozen=True)
class Recording:
    sound: Sound
    segments: NDArray[np.float64]  # rows of start_s, end_s, state, timed from the start of `sound`
    murmur: Murmur | None = None
    murmur_elsewhere: bool = False  # none was heard here, but there was one at another site
    timing: str | None = None
    grade: str | None = None
    outcome: Outcome | None = None
    person: Demographics = NOBODY

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.sound.data).hexdigest()[:12]


@dataclass(frozen=True)
class Case:
    """A patient, with everything that training may know."""

    name: str  # of the patient file, and so of the output file
    patient: Patient
    labels: Labels
    recordings: Sequence[Recording]  # those that can be judged
    faults: Sequence[str]  # why each of the others cannot

    def marks(self) -> Iterator[Hashable]:
        """Whatever would show another case to be the same person."""
        yield from (self.name, *self.patient.ids)
        yield from (("sound", recording.fingerprint) for recording in self.recordings)


def read_cases(folder: Path, config: Config, console: Console) -> list[Case]:
    patients = read_patients(folder)
    labels = {}
    for path, patient in patients.items():
        with naming(path):
            labels[path] = patient.labels()
    if not any(label.murmur or label.outcome for label in labels.values()):
        raise StethosError(f"{folder}: no patient file has a #Murmur or an #Outcome to learn from")
    paths = console.progress(patients, "Reading", "patient")
    cases = [_read_case(path, patients[path], labels[path], config, console) for path in paths]
    faults = [fault for case in cases for fault in case.faults]
    if not any(case.recordings for case in cases):
        raise StethosError(
            f"{folder}: no recording can be used" + "".join(f"; {fault}" for fault in faults[:1])
        )
    for fault in faults:
        console.warn(f"{fault}; it is left out of training")
    return cases


def _read_case(path: Path, patient: Patient, labels: Labels, config: Config, console: Console) -> Case:
    # A murmur that is placed at none of the recorded sites has to be in some of them.
    sites = {files.site.casefold() for files in patient.recordings}
    murmur_sites = labels.murmur_sites & sites or sites
    recordings, faults = [], []
    for files in patient.recordings:
        try:
            samples = read_wav(path.parent / files.audio, patient.rate_hz)
            with naming(path.parent / files.audio):
                sound, start_s = prepare(samples, patient.rate_hz, config)
        except StethosError as error:
            faults.append(str(error))
            continue
        segments = _read_segments(path.parent, files, console) - (start_s, start_s, 0)
        recording = Recording(sound, segments, outcome=labels.outcome, person=patient.demographics())
        recordings.append(_at_site(recording, labels, files.site.casefold() in murmur_sites))
    return Case(path.stem, patient, labels, recordings, faults)


def _read_segments(folder: Path, files: RecordingFiles, console: Console) -> NDArray[np.float64]:
    if files.segmentation is None or not (folder / files.segmentation).exists():
        return NO_SEGMENTS
    try:
        return read_segmentation(folder / files.segmentation)
    except StethosError as error:
        console.say(f"{error}; its recording is used without a segmentation")
        return NO_SEGMENTS


def _at_site(recording: Recording, labels: Labels, at_murmur_site: bool) -> Recording:
    """A murmur counts only where it was heard."""
    if labels.murmur is not Murmur.PRESENT:
        return replace(recording, murmur=labels.murmur)
    if at_murmur_site:
        return replace(recording, murmur=Murmur.PRESENT, timing=labels.timing, grade=labels.grade)
    return replace(recording, murmur=Murmur.ABSENT, murmur_elsewhere=True)
