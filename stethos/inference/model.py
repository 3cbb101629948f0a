"""A trained heart model, and the one path by which it judges a patient."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stethos import audio
from stethos.datasets.fingerprints import Fingerprints, fingerprint
from stethos.datasets.loose_files import sort_into_patients, usual_spelling
from stethos.errors import StethosError
from stethos.harness import weights
from stethos.harness.devices import choose_device, parallel_map
from stethos.inference.beats import Frames
from stethos.inference.decisions import Decider, decider_from_json
from stethos.inference.results import PatientResult, RecordingResult
from stethos.inference.rules import patient_verdict, unjudged
from stethos.io import model_folder
from stethos.io.demographics import require_demographics
from stethos.nn.features import highest_hz, prepare
from stethos.nn.network import HeartNetwork
from stethos.nn.predictor import listen
from stethos.training.config import Config
from stethos.types import Demographics, Murmur, Patient, Recording

KIND = "heart"
NETWORK, SEEN, HELD_OUT, LOG = "network.safetensors", "seen.txt", "held-out.csv", "log.csv"

Source = str | PathLike[str] | tuple[ArrayLike, int]


@dataclass(frozen=True, repr=False)
class HeartModel:
    """Get one from `stethos.load`. It never changes, and any number of threads may share it."""

    network: HeartNetwork
    config: Config
    decider: Decider
    files: dict[str, bytes]  # as the model folder holds them
    history: dict[str, Any]  # what it was trained on and started from, and its measured error rates

    @cached_property
    def id(self) -> str:
        """A short hash of everything that decides a verdict."""
        return hashlib.sha256(self.files[NETWORK] + json.dumps(asdict(self.decider)).encode()).hexdigest()[:6]

    @cached_property
    def seen(self) -> Fingerprints:
        """The recordings that this model, or one that it started from, was trained on."""
        return Fingerprints(self.files[SEEN].decode().split())

    def screen(
        self,
        recordings: Iterable[Source] | str | PathLike[str],
        *,
        sites: Sequence[str | None] | None = None,
        age: float | str | None = None,
        sex: str | None = None,
        height: float | None = None,
        weight: float | None = None,
        pregnant: bool | None = None,
    ) -> PatientResult:
        """Judge one patient's recordings: paths, or pairs of samples and their rate in Hz.

        Samples are (samples,) or (samples, channels). Sites otherwise come from the files' names. The age is
        in years or an age group, the height in cm and the weight in kg.

        A recording that cannot be judged is Unknown, with a reason. StethosError is raised for a file or
        an array that cannot be read, an impossible argument, and files whose names show different patients.
        """
        person = require_demographics(age, sex, height, weight, pregnant)
        sources = [recordings] if isinstance(recordings, str | PathLike) else list(recordings)
        sites = [sites] if isinstance(sites, str) else sites
        if sites is not None and len(sites) != len(sources):
            raise StethosError(f"there are {len(sites)} sites for {len(sources)} recordings")
        named = sort_into_patients([Path(its) for its in sources if isinstance(its, str | PathLike)])
        if len(named) > 1:
            raise StethosError(f"the files' names show different patients: {named[0].id} and {named[1].id}")
        listings = iter(named[0].recordings if named else ())
        jobs = [
            partial(self._judge_file, next(listings), person)
            if isinstance(source, str | PathLike)
            else partial(self._judge_samples, *_pair(source), person)
            for source in sources
        ]
        result = self._patient(jobs, named[0].id if named else None, person)
        if result.error:
            raise StethosError(result.error)
        if sites is None:
            return result
        placed = zip(result.recordings, map(usual_spelling, sites), strict=True)
        return replace(result, recordings=[replace(its, site=site or its.site) for its, site in placed])

    def screen_patient(self, patient: Patient) -> PatientResult:
        """Judge a data folder's patient. What cannot be read counts as Unknown, and is named in `error`."""
        if patient.errors:
            return PatientResult(
                unjudged(patient.errors[0]), (), self.id, patient.id, error=patient.errors[0]
            )
        jobs = [partial(self._judge_file, listing, patient.person) for listing in patient.recordings]
        return self._patient(jobs, patient.id, patient.person)

    def screen_samples(
        self, recordings: Iterable[ArrayLike], rate_hz: int, person: Demographics
    ) -> PatientResult:
        """Judge a patient as the Challenge hands one over."""
        jobs = [partial(self._judge_samples, samples, rate_hz, person) for samples in recordings]
        return self._patient(jobs, None, person)

    def _patient(
        self, jobs: Sequence[Callable[[], RecordingResult]], id_: str | None, person: Demographics
    ) -> PatientResult:
        results = parallel_map(lambda job: job(), jobs)
        verdict = patient_verdict([result.verdict for result in results])
        error = "; ".join(result.error for result in results if result.error) or None
        return PatientResult(verdict, self.decider.taught, self.id, id_, results, person, error)

    def _judge_file(self, listing: Recording, person: Demographics) -> RecordingResult:
        try:
            result = self._judge(audio.read(listing.path, highest_hz(self.config), listing.rate_hz), person)
        except StethosError as error:
            result = replace(self._unjudged(error.__cause__ or error), error=str(error))
        return replace(result, path=listing.path, site=listing.site)

    def _judge_samples(self, samples: ArrayLike, rate_hz: int, person: Demographics) -> RecordingResult:
        try:
            return self._judge(audio.from_array(samples, rate_hz, highest_hz(self.config)), person)
        except StethosError as error:
            return replace(self._unjudged(error), error=f"an array: {error}" if np.size(samples) else None)

    def _judge(self, recording: audio.Audio, person: Demographics) -> RecordingResult:
        duration_s = round(recording.duration_s, 2)
        try:
            sound, start_s = prepare(recording, self.config)
        except StethosError as error:
            return replace(self._unjudged(error), duration_s=duration_s)
        hearing = listen(self.network, sound, person)
        verdict, taught = self.decider.decide(hearing.evidence), self.decider.taught
        timing, grade = (
            self.decider.describe(hearing.evidence) if verdict.murmur is Murmur.PRESENT else (None, None)
        )
        return RecordingResult(
            verdict,
            taught,
            duration_s=duration_s,
            timing=timing,
            grade=grade,
            seen=fingerprint(sound) in self.seen,
            frames=Frames(
                hearing.frames, start_s + self.config.window_s / 2 - self.config.hop_s, 2 * self.config.hop_s
            )
            if verdict.judged and "beats" in taught
            else None,
        )

    def _unjudged(self, cause: BaseException) -> RecordingResult:
        return RecordingResult(unjudged(getattr(cause, "strerror", None) or str(cause)), self.decider.taught)

    def save(self, folder: Path) -> None:
        model_folder.save(
            folder,
            KIND,
            self.files,
            settings=asdict(self.config),
            decider=asdict(self.decider),
            history=self.history,
        )

    @classmethod
    def load(cls, folder: Path) -> "HeartModel":
        with model_folder.opened(folder, KIND) as stored:
            manifest, files = stored.manifest, stored.files
            config = Config(**manifest["settings"])
            network = weights.restore(lambda: HeartNetwork(config), files[NETWORK]).to(choose_device())
            return cls(network, config, decider_from_json(manifest["decider"]), files, manifest["history"])


def _pair(source: Any) -> tuple[ArrayLike, int]:
    if not isinstance(source, tuple | list) or len(source) != 2 or not isinstance(source[1], Real):
        raise StethosError("a recording is a path or a pair, (samples, rate in Hz), and they come in a list")
    samples, rate_hz = source
    audio.check_rate(rate_hz)
    try:
        return np.asarray(samples), int(rate_hz)
    except ValueError as error:
        raise StethosError("an array is (samples,) or (samples, channels)") from error
