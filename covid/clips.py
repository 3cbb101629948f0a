"""From files to clips of coughs. Workers decode and detect, so that they and torch never share a process."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np
from joblib import cpu_count, delayed

from covid import detector
from covid.config import RATE_HZ, Config
from covid.datasets import Entry
from stethos import audio
from stethos.audio import Samples
from stethos.errors import StethosError, naming
from stethos.harness.workers import workers
from stethos.io.files import size_of
from stethos.preprocessing import FULL_SCALE, Sound
from stethos.types import Array

SHORTEST_S = 0.2
CLIPS_KEPT = 3  # of a long recording, so many clips' worth of coughs are used
FILES_PER_JOB, JOBS_AHEAD = 16, 64
NO_COUGH = "no cough was found in it"


@dataclass(frozen=True)
class Clip:
    sound: Sound | None = None
    reason: str | None = None  # why there is none
    cough: float | None = None  # the score for holding a cough, from 0 to 1
    duration_s: float | None = None  # of the whole file
    digest: str | None = None


def read_detector(config: Config) -> bytes:
    path = Path(config.detector or detector.SHIPPED)
    with naming(path):
        if not size_of(path) or detector.MARK not in (trees := path.read_bytes())[:1024]:
            raise StethosError("it is not a file from `train-detector`")
    return trees


def read_clips(entries: Sequence[Entry], config: Config, trees: bytes) -> Iterator[Clip]:
    """Each entry's clip, in order. Only some are read ahead, so they need not all fit in memory."""
    jobs = batched(entries, FILES_PER_JOB, strict=False)
    with workers(max(2, cpu_count()), "xgboost") as pool:  # with one worker, joblib would use this process
        for ahead in batched(jobs, JOBS_AHEAD, strict=False):
            for clips in pool(delayed(_read_job)(job, config, trees) for job in ahead):
                yield from clips


def _read_job(entries: Sequence[Entry], config: Config, trees: bytes) -> list[Clip]:
    return [_read_clip(entry, config, trees) for entry in entries]


def _read_clip(entry: Entry, config: Config, trees: bytes) -> Clip:
    try:
        sound = read_sound(entry.path)
        duration_s, digest = round(len(sound) / RATE_HZ, 2), digest_of(entry.path)
        sound = sound[audio.without_silent_ends(sound)]
        if len(sound) < SHORTEST_S * RATE_HZ / 2:
            return Clip(None, NO_COUGH, 0, duration_s, digest)
        sound = audio.mono(sound)
    except StethosError as error:
        return Clip(reason=error.reason)
    bursts = detector.find_bursts(sound)
    probabilities = detector.burst_probabilities(detector.load(trees), bursts)
    if entry.cough_detected is None:
        score, least = detector.file_score(probabilities, bursts), config.least_cough
    else:
        score, least = entry.cough_detected, config.least_cough_detected
    if score < least:
        return Clip(None, NO_COUGH, score, duration_s, digest)
    sound = _kept_part(sound, bursts.spans[probabilities >= config.least_cough], config)
    scaled = np.rint(FULL_SCALE * sound / max(float(np.abs(sound).max()), 1e-6)).astype(np.int16)
    return Clip(scaled, None, score, duration_s, digest)


def _kept_part(sound: Samples, coughs: Array, config: Config) -> Samples:
    """The coughs alone, or else the sound from the first cough: a long file may begin with none."""
    longest = CLIPS_KEPT * config.clip_samples
    if not len(coughs):
        return sound[:longest]
    if config.cut:
        return detector.cut_out(sound, coughs)[:longest]
    return sound[detector.start_of(coughs, latest=len(sound) - longest) :][:longest]


def read_sound(path: Path) -> Samples:
    recording = audio.read(path, RATE_HZ)
    with naming(path):
        if recording.duration_s < SHORTEST_S:
            raise StethosError(f"it holds under {SHORTEST_S} s of sound")
        return audio.resample(audio.mono(recording.samples), recording.rate_hz, RATE_HZ)


def digest_of(path: Path) -> str:
    with naming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
