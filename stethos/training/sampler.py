"""All training sound end to end in one array, so that a whole batch of crops is cut at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from stethos.datasets.examples import NO_SEGMENTS, Example, LoadedRecording
from stethos.datasets.noises import Wave, log_uniform, no_heart
from stethos.datasets.synthetic import Heart, auscultate
from stethos.datasets.targets import at_recording
from stethos.inference.demographics import encode
from stethos.preprocessing import Sound, to_sound
from stethos.training.config import Config
from stethos.training.damage import NOISES, Severity, another_stethoscope, damage, with_pauses, with_sway
from stethos.training.losses import NO_LABEL
from stethos.types import GRADES, NOBODY, TIMINGS, Array, Damage, Demographics, Labels, Murmur, Outcome, State

TICK = 16  # samples to an entry of the beat track
SYNTHETIC_PER_RECORDING = 0.4  # so many noises, and as many hearts
LEAST_SYNTHETIC = 100
SYNTHETIC_S = 8.0
COPIES_PER_RECORDING = 3
LEAST_COPIES = 800
COPY_S = 7.0
HARMLESS_SHARE = 0.27  # of the copies
SWAYING_SHARE = 0.15
NOISES_A_KIND = 200
REAL, SYNTHETIC_HEART, NO_HEART, COPY = range(4)  # the kinds of clip


@dataclass(frozen=True)
class Clip:
    kind: int
    sound: Sound
    segments: Array = field(default_factory=lambda: NO_SEGMENTS)
    murmur: Murmur | None = None  # in this sound
    labels: Labels = field(default_factory=Labels)  # of its patient
    person: Demographics = NOBODY
    example: int = -1  # the number of its patient, if it has one
    damage: Damage | None = None
    severity: Severity = Severity.MILD


@dataclass(frozen=True)
class Sampler:
    sound: Sound
    beat: NDArray[np.float16]  # a tick's state, plus how far through that state it is
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    labels: dict[str, Array]  # a row a clip

    @classmethod
    def of(cls, examples: Sequence[Example], config: Config, targets: Sequence[str] = ()) -> Sampler:
        """Synthetic hearts join the noises, or the network would learn that synthetic means no heart."""
        rng = np.random.default_rng(config.seed)
        clips = [
            _real(recording, example, number)
            for number, example in enumerate(examples)
            for recording in example.recordings
        ]
        count = max(LEAST_SYNTHETIC, round(SYNTHETIC_PER_RECORDING * len(clips)))
        clips += [make(rng, config.rate_hz) for make in (_synthetic_heart, _no_heart) for _ in range(count)]
        if config.damaged_share:
            clips += _changed_copies(rng, [clip for clip in clips if clip.kind != NO_HEART], config.rate_hz)
        lengths = np.array([len(clip.sound) // TICK * TICK for clip in clips])
        sound = np.concatenate([clip.sound[:length] for clip, length in zip(clips, lengths, strict=True)])
        beat = np.concatenate([_beat_track(clip, config.rate_hz) for clip in clips])
        rows = [_labels(clip, targets) for clip in clips]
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
    labels = replace(example.labels, targets=at_recording(example.patient, recording.listed))
    return Clip(REAL, recording.sound, recording.segments, murmur, labels, person, number)


def _synthetic_heart(rng: Generator, rate_hz: int) -> Clip:
    heart = Heart(
        log_uniform(rng, 42, 235),
        noise_level=log_uniform(rng, 2e-5, 0.1),
        irregular=rng.random() < 0.3,
        bright=rng.random() < 0.35,
        beats_alike=rng.random() < 0.5,
        resonance=log_uniform(rng, 1, 3),
    )
    wave, segments = auscultate(rng, heart, SYNTHETIC_S, rate_hz)
    if heart.bright and rng.random() < 0.7:
        wave = with_sway(rng, wave, rate_hz)
    return Clip(SYNTHETIC_HEART, to_sound(wave), np.array(segments), Murmur.ABSENT)


def _no_heart(rng: Generator, rate_hz: int) -> Clip:
    return Clip(NO_HEART, to_sound(no_heart(rng, SYNTHETIC_S, rate_hz)))


def _changed_copies(rng: Generator, hearts: Sequence[Clip], rate_hz: int) -> list[Clip]:
    """Copies keep their patient's number, so they are held out with that patient."""
    sounds = {
        kind: [make(rng, COPY_S, rate_hz) for _ in range(NOISES_A_KIND)] for kind, make in NOISES.items()
    }
    count = max(LEAST_COPIES, COPIES_PER_RECORDING * len(hearts))
    return [_changed_copy(rng, hearts[number % len(hearts)], rate_hz, sounds) for number in range(count)]


