"""The likeliest beats in a track of state probabilities: a hidden semi-Markov model, decoded beat by beat.

The log of a state's duration follows Student's t distribution.

A step through time costs NumPy more than the sums in it, so the work is split. All that lies within a beat
is solved at once for every column, and only the choice of one beat after another is left for a loop, which
takes a beat's length at a step.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stethos.types import Array

S1, SYSTOLE, S2, DIASTOLE = range(4)
SHORTEST_S = 0.04
LONGEST_S = (0.2, 0.44, 0.2, 1.6)  # the last is a diastole at under 40 a minute
DEGREES_OF_FREEDOM = 10  # the tails are heavy, so that an early beat or a pause stays possible
LEAST_PROBABILITY = 0.01  # so that no one column can veto a beat
COLUMN_WEIGHT = 0.35  # neighbouring columns say much the same, so each counts only in part


class Track:
    """The probabilities of the four states, (4, columns), as running sums.

    Columns that favour no state are added at both ends, since the first and last beats may be cut off.
    """

    def __init__(self, probabilities: Array, step_s: float):
        self.step_s = step_s
        self.shortest = round(SHORTEST_S / step_s)
        self.longest = [round(longest_s / step_s) for longest_s in LONGEST_S]
        self.start = sum(self.longest)
        self.end = self.start + probabilities.shape[1]
        # Diastole fills whatever lies between beats, so the other states count by what they gain over it.
        scores = COLUMN_WEIGHT * np.log(probabilities + LEAST_PROBABILITY)
        gains = scores[:DIASTOLE] - scores[DIASTOLE]
        self.gains = self._running_sums(gains)
        self.best_gains = self._running_sums(gains.max(axis=0, initial=0, keepdims=True))[0]
        self.probabilities = self._running_sums(probabilities)

    def _running_sums(self, values: Array) -> Array:
        sums = np.zeros((len(values), self.end + self.longest[DIASTOLE]))
        sums[:, self.start + 1 : self.end + 1] = values
        return sums.cumsum(axis=1, out=sums)

    def clarity(self, beats: Array) -> Array:
        """The probability that the track gives to each beat's states, as a mean of the four."""
        states, edges = np.arange(4), beats + self.start
        sums = self.probabilities[states, edges[:, 1:]] - self.probabilities[states, edges[:, :-1]]
        return np.asarray((sums / np.diff(edges)).mean(axis=1))

    def best_beats(self, usual_s: Array, spreads: Array) -> Array:
        """A row for each beat: the columns at which its four states start, and at which it ends.

        `spreads` are the standard deviations of the log of each duration. The beats cover all columns.
        """
        surprises = [self._surprise(state, usual_s[state], spreads[state]) for state in range(4)]
        starts, gain = self._best_before_diastole(surprises)
        shortest, longest = self.shortest, self.longest[DIASTOLE]
        # The best score of all that comes before a diastole, or before an S1, that starts at each column.
        before_diastole, before_s1 = np.zeros((2, len(gain)))
        windows = sliding_window_view(before_diastole, len(surprises[DIASTOLE]))
        stride = shortest + int((starts[DIASTOLE] - starts[S1])[self.start :].min())  # the shortest beat
        for first in range(self.start + shortest, len(gain), stride):
            last = min(first + stride, len(gain))
            ready = slice(first - shortest, last - shortest)
            before_diastole[ready] = before_s1[starts[S1, ready]] + gain[ready]
            before_s1[first:last] = (windows[first - longest : last - longest] - surprises[DIASTOLE]).max(
                axis=1
            )

        beats, end = [], self.end + int(before_s1[self.end :].argmax())
        while end > self.start:
            diastole = end - longest + int((windows[end - longest] - surprises[DIASTOLE]).argmax())
            beats.append([*starts[:, diastole].tolist(), end])
            end = beats[-1][S1]
        return np.asarray(np.subtract(beats[::-1], self.start))

    def _surprise(self, state: int, usual_s: float, spread: float) -> Array:
        """In nats, of each duration from the longest to the shortest."""
        durations_s = self.step_s * np.arange(self.longest[state], self.shortest - 1, -1)
        deviations = np.log(durations_s / usual_s) / spread
        return np.asarray((DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviations**2 / DEGREES_OF_FREEDOM))

    def _best_before_diastole(self, surprises: list[Array]) -> tuple[Array, Array]:
        """For a diastole that starts at each column: where its beat's four states start, and the beat's gain.

        The beats before are not known yet, so they are taken to fit perfectly, up to a short diastole.
        """
        columns = np.arange(len(self.best_gains))
        before = np.pad(self.best_gains[: -2 * self.shortest], (2 * self.shortest, 0))
        score, starts = before, columns[None]
        for state in (S1, SYSTOLE, S2):
            longest, gains = self.longest[state], self.gains[state]
            entering = np.concatenate([np.full(longest, -np.inf), score - gains])
            options = sliding_window_view(entering, len(surprises[state]))[: len(columns)] - surprises[state]
            choice = options.argmax(axis=1)
            score = options[columns, choice] + gains
            starts = np.vstack([starts[:, columns + choice - longest], columns])
        return starts, score - before[starts[S1]]
