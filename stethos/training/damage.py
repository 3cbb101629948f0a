"""What rooms, phones and recorders do to a heart sound."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import butter, lfilter, sosfilt

from stethos.datasets import noises
from stethos.datasets.noises import Wave, log_uniform
from stethos.types import Array, Damage, State

NOISES: Mapping[Damage, Callable[[Generator, float, int], Wave]] = {
    Damage.ROOM: noises.room,
    Damage.BREATH: noises.breath,
    Damage.HANDLING: noises.handling,
    Damage.HISS: noises.hiss,
    Damage.HUM: noises.hum,
}
SHARES = {
    Damage.ROOM: 0.2,
    Damage.BREATH: 0.13,
    Damage.HANDLING: 0.16,
    Damage.HISS: 0.17,
    Damage.HUM: 0.02,
    Damage.SUPPRESSION: 0.13,
    Damage.GAIN: 0.12,
    Damage.CLIPPING: 0.03,
    Damage.ROUNDING: 0.04,
}
FILTERED_SHARE = 0.3
MURMUR_BANDS_HZ = ((100, 200), (200, 400))
SNR_LIMITS_DB = (19, 15, 4)  # from one Severity to the next
SILENT_FLOOR = 1e-3  # of the mean power: so quiet a heart sounds the same through a gate


class Severity(IntEnum):
    MILD = 0  # the recording can still be judged
    BORDERLINE = 1  # which teaches the check for damage nothing
    HARSH = 2  # a faint murmur could be hidden or faked
    SEVERE = 3  # a faint murmur is gone


def damage(
    rng: Generator, wave: Wave, rate_hz: int, sounds: Mapping[Damage, Sequence[Wave]]
) -> tuple[Wave, Damage, Severity]:
    """A copy with one kind of damage, often through another stethoscope. `sounds` holds the noises."""
    kind = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))]
    if rng.random() < FILTERED_SHARE:
        wave = another_stethoscope(rng, wave, rate_hz)
    wave = (wave - wave.mean()) / (wave.std() + 1e-12)
    if kind in NOISES:
        noise = sounds[kind][int(rng.integers(len(sounds[kind])))]
        noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(wave))
        damaged, severity = _add(rng, wave, noise, rate_hz)
    else:
        damaged, severity = PROCESSING[kind](rng, wave, rate_hz)
    return damaged, kind, severity


def another_stethoscope(rng: Generator, wave: Wave, rate_hz: int) -> Wave:
    """A bell's or a diaphragm's filter, with a resonance and a little hiss of its own."""
    size = 1 << len(wave).bit_length()
    hz = np.fft.rfftfreq(size, 1 / rate_hz) + 1
    low_cut = 1 + (log_uniform(rng, 8, 200) / hz) ** rng.choice([2, 4])
    high_cut = 1 + (hz / log_uniform(rng, 100, 1500)) ** rng.choice([2, 4, 8, 12])
    resonance = log_uniform(rng, 0.3, 6) ** np.exp(-(np.log2(hz / log_uniform(rng, 30, 400)) ** 2))
    filtered = np.fft.irfft(np.fft.rfft(wave, size) * resonance / np.sqrt(low_cut * high_cut), size)[
        : len(wave)
    ]
    return np.asarray(
        filtered + log_uniform(rng, 3e-4, 0.03) * float(filtered.std()) * rng.standard_normal(len(wave))
    )


def with_sway(rng: Generator, wave: Wave, rate_hz: int) -> Wave:
    """Movement of the chest or the hand, which some stethoscopes pass. It lies below the murmurs."""
    sway = noises.band_noise(rng, len(wave), rate_hz, log_uniform(rng, 4, 70), rng.uniform(0.4, 0.8))
    sway *= log_uniform(rng, 0.2, 3) * float(wave.std())
    spare_db = _murmur_snr_db(wave, sway, rate_hz) - SNR_LIMITS_DB[0]
    return wave + sway * float(10 ** (min(spare_db, 0) / 20))


def with_pauses(rng: Generator, wave: Wave, segments: Array, rate_hz: int) -> tuple[Wave, Array]:
    """Each diastole lengthened at random, as in atrial fibrillation or a heart block.

    The middle of a diastole is played back and forth, which leaves no click.
    """
    longest_s, least_share = log_uniform(rng, 0.2, 1.0), rng.uniform(0, 0.5)
    pieces, done, moved = [], 0, segments.copy()
    for start_s, end_s, _ in segments[(segments[:, 2] == State.DIASTOLE) & (segments[:, 0] > 0)]:
        first, last = (round(rate_hz * (start_s + share * (end_s - start_s))) for share in (0.3, 0.8))
        if done < first < last - 1 < len(wave) - 1:
            middle = wave[first:last]
            count = round(longest_s * rng.uniform(least_share, 1) ** 2 * rate_hz / (2 * len(middle)))
            pieces += [wave[done:last], *[middle[::-1], middle] * count]
            moved[:, :2] += (segments[:, :2] >= last / rate_hz) * 2 * count * len(middle) / rate_hz
            done = last
    return np.concatenate([*pieces, wave[done:]]), moved


def _by_snr(snr_db: float) -> Severity:
    return Severity(sum(snr_db < limit_db for limit_db in SNR_LIMITS_DB))


def _murmur_snr_db(wave: Wave, noise: Wave, rate_hz: int) -> float:
    """Noise does harm as far as it lies where murmurs do. This is the mean over their octaves."""
    powers = np.array([sosfilt(band, [wave, noise]).var(axis=1) for band in _murmur_bands(rate_hz)]) + 1e-12
    return float(10 * np.log10(powers[:, 0] / powers[:, 1]).mean())


@cache
def _murmur_bands(rate_hz: int) -> list[Array]:
    return [butter(4, band_hz, "bandpass", fs=rate_hz, output="sos") for band_hz in MURMUR_BANDS_HZ]


def _add(rng: Generator, wave: Wave, noise: Wave, rate_hz: int) -> tuple[Wave, Severity]:
    noise = noise / (noise.std() + 1e-12) * 10 ** (-rng.uniform(-4, 31) / 20)
    return wave + noise, _by_snr(_murmur_snr_db(wave, noise, rate_hz))


def _round(rng: Generator, wave: Wave, rate_hz: int) -> tuple[Wave, Severity]:
    snr_db = rng.uniform(6, 38)
    step = np.sqrt(12) * 10 ** (-snr_db / 20)
    # Rounding follows the sound, so it does more harm than a hiss of the same power.
    return np.rint(wave / step + rng.uniform(-0.5, 0.5) * rng.integers(2)), _by_snr(snr_db - 6)


def _clip(rng: Generator, wave: Wave, rate_hz: int) -> tuple[Wave, Severity]:
    clipped_share = log_uniform(rng, 0.003, 0.5)
    limit = np.quantile(np.abs(wave), 1 - clipped_share) + 1e-9
    clipped = wave.clip(-limit, limit) if rng.random() < 0.7 else np.tanh(wave / limit)
    return clipped, Severity(sum(clipped_share > share for share in (0.03, 0.1)))


def _gain(rng: Generator, wave: Wave, rate_hz: int) -> tuple[Wave, Severity]:
    """Automatic gain. When it is faster than the beat, it lifts the noise between the heart sounds."""
    slow = rng.random() < 0.3
    time_s = log_uniform(rng, 1.5, 5) if slow else log_uniform(rng, 0.02, 0.25)
    size = max(2, round(time_s * rate_hz))
    kind = rng.integers(3)
    if kind == 0:
        level = uniform_filter1d(maximum_filter1d(np.abs(wave), size), size)
    elif kind == 1:
        level = np.sqrt(np.abs(_follow(wave**2, time_s / 2, rate_hz)))
    else:  # a compressor ducks at once, and recovers slowly
        fall = np.arange(len(wave)) / size * (1 if slow else 2)
        level = np.exp(np.maximum.accumulate(np.log(np.abs(wave) + 1e-9) + fall) - fall)
    gain = (level + log_uniform(rng, 0.005, 0.3)) ** -rng.uniform(0.6, 1)
    return wave * gain, Severity.MILD if slow else Severity.HARSH


def _suppress(rng: Generator, wave: Wave, rate_hz: int) -> tuple[Wave, Severity]:
    floor = np.quantile(uniform_filter1d(wave**2, round(0.05 * rate_hz)), 0.3)
    suppressed = (_gate if rng.random() < 0.45 else _subtract_spectrum)(rng, wave, rate_hz)
    return suppressed, Severity.SEVERE if floor > SILENT_FLOOR else Severity.BORDERLINE


def _gate(rng: Generator, wave: Wave, rate_hz: int) -> Wave:
    level = np.sqrt(np.abs(uniform_filter1d(wave**2, round(log_uniform(rng, 0.004, 0.04) * rate_hz)))) + 1e-9
    openness = (level / np.quantile(level, rng.uniform(0.45, 0.93))).clip(max=1) ** log_uniform(rng, 1, 20)
    smooth = _follow(openness, log_uniform(rng, 0.001, 0.02), rate_hz)
    return wave * np.maximum(smooth, log_uniform(rng, 1e-4, 0.15))


def _subtract_spectrum(rng: Generator, wave: Wave, rate_hz: int) -> Wave:
    """Noise suppression: what is near each frequency's usual level is turned down."""
    hop = round(log_uniform(rng, 0.008, 0.04) * rate_hz)
    taper = np.sqrt(np.hanning(2 * hop + 1)[:-1])
    halves = np.pad(wave, (hop, hop + -len(wave) % hop)).reshape(-1, hop)
    spectra = np.fft.rfft(np.hstack([halves[:-1], halves[1:]]) * taper)
    power = np.abs(spectra) ** 2 + 1e-12
    noise = np.quantile(power, rng.uniform(0.25, 0.7), axis=0) * log_uniform(rng, 1.5, 10)
    if rng.random() < 0.3:  # some expect a white noise
        noise = np.full_like(noise, np.quantile(noise, rng.uniform(0.6, 0.92)))
    smooth = np.abs(uniform_filter1d(power, rng.integers(1, 4), axis=rng.integers(2))) + 1e-12
    gain = np.maximum((1 - noise / smooth).clip(0) ** rng.uniform(0.5, 1.5), log_uniform(rng, 0.005, 0.2))
    frames = np.fft.irfft(spectra * gain, 2 * hop) * taper
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(wave)]


def _follow(values: Wave, time_s: float, rate_hz: int) -> Wave:
    keep = np.exp(-1 / (time_s * rate_hz))
    return np.asarray(lfilter([1 - keep], [1, -keep], values, zi=[keep * values.mean()])[0])


PROCESSING = {
    Damage.SUPPRESSION: _suppress,
    Damage.GAIN: _gain,
    Damage.CLIPPING: _clip,
    Damage.ROUNDING: _round,
}
