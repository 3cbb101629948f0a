"""A training set in memory: patients, their recordings, and what each recording is labelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stethos import audio
from stethos.challenge.folders import read_segmentation
from stethos.datasets.dataset import more_problems
from stethos.datasets.fingerprints import Fingerprints, fingerprint
from stethos.datasets.folders import read_dataset
from stethos.datasets.splits import Numbers, group_people
from stethos.errors import StethosError, naming
from stethos.io.console import Console
from stethos.nn.features import Sound, highest_hz, prepare
from stethos.training.config import Config
from stethos.types import NOBODY, Demographics, Labels, Murmur, Outcome, Patient

NO_SEGMENTS = np.empty((0, 3))


@dataclass(frozen=True)
class LoadedRecording:
    sound: Sound
    segments: NDArray[np.float64]  # rows of start_s, end_s, state, timed from the start of `sound`
    murmur: Murmur | None = None
    murmur_elsewhere: bool = False  # none was heard here, but there was one at another site
    timing: str | None = None
    grade: str | None = None
    outcome: Outcome | None = None
    person: Demographics = NOBODY


@dataclass(frozen=True)
class Case:
    """A patient, with everything that training may know."""

    patient: Patient
    recordings: Sequence[LoadedRecording]  # those that can be judged
    faults: Sequence[str]  # why each of the others cannot
    notes: Sequence[str] = ()  # of segmentations that could not be read

    @property
    def labels(self) -> Labels:
        return self.patient.labels


def sound_marks(cases: Sequence[Case]) -> list[set[str]]:
    """Two cases share a mark where they share a recording, even in another format."""
    prints = [[fingerprint(recording.sound) for recording in case.recordings] for case in cases]
    known = Fingerprints(chain.from_iterable(prints))
    return [{alike for print_ in its for alike in known.like(print_)} for its in prints]


def people_behind(cases: Sequence[Case]) -> Numbers:
    marks = zip(cases, sound_marks(cases), strict=True)
    return group_people([[*case.patient.marks(), *sounds] for case, sounds in marks])


def read_cases(folder: Path, config: Config, console: Console) -> list[Case]:
    """Every patient of a data folder. What is wrong with its lists is found before any sound is read."""
    dataset = read_dataset(folder)
    patients = dataset.whole()
    if problems := unfit_for_training(folder, patients):
        raise StethosError(problems[0] + more_problems(len(problems) - 1))
    cases = [read_case(patient, config) for patient in console.progress(patients, "Reading", "patient")]
    faults = [fault for case in cases for fault in case.faults]
    if not any(case.recordings for case in cases):
        raise StethosError(
            f"{folder}: no recording can be used" + "".join(f"; {fault}" for fault in faults[:1])
        )
    for warning in (*dataset.warnings, *(f"{fault}; it is left out of training" for fault in faults)):
        console.warn(warning)
    for note in (note for case in cases for note in case.notes):
        console.say(note)
    return cases


def unfit_for_training(folder: Path, patients: Sequence[Patient]) -> list[str]:
    """A table's missing file is most likely a slip, so it stops training. A patient file's is left out."""
    listings = (listing for patient in patients for listing in patient.recordings)
    problems = [f"{its.row}: there is no file {its.path}" for its in listings if its.row and not its.exists]
    if not any(patient.labels.murmur or patient.labels.outcome for patient in patients):
        problems.append(f"{folder}: no patient has a murmur or an outcome label to learn from")
    return problems


def read_case(patient: Patient, config: Config) -> Case:
    labels, recordings, faults, notes = patient.labels, [], [], []
    for listing in patient.recordings:
        try:
            samples = audio.read(listing.path, highest_hz(config), listing.rate_hz)
            with naming(listing.path):
                sound, start_s = prepare(samples, config)
        except StethosError as error:
            faults.append(f"{listing.row}: {error}" if listing.row else str(error))
            continue
        segments = NO_SEGMENTS
        if listing.segmentation and listing.segmentation.exists():
            try:
                segments = read_segmentation(listing.segmentation) - (start_s, start_s, 0)
            except StethosError as error:
                notes.append(f"{error}; its recording is used without a segmentation")
        elsewhere = labels.murmur is Murmur.PRESENT and listing.murmur is Murmur.ABSENT
        described = (labels.timing, labels.grade) if listing.murmur is Murmur.PRESENT else (None, None)
        recordings.append(
            LoadedRecording(
                sound, segments, listing.murmur, elsewhere, *described, labels.outcome, patient.person
            )
        )
    return Case(patient, recordings, faults, notes)


def teachable(cases: Sequence[Case], config: Config) -> set[str]:
    """What these patients have the labels for. One class alone teaches nothing."""
    recordings = [recording for case in cases for recording in case.recordings]
    murmurs = {case.labels.murmur for case in cases if case.recordings}
    lessons = {
        "murmur": {Murmur.PRESENT, Murmur.ABSENT} <= murmurs,
        "doubt": {Murmur.UNKNOWN, Murmur.ABSENT} <= murmurs,
        "outcome": set(Outcome) <= {recording.outcome for recording in recordings},
        "beats": config.segmentation_weight > 0 and any(len(recording.segments) for recording in recordings),
        "description": any(recording.timing or recording.grade for recording in recordings),
    }
    return {name for name, possible in lessons.items() if possible}
