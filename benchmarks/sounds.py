"""Sounds that are no heart. They share no code with those that the network is trained on."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

from stethos.types import Array

RATE_HZ = 4000
type Source = Callable[[Generator, int], Array]  # gives that many samples


def sound_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".ogg"))


def read(path: Path) -> Array:
    """The first channel, at RATE_HZ and with no offset."""
    samples, rate_hz = soundfile.read(path, always_2d=True, dtype="float32")
    sound: Array = resample_poly(samples[:, 0], RATE_HZ, rate_hz)
    return sound - float(sound.mean())


def unit_power(sound: Array) -> Array:
    return np.asarray((sound - float(sound.mean())) / (float(sound.std()) + 1e-12))


def filtered(sound: Array, kind: str, corners_hz: float | tuple[float, float], order: int = 2) -> Array:
    return np.asarray(sosfilt(butter(order, corners_hz, kind, fs=RATE_HZ, output="sos"), sound))


def recorded(folder: Path) -> Source:
    """A source that plays a folder's files, drawn at random, one after another."""
    paths, load = sound_files(folder), cache(read)

    def play(rng: Generator, size: int) -> Array:
        clips: list[Array] = []
        while sum(map(len, clips)) < size:
            clips.append(unit_power(load(paths[rng.integers(len(paths))])))
        return np.concatenate(clips)[:size]

    return play


def muffled(source: Source) -> Source:
    """A room's sound comes through the chest piece, which leaves most of its power in a murmur's band."""
    return lambda rng, size: filtered(source(rng, size), "lowpass", 200 * 2 ** rng.uniform(0, 2))


def drift(rng: Generator, size: int, turns_hz: float) -> Array:
    """A smooth random curve of about unit size."""
    times_s = np.arange(size, dtype=np.float32) / RATE_HZ
    waves = [np.sin(2 * np.pi * (rng.uniform(0.3, 1) * turns_hz * times_s + rng.random())) for _ in range(3)]
    return np.asarray(np.sum(waves, axis=0) / 1.2)


def hiss(rng: Generator, size: int) -> Array:
    """From white to brown above a few hundred Hz."""
    return filtered(rng.standard_normal(size), "lowpass", int(rng.choice([300, 800, 1950])), order=1)


def rumble(rng: Generator, size: int) -> Array:
    """As from an engine, a fan or a trembling hand."""
    noise = filtered(rng.standard_normal(size), "bandpass", (15, rng.uniform(50, 140)))
    return np.asarray(noise * np.exp(0.3 * drift(rng, size, 1)))


def hum(rng: Generator, size: int) -> Array:
    """Mains at 50 or 60 Hz with its harmonics. The grid drifts by some hundredths of a hertz."""
    mains_hz = rng.choice([50, 60]) + rng.uniform(-0.1, 0.1) + 0.02 * drift(rng, size, 0.05).astype(float)
    phase = 2 * np.pi * np.cumsum(mains_hz) / RATE_HZ
    slope = rng.uniform(0.5, 1.5)
    harmonics = (
        rng.uniform(0.3, 1) * number**-slope * np.sin(number * phase + rng.uniform(0, 2 * np.pi))
        for number in range(1, 10)
    )
    return np.asarray(sum(harmonics))


def rubbing(rng: Generator, size: int) -> Array:
    """Strokes of cloth or skin over the chest piece, which sticks and slips."""
    strokes, start = np.zeros(size), 0
    while start < size:
        stroke = rng.uniform(0.3, 1) * np.hanning(int(rng.uniform(0.15, 1.2) * RATE_HZ))
        strokes[start : start + len(stroke)] = stroke[: size - start]
        start += len(stroke) + int(rng.exponential(0.6) * RATE_HZ)
    slips = rng.standard_normal(size) * (0.3 + 4 * (rng.random(size) < rng.uniform(0.005, 0.05)))
    return filtered(strokes * slips, "bandpass", (rng.uniform(30, 120), rng.uniform(300, 1200)), order=1)


