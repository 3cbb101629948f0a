"""A trained heart model, and the one path by which it judges a patient."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import zip_longest
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from stethos import audio
from stethos.datasets.examples import Example
from stethos.datasets.fingerprints import Fingerprints, fingerprint
from stethos.datasets.loose_files import sort_into_patients
from stethos.datasets.sites import usual_spelling
from stethos.errors import StethosError
from stethos.inference.decisions import Decider
from stethos.inference.results import PatientResult, RecordingResult, combine, judge_channel, placed
from stethos.inference.rules import unjudged
from stethos.inference.session import Session, with_metadata
from stethos.io import model_folder
from stethos.io.console import Console
from stethos.io.demographics import require_demographics
from stethos.io.threads import map_shared
from stethos.preprocessing import Channel, Source, read_channels
from stethos.types import Demographics, Murmur, Patient

KIND = "heart"
SHIPPED = Path(__file__).parents[1] / "weights/heart"
ONNX, WEIGHTS, SEEN, HELD_OUT, LOG = (
    "model.onnx",
    "network.safetensors",
    "seen.txt",
    "held-out.csv",
    "log.csv",
)

NO_DAMAGE_CHECK = (
    "the model has no check for damage, so noise or a noise gate can make it call a murmur Absent; "
    "use the shipped model, fine-tune that one, or train a new one with the default preset"
)

type Given = Source | str | PathLike[str]


@dataclass(frozen=True, repr=False)
class HeartModel:
    """Get one from `stethos.load`. It never changes, and any number of threads may use it at once."""

    session: Session
    decider: Decider
    files: dict[str, bytes]  # as the model folder holds them
    architecture: dict[str, Any]  # what the network is
    calibration: dict[str, Any] | None  # the regressions inside the ONNX file, which fine-tuning starts from
    training: dict[str, Any]  # the settings that it was trained with
    history: dict[str, Any]  # what it was trained on and started from, and its measured error rates
    first_id: str | None = None  # of a model that was migrated from format 1

    @cached_property
    def id(self) -> str:
        """A short hash of everything that decides a verdict."""
        decisions = json.dumps([self.calibration, asdict(self.decider)]).encode()
        return self.first_id or hashlib.sha256(self.files[WEIGHTS] + decisions).hexdigest()[:6]

    @cached_property
    def seen(self) -> Fingerprints:
        """The recordings that this model, or one that it started from, was trained on."""
        return Fingerprints(self.files[SEEN].decode().split())

    @property
    def rate_hz(self) -> int:
        return self.session.rate_hz

    @property
    def tasks(self) -> tuple[str, ...]:
        return self.decider.tasks

    def warnings(self) -> list[str]:
        """What users should know that this model cannot do."""
        unchecked = "murmur" in self.tasks and not self.architecture["damage_head"]
        return self.decider.warnings() + [NO_DAMAGE_CHECK] * unchecked

    def screen(
        self,
        recordings: Iterable[Given] | Given,
        *,
        patient: str | None = None,
        sites: Sequence[str | None] | None = None,
        age: float | str | None = None,
        sex: str | None = None,
        height: float | None = None,
        weight: float | None = None,
        pregnant: bool | None = None,
    ) -> PatientResult:
        """Judge one patient's recordings: paths, bytes, open files, or pairs of samples and their rate in Hz.

        Samples are (samples,) or (samples, channels). Sites otherwise come from the files' names. The age is
        in years or an age group, the height in cm and the weight in kg.

        A recording that cannot be judged is Unknown, with a reason. StethosError is raised for a file or
        an array that cannot be read, for an impossible argument, and for files whose names show different
        patients, unless `patient` or `sites` says that they are one's.
        """
        person = require_demographics(age, sex, height, weight, pregnant)
        sources = _as_sources(recordings)
        patient = None if patient is None else str(patient)
        if sites is not None:
            sites = [sites] if isinstance(sites, str) else [site and str(site) for site in sites]
        if sites is not None and len(sites) != len(sources):
            raise StethosError(f"there are {len(sites)} sites for {len(sources)} recordings")
        paths = {number: path for number, source in enumerate(sources) if (path := _path_of(source))}
        named = sort_into_patients(
            [*paths.values()], person, patient, sites and [sites[number] for number in paths]
        )
        if len(named) > 1:
            raise StethosError(
                f"the files' names show different patients: {named[0].id} and {named[1].id}. "
                "If they are one patient's, give patient= or sites="
            )
        listed = dict(zip(paths, named[0].recordings if named else (), strict=True))
        results = [
            placed(result, listed[number])
            if number in listed
            else replace(
                result, name=f"Recording {number + 1}", site=usual_spelling(sites[number]) if sites else None
            )
            for number, result in enumerate(self._judge_all(sources, person))
        ]
        result = combine(results, self.decider, self.id, named[0].id if named else patient, person)
        if result.error:
            raise StethosError(result.error)
        return result

    def screen_patient(self, patient: Patient, sources: Sequence[Source] | None = None) -> PatientResult:
        """Judge a data folder's patient. What cannot be read counts as Unknown, and is named in `error`.

        `sources` are the patient's recordings, where the caller has already read them.
        """
        if patient.errors:
            verdict = unjudged(patient.errors[0])
            return PatientResult(verdict, None, verdict, self.id, patient.id, error=patient.errors[0])
        sources = [recording.path for recording in patient.recordings] if sources is None else sources
        results = self._judge_all(
            sources, patient.person, [recording.rate_hz for recording in patient.recordings]
        )
        recordings = [placed(*pair) for pair in zip(results, patient.recordings, strict=True)]
        return combine(recordings, self.decider, self.id, patient.id, patient.person)

    def _judge_all(
        self, sources: Sequence[Source], person: Demographics, rates_hz: Sequence[int | None] = ()
    ) -> list[RecordingResult]:
        pairs = list(zip_longest(sources, rates_hz))
        return map_shared(lambda pair: self._judge_source(*pair, person), pairs)

    def _judge_source(self, source: Source, expected_hz: int | None, person: Demographics) -> RecordingResult:
        try:
            channels = read_channels(source, self.rate_hz, expected_hz)
        except StethosError as error:
            message: str | None = str(error)
            if isinstance(source, tuple):  # an empty array is a recording of nothing, and no mistake
                message = f"an array: {error}" if np.size(source[0]) else None
            return RecordingResult(unjudged(error.reason, self.decider.targets), self.decider, error=message)
        return self.judge(channels, person)

    def judge(self, channels: Sequence[Channel], person: Demographics) -> RecordingResult:
        """Of a file's channels, the most worrying one that holds a heart."""
        results = []
        for channel in channels:
            waveform = None if channel.fault else channel.waveform
            prediction = self.session.predict(waveform, person) if waveform else None
            seen = waveform is not None and fingerprint(waveform.samples) in self.seen
            results.append(judge_channel(channel, prediction, self.decider, person, seen))
        return max(results, key=_worry)

    def count_seen(self, examples: Sequence[Example], console: Console) -> int:
        """Say how many of these recordings the model was trained on."""
        seen = [
            recording.fingerprint in self.seen for example in examples for recording in example.recordings
        ]
        console.tell_seen(sum(seen), len(seen))
        return sum(seen)

    def export(self) -> bytes:
        """The ONNX file, with the thresholds among its metadata."""
        if "murmur" not in self.tasks and not (self.decider.targets and self.calibration):
            raise StethosError("the model has not learnt murmurs, so its exported file could not judge them")
        thresholds = self.decider.thresholds
        entries = {
            "model": self.id,
            "thresholds": thresholds and thresholds._asdict(),
            "target_thresholds": self.decider.targets,
        }
        return with_metadata(self.files[ONNX], entries)

    def save(self, folder: Path) -> None:
        parts = {
            name: getattr(self, name)
            for name in ("architecture", "calibration", "training", "history", "first_id")
        }
        model_folder.save(folder, KIND, self.files, decider=asdict(self.decider), **parts)

    @classmethod
    def from_stored(cls, stored: model_folder.Stored) -> HeartModel:
        manifest, files = stored.manifest, stored.files
        if missing := {ONNX, WEIGHTS, SEEN} - files.keys():
            raise StethosError(f"it lists no {min(missing)}")
        parts = (
            manifest[name] for name in ("architecture", "calibration", "training", "history", "first_id")
        )
        return cls(Session(files[ONNX]), Decider.from_json(manifest["decider"]), files, *parts)


