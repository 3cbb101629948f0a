"""From the verdicts on a patient's recordings to the verdict on the patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stethos.types import CLASSES, Murmur, Outcome, patient_murmur


class Probabilities(NamedTuple):
    """Three yes-or-no questions, from which the five classes' probabilities follow."""

    present: float
    doubtful: float  # of Unknown, given that no murmur is present
    abnormal: float


UNJUDGED = Probabilities(present=0.0, doubtful=1.0, abnormal=0.5)


@dataclass(frozen=True)
class Verdict:
    murmur: Murmur
    outcome: Outcome
    chances: Probabilities
    reason: str | None = None  # why a recording is Unknown
    judged: bool = True  # False where there was no heart to hear, and the chances are a convention

    @property
    def probabilities(self) -> dict[str, float]:
        present, doubtful, abnormal = self.chances
        return {
            Murmur.PRESENT: present,
            Murmur.UNKNOWN: (1 - present) * doubtful,
            Murmur.ABSENT: (1 - present) * (1 - doubtful),
            Outcome.ABNORMAL: abnormal,
            Outcome.NORMAL: 1 - abnormal,
        }

    def as_output(self) -> tuple[list[str], list[int], list[float]]:
        """The classes, labels and probabilities that the Challenge asks for."""
        labels = [int(name in (self.murmur, self.outcome)) for name in CLASSES]
        return [str(name) for name in CLASSES], labels, [self.probabilities[name] for name in CLASSES]


def unjudged(reason: str) -> Verdict:
    """What could not be heard clears nobody."""
    return Verdict(Murmur.UNKNOWN, Outcome.ABNORMAL, UNJUDGED, reason, judged=False)


def patient_outcome(recordings: Sequence[Outcome]) -> Outcome:
    """Any Abnormal, else Normal."""
    return Outcome.ABNORMAL if Outcome.ABNORMAL in recordings else Outcome.NORMAL


def patient_verdict(recordings: Sequence[Verdict]) -> Verdict:
    """The most worrying recording answers each question, for labels and probabilities alike."""
    if not recordings:
        return unjudged("there is no recording")
    return Verdict(
        patient_murmur([verdict.murmur for verdict in recordings]),
        patient_outcome([verdict.outcome for verdict in recordings]),
        highest([verdict.chances for verdict in recordings]),
        judged=any(verdict.judged for verdict in recordings),
    )


def highest(recordings: Sequence[Probabilities]) -> Probabilities:
    return Probabilities(*map(max, zip(*recordings or [UNJUDGED], strict=True)))
