"""Finding coughs. Each burst of sound is described by some numbers, and boosted trees judge it.

Only the telephone band is used, so that a channel's bandwidth tells nothing.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covid.config import RATE_HZ
from stethos import audio
from stethos.audio import Samples
from stethos.errors import StethosError
from stethos.types import Array

if TYPE_CHECKING:
    from xgboost import Booster

SHIPPED = Path(__file__).parent / "detector.json"
MARK = b"Stethos cough detector"
BAND_RATE_HZ, WINDOW, HOP = 8000, 256, 80  # a frame each 10 ms
BAND_EDGES = np.rint(np.geomspace(150 + 500, 3400 + 500, 13) - 500).astype(int) * WINDOW // BAND_RATE_HZ
AROUND = (-50, -25, -15, -10, -6, -3, -1, 2, 5, 9, 14, 20, 28, 38, 50, 70)  # frames from a burst's peak
PHASES = (-10, -2, 5, 15, 30)  # likewise: the onset, the explosion, the airflow and the voiced end
RANGE_DB = 45  # below a burst's peak, everything counts as silence
START_DB, END_DB = 20, 35  # below the loudest frame: the two thresholds of the hysteresis
FRAME_SAMPLES, PADDING_SAMPLES = HOP * RATE_HZ // BAND_RATE_HZ, RATE_HZ // 5


@dataclass(frozen=True)
class Bursts:
    features: Array  # a row each
    spans: Array  # the first frame and the one after the last, of the stretch of sound that each lies in
    level_db: Array  # under the loudest


def find_bursts(sound: Samples) -> Bursts:
    """Each peak of the level that stands out from the noise floor."""
    level, bands, voicing = _frames(audio.resample(sound, RATE_HZ, BAND_RATE_HZ))
    floor = np.percentile(level, 5)
    start_db = max(-START_DB, floor + 6)
    end_db = min(max(-END_DB, floor + 3), start_db)
    highest_nearby = sliding_window_view(np.pad(level, 15, constant_values=-np.inf), 31).max(axis=1)
    peaks = np.flatnonzero((level == highest_nearby) & (level > start_db))
    runs = np.flatnonzero(np.diff(level > end_db, prepend=False, append=False)).reshape(-1, 2)
    spans = runs[np.searchsorted(runs[:, 0], peaks, side="right") - 1]
    envelope = (_around(level, peaks, floor) - level[peaks, None]).clip(-RANGE_DB)
    features = _features(envelope, _around(bands, peaks, 0), _around(voicing, peaks, 0))
    return Bursts(features, spans, level[peaks])


def _around(track: Array, peaks: Array, outside: float) -> Array:
    """The frames around each peak: (bursts, frames, ...)."""
    reach = max(map(abs, AROUND))
    padded = np.pad(track, ((reach, reach), *[(0, 0)] * (track.ndim - 1)), constant_values=outside)
    return np.asarray(padded.take(peaks[:, None] + reach + np.arange(AROUND[0], AROUND[-1]), axis=0))


def _features(envelope: Array, spectra: Array, voicing: Array) -> Array:
    """Stored detectors know each feature by its column, so the order must stay."""
    amplitude = 10 ** (envelope / 20)
    weights = _means(amplitude, PHASES)
    phase_spectra = _means(spectra * amplitude[..., None], PHASES) / weights[..., None]
    flux = np.abs(np.diff(spectra, axis=1, prepend=0)).mean(axis=2)
    slope = np.diff(envelope, axis=1)
    attack, decay = slope[:, 35:52], slope[:, 50:80]
    features = [
        _means(envelope, AROUND),
        *(_means(track * amplitude, PHASES) / weights for track in (voicing, flux, spectra.std(axis=2))),
        *phase_spectra.swapaxes(0, 1),
        np.abs(np.diff(phase_spectra, axis=1)).mean(axis=2),
        np.stack([(envelope > -db).sum(axis=1) for db in (3, 6, 12, 20, 30)], axis=1),
        np.stack([attack.max(axis=1), decay.min(axis=1), np.abs(decay).mean(axis=1)], axis=1),
    ]
    return np.concatenate(features, axis=1, dtype=np.float32)


def _means(track: Array, edges: tuple[int, ...]) -> Array:
    """The mean of the frames between each two edges, which count from the peak."""
    starts = np.subtract(edges, AROUND[0])
    sums = np.add.reduceat(track[:, : starts[-1]], starts[:-1], axis=1)
    return np.asarray((sums.T / np.diff(starts)[:, None]).T)


def _frames(sound: Samples) -> tuple[Array, Array, Array]:
    """Each frame's level under the loudest and its spectrum under that level, in dB, and how voiced it is."""
    windows = sliding_window_view(np.pad(sound, WINDOW // 2), WINDOW)[::HOP]
    taper, parts = np.hanning(WINDOW).astype(np.float32), []
    for block in np.array_split(windows, 1 + len(windows) // 10_000):  # so that hours fit in memory
        power = np.abs(np.fft.rfft(block * taper)) ** 2 + np.float32(1e-10)
        power[:, : BAND_EDGES[0]] = power[:, BAND_EDGES[-1] :] = 0
        bands = np.add.reduceat(power, BAND_EDGES[:-1], axis=1)
        autocorrelation = np.fft.irfft(np.sqrt(power))
        voicing = autocorrelation[:, 16:128].max(axis=1) / autocorrelation[:, 0]
        parts.append((10 * np.log10(bands.sum(axis=1)), 10 * np.log10(bands), voicing))
    level, bands, voicing = map(np.concatenate, zip(*parts, strict=True))
    return level - level.max(), (bands - level[:, None]).clip(-RANGE_DB), voicing


def import_xgboost() -> ModuleType:
    """Only a process that holds no torch may call this: on macOS the two libraries' OpenMPs clash."""
    try:
        import xgboost
    except ValueError as error:  # an XGBoostError, whose class is out of reach when the import fails
        raise StethosError(
            "XGBoost could not load its library, most likely because OpenMP is missing; "
            "install it with `brew install libomp` on macOS, or as the package libgomp1 on Debian or Ubuntu"
        ) from error
    return xgboost


@cache
def load(content: bytes) -> Booster:
    xgboost = import_xgboost()
    try:
        trees: Booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
    except xgboost.core.XGBoostError as error:
        raise StethosError("setting detector: it is not a file from `train-detector`") from error
    return trees


def burst_probabilities(trees: Booster, bursts: Bursts) -> Array:
    """Each burst's probability of being a cough."""
    return np.asarray(trees.inplace_predict(bursts.features)) if len(bursts.features) else np.zeros(0)


def file_score(probabilities: Array, bursts: Bursts) -> float:
    """Between the best burst's and the mean by power: among the many syllables of speech, one always fits."""
    if not len(probabilities):
        return 0.0
    mean = np.average(probabilities, weights=10 ** (bursts.level_db / 10))
    return float(np.sqrt(probabilities.max() * mean))


def start_of(spans: Array, latest: int) -> int:
    """The sample a little before the first of these stretches, or `latest` if that comes sooner."""
    return max(0, min(latest, int(spans[0, 0]) * FRAME_SAMPLES - PADDING_SAMPLES))


def cut_out(sound: Samples, spans: Array) -> Samples:
    """These stretches of frames, each with some padding, end to end."""
    keep = np.zeros(len(sound), dtype=bool)
    for start, end in np.unique(spans, axis=0) * FRAME_SAMPLES:
        keep[max(0, start - PADDING_SAMPLES) : end + PADDING_SAMPLES] = True
    return sound[keep]
