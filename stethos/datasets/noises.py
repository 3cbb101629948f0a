"""Synthetic sounds that are no heart. They teach the network what it cannot judge."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Wave = NDArray[np.float64]


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def band_noise(rng: Generator, size: int, rate_hz: int, centre_hz: float, octaves: float) -> Wave:
    """Noise of unit power in a bell-shaped band."""
    hz = np.fft.rfftfreq(size, 1 / rate_hz) + 1
    spectrum = np.fft.rfft(rng.standard_normal(size)) * np.exp(
        -0.5 * (np.log2(hz / centre_hz) / octaves) ** 2
    )
    wave = np.fft.irfft(spectrum, size)
    return wave / float(wave.std())


def draw_noise(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """Up to three sources, each coming and going in its own way."""
    t = np.arange(round(seconds * rate_hz)) / rate_hz
    wave = log_uniform(rng, 1e-4, 0.3) * _hiss(rng, t, rate_hz)
    for layer in range(rng.integers(1, 4)):
        source = SOURCES[rng.integers(len(SOURCES))](rng, t, rate_hz)
        envelope = ENVELOPES[rng.integers(len(ENVELOPES))](rng, t)
        wave += source * envelope * (log_uniform(rng, 0.03, 1) if layer else 1)
    return wave


def _wander(rng: Generator, t: Wave, turns_hz: float) -> Wave:
    """A random curve of about unit size."""
    knots = np.arange(0, t[-1] + 2 / turns_hz, 1 / turns_hz)
    return np.asarray(np.interp(t, knots, rng.standard_normal(len(knots))))


def _hiss(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    return band_noise(rng, len(t), rate_hz, log_uniform(rng, 50, 1000), rng.uniform(1.5, 5))


def _rumble(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    return band_noise(rng, len(t), rate_hz, log_uniform(rng, 20, 900), rng.uniform(0.2, 1.5))


def _harmonics(rng: Generator, t: Wave, rate_hz: int, pitch_hz: Wave) -> Wave:
    phase = 2 * np.pi * np.cumsum(pitch_hz) / rate_hz
    wave = np.zeros_like(t)
    slope, unrest = rng.uniform(0, 2), rng.uniform(0, 1.2)
    for k in range(1, min(16, int(rate_hz / 2 / pitch_hz.min())) + 1):
        gain = k**-slope * np.exp(unrest * _wander(rng, t, 6)) * (k * pitch_hz < rate_hz / 2)
        wave += gain * np.sin(k * phase)
    return wave / (float(wave.std()) + 1e-9)


def _hum(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    return _harmonics(rng, t, rate_hz, np.full_like(t, rng.choice([50, 60, log_uniform(rng, 20, 450)])))


def _voice(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    pitch_hz = log_uniform(rng, 60, 450) * np.exp(rng.uniform(0.02, 0.15) * _wander(rng, t, 4))
    breath = log_uniform(rng, 0.01, 0.5) * _hiss(rng, t, rate_hz) * _gusts(rng, t)
    return _harmonics(rng, t, rate_hz, pitch_hz) + breath


def _tune(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    notes = (t * rng.uniform(1, 6)).astype(int)
    semitones = rng.integers(0, 15, notes[-1] + 1)
    return _harmonics(rng, t, rate_hz, log_uniform(rng, 50, 300) * 2 ** (semitones[notes] / 12))


def _steady(rng: Generator, t: Wave) -> Wave:
    return np.exp(rng.uniform(0, 0.3) * _wander(rng, t, 1))


def _gusts(rng: Generator, t: Wave) -> Wave:
    return np.exp(rng.uniform(0.3, 2) * _wander(rng, t, log_uniform(rng, 0.5, 25)))


def _syllables(rng: Generator, t: Wave) -> Wave:
    swell = _wander(rng, t, log_uniform(rng, 1.5, 18)) + rng.uniform(-0.8, 1.2)
    return np.clip(log_uniform(rng, 1, 10) * swell, 0, 1)


def _strikes(rng: Generator, t: Wave, onsets_s: Wave, unevenness: float) -> Wave:
    latest = np.searchsorted(onsets_s, t, side="right") - 1
    since_s = t - onsets_s[latest]
    strength = np.exp(unevenness * rng.standard_normal(len(onsets_s)))
    attack, decay = since_s / log_uniform(rng, 0.001, 0.03), since_s / log_uniform(rng, 0.005, 0.2)
    return np.asarray(3 * strength[latest] * -np.expm1(-attack) * np.exp(-decay))


def _knocks(rng: Generator, t: Wave) -> Wave:
    gaps_s = rng.exponential(log_uniform(rng, 0.08, 2), 400)
    return _strikes(rng, t, np.cumsum(gaps_s) - gaps_s[0], 0.7)


def _ticks(rng: Generator, t: Wave) -> Wave:
    """As regular as a heart, but with one sound to a beat."""
    return _strikes(rng, t, np.arange(0, t[-1], log_uniform(rng, 0.06, 1.5)), 0.1)


SOURCES: tuple[Callable[[Generator, Wave, int], Wave], ...] = (
    _hiss,
    _rumble,
    _rumble,
    _hum,
    _voice,
    _voice,
    _tune,
)
ENVELOPES: tuple[Callable[[Generator, Wave], Wave], ...] = (
    _steady,
    _gusts,
    _syllables,
    _syllables,
    _knocks,
    _ticks,
)
