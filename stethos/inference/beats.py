"""From the network's frames to beats: S1, systole, S2 and diastole, always in that order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stethos.inference.viterbi import S1, S2, Track
from stethos.logistic import sigmoid
from stethos.types import HEART_RATES, STATES, Array

NAMES = ("S1", "systole", "S2", "diastole")
SLOWEST_PER_MINUTE, FASTEST_PER_MINUTE = 0.95 * HEART_RATES[0], 1.05 * HEART_RATES[1]
COLUMNS_PER_FRAME = 2  # a fast heart's states last under two frames, so beats are placed more finely

USUAL_S = np.array([0.12, 0.15, 0.1, 0.25])  # of each state
ANY_SPREAD, LEAST_SPREAD, FAST_SPREAD = 1.5, 0.15, 0.12  # standard deviations of the log of a duration
DEVIATIONS_PER_MEDIAN = 1.48  # a standard deviation over a median absolute deviation
CERTAIN = 0.85  # a clarity; see `Track.clarity`
BEATS_S, LEAST_CLARITIES = (0.42, 0.6), (0.63, 0.73)  # short states blur into each other, so they need less

FAST_PER_MINUTE = 155
FAST_SHARES = np.array([0.26, 0.24, 0.24, 0.26])  # of a beat, for each state
OVER_STRONGEST, OVER_USUAL = 0.7, 4.0  # the least power of a fast heart's rhythm, over that of other rhythms


class Segment(NamedTuple):
    start_s: float
    end_s: float
    state: str


@dataclass(frozen=True)
class Frames:
    """The network's output for each frame of a recording."""

    logits: NDArray[np.float32]  # (frames, STATES + 1): the states, and whether a murmur sounds
    start_s: float  # where the first frame starts; its logits describe its middle
    step_s: float  # the length of a frame

    def times_s(self, positions: Array) -> Array:
        """Positions count frames, and may lie within one."""
        return np.round(self.start_s + positions * self.step_s, 3)


def murmur_spans(frames: Frames) -> list[tuple[float, float]]:
    """Where a murmur sounds most: above even odds, or for a faint one above half of its top probability."""
    probability = sigmoid(frames.logits[:, STATES])
    sounding = probability > np.clip(probability.max() / 2, 0.1, 0.5)
    edges_s = frames.times_s(np.flatnonzero(np.diff(sounding, prepend=False, append=False)))
    return [(start_s, end_s) for start_s, end_s in edges_s.reshape(-1, 2).tolist()]


def decode(frames: Frames) -> list[Segment] | None:
    """Segments that cover the frames with no gaps, or None if the beats cannot be told for sure."""
    probabilities = _state_probabilities(frames)
    track = Track(probabilities, frames.step_s / COLUMNS_PER_FRAME)
    beats = _beats_of_any_heart(track)
    clarity = np.quantile(track.clarity(beats), 0.75)  # a recording may well be noisy in part
    if clarity < CERTAIN and (per_minute := _fast_rate(probabilities, track.step_s)):
        beats = track.best_beats(FAST_SHARES * 60 / per_minute, np.full(STATES, FAST_SPREAD))
    elif clarity < np.interp(track.step_s * np.median(beats[:, -1] - beats[:, 0]), BEATS_S, LEAST_CLARITIES):
        return None
    edges = np.clip(np.append(beats[:, :-1], beats[-1, -1]), 0, probabilities.shape[1])
    edges_s = frames.times_s(edges / COLUMNS_PER_FRAME).tolist()
    return [
        Segment(edges_s[index], edges_s[index + 1], NAMES[index % STATES])
        for index in np.flatnonzero(np.diff(edges)).tolist()
    ]


def _state_probabilities(frames: Frames) -> Array:
    """(STATES, columns)"""
    middles = np.arange(len(frames.logits)) + 0.5
    columns = (np.arange(len(middles) * COLUMNS_PER_FRAME) + 0.5) / COLUMNS_PER_FRAME
    logits = np.stack([np.interp(columns, middles, frames.logits[:, state]) for state in range(STATES)])
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _beats_of_any_heart(track: Track) -> Array:
    """Decode twice: loosely, and then with the durations that the clearer half of those beats showed.

    Their spread is learnt too, so that the beats follow an irregular heart.
    """
    beats = track.best_beats(USUAL_S, np.full(STATES, ANY_SPREAD))
    clarity = track.clarity(beats)
    log_durations = np.log(track.step_s * np.diff(beats[clarity >= np.median(clarity)]))
    usual = np.median(log_durations, axis=0)
    spreads = DEVIATIONS_PER_MEDIAN * np.median(np.abs(log_durations - usual), axis=0)
    return track.best_beats(np.exp(usual), np.maximum(spreads, LEAST_SPREAD))


def _fast_rate(probabilities: Array, step_s: float) -> float | None:
    """Beats a minute, if sounds come as fast and as evenly as those of a fast heart.

    Its systole is as long as its diastole, so the network confuses S1 with S2 and drops beats. But it still
    tells sound from silence, and they take turns at twice the heart's rate.
    """
    sound = probabilities[S1] + probabilities[S2]
    size = round(2 / step_s)  # in 2 s the rate hardly changes
    if len(sound) < size:
        return None
    windows = sliding_window_view(sound - sound.mean(), size)[:: size // 2] * np.hanning(size)
    power = np.square(np.abs(np.fft.rfft(windows, 4 * size))).mean(axis=0)
    per_minute = 60 * np.fft.rfftfreq(4 * size, step_s) / 2
    peak = np.where((per_minute >= FAST_PER_MINUTE) & (per_minute <= FASTEST_PER_MINUTE), power, 0).argmax()
    others = power[(per_minute >= SLOWEST_PER_MINUTE / 2) & (per_minute <= 1.5 * FASTEST_PER_MINUTE)]
    least = max(OVER_STRONGEST * others.max(), OVER_USUAL * np.median(others))
    stands_out = power[peak] > max(power[peak - 1], power[peak + 1], least)
    return float(per_minute[peak]) if stands_out else None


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
    return round(per_minute, 1) if SLOWEST_PER_MINUTE <= per_minute <= FASTEST_PER_MINUTE else None


def beat_times(segments: list[Segment]) -> NDArray[np.float64]:
    """A row for each whole beat: the starts of S1, systole, S2 and diastole, and the beat's end.

    The first and the last segment may be cut off by the recording's ends, so they are in no beat.
    """
    starts_s = np.array([segment.start_s for segment in segments])
    firsts = [index for index in range(1, len(segments) - STATES) if segments[index].state == "S1"]
    return np.asarray(starts_s[np.array(firsts, dtype=int)[:, None] + np.arange(STATES + 1)])
