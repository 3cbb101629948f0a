"""From the network's frames to beats: S1, systole, S2 and diastole, always in that order."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stethos.heart.config import Config
from stethos.heart.features import COLUMNS_PER_FRAME, hop_samples
from stethos.heart.network import FASTEST_PER_MINUTE, SLOWEST_PER_MINUTE, STATES

NAMES = ("S1", "systole", "S2", "diastole")
CHANGE_PENALTY = 1.0  # in nats


class Segment(NamedTuple):
    start_s: float
    end_s: float
    state: str


def decode(states: NDArray[np.float32], start_s: float, config: Config) -> list[Segment]:
    """The likeliest legal segmentation of (frames, STATES) logits, to the spectrogram's column."""
    columns = np.arange(len(states) * COLUMNS_PER_FRAME) / COLUMNS_PER_FRAME
    logits = np.stack([np.interp(columns, np.arange(len(states)), track) for track in states.T], axis=1)
    step_s = hop_samples(config) / config.rate_hz
    first_s = start_s + (config.window_s - step_s) / 2
    segments, column = [], 0
    for state, run in groupby(_viterbi((logits / COLUMNS_PER_FRAME).tolist())):
        start, column = column, column + len(list(run))
        segments.append(
            Segment(round(first_s + start * step_s, 3), round(first_s + column * step_s, 3), NAMES[state])
        )
    return segments


def _viterbi(logits: list[list[float]]) -> list[int]:
    """The best path on which a state either lasts or gives way to the next."""
    best = [0.0] * STATES
    changes = []
    for column in logits:
        entering = [best[state - 1] - CHANGE_PENALTY for state in range(STATES)]
        changes.append([new > old for new, old in zip(entering, best, strict=True)])
        best = [max(new, old) + logit for new, old, logit in zip(entering, best, column, strict=True)]
    state, path = best.index(max(best)), []
    for changed in reversed(changes):
        path.append(state)
        state = (state - changed[state]) % STATES
    return path[::-1]


def heart_rate(segments: list[Segment]) -> float | None:
    """Beats a minute, or None if there are too few beats or the rate is out of range."""
    centres = (
        [(start + end) / 2 for start, end, state in segments[1:-1] if state == sound]
        for sound in ("S1", "S2")
    )
    periods_s = np.sort(np.concatenate([np.diff(times) for times in centres]))
    if len(periods_s) == 0:
        return None
    trim = len(periods_s) // 5  # a missed or an extra beat should not count
    per_minute = 60 / float(periods_s[trim : len(periods_s) - trim].mean())
    return (
        round(per_minute, 1) if 0.95 * SLOWEST_PER_MINUTE <= per_minute <= 1.05 * FASTEST_PER_MINUTE else None
    )
