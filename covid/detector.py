"""Finding coughs. Each burst of sound is described by some numbers, and boosted trees judge it.

Only the telephone band is used, so that a channel's bandwidth tells nothing.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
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
RANGE_DB = 45  # below a burst's peak, everything counts as silence
START_DB, END_DB = 20, 35  # below the loudest frame: the two thresholds of the hysteresis
FRAME_SAMPLES, PADDING_SAMPLES = HOP * RATE_HZ // BAND_RATE_HZ, RATE_HZ // 5


@dataclass(frozen=True)
class Bursts:
    features: Array  # a row each
    spans: Array  # the first frame and the one after the last, of the stretch of sound that each lies in
    level_db: Array  # under the loudest


def find_bursts(sound: Samples) -> Bursts:
    level, bands, voicing = _frames(audio.resample(sound, RATE_HZ, BAND_RATE_HZ))
    floor, reach = np.percentile(level, 5), max(map(abs, AROUND))
    nearby = sliding_window_view(np.pad(level, 15, constant_values=-np.inf), 31).max(axis=1)
    peaks = np.flatnonzero((level == nearby) & (level > max(-START_DB, floor + 6)))
    sounding = level > min(max(-END_DB, floor + 3), max(-START_DB, floor + 6))
    runs = np.flatnonzero(np.diff(sounding, prepend=False, append=False)).reshape(-1, 2)

    def around(track: Array, outside: float) -> Array:
        padded = np.pad(track, ((reach, reach), *[(0, 0)] * (track.ndim - 1)), constant_values=outside)
        return padded.take(
            peaks[:, None] + reach + np.arange(AROUND[0], AROUND[-1]), axis=0
        )  # (bursts, frames, ...)

    def stretches(track: Array, edges: tuple[int, ...]) -> Array:
        starts = np.subtract(edges, AROUND[0])
        sums = np.add.reduceat(track[:, : starts[-1]], starts[:-1], axis=1)
        return np.asarray((sums.T / np.diff(starts)[:, None]).T)

    envelope = (around(level, floor) - level[peaks, None]).clip(-RANGE_DB)
    loud = 10 ** (envelope / 20)
    voiced, spectra, phases = around(voicing, 0), around(bands, 0), (-10, -2, 5, 15, 30)
    weights = stretches(loud, phases)
    colour = stretches(spectra * loud[..., None], phases) / weights[..., None]
    change = np.abs(np.diff(spectra, axis=1, prepend=0)).mean(axis=2)
    steps = np.diff(envelope, axis=1)
    features = [
        stretches(envelope, AROUND),
        *(stretches(track * loud, phases) / weights for track in (voiced, change, spectra.std(axis=2))),
        colour.reshape(len(peaks), colour.shape[1] * colour.shape[2]),
        np.abs(np.diff(colour, axis=1)).mean(axis=2),
        np.stack([(envelope > -db).sum(axis=1) for db in (3, 6, 12, 20, 30)], axis=1),
        np.stack(
            [steps[:, 35:52].max(axis=1), steps[:, 50:80].min(axis=1), np.abs(steps[:, 50:80]).mean(axis=1)],
            1,
        ),
    ]
    spans = runs[np.searchsorted(runs[:, 0], peaks, side="right") - 1]
    return Bursts(np.concatenate(features, axis=1, dtype=np.float32), spans, level[peaks])


def _frames(sound: Samples) -> tuple[Array, Array, Array]:
    """Each frame's level under the loudest and its spectrum under that level, in dB, and how voiced it is."""
    windows = sliding_window_view(np.pad(sound, WINDOW // 2), WINDOW)[::HOP]
    taper, parts = np.hanning(WINDOW).astype(np.float32), []
    for block in np.array_split(windows, 1 + len(windows) // 10_000):
        power = np.abs(np.fft.rfft(block * taper)) ** 2 + np.float32(1e-10)
        power[:, : BAND_EDGES[0]] = power[:, BAND_EDGES[-1] :] = 0
        bands, echo = np.add.reduceat(power, BAND_EDGES[:-1], axis=1), np.fft.irfft(np.sqrt(power))
        parts.append(
            (10 * np.log10(bands.sum(axis=1)), 10 * np.log10(bands), echo[:, 16:128].max(axis=1) / echo[:, 0])
        )
    level, bands, voicing = map(np.concatenate, zip(*parts, strict=True))
    return level - level.max(), (bands - level[:, None]).clip(-RANGE_DB), voicing


@cache
def load(content: bytes) -> "Booster":
    """Only workers that hold no torch may call this: on macOS the two libraries' OpenMPs clash."""
    import xgboost

    try:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
    except xgboost.core.XGBoostError as error:
        raise StethosError("setting detector: it is no file from `train-detector`") from error


def chances(detector: "Booster", bursts: Bursts) -> Array:
    """Each burst's probability of being a cough."""
    return np.asarray(detector.inplace_predict(bursts.features)) if len(bursts.features) else np.zeros(0)


def file_chance(chances: Array, bursts: Bursts) -> float:
    """Between the best burst's and the mean by power: among the many syllables of speech, one always fits."""
    if not len(chances):
        return 0.0
    return float(np.sqrt(chances.max() * np.average(chances, weights=10 ** (bursts.level_db / 10))))


def start_of(spans: Array, latest: int) -> int:
    """The sample a little before the first of these stretches, or `latest` if that comes sooner."""
    return max(0, min(latest, int(spans[0, 0]) * FRAME_SAMPLES - PADDING_SAMPLES))


def cut_out(sound: Samples, spans: Array) -> Samples:
    """These stretches of frames, each with some padding, end to end."""
    keep = np.zeros(len(sound), dtype=bool)
    for start, end in np.unique(spans, axis=0) * FRAME_SAMPLES:
        keep[max(0, start - PADDING_SAMPLES) : end + PADDING_SAMPLES] = True
    return sound[keep]
