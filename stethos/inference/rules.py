"""The rules that make labels from probabilities, and a patient's labels from those of the recordings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stethos.types import Array, Murmur, Outcome, patient_murmur


class Probabilities(NamedTuple):
    """Three yes-or-no questions, from which the five classes follow. Thresholds have the same three."""

    present: float
    doubtful: float  # of Unknown, given that no murmur is present
    abnormal: float

    def by_class(self) -> dict[str, float]:
        return {
            Murmur.PRESENT: self.present,
            Murmur.UNKNOWN: (1 - self.present) * self.doubtful,
            Murmur.ABSENT: (1 - self.present) * (1 - self.doubtful),
            Outcome.ABNORMAL: self.abnormal,
            Outcome.NORMAL: 1 - self.abnormal,
        }


UNJUDGED = Probabilities(present=0.0, doubtful=1.0, abnormal=0.5)
ALONE = "doubtful_alone"  # `doubtful`, for a recording with no other site to judge it by
FAINT = "faint"  # a probability whose mean logit over the sites is that of the patient being Unknown


class Target(NamedTuple):
    """The answer to a question of the user's own. Its label is None where the sound cannot tell."""

    probability: float | None
    label: bool | None


@dataclass(frozen=True)
class Verdict:
    """With an answer to every task, as the Challenge wants it."""

    murmur: Murmur
    outcome: Outcome
    probabilities: Probabilities
    reason: str | None = None  # why a recording is poor
    judged: bool = True  # False where no heart could be made out, and the probabilities are a convention
    targets: Mapping[str, Target] = field(default_factory=dict)

    @property
    def flagged_targets(self) -> int:
        return sum(target.label is True for target in self.targets.values())


def unjudged(reason: str, targets: Iterable[str] = ()) -> Verdict:
    """What could not be judged clears nobody."""
    return Verdict(
        Murmur.UNKNOWN, Outcome.ABNORMAL, UNJUDGED, reason, False, dict.fromkeys(targets, Target(None, None))
    )


def with_doubt(verdict: Verdict, doubt: float, threshold: float, reason: str) -> Verdict:
    """The verdict with this much doubt, if that is more. From the threshold, an Absent becomes Unknown."""
    probabilities = verdict.probabilities._replace(doubtful=max(doubt, verdict.probabilities.doubtful))
    if verdict.murmur is not Murmur.ABSENT or doubt < threshold:
        return replace(verdict, probabilities=probabilities)
    targets = {
        name: Target(target.probability, target.label or None) for name, target in verdict.targets.items()
    }
    return Verdict(Murmur.UNKNOWN, Outcome.ABNORMAL, probabilities, reason, targets=targets)


def apply_thresholds(probabilities: ArrayLike, thresholds: Probabilities) -> tuple[Array, Array, Array]:
    """Whether each row is Present, is Unknown, and is Abnormal, which includes the other two."""
    present, doubtful, abnormal = np.greater_equal(np.asarray(probabilities), thresholds).T
    return present, doubtful & ~present, present | doubtful | abnormal


def patient_outcome(recordings: Sequence[Outcome]) -> Outcome:
    """Any Abnormal, else Normal."""
    return Outcome.ABNORMAL if Outcome.ABNORMAL in recordings else Outcome.NORMAL


def patient_verdict(recordings: Sequence[Verdict], doubt: float = 0.0) -> Verdict:
    """The most worrying recording answers each question, for labels and probabilities alike.

    `doubt` is the probability of Unknown that the recordings give together.
    """
    if not recordings:
        return unjudged("there is no recording")
    return Verdict(
        patient_murmur([verdict.murmur for verdict in recordings]),
        patient_outcome([verdict.outcome for verdict in recordings]),
        Probabilities(
            *map(max, (0.0, doubt, 0.0), *(verdict.probabilities for verdict in recordings), strict=True)
        ),
        judged=any(verdict.judged for verdict in recordings),
        targets={
            name: _any_yes([verdict.targets[name] for verdict in recordings])
            for name in recordings[0].targets
        },
    )


def _any_yes(recordings: Sequence[Target]) -> Target:
    probabilities = [target.probability for target in recordings if target.probability is not None]
    labels = {target.label for target in recordings}
    return Target(
        max(probabilities, default=None), next(label for label in (True, None, False) if label in labels)
    )
