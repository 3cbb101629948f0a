"""Synthetic sounds that are no heart. They teach the network what it cannot judge, and what a room does."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stethos.types import Array

type Wave = NDArray[np.float64]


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
    t = _times(seconds, rate_hz)
    wave = log_uniform(rng, 1e-4, 0.3) * _hiss(rng, t, rate_hz)
    for layer in range(rng.integers(1, 4)):
        source = SOURCES[rng.integers(len(SOURCES))](rng, t, rate_hz)
        envelope = ENVELOPES[rng.integers(len(ENVELOPES))](rng, t)
        wave += source * envelope * (log_uniform(rng, 0.03, 1) if layer else 1)
    return wave


def room(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """Talking or crying, or anything else."""
    t, kind = _times(seconds, rate_hz), rng.random()
    if kind < 0.6:
        return _speech(rng, t, rate_hz)
    return (
        _voice(rng, t, rate_hz) * (_syllables(rng, t) + 0.01)
        if kind < 0.72
        else draw_noise(rng, seconds, rate_hz)
    )


def breath(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """In and out, at times with a wheeze or crackles."""
    t = _times(seconds, rate_hz)
    flow = np.sin(2 * np.pi * t / log_uniform(rng, 1, 5) + 0.4 * _wander(rng, t, 0.5) + rng.uniform(0, 7))
    flow = np.where(flow > 0, flow, -rng.uniform(0.1, 1) * flow) ** rng.uniform(0.5, 3)
    air = band_noise(rng, len(t), rate_hz, log_uniform(rng, 90, 500), rng.uniform(0.4, 1.3))
    if rng.random() < 0.25:
        air += log_uniform(rng, 0.3, 3) * _voice(rng, t, rate_hz)
    if rng.random() < 0.25:
        air *= 1 + _knocks(rng, t)
    return np.asarray(air * (flow + log_uniform(rng, 0.01, 0.3)))


def handling(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """Rubbing, bumps, or a low rumble."""
    t = _times(seconds, rate_hz)
    if rng.random() < 0.4:
        rumble = band_noise(rng, len(t), rate_hz, log_uniform(rng, 15, 90), rng.uniform(0.4, 1.3))
        return rumble * (_steady, _gusts)[rng.integers(2)](rng, t)
    friction = band_noise(rng, len(t), rate_hz, log_uniform(rng, 60, 700), rng.uniform(0.8, 3))
    return friction * (_gusts, _syllables, _knocks)[rng.integers(3)](rng, t) * _steady(rng, t)


def hiss(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """Steady, from white to pink."""
    size = round(seconds * rate_hz)
    hz = np.fft.rfftfreq(size, 1 / rate_hz).clip(20)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * hz ** rng.uniform(-0.6, 0.2), size)


def hum(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    return _hum(rng, _times(seconds, rate_hz), rate_hz)


def ecg(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """As regular as a heart sound, and often stored in the channel beside one."""
    t, period_s = _times(seconds, rate_hz), 60 / log_uniform(rng, 45, 180)
    peaks_s = _paces(rng, seconds, period_s, log_uniform(rng, 0.002, 0.15))
    since_s = t - peaks_s[np.searchsorted(peaks_s, t + 0.3 * period_s) - 1]
    width_s, root = log_uniform(rng, 0.004, 0.02), period_s**0.5
    waves = (  # P, Q, R, S and T: where, how wide and how high
        (-0.17 * root, 0.025, rng.uniform(0, 0.2)),
        (-2.5 * width_s, width_s, rng.uniform(-0.3, 0)),
        (0, width_s, 1),
        (2.5 * width_s, width_s, rng.uniform(-0.8, 0)),
        (rng.uniform(0.2, 0.33) * root, rng.uniform(0.02, 0.06), rng.uniform(-0.2, 0.5)),
    )
    wave = sum(height * np.exp(-0.5 * ((since_s - at_s) / wide_s) ** 2) for at_s, wide_s, height in waves)
    return np.asarray(wave + log_uniform(rng, 1e-3, 0.2) * _wander(rng, t, 0.5) + _floor(rng, t, rate_hz))


def taps(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    """A finger on the diaphragm, or steps: a sudden start, and then ringing. A step has a heel and a toe."""
    t = _times(seconds, rate_hz)
    onsets_s = _paces(rng, seconds, log_uniform(rng, 0.25, 1.3), log_uniform(rng, 0.005, 0.2))
    wave = _blows(rng, onsets_s, len(t), rate_hz)
    if rng.random() < 0.5:
        wave += rng.uniform(0.2, 1) * _blows(rng, onsets_s + rng.uniform(0.04, 0.14), len(t), rate_hz)
    if rng.random() < 0.5:
        wave = _with_echo(rng, wave, rate_hz)
    return wave + float(np.abs(wave).max()) * _floor(rng, t, rate_hz)


def _blows(rng: Generator, onsets_s: Wave, size: int, rate_hz: int) -> Wave:
    """Each is the same ringing, or a thud of noise, or some of both."""
    short, onsets = _times(0.5, rate_hz), (rate_hz * onsets_s).astype(int)
    onsets, pulses = onsets[(onsets >= 0) & (onsets < size)], np.zeros(size)
    pulses[onsets] = np.exp(rng.uniform(0, 0.4) * rng.standard_normal(len(onsets)))
    pitch_hz, decay_s = log_uniform(rng, 25, 400), log_uniform(rng, 0.006, 0.09)
    envelope = np.exp(-short / decay_s) * -np.expm1(-short / log_uniform(rng, 0.0003, 0.008))
    ringing = np.convolve(pulses, envelope * np.sin(2 * np.pi * pitch_hz * short))[:size]
    thud = np.convolve(pulses, envelope)[:size] * band_noise(
        rng, size, rate_hz, pitch_hz, rng.uniform(0.6, 2.5)
    )
    mix = rng.choice([0, rng.random(), 1])
    return np.asarray(mix * ringing + (1 - mix) * thud)


def no_heart(rng: Generator, seconds: float, rate_hz: int) -> Wave:
    sources = 4 * [draw_noise] + 3 * [room] + 2 * [taps, breath] + [handling, ecg]
    wave = sources[rng.integers(len(sources))](rng, seconds, rate_hz)
    return wave + float(np.abs(wave).max()) * _floor(rng, _times(seconds, rate_hz), rate_hz) / 10


def _times(seconds: float, rate_hz: int) -> Wave:
    return np.arange(round(seconds * rate_hz)) / rate_hz


def _paces(rng: Generator, seconds: float, period_s: float, unevenness: float) -> Wave:
    """Nearly even times, from before the start to after the end."""
    gaps_s = period_s * rng.uniform(1 - unevenness, 1 + unevenness, round(1.3 * seconds / period_s) + 5)
    return np.cumsum(gaps_s) - period_s * rng.uniform(2, 3)


def _floor(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    return log_uniform(rng, 1e-5, 0.03) * _hiss(rng, t, rate_hz)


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
    pitch_hz = log_uniform(rng, 70, 600) * np.exp(rng.uniform(0.02, 0.15) * _wander(rng, t, 4))
    breath = log_uniform(rng, 0.01, 0.5) * _hiss(rng, t, rate_hz) * _gusts(rng, t)
    return _harmonics(rng, t, rate_hz, pitch_hz) + breath


def _speech(rng: Generator, t: Wave, rate_hz: int) -> Wave:
    """Vowels with two formants, consonants and pauses, often muffled and with the room's echo."""
    ends_s = np.cumsum(rng.uniform(0.4, 1.6, round(t[-1] / 0.02)) * log_uniform(rng, 0.06, 0.14))
    phones = len(ends_s)
    speaking = np.convolve(rng.standard_normal(phones), np.ones(6), "same") > rng.uniform(-5, 0.5)
    voiced = rng.random(phones) < 0.7
    if rng.random() < 0.4:  # a consonant, then a vowel or two: syllables can come as evenly as heartbeats
        voiced = np.arange(phones) % rng.integers(2, 4) > 0

    def glide(values: Array) -> Wave:
        return np.asarray(
            np.interp(
                t, np.repeat(ends_s, 2)[:-1] + np.tile([0, 0.02], phones)[:-1], np.repeat(values, 2)[1:]
            )
        )

    pitch_hz = log_uniform(rng, 42, 280) * np.exp(
        rng.uniform(0.03, 0.15) * _wander(rng, t, 3) + 0.01 * _wander(rng, t, 60)
    )
    formants_hz = glide(rng.uniform(220, 800, phones)), glide(rng.uniform(800, 2000, phones))
    phase, slope, vowels = 2 * np.pi * np.cumsum(pitch_hz) / rate_hz, rng.uniform(0.3, 2.2), np.zeros(len(t))
    for k in range(1, int(rate_hz / 2 / np.median(pitch_hz)) + 1):
        hz = k * pitch_hz
        gain = np.prod(
            [1 / np.hypot(1 - (hz / formant) ** 2, 0.2 * hz / formant) for formant in formants_hz], axis=0
        )
        vowels += k**-slope * gain * (hz < rate_hz / 2) * np.sin(k * phase)
    loudness = speaking * np.exp(0.6 * rng.standard_normal(phones))
    breathy = glide(loudness * np.where(voiced, log_uniform(rng, 0.02, 4), 0.3 * rng.random(phones) ** 4))
    wave = vowels / vowels.std() * glide(loudness * voiced) + breathy * band_noise(
        rng, len(t), rate_hz, log_uniform(rng, 200, 900), rng.uniform(0.5, 1.5)
    )
    return _with_echo(rng, wave, rate_hz)


def _with_echo(rng: Generator, wave: Wave, rate_hz: int) -> Wave:
    echo = rng.standard_normal(rate_hz // 2) * np.exp(-_times(0.5, rate_hz) / log_uniform(rng, 0.005, 0.15))
    echo[0] = log_uniform(rng, 3, 300)
    return np.convolve(wave, echo / np.linalg.norm(echo))[: len(wave)]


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