def _worry(channel: RecordingResult) -> tuple[float, ...]:
    verdict = channel.verdict
    present, _, abnormal = verdict.probabilities
    found = (channel.murmur is Murmur.PRESENT, verdict.flagged_targets, channel.quality == "poor")
    return verdict.judged, bool(channel.waveform), *found, present, abnormal


def _as_sources(recordings: Any) -> list[Source]:
    alone = isinstance(recordings, str | PathLike | bytes | bytearray | memoryview) or hasattr(
        recordings, "read"
    )
    several = isinstance(recordings, Iterable) and not alone
    return [_as_source(given) for given in (recordings if several else [recordings])]


def _as_source(given: Any) -> Source:
    if isinstance(given, str | PathLike):
        return Path(given)
    if isinstance(given, bytes | bytearray | memoryview) or hasattr(given, "read"):
        return given  # type: ignore[no-any-return]
    if not isinstance(given, tuple | list) or len(given) != 2 or not isinstance(given[1], Real):
        raise StethosError(
            "give a list of recordings, each a path, bytes, an open file or a pair of (samples, rate in Hz)"
        )
    samples, rate_hz = given
    audio.check_rate(rate_hz)
    try:
        return np.asarray(samples), int(rate_hz)
    except ValueError as error:
        raise StethosError("an array is (samples,) or (samples, channels)") from error


def _path_of(source: Source) -> Path | None:
    """An open file's name tells its site and patient, as a path does."""
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    return Path(name) if isinstance(name, str | Path) else None
