"""All training sound end to end in one array, so that a whole batch of crops is cut at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stethos import audio
from stethos.datasets.examples import NO_SEGMENTS, LoadedRecording
from stethos.datasets.noises import Wave, draw_noise, log_uniform
from stethos.datasets.synthetic import Heart, auscultate
from stethos.inference import demographics
from stethos.nn.features import Sound, prepare
from stethos.training.config import Config
from stethos.training.losses import NO_LABEL
from stethos.types import GRADES, TIMINGS, Murmur, Outcome, State

TICK = 16  # samples to an entry of the beat track
SYNTHETIC_PER_RECORDING = 0.3  # so many noises, and as many hearts
LEAST_SYNTHETIC = 100
SYNTHETIC_S = 8.0


@dataclass(frozen=True)
class Tape:
    """Its entries are the recordings, in the order given, and then synthetic hearts and noises."""

    sound: Sound
    beat: NDArray[np.float16]  # a tick's state, plus how far through that state it is
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    labels: dict[str, NDArray[Any]]  # a row an entry
    hearts: NDArray[np.int64]
    noises: NDArray[np.int64]


def record_tape(recordings: Sequence[LoadedRecording], config: Config) -> Tape:
    """Synthetic hearts join the synthetic noises, or the network would learn that clean means no heart."""
    rng = np.random.default_rng(config.seed)
    count = max(LEAST_SYNTHETIC, round(SYNTHETIC_PER_RECORDING * len(recordings)))
    entries = [*recordings, *(make(rng, config) for make in (_heart, _noise) for _ in range(count))]
    hearts, noises = np.arange(len(recordings), len(entries)).reshape(2, count)
    lengths = np.array([len(entry.sound) // TICK * TICK for entry in entries])
    rows = [_labels(entry) for entry in entries]
    labels = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    labels["synthetic"] = np.arange(len(entries)) >= hearts[0]
    labels["heart"] = np.arange(len(entries)) < noises[0]
    sound = np.concatenate([entry.sound[:length] for entry, length in zip(entries, lengths, strict=True)])
    beat = np.concatenate([_beat_track(entry, config.rate_hz) for entry in entries])
    return Tape(sound, beat, np.cumsum(lengths) - lengths, lengths, labels, hearts, noises)


def _labels(recording: LoadedRecording) -> dict[str, Any]:
    def index(value: str | None, classes: Sequence[str]) -> int:
        return NO_LABEL if value is None else classes.index(value)

    clear = recording.murmur is Murmur.ABSENT and not recording.murmur_elsewhere
    return {
        "murmur": index(recording.murmur, list(Murmur)),
        "murmur_elsewhere": recording.murmur_elsewhere,
        "timing": index(recording.timing, TIMINGS),
        "grade": index("none" if clear else recording.grade, ("none", *GRADES)),
        "abnormal": index(recording.outcome, (Outcome.NORMAL, Outcome.ABNORMAL)),
        "segmented": len(recording.segments) > 0,
        "person": np.array([*demographics.encode(recording.person).values()], dtype=np.float32),
    }


def _heart(rng: Generator, config: Config) -> LoadedRecording:
    heart = Heart(per_minute=log_uniform(rng, 45, 200), noise_level=log_uniform(rng, 3e-4, 0.1))
    wave, segments = auscultate(rng, heart, SYNTHETIC_S, config.rate_hz)
    return LoadedRecording(_sound(wave, config), np.array(segments), Murmur.ABSENT)


def _noise(rng: Generator, config: Config) -> LoadedRecording:
    wave = draw_noise(rng, SYNTHETIC_S, config.rate_hz)
    return LoadedRecording(_sound(wave, config), NO_SEGMENTS)


def _sound(wave: Wave, config: Config) -> Sound:
    return prepare(audio.from_array(wave, config.rate_hz, config.rate_hz), config)[0]


def _beat_track(recording: LoadedRecording, rate_hz: int) -> NDArray[np.float16]:
    t = (np.arange(len(recording.sound) // TICK) + 0.5) * TICK / rate_hz
    segments = recording.segments[recording.segments[:, 2] != State.NOT_ANNOTATED]
    track = np.zeros(len(t), dtype=np.float16)
    if len(segments):
        segments = segments[segments[:, 0].argsort()]
        start, end, state = segments[(np.searchsorted(segments[:, 0], t, side="right") - 1).clip(0)].T
        inside = (start <= t) & (t < end)
        track[inside] = state[inside] + 0.99 * (t - start)[inside] / (end - start)[inside]
    return track
