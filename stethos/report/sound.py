"""A recording as people can see and hear it."""

import numpy as np

from stethos import audio
from stethos.audio import Samples
from stethos.types import Array

RATE_HZ = 2000
PLAYED_HZ = 16_000  # some browsers refuse a stethoscope's low rates
LOWEST_HZ = 25  # below this lie breathing and handling, which would swamp the trace
SPEAKER_SHIFT_HZ = 250


def analytic(sound: Samples, lowest_hz: float = LOWEST_HZ, rate_hz: int = RATE_HZ) -> Array:
    """The sound above a frequency, as the real part of a signal whose magnitude is its envelope."""
    size = 1 << len(sound).bit_length()
    hz = np.fft.rfftfreq(size, 1 / rate_hz)
    spectrum = np.fft.rfft(sound, size) * (1 - 1 / (1 + (hz / lowest_hz) ** 8))
    return np.fft.ifft(2 * spectrum, size)[: len(sound)]


def usual_peak(sound: Array) -> float:
    """The height of the heart sounds: a knock on the stethoscope does not count."""
    seconds = np.array_split(np.abs(sound), max(1, len(sound) // RATE_HZ))
    return max(float(np.median([second.max() for second in seconds])), float(np.abs(sound).max()) / 50, 1e-9)


def for_headphones(sound: Samples) -> bytes:
    """At its true pitch, and loud."""
    return _mp3(analytic(sound).real, RATE_HZ, gain=0.8)


def for_speakers(sound: Samples) -> bytes:
    """Every frequency raised by the same step, into the range of a small speaker. The timing stays."""
    signal = analytic(audio.resample(sound, RATE_HZ, 2 * RATE_HZ), rate_hz=2 * RATE_HZ)
    turns = SPEAKER_SHIFT_HZ * np.arange(len(signal)) / (2 * RATE_HZ)
    return _mp3((signal * np.exp(2j * np.pi * turns)).real, 2 * RATE_HZ, gain=1.5)


def _mp3(sound: Array, rate_hz: int, gain: float) -> bytes:
    loud = audio.resample(gain * sound / usual_peak(sound[:: rate_hz // RATE_HZ]), rate_hz, PLAYED_HZ)
    return audio.encode(0.9 * np.tanh(loud), PLAYED_HZ, "mp3", "libmp3lame", bit_rate=16_000)
