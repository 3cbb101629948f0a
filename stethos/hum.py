"""Removing mains hum: steady lines at the harmonics of 50 or 60 Hz."""

from functools import cache
from typing import NamedTuple

import numpy as np

from stethos.types import Array

BLOCK_S = 0.1  # a whole number of cycles of every harmonic
PART_S = 30  # the mains frequency drifts, so a long recording is cleaned in parts
MOST_DRIFT = 0.006  # as a share of the frequency
LOWEST_LINE_BELOW_HZ = 420
PASSES = 2  # faint lines show once the loud ones are gone
STANDS_OUT = 6  # times the strongest neighbour's power; a very regular heart has lines too, but everywhere
SMOOTHING = np.hanning(23)[1:-1]  # over some two seconds of blocks


def remove_hum(samples: Array, rate_hz: int) -> None:
    """In place. Sound with no hum stays exactly as it is."""
    if len(_blocks(samples, rate_hz)) < len(SMOOTHING):
        return
    for part in np.array_split(samples, 1 + len(samples) // (PART_S * rate_hz)):
        # A high line alone is a stethoscope's own whine, which does no harm.
        if not _find_lines(part, rate_hz, LOWEST_LINE_BELOW_HZ):
            continue
        for _ in range(PASSES):
            for line_hz in _find_lines(part, rate_hz, rate_hz / 2):
                part -= _estimate_line(part, line_hz, rate_hz)


def _find_lines(samples: Array, rate_hz: int, below_hz: float) -> list[float]:
    """Each harmonic's amplitude from block to block shows the spectrum 5 Hz to either side of it."""
    blocks = _blocks(samples, rate_hz)
    search = _search(below_hz, 1 << len(blocks).bit_length())
    amplitudes = np.fft.rfft(blocks).T[search.bins] * _weights(samples, rate_hz)
    power = np.abs(np.fft.fft(amplitudes, search.hz.shape[1])) ** 2  # (harmonics, offsets)
    near, beside = power * search.near, power * search.beside
    found = np.flatnonzero(near.max(axis=1) > STANDS_OUT * beside.max(axis=1))
    return list(search.hz[found, near[found].argmax(axis=1)])


class _Search(NamedTuple):
    bins: Array  # of the harmonics, in a block's spectrum
    hz: Array  # (harmonics, offsets)
    near: Array  # whether the mains can drift so far
    beside: Array  # whether it is clear of any line there


@cache
def _search(below_hz: float, offsets: int) -> _Search:
    harmonics_hz = np.union1d(*(np.arange(mains_hz, below_hz, mains_hz) for mains_hz in (50, 60)))[:, None]
    offsets_hz = np.fft.fftfreq(offsets, BLOCK_S)
    away_hz = np.abs(offsets_hz) - np.minimum(MOST_DRIFT * harmonics_hz, 2)
    bins = np.rint(harmonics_hz[:, 0] * BLOCK_S).astype(int)
    return _Search(bins, harmonics_hz + offsets_hz, away_hz <= 0.1, away_hz > 0.8)


def _estimate_line(samples: Array, line_hz: float, rate_hz: int) -> Array:
    """With its slow changes of level and phase."""
    t = np.arange(len(samples)) / rate_hz
    carrier = np.exp(2j * np.pi * line_hz * t)
    weights = _weights(samples, rate_hz)
    amplitudes = 2 * _blocks(samples * carrier.conj(), rate_hz).mean(axis=1)
    smooth = np.convolve(weights * amplitudes, SMOOTHING, "same") / np.convolve(weights, SMOOTHING, "same")
    return np.asarray((np.interp(t, _blocks(t, rate_hz).mean(axis=1), smooth) * carrier).real)


def _weights(samples: Array, rate_hz: int) -> Array:
    """Quiet blocks count most, since no heart sound is in them."""
    power = _blocks(samples, rate_hz).var(axis=1)
    return np.asarray(1 / (power + np.median(power) / 2 + 1e-12))


def _blocks(samples: Array, rate_hz: int) -> Array:
    size = round(BLOCK_S * rate_hz)
    return samples[: len(samples) // size * size].reshape(-1, size)
