"""What rooms and phones do to a recording.

The signal-to-noise ratio (SNR) is the power of the whole recording over that of the added noise. Both are
taken at 4 kHz and with no offset, so only noise below 2 kHz counts.
"""

from collections.abc import Callable, Mapping
from functools import partial

import av
import numpy as np
from av.filter import Graph
from numpy.random import Generator
from scipy.signal import resample_poly

from benchmarks.sounds import RATE_HZ, Source, drift, filtered, hiss, unit_power
from stethos.types import Array

type Condition = Callable[[Generator, Array], Array]
PHONE_HZ = 16_000


def harsh(noises: Mapping[str, Source]) -> dict[str, Condition]:
    return {
        **{
            f"{name}, {snr_db} dB": noisy(noises[name], snr_db, snr_db)
            for name in noises
            for snr_db in (10, 0)
        },
        "Gate (agate)": gate,
        "Hard gate (agate)": hard_gate,
        "Hard gate, then hiss": gate_then_hiss,
        "Noise suppression (afftdn)": suppression,
        "Strong noise suppression (afftdn)": partial(suppression, floor_db=(-24, -20)),
        "Fast gain (dynaudnorm)": fast_gain,
        "Compressor (acompressor)": compressor,
        "Clipping": clipping,
        "Coarse rounding": rounding,
    }


def mild(noises: Mapping[str, Source]) -> dict[str, Condition]:
    return {
        **{f"{name}, 20 to 25 dB": noisy(noises[name], 20, 25) for name in noises},
        "Slow gain": slow_gain,
        "A bell's filter": bell,
    }


def noisy(source: Source, least_db: float, most_db: float) -> Condition:
    def add_noise(rng: Generator, sound: Array) -> Array:
        gain = float(10 ** (-rng.uniform(least_db, most_db) / 20))
        return np.asarray(unit_power(sound) + gain * unit_power(source(rng, len(sound))))

    return add_noise


def gate(rng: Generator, sound: Array, closed: tuple[float, float] = (0.7, 0.85)) -> Array:
    """`closed` is the share of the time in which the sound is under its threshold."""
    sound = _peak_of_one(sound)
    threshold = np.quantile(levels(sound), rng.uniform(*closed))
    return ffmpeg(sound, "agate", f"threshold={threshold}:ratio=20:range=0.01:knee=1:attack=3:release=15")


def hard_gate(rng: Generator, sound: Array) -> Array:
    return gate(rng, sound, closed=(0.85, 0.93))


def gate_then_hiss(rng: Generator, sound: Array) -> Array:
    """Some phones fill the silence that their gate leaves, which hides the gate. The hiss is 25 dB down."""
    return noisy(hiss, 25, 25)(rng, hard_gate(rng, sound))


def suppression(rng: Generator, sound: Array, floor_db: tuple[float, float] = (-32, -24)) -> Array:
    """Spectral subtraction, which takes the sound between the beats for noise."""
    sound = sound * 0.01 / np.median(levels(sound))
    return ffmpeg(sound, "afftdn", f"nr={rng.uniform(20, 35)}:nf={rng.uniform(*floor_db)}")


def fast_gain(rng: Generator, sound: Array) -> Array:
    """Fast enough to lift what lies between the beats."""
    options = f"framelen={rng.integers(10, 25)}:gausssize=3:maxgain={rng.uniform(15, 40)}"
    return ffmpeg(_peak_of_one(sound), "dynaudnorm", options)


def compressor(rng: Generator, sound: Array) -> Array:
    """A recorder's gain control: it ducks at each beat, and recovers before the next."""
    sound = sound * 0.01 / np.quantile(levels(sound), 0.3)
    return ffmpeg(sound, "acompressor", f"threshold=0.01:ratio=10:attack=2:release={rng.uniform(50, 250)}")


def clipping(rng: Generator, sound: Array) -> Array:
    """From 5 to 20% of the samples are cut off."""
    limit = float(np.quantile(np.abs(sound), rng.uniform(0.8, 0.95)))
    return np.asarray(np.clip(sound, -limit, limit))


def rounding(rng: Generator, sound: Array) -> Array:
    """A quiet 8-bit recording, whose peak is at 15 to 40% of the scale."""
    return np.asarray(np.rint(_peak_of_one(sound) * 127 * rng.uniform(0.15, 0.4)))


def slow_gain(rng: Generator, sound: Array) -> Array:
    """Some 6 dB up and down, over several beats."""
    return np.asarray(sound * 10 ** (3 * drift(rng, len(sound), 0.2) / 20))


def bell(rng: Generator, sound: Array) -> Array:
    """An electronic stethoscope's bell mode: 12 dB an octave down from 200 to 300 Hz."""
    return filtered(sound, "bandpass", (20, rng.uniform(200, 300)))


def levels(sound: Array) -> Array:
    """The root mean square of each 20 ms."""
    size = RATE_HZ // 50
    return np.asarray(np.sqrt(np.square(sound[: len(sound) // size * size].reshape(-1, size)).mean(axis=1)))


def ffmpeg(sound: Array, name: str, options: str) -> Array:
    """The sound through one of FFmpeg's filters, at the rate at which phones process speech."""
    samples = resample_poly(sound, PHONE_HZ, RATE_HZ).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = PHONE_HZ, 0
    graph = Graph()
    graph.link_nodes(
        graph.add_abuffer(format="fltp", sample_rate=PHONE_HZ, layout="mono"),
        graph.add(name, options),
        graph.add("abuffersink"),
    ).configure()
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except av.EOFError:
            return np.asarray(resample_poly(np.concatenate(parts), RATE_HZ, PHONE_HZ))


def _peak_of_one(sound: Array) -> Array:
    return sound / float(np.abs(sound).max())