def handling(rng: Generator, size: int) -> Array:
    """A stethoscope that is picked up and put in place: rubbing and knocks."""
    knocks = _strike(rng.uniform(0, size / RATE_HZ, 1 + size // RATE_HZ), _thud(rng, 40, 250), rng, size)
    return unit_power(rubbing(rng, size)) + unit_power(knocks)


def ecg(rng: Generator, size: int) -> Array:
    """P, Q, R, S and T waves, on a wandering baseline."""
    period_s, times_s = 60 / rng.uniform(50, 150), np.arange(-0.25, 0.5, 1 / RATE_HZ)
    waves = (  # the centre in seconds, the width in seconds, and the height
        (-0.17 * period_s**0.5, 0.022, 0.12),
        (-0.028, 0.008, -0.12),
        (0, 0.01, 1),
        (0.03, 0.01, -0.3),
        (0.28 * period_s**0.5, 0.045, 0.3),
    )
    beat = sum(
        height
        * rng.uniform(0.4, 1.6)
        * np.exp(-0.5 * ((times_s - centre_s) / width_s / rng.uniform(0.7, 1.4)) ** 2)
        for centre_s, width_s, height in waves
    )
    trace = _strike(_paced(rng, size, period_s, 0.03), np.asarray(beat), rng, size, unevenness=0.04)
    return _with_floor(rng, trace + rng.uniform(0, 0.1) * drift(rng, size, 0.4))


def finger_taps(rng: Generator, size: int) -> Array:
    """Taps on the chest piece at a heart's pace. Every other time, the finger is also heard to lift."""
    onsets_s = _paced(rng, size, rng.uniform(0.35, 1.1), 0.06)
    taps = _strike(onsets_s, _thud(rng, 40, 220), rng, size)
    lifts = _strike(onsets_s + rng.uniform(0.06, 0.15), _thud(rng, 60, 300), rng, size)
    return _with_floor(rng, taps + rng.choice([0, rng.uniform(0.05, 0.3)]) * lifts)


def footsteps(rng: Generator, size: int) -> Array:
    """Heel and toe, in a room that echoes, coming nearer and going away."""
    onsets_s = _paced(rng, size, rng.uniform(0.45, 0.8), 0.04)
    heels = _strike(onsets_s, _thud(rng, 30, 120), rng, size)
    toes = _strike(onsets_s + rng.uniform(0.07, 0.16), _thud(rng, 80, 500), rng, size)
    echo = rng.standard_normal(RATE_HZ) * np.exp(-np.arange(RATE_HZ) / RATE_HZ / rng.uniform(0.02, 0.1))
    echo[0] = 20
    steps = fftconvolve(heels + rng.uniform(0.2, 0.8) * toes, echo)[:size]
    return _with_floor(rng, steps * np.exp(0.4 * drift(rng, size, 0.15)))


def _paced(rng: Generator, size: int, period_s: float, unevenness: float) -> Array:
    return np.cumsum(period_s * rng.normal(1, unevenness, 1 + int(size / RATE_HZ / period_s)))


def _thud(rng: Generator, lowest_hz: float, highest_hz: float) -> Array:
    """Three modes that ring and die away."""
    times_s, decay_s = np.arange(0, 0.25, 1 / RATE_HZ), rng.uniform(0.006, 0.035)
    modes = np.sin(2 * np.pi * rng.uniform(lowest_hz, highest_hz, (3, 1)) * times_s)
    return np.asarray(rng.dirichlet(np.ones(3)) @ modes * np.exp(-times_s / decay_s))


def _strike(onsets_s: Array, response: Array, rng: Generator, size: int, unevenness: float = 0.25) -> Array:
    onsets = (onsets_s * RATE_HZ).astype(int)
    onsets, impulses = onsets[onsets < size], np.zeros(size)
    impulses[onsets] = rng.lognormal(0, unevenness, len(onsets))
    return np.asarray(fftconvolve(impulses, response)[:size])


def _with_floor(rng: Generator, sound: Array) -> Array:
    """Every recorder adds some noise, here 20 to 45 dB down."""
    return np.asarray(
        unit_power(sound) + float(10 ** -rng.uniform(1, 2.25)) * unit_power(hiss(rng, len(sound)))
    )
