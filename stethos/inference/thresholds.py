"""Choosing thresholds on held-out patients, and measuring how they do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from stethos.challenge.scores import MURMUR_WEIGHTS, cost
from stethos.datasets.examples import Example
from stethos.errors import StethosError
from stethos.inference.aims import Aims
from stethos.inference.held_out import HeldOut
from stethos.inference.results import PatientResult
from stethos.inference.rules import Probabilities, apply_thresholds
from stethos.metrics import weighted_median
from stethos.types import Array, Murmur, Outcome, target_feature

# An answer pays once its probability, times its weight in the score, passes that of Absent.
PRESENT_FROM, DOUBTFUL_FROM = (
    MURMUR_WEIGHTS[2] / (MURMUR_WEIGHTS[2] + weight) for weight in MURMUR_WEIGHTS[:2]
)
LIKELY = 0.5  # a murmur is flagged from here, whatever the aim
NEVER = 1.0
USUAL_THRESHOLDS = Probabilities(PRESENT_FROM, DOUBTFUL_FROM, LIKELY)
LEAST = 1e-9  # a probability that was not learnt is 0, and has to stay under every threshold


@dataclass(frozen=True)
class ThresholdRule:
    aims: Aims
    tasks: Sequence[str]
    kept: Mapping[str, float] = field(default_factory=dict)  # thresholds that stay, unless an aim moves them

    def fit(self, patients: HeldOut) -> Probabilities:
        for_murmurs = Probabilities(
            self._present(patients), self.kept.get("doubtful", DOUBTFUL_FROM), math.inf
        )
        *_, referred_anyway = apply_thresholds(patients.probabilities, for_murmurs)
        return for_murmurs._replace(abnormal=self._abnormal(patients, referred_anyway))

    def _present(self, patients: HeldOut) -> float:
        present = patients.probabilities[:, 0]
        murmurs, clear = (present[patients.murmur == label] for label in (Murmur.PRESENT, Murmur.ABSENT))
        if self.aims.murmur_sensitivity and len(murmurs):
            threshold = _reached_by(murmurs, self.aims.murmur_sensitivity)
        elif "present" in self.kept:
            threshold = self.kept["present"]
        else:
            threshold = balanced(murmurs, clear) if self.aims.thresholds == "balanced" else PRESENT_FROM
        return min(max(threshold, LEAST), LIKELY)

    def _abnormal(self, patients: HeldOut, referred_anyway: Array) -> float:
        abnormal = patients.probabilities[:, 2]
        worry = np.where(referred_anyway, NEVER, abnormal)
        ill, well = (worry[patients.outcome == label] for label in Outcome)
        if "outcome" not in self.tasks:
            return NEVER
        if self.aims.referral_share:
            return _reached_by(worry, self.aims.referral_share)
        if self.aims.outcome_sensitivity and len(ill):
            return _reached_by(ill, self.aims.outcome_sensitivity)
        if "abnormal" in self.kept:
            return self.kept["abnormal"]
        return balanced(ill, well) if self.aims.thresholds == "balanced" else _cheapest(abnormal, worry)

    def fit_target(self, name: str, examples: Sequence[Example], results: Sequence[PatientResult]) -> float:
        """A user's own target always balances sensitivity and specificity."""
        pairs = [
            (example.labels.targets.get(name), result.verdict.targets[name].probability)
            for example, result in zip(examples, results, strict=True)
            if result.verdict.judged
        ]
        yes, no = (
            np.array([probability for label, probability in pairs if label is side]) for side in (True, False)
        )
        return self.kept.get(target_feature(name), max(balanced(yes, no), LEAST))

    def require_share(self, patients: HeldOut) -> None:
        """Every Present and Unknown is referred, and a share cannot change those labels."""
        if not self.aims.referral_share:
            return
        if "outcome" not in self.tasks:
            raise StethosError(
                "setting referral_share: it moves only the outcome, which this model has not learnt"
            )
        present, unknown, _ = apply_thresholds(patients.probabilities, self.fit(patients))
        if self.aims.referral_share < (lowest := math.ceil(100 * (present | unknown).mean() - 1e-9) / 100):
            raise StethosError(
                f"setting referral_share: {self.aims.referral_share:g} cannot be met, because every patient "
                f"who is Present or Unknown is referred. The lowest share that can be met is {lowest:g}"
            )

    def error_rates(self, patients: HeldOut) -> dict[str, float | None]:
        """How the thresholds do, when each fold is decided by those that are fitted on the others."""
        present, referred = np.zeros((2, len(patients.folds)), dtype=bool)
        for fold in np.unique(patients.folds):
            inside = patients.folds == fold
            thresholds = self.fit(patients.select(~inside))
            present[inside], _, referred[inside] = apply_thresholds(
                patients.probabilities[inside], thresholds
            )

        def share(task: str, answers: Array) -> float | None:
            return round(float(answers.mean()), 3) if task in self.tasks and len(answers) else None

        return {
            "patients": len(referred),
            "referral_share": share("outcome", referred),
            "murmur_sensitivity": share("murmur", present[patients.murmur == Murmur.PRESENT]),
            "murmur_specificity": share("murmur", ~present[patients.murmur == Murmur.ABSENT]),
            "outcome_sensitivity": share("outcome", referred[patients.outcome == Outcome.ABNORMAL]),
            "outcome_specificity": share("outcome", ~referred[patients.outcome == Outcome.NORMAL]),
        }

    def warnings(self, thresholds: Probabilities) -> list[str]:
        """Where something other than the aim set a threshold."""
        warnings = []
        if self.aims.murmur_sensitivity and thresholds.present == LIKELY:
            warnings.append(
                f"murmur_sensitivity did not set the threshold: a murmur is always flagged from "
                f"{LIKELY:.0%}, and that finds more murmurs than you asked for"
            )
        elif (
            self.aims.thresholds == "balanced"
            and thresholds.present == LIKELY
            and "present" not in self.kept
            and "murmur" in self.tasks
        ):
            warnings.append(
                f"the threshold for Present is not balanced: a murmur is always flagged from {LIKELY:.0%}"
            )
        if self.aims.outcome_sensitivity and thresholds.abnormal == NEVER:
            warnings.append(
                "outcome_sensitivity did not set the threshold: Present and Unknown are always Abnormal, "
                "and they alone reach it"
            )
        return warnings


def balanced(positives: Array, negatives: Array) -> float:
    """Where sensitivity and specificity are equal: the median, if the classes weigh the same."""
    if not len(positives) or not len(negatives):
        return LIKELY
    weights = np.repeat([1 / len(positives), 1 / len(negatives)], [len(positives), len(negatives)])
    return weighted_median(np.append(positives, negatives), weights)


def _reached_by(values: Array, share: float) -> float:
    """The highest threshold that at least this share of the values reach."""
    return float(np.sort(values)[-max(1, math.ceil(share * len(values) - 1e-9))])


def _cheapest(abnormal: Array, worry: Array) -> float:
    """The threshold of least expected cost. Probabilities give a smoother curve than labels would."""
    thresholds = np.linspace(0, 1, 501)
    referred = worry >= thresholds[:, None]
    treated = referred @ abnormal
    costs = cost(len(abnormal), referred.sum(axis=1), treated, abnormal.sum() - treated)
    return float(thresholds[costs.argmin()])
