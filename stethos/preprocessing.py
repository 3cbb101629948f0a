"""From a file or an array to the waveforms that the heart network takes, one for each channel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stethos import audio
from stethos.errors import StethosError
from stethos.hum import remove_hum

type Sound = NDArray[np.int16]  # at full scale; half the memory of floats
type Source = audio.Source | tuple[ArrayLike, int]

FULL_SCALE = 32767
SHORTEST_S = 2.0
LEAST_STEPS = 1.5  # in a recording's spread: below this, rounding wipes out even a loud murmur
SILENT = "it is silent; check that the stethoscope is connected and switched on"
TOO_SHORT = "it is too short to rule out a murmur; record for 15 seconds or more"
TOO_QUIET = "it is too quiet for its bit depth; record louder, or with 16 bits"


@dataclass(frozen=True, eq=False)
class Waveform:
    """Sound with no offset, no silent ends and no mains hum."""

    samples: Sound = field(repr=False)
    rate_hz: int
    start_s: float = 0.0  # where it starts in its file


@dataclass(frozen=True)
class Channel:
    number: int  # from 1, through all the tracks of a file
    duration_s: float
    waveform: Waveform | None
    fault: str | None = None  # why it cannot be judged


def read_channels(source: Source, rate_hz: int, expected_hz: int | None = None) -> list[Channel]:
    """Every channel that does not repeat an earlier one. Raises StethosError if nothing can be read."""
    highest_hz = 2 * rate_hz  # low enough to hold hours of sound
    if isinstance(source, tuple):
        tracks = [audio.from_array(*source, highest_hz)]
    else:
        tracks = audio.read_tracks(source, highest_hz, expected_hz)
    columns = [(samples, track) for track in tracks for samples in track.samples.T]
    return [
        _prepare(number + 1, samples, track, rate_hz)
        for number, (samples, track) in enumerate(columns)
        if not _repeats(samples, [earlier for earlier, _ in columns[:number]])
    ]


def _repeats(samples: audio.Samples, earlier: Sequence[audio.Samples]) -> bool:
    return any(np.array_equal(samples, other) for other in earlier)


def _prepare(number: int, samples: audio.Samples, track: audio.Audio, rate_hz: int) -> Channel:
    duration_s = round(track.duration_s, 2)
    try:
        part = audio.without_silent_ends(samples)
        resampled = audio.resample(audio.mono(samples[part]), track.rate_hz, rate_hz)
        remove_hum(resampled, rate_hz)
        sound = to_sound(resampled)
    except StethosError, ValueError:  # nothing is left, or nothing that moves
        return Channel(number, duration_s, None, SILENT)
    fault = None
    if part.stop - part.start + 2 < SHORTEST_S * track.rate_hz:
        fault = TOO_SHORT
    elif track.step and samples[part].std() < LEAST_STEPS * track.step:
        fault = TOO_QUIET
    return Channel(number, duration_s, Waveform(sound, rate_hz, part.start / track.rate_hz), fault)


def to_sound(samples: NDArray[np.floating]) -> Sound:
    sound = audio.mono(samples)
    sound *= FULL_SCALE
    return np.rint(sound, out=sound).astype(np.int16)
