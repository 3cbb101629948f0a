"""Which sound goes into a report. The page has a limit on its size, and so has the memory that makes it."""

import heapq
import math
from dataclasses import dataclass, field

from stethos.inference.results import PatientResult
from stethos.report.status import Status, learnt_targets, status
from stethos.report.view import LONGEST_EXCERPT_S, Excerpt, View, excerpts, recording_words, with_sounds
from stethos.types import Murmur, Outcome

MOST_PATIENTS = 250
MOST_BYTES = 48_000_000  # for the list and the sound together
LEAST_SOUND_SHARE = 0.5  # of those bytes, however long the list is
SHORTEST_EXCERPT_S = 3.0  # if even this is too much, patients are left out
SHORTENING = 0.85
UNCLEAR_MARGIN = 0.25  # in log-odds: an Unknown is as doubtful as a result this near to the threshold
WORDS_BYTES = 350  # about what a recording takes besides its sound


def margin(result: PatientResult) -> float:
    """How far a result is from doubt: the least of the margins of the murmur and of each target."""
    thresholds = result.decider.targets if result.decider else {}
    margins = [
        _margin(target.probability, thresholds[name], target.label is None)
        for name, target in learnt_targets(result).items()
    ]
    if result.murmur:
        unclear = result.murmur is Murmur.UNKNOWN
        margins.append(_margin(result.probabilities[Murmur.PRESENT], result.murmur_threshold, unclear))
    if margins:
        return min(margins)
    threshold = result.decider.thresholds.abnormal if result.decider and result.decider.thresholds else None
    unclear = status(result) is Status.NOT_CLEAR
    return _margin(result.probabilities[Outcome.ABNORMAL], threshold, unclear)


def _margin(probability: float | None, threshold: float | None, unclear: bool) -> float:
    """The log-odds between a probability and its threshold."""
    if probability is None:
        return UNCLEAR_MARGIN
    distance = abs(_log_odds(probability) - _log_odds(threshold or 0.5))
    return min(distance, UNCLEAR_MARGIN) if unclear else distance


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-9) / (1 - probability + 1e-9))


@dataclass(order=True)
class _Kept:
    priority: tuple[float, int]
    number: int = field(compare=False)
    recordings: list[View] = field(compare=False)
    sounds: list[Excerpt | None] = field(compare=False)

    @property
    def size_bytes(self) -> int:
        return sum(WORDS_BYTES + (sound.size_bytes if sound else 0) for sound in self.sounds)


class Evidence:
    """Takes results one by one, and keeps the recordings of the most doubtful patients."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []  # a heap, with the least doubtful on top
        self._size_bytes = 0
        self._most_patients = MOST_PATIENTS
        self._longest_s = LONGEST_EXCERPT_S

    def offer(self, number: int, result: PatientResult) -> None:
        priority = (-margin(result), -number)
        if len(self._kept) == self._most_patients:
            if not self._kept or priority < self._kept[0].priority:
                return
            self._drop_one()
        kept = _Kept(priority, number, recording_words(result), excerpts(result, self._longest_s))
        heapq.heappush(self._kept, kept)
        self._size_bytes += kept.size_bytes

    def fit_beside(self, list_bytes: int) -> None:
        """Give up sound until it fits into the page with a list of this size."""
        while self._size_bytes > max(MOST_BYTES - list_bytes, LEAST_SOUND_SHARE * MOST_BYTES):
            self._make_room()

    def recordings(self) -> dict[int, list[View]]:
        """By the numbers under which the patients were offered."""
        return {kept.number: with_sounds(kept.recordings, kept.sounds) for kept in self._kept}

    def _drop_one(self) -> None:
        self._size_bytes -= heapq.heappop(self._kept).size_bytes

    def _make_room(self) -> None:
        """The longest recordings give way first."""
        if self._longest_s * SHORTENING < SHORTEST_EXCERPT_S:
            self._drop_one()
            self._most_patients = len(self._kept)
            return
        self._longest_s *= SHORTENING
        for kept in self._kept:
            kept.sounds = [sound and sound.shortened(self._longest_s) for sound in kept.sounds]
        self._size_bytes = sum(kept.size_bytes for kept in self._kept)
