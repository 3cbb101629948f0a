"""Removing mains hum: steady lines at the harmonics of 50 or 60 Hz."""

import numpy as np

from stethos.types import Array

BLOCK_S = 0.1  # a whole number of cycles of every harmonic
PART_S = 30  # the mains frequency drifts, so a long recording is cleaned in parts
MOST_DRIFT = 0.006  # as a share of the frequency
LOWEST_LINE_BELOW_HZ = 420
PASSES = 2  # faint lines show once the loud ones are gone
STANDS_OUT = (
    6  # times the power of the strongest neighbour; a very regular heart has lines too, but everywhere
)
SMOOTHING = np.hanning(23)[1:-1]  # over some two seconds of blocks


def remove_hum(samples: Array, rate_hz: int) -> None:
    """In place. Sound with no hum stays exactly as it is."""
    if len(_blocks(samples, rate_hz)) < len(SMOOTHING):
        return
    for part in np.array_split(samples, 1 + len(samples) // (PART_S * rate_hz)):
        lines_hz = _find_lines(part, rate_hz)
        # A high line alone is a stethoscope's own whine, which does no harm.
        for _ in range(PASSES if min(lines_hz, default=rate_hz) < LOWEST_LINE_BELOW_HZ else 0):
            for line_hz in lines_hz:
                part -= _estimate_line(part, line_hz, rate_hz)
            lines_hz = _find_lines(part, rate_hz)


def _find_lines(samples: Array, rate_hz: int) -> list[float]:
    """Each harmonic's amplitude from block to block shows the spectrum 5 Hz to either side of it."""
    harmonics_hz = np.union1d(*(np.arange(mains_hz, rate_hz / 2, mains_hz) for mains_hz in (50, 60)))
    blocks = _blocks(samples, rate_hz)
    amplitudes = (
        np.fft.rfft(blocks)[:, np.rint(harmonics_hz * BLOCK_S).astype(int)]
        * _weights(samples, rate_hz)[:, None]
    )
    power = np.abs(np.fft.fft(amplitudes, 1 << len(blocks).bit_length(), axis=0)) ** 2
    offsets_hz = np.fft.fftfreq(len(power), BLOCK_S)
    away_hz = np.abs(offsets_hz)[:, None] - np.minimum(MOST_DRIFT * harmonics_hz, 2)
    near, beside = power * (away_hz <= 0.1), power * (away_hz > 0.8)
    found = near.max(axis=0) > STANDS_OUT * beside.max(axis=0)
    return list((harmonics_hz + offsets_hz[near.argmax(axis=0)])[found])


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
