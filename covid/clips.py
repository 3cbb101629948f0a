"""From files to clips of coughs. Workers decode and detect, so that they and torch never share a process."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count, delayed
from numpy.typing import NDArray

from covid import detector
from covid.config import RATE_HZ, Config
from covid.datasets import Entry
from stethos import audio
from stethos.audio import Samples
from stethos.errors import StethosError, naming
from stethos.harness.workers import workers
from stethos.io.files import size_of

Sound = NDArray[np.int16]

FULL_SCALE = 32767
SHORTEST_S = 0.2
CLIPS_KEPT = 3  # of a long recording, so many clips' worth of coughs are used
FILES_A_JOB = 16
NO_COUGH = "no cough was found in it"


@dataclass(frozen=True)
class Clip:
    sound: Sound | None = None
    reason: str | None = None  # why there is none
    cough: float | None = None  # the probability that the file holds one
    duration_s: float | None = None  # of the whole file
    digest: str | None = None


def detector_file(config: Config) -> bytes:
    path = Path(config.detector or detector.SHIPPED)
    with naming(path):
        if not size_of(path) or detector.MARK not in (trees := path.read_bytes())[:1024]:
            raise StethosError("it is no file from `train-detector`")
    return trees


def read_clips(entries: Sequence[Entry], config: Config, trees: bytes) -> Iterator[Clip]:
    """Reading starts at once, and keeps only a little ahead of whoever takes the clips."""
    with workers(max(2, cpu_count()), "xgboost") as pool:
        for at in range(0, len(entries), FILES_A_JOB * 64):
            jobs = range(at, min(len(entries), at + FILES_A_JOB * 64), FILES_A_JOB)
            for clips in pool(
                delayed(_read_some)(entries[job : job + FILES_A_JOB], config, trees) for job in jobs
            ):
                yield from clips


def _read_some(entries: Sequence[Entry], config: Config, trees: bytes) -> list[Clip]:
    detector.load(trees)
    return [_read_clip(entry, config, trees) for entry in entries]


def _read_clip(entry: Entry, config: Config, trees: bytes) -> Clip:
    try:
        sound = read_sound(entry.path)
        duration_s, digest = round(len(sound) / RATE_HZ, 2), digest_of(entry.path)
        if len(sound := sound[audio.without_silent_ends(sound)]) < SHORTEST_S * RATE_HZ / 2:
            return Clip(None, NO_COUGH, 0, duration_s, digest)
        sound = audio.mono(sound)
    except StethosError as error:
        return Clip(reason=str(error).removeprefix(f"{entry.path}: "))
    bursts = detector.find_bursts(sound)
    chances = detector.chances(detector.load(trees), bursts)
    cough, least = detector.file_chance(chances, bursts), config.least_cough
    if entry.cough_detected is not None:
        cough, least = entry.cough_detected, config.least_cough_detected
    if cough < least:
        return Clip(None, NO_COUGH, cough, duration_s, digest)
    coughs, most = bursts.spans[chances >= config.least_cough], CLIPS_KEPT * config.clip_samples
    if len(coughs):  # a long file's first seconds may hold no cough
        sound = (
            detector.cut_out(sound, coughs)
            if config.cut
            else sound[detector.start_of(coughs, len(sound) - most) :]
        )
    sound = sound[:most]
    scaled = np.rint(FULL_SCALE * sound / max(np.abs(sound).max(), 1e-6)).astype(np.int16)
    return Clip(scaled, None, cough, duration_s, digest)


def read_sound(path: Path) -> Samples:
    recording = audio.read(path, RATE_HZ)
    with naming(path):
        if recording.duration_s < SHORTEST_S:
            raise StethosError(f"it holds under {SHORTEST_S} s of sound")
        return audio.resample(audio.mono(recording.samples), recording.rate_hz, RATE_HZ)


def digest_of(path: Path) -> str:
    with naming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