def _changed_copy(rng: Generator, clip: Clip, rate_hz: int, sounds: Mapping[Damage, Sequence[Wave]]) -> Clip:
    length = round(COPY_S * rate_hz)
    start = int(rng.integers(max(0, len(clip.sound) - length) + 1))
    wave = clip.sound[start : start + length] + rng.uniform(-0.5, 0.5, min(length, len(clip.sound)))
    segments, kind, severity = clip.segments - (start / rate_hz, start / rate_hz, 0), None, Severity.MILD
    if rng.random() < HARMLESS_SHARE:  # or whatever is unfamiliar would pass for damage
        if rng.random() < 0.4:
            wave, segments = with_pauses(rng, wave, segments, rate_hz)
        wave = another_stethoscope(rng, wave[:length], rate_hz)
    else:
        wave, kind, severity = damage(rng, wave, rate_hz, sounds)
    if rng.random() < SWAYING_SHARE:
        wave = with_sway(rng, wave, rate_hz)
    return replace(clip, kind=COPY, sound=to_sound(wave), segments=segments, damage=kind, severity=severity)


def _labels(clip: Clip, targets: Sequence[str]) -> dict[str, Any]:
    def index(value: str | None, classes: Sequence[str]) -> int:
        return NO_LABEL if value is None else classes.index(value)

    present = clip.murmur is Murmur.PRESENT
    faint = present and clip.labels.grade in (None, GRADES[0])
    lost = (faint and clip.damage is Damage.SUPPRESSION) or (
        clip.murmur is Murmur.UNKNOWN and clip.severity is not Severity.MILD
    )
    harsh, untouched = clip.severity >= Severity.HARSH, clip.kind != COPY
    if clip.kind == NO_HEART or harsh:
        cause: str | None = clip.damage or Damage.NO_HEART
    else:  # what the annotator could not judge may well be damaged
        cause = "none" if clip.severity is Severity.MILD and clip.murmur is not Murmur.UNKNOWN else None
    present &= not harsh
    elsewhere = clip.murmur is Murmur.ABSENT and clip.labels.murmur is Murmur.PRESENT
    clear = clip.murmur is Murmur.ABSENT and not elsewhere
    return {
        "kind": clip.kind,
        "example": clip.example,
        "murmur": index(None if lost else clip.murmur, list(Murmur)),
        "damage": index(cause, ("none", *Damage)),
        "heart": NO_LABEL
        if clip.severity is Severity.SEVERE and clip.damage in NOISES
        else int(clip.kind != NO_HEART),
        "harsh": harsh,
        "targets": np.array(
            [NO_LABEL if harsh else clip.labels.targets.get(name, NO_LABEL) for name in targets], np.int64
        ),
        "murmur_elsewhere": elsewhere,  # none was heard here, but there was one at another site
        "timing": index(clip.labels.timing if present else None, TIMINGS),
        "grade": index("none" if clear else clip.labels.grade if present else None, ("none", *GRADES)),
        "abnormal": index(clip.labels.outcome if untouched else None, (Outcome.NORMAL, Outcome.ABNORMAL)),
        "segmented": len(clip.segments) > 0,
        "per_minute": _heart_rate(clip.segments),
        "demographics": np.array([*encode(clip.person).values()], dtype=np.float32),
    }


def _heart_rate(segments: Array) -> np.float32:
    """0 where too few beats are annotated."""
    periods_s = np.diff(np.sort(segments[segments[:, 2] == State.S1, 0]))
    return np.float32(60 / max(np.median(periods_s), 0.1) if len(periods_s) > 1 else 0)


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
