"""All training sound end to end in one array, so that a whole batch of crops is cut at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from stethos.datasets.examples import NO_SEGMENTS, Example, LoadedRecording
from stethos.datasets.noises import draw_noise, log_uniform
from stethos.datasets.synthetic import Heart, auscultate
from stethos.inference.demographics import encode
from stethos.preprocessing import Sound, to_sound
from stethos.training.config import Config
from stethos.training.losses import NO_LABEL
from stethos.types import GRADES, NOBODY, TIMINGS, Array, Demographics, Labels, Murmur, Outcome, State

TICK = 16  # samples to an entry of the beat track
SYNTHETIC_PER_RECORDING = 0.3  # so many noises, and as many hearts
LEAST_SYNTHETIC = 100
SYNTHETIC_S = 8.0
REAL, SYNTHETIC_HEART, NO_HEART = range(3)  # the kinds of clip


@dataclass(frozen=True)
class Clip:
    kind: int
    sound: Sound
    segments: Array = field(default_factory=lambda: NO_SEGMENTS)
    murmur: Murmur | None = None  # in this sound
    labels: Labels = field(default_factory=Labels)  # of its patient
    person: Demographics = NOBODY
    example: int = -1  # the number of its patient


@dataclass(frozen=True)
class Sampler:
    sound: Sound
    beat: NDArray[np.float16]  # a tick's state, plus how far through that state it is
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    labels: dict[str, Array]  # a row a clip

    @classmethod
    def of(cls, examples: Sequence[Example], config: Config) -> "Sampler":
        """Synthetic hearts join the noises, or the network would learn that synthetic means no heart."""
        rng = np.random.default_rng(config.seed)
        clips = [
            _real(recording, example, number)
            for number, example in enumerate(examples)
            for recording in example.recordings
        ]
        count = max(LEAST_SYNTHETIC, round(SYNTHETIC_PER_RECORDING * len(clips)))
        clips += [make(rng, config.rate_hz) for make in (_synthetic_heart, _no_heart) for _ in range(count)]
        lengths = np.array([len(clip.sound) // TICK * TICK for clip in clips])
        sound = np.concatenate([clip.sound[:length] for clip, length in zip(clips, lengths, strict=True)])
        beat = np.concatenate([_beat_track(clip, config.rate_hz) for clip in clips])
        rows = [_labels(clip) for clip in clips]
        labels = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return cls(sound, beat, np.cumsum(lengths) - lengths, lengths, labels)

    def crop(self, clips: Tensor, steps: Tensor, window: int) -> tuple[Tensor, Tensor]:
        """A random crop of each clip: its STFT's windows, (crops, columns, window), and its beat track.

        `steps` holds the samples from each window to the next. Spacing the windows differently changes the
        heart rate, and leaves the pitch alone.
        """
        start = torch.from_numpy(self.starts)[clips, None]
        room = torch.from_numpy(self.lengths)[clips, None] - window
        offsets = (steps.cumsum(dim=1) - steps[:, :1]).long()
        offsets += ((room - offsets[:, -1:]).clamp(min=0) * torch.rand(len(clips), 1)).long()
        starts = start + offsets % room  # a short recording repeats
        windows = torch.from_numpy(self.sound).unfold(0, window, 1).index_select(0, starts.flatten())
        return windows.unflatten(0, starts.shape), torch.from_numpy(self.beat)[(starts + window // 2) // TICK]


def _real(recording: LoadedRecording, example: Example, number: int) -> Clip:
    murmur, person = recording.listed.murmur, example.patient.person
    return Clip(REAL, recording.sound, recording.segments, murmur, example.labels, person, number)


def _synthetic_heart(rng: Generator, rate_hz: int) -> Clip:
    heart = Heart(per_minute=log_uniform(rng, 45, 200), noise_level=log_uniform(rng, 3e-4, 0.1))
    wave, segments = auscultate(rng, heart, SYNTHETIC_S, rate_hz)
    return Clip(SYNTHETIC_HEART, to_sound(wave), np.array(segments), Murmur.ABSENT)


def _no_heart(rng: Generator, rate_hz: int) -> Clip:
    return Clip(NO_HEART, to_sound(draw_noise(rng, SYNTHETIC_S, rate_hz)))


def _labels(clip: Clip) -> dict[str, Any]:
    def index(value: str | None, classes: Sequence[str]) -> int:
        return NO_LABEL if value is None else classes.index(value)

    present = clip.murmur is Murmur.PRESENT
    elsewhere = clip.murmur is Murmur.ABSENT and clip.labels.murmur is Murmur.PRESENT
    clear = clip.murmur is Murmur.ABSENT and not elsewhere
    return {
        "kind": clip.kind,
        "example": clip.example,
        "murmur": index(clip.murmur, list(Murmur)),
        "murmur_elsewhere": elsewhere,  # none was heard here, but there was one at another site
        "timing": index(clip.labels.timing if present else None, TIMINGS),
        "grade": index("none" if clear else clip.labels.grade if present else None, ("none", *GRADES)),
        "abnormal": index(clip.labels.outcome, (Outcome.NORMAL, Outcome.ABNORMAL)),
        "segmented": len(clip.segments) > 0,
        "demographics": np.array([*encode(clip.person).values()], dtype=np.float32),
    }


def _beat_track(clip: Clip, rate_hz: int) -> NDArray[np.float16]:
    t = (np.arange(len(clip.sound) // TICK) + 0.5) * TICK / rate_hz
    segments = clip.segments[clip.segments[:, 2] != State.NOT_ANNOTATED]
    track = np.zeros(len(t), dtype=np.float16)
    if len(segments):
        segments = segments[segments[:, 0].argsort()]
        start, end, state = segments[(np.searchsorted(segments[:, 0], t, side="right") - 1).clip(0)].T
        inside = (start <= t) & (t < end)
        track[inside] = state[inside] + 0.99 * (t - start)[inside] / (end - start)[inside]
    return track
