"""From the network's frames to beats: S1, systole, S2 and diastole, always in that order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NAMES = ("S1", "systole", "S2", "diastole")
STATES = len(NAMES)
SLOWEST_PER_MINUTE, FASTEST_PER_MINUTE = 40, 220
COLUMNS_PER_FRAME = 2
USUAL_S = (0.12, 0.15, 0.1, 0.25)
LONGEST_S = 1.6  # a diastole at under 40 a minute
FIRST_SPREAD, SECOND_SPREAD = 1.5, 0.2  # of the log of a state's duration
MOST_SURPRISE = 10.0  # in nats: an extra beat or a pause stays possible

Run = tuple[int, int, int]  # first column, the column after the last, state


class Segment(NamedTuple):
    start_s: float
    end_s: float
    state: str


@dataclass(frozen=True)
class Frames:
    """What the network heard in each frame of a recording."""

    logits: NDArray[np.float32]  # (frames, STATES + 1): the states, and whether a murmur sounds
    start_s: float  # where the first frame starts; its logits describe its middle
    step_s: float  # the length of a frame

    def time_s(self, column: int) -> float:
        return round(self.start_s + column * self.step_s / COLUMNS_PER_FRAME, 3)


def murmur_spans(frames: Frames) -> list[tuple[float, float]]:
    """Where a murmur sounds most: above even odds, or for a faint one above half of its highest chance."""
    chance = (1 + np.tanh(frames.logits[:, STATES] / 2)) / 2
    sounding = chance > np.clip(chance.max() / 2, 0.1, 0.5)
    edges = COLUMNS_PER_FRAME * np.flatnonzero(np.diff(sounding, prepend=False, append=False))
    return [(frames.time_s(start), frames.time_s(end)) for start, end in edges.reshape(-1, 2).tolist()]


def decode(frames: Frames) -> list[Segment] | None:
    """Segment the frames twice: for any heart, and then for the durations that this one showed."""
    states, step_s = frames.logits[:, :STATES], frames.step_s / COLUMNS_PER_FRAME
    columns = (np.arange(len(states) * COLUMNS_PER_FRAME) + 0.5) / COLUMNS_PER_FRAME - 0.5
    logits = np.stack([np.interp(columns, np.arange(len(states)), track) for track in states.T])
    logits /= COLUMNS_PER_FRAME
    usual, longest = np.array(USUAL_S) / step_s, round(LONGEST_S / step_s)
    runs = _best_runs(logits, usual, FIRST_SPREAD, longest)
    for state in range(STATES):
        usual[state] = np.median(
            [end - start for start, end, its in runs[1:-1] if its == state] or usual[state]
        )
    return [
        Segment(frames.time_s(start), frames.time_s(end), NAMES[state])
        for start, end, state in _best_runs(logits, usual, SECOND_SPREAD, longest)
    ]


def _best_runs(
    logits: NDArray[np.float64], usual: NDArray[np.float64], spread: float, longest: int
) -> list[Run]:
    """Viterbi over whole runs of a state, each with a log-normal duration. Logits are (STATES, columns).

    The first run may begin before the recording does, and the last may end after it.
    """
    columns, states = logits.shape[1], np.arange(STATES)
    durations = np.arange(longest, 0, -1)
    surprise = np.minimum(0.5 * (np.log(durations / usual[:, None]) / spread) ** 2, MOST_SURPRISE)
    totals = np.pad(logits, ((0, 0), (0, longest))).cumsum(axis=1).T  # (ends, STATES)
    entering = np.zeros((STATES, longest + len(totals)))  # the best score before a run, less the total so far
    choices, scores = np.zeros(totals.shape, dtype=int), np.zeros(totals.shape)
    for last, total in enumerate(totals):
        options = entering[:, last : last + longest] - surprise
        choices[last] = options.argmax(axis=1)
        scores[last] = options[states, choices[last]] + total
        entering[:, last + longest] = scores[last][states - 1] - total
    overhang, state = divmod(int(scores[columns - 1 :].argmax()), STATES)
    runs, end = [], columns + overhang
    while end > 0:
        start = end - int(durations[choices[end - 1, state]])
        if start < columns:
            runs.append((max(start, 0), min(end, columns), state))
        end, state = start, (state - 1) % STATES
    return runs[::-1]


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


def beat_times(segments: list[Segment]) -> NDArray[np.float64]:
    """A row for each whole beat: the starts of S1, systole, S2 and diastole, and the beat's end.

    The first and the last segment may be cut off by the recording's ends, so they are in no beat.
    """
    starts_s = np.array([segment.start_s for segment in segments])
    firsts = [index for index in range(1, len(segments) - STATES) if segments[index].state == "S1"]
    return starts_s[np.array(firsts, dtype=int)[:, None] + np.arange(STATES + 1)]
