"""A training set in memory: patients, their waveforms, and what each one is labelled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.challenge.folders import read_segmentation
from stethos.datasets.dataset import Dataset, more_problems, once_each
from stethos.datasets.fingerprints import Fingerprints, fingerprint
from stethos.datasets.splits import Numbers, draw_folds, group_people
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.threads import map_ahead
from stethos.preprocessing import Channel, Sound, Waveform, read_channels
from stethos.types import Labels, Murmur, Outcome, Patient, Recording, target_feature

NO_SEGMENTS = np.empty((0, 3))

type ChooseChannel = Callable[[Sequence[Channel]], Channel]


@dataclass(frozen=True)
class LoadedRecording:
    listed: Recording
    channel: Channel
    waveform: Waveform
    segments: NDArray[np.float64]  # rows of start_s, end_s, state, timed from the start of the waveform

    @property
    def sound(self) -> Sound:
        return self.waveform.samples

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.sound)


class Fault(NamedTuple):
    """A recording that cannot be judged."""

    listed: Recording
    reason: str

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.listed.row, str(self.listed.path), self.reason)))


@dataclass(frozen=True)
class Example:
    """A patient, with everything that training may know."""

    patient: Patient
    recordings: Sequence[LoadedRecording]
    faults: Sequence[Fault]
    notes: Sequence[str] = ()  # of segmentations that could not be read

    @property
    def labels(self) -> Labels:
        return self.patient.labels


def load_examples(dataset: Dataset, rate_hz: int, console: Console, choose: ChooseChannel) -> list[Example]:
    """Every patient's sound. What is wrong with the lists is found before any of it is read."""
    patients = dataset.whole()
    if problems := unfit_for_training(patients):
        raise StethosError(problems[0] + more_problems(len(problems) - 1))
    examples = load_patients(patients, rate_hz, console, choose)
    faults = [fault for example in examples for fault in example.faults]
    if not any(example.recordings for example in examples):
        raise StethosError("; ".join(["no recording can be used", *map(str, faults[:1])]))
    for warning in (*dataset.warnings, *(f"{fault}. It is left out of training" for fault in faults)):
        console.warn(warning)
    for note in (note for example in examples for note in example.notes):
        console.say(note)
    return examples


def unfit_for_training(patients: Sequence[Patient]) -> list[str]:
    """A table's missing file is most likely a slip, so it stops training. A patient file's is left out."""
    recordings = (recording for patient in patients for recording in patient.recordings)
    problems = [
        f"{listed.row}: there is no file {listed.path}"
        for listed in recordings
        if listed.row and not listed.exists
    ]
    if not any(
        patient.labels.murmur or patient.labels.outcome or patient.labels.targets for patient in patients
    ):
        problems.append(
            "no patient has a murmur or an outcome label to learn from; for other columns, use --target"
        )
    return once_each(problems)


def load_patients(
    patients: Sequence[Patient], rate_hz: int, console: Console, choose: ChooseChannel
) -> list[Example]:
    with map_ahead(partial(_load_patient, rate_hz, choose), patients) as examples:
        return list(console.progress(examples, "Reading", "patient", total=len(patients)))


def _load_patient(rate_hz: int, choose: ChooseChannel, patient: Patient) -> Example:
    recordings, faults, notes = [], [], []
    for listed in patient.recordings:
        try:
            channels = read_channels(listed.path, rate_hz, listed.rate_hz)
        except StethosError as error:
            faults.append(Fault(listed, error.reason))
            continue
        channel = choose(channels) if len(channels) > 1 else channels[0]
        if channel.fault or not channel.waveform:
            faults.append(Fault(listed, str(channel.fault)))
            continue
        segments, start_s = NO_SEGMENTS, channel.waveform.start_s
        if listed.segmentation and listed.segmentation.exists():
            try:
                segments = read_segmentation(listed.segmentation) - (start_s, start_s, 0)
            except StethosError as error:
                notes.append(f"{error}; its recording is used without a segmentation")
        recordings.append(LoadedRecording(listed, channel, channel.waveform, segments))
    return Example(patient, recordings, faults, notes)


def shared_sounds(examples: Sequence[Example]) -> list[set[str]]:
    """Two examples share one of these marks where they share a recording, even in another format."""
    known = Fingerprints(recording.fingerprint for example in examples for recording in example.recordings)
    return [
        {alike for recording in example.recordings for alike in known.like(recording.fingerprint)}
        for example in examples
    ]


def people_behind(examples: Sequence[Example], sounds: Sequence[set[str]] | None = None) -> Numbers:
    marks = zip(examples, sounds or shared_sounds(examples), strict=True)
    return group_people([[*example.patient.marks(), *shared] for example, shared in marks])


def draw_example_folds(examples: Sequence[Example], count: int, seed: int) -> Numbers:
    """Grouped by person, and stratified by every label."""
    strata = [
        f"{bool(example.recordings)} {example.patient.source} {example.labels.murmur} "
        f"{example.labels.outcome} {sorted(example.labels.targets.items())}"
        for example in examples
    ]
    return draw_folds(people_behind(examples), strata, count, seed)


def teachable(examples: Sequence[Example]) -> set[str]:
    """What these patients have the labels for. One class alone teaches nothing."""
    labels = [example.labels for example in examples if example.recordings]
    murmurs = {patient.murmur for patient in labels}
    lessons = {
        "murmur": {Murmur.PRESENT, Murmur.ABSENT} <= murmurs,
        "doubt": {Murmur.UNKNOWN, Murmur.ABSENT} <= murmurs,
        "outcome": set(Outcome) <= {patient.outcome for patient in labels},
        "beats": any(len(recording.segments) for example in examples for recording in example.recordings),
        "description": any(patient.timing or patient.grade for patient in labels),
    }
    for target in {target for patient in labels for target in patient.targets}:
        lessons[target_feature(target)] = {True, False} <= {patient.targets.get(target) for patient in labels}
    return {name for name, possible in lessons.items() if possible}
