"""Operating points: the chances from which a recording is Present, Unknown or Abnormal."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from stethos.challenge.scores import MURMUR_WEIGHTS, cost
from stethos.errors import StethosError
from stethos.inference.rules import Probabilities
from stethos.io.tables import as_csv
from stethos.training.config import Config
from stethos.types import Array, Labels, Murmur, Outcome

# An answer pays once its probability, times its weight in the score, passes that of Absent.
PRESENT_FROM, DOUBTFUL_FROM = (
    MURMUR_WEIGHTS[2] / (MURMUR_WEIGHTS[2] + weight) for weight in MURMUR_WEIGHTS[:2]
)
NEVER = 1.0
LEAST = 1e-9  # a chance that was not learnt is 0, and has to stay under every point


@dataclass(frozen=True)
class HeldOut:
    """Patients' chances from networks that never saw them, with their labels. It holds no ids."""

    chances: Array  # (patients, 3)
    murmur: Array  # names of classes, empty where there is no label
    outcome: Array
    folds: Array

    @classmethod
    def of(
        cls, chances: Sequence[Probabilities], labels: Sequence[Labels], folds: Array | None = None
    ) -> "HeldOut":
        murmur, outcome = np.array([(its.murmur or "", its.outcome or "") for its in labels]).T
        return cls(np.array(chances), murmur, outcome, np.zeros(len(labels), int) if folds is None else folds)

    @classmethod
    def from_csv(cls, content: bytes) -> "HeldOut":
        table = np.array([line.split(",") for line in content.decode().splitlines()[1:]])
        return cls(table[:, :3].astype(float), table[:, 3], table[:, 4], table[:, 5].astype(int))

    def as_csv(self) -> bytes:
        columns = (*self.chances.T.round(6), self.murmur, self.outcome, self.folds)
        rows = sorted(zip(*(column.tolist() for column in columns), strict=True))
        return as_csv((*Probabilities._fields, "murmur", "outcome", "fold"), rows)

    def select(self, rows: Array) -> "HeldOut":
        return HeldOut(self.chances[rows], self.murmur[rows], self.outcome[rows], self.folds[rows])


def check_aims(config: Config, labels: Collection[str | None]) -> None:
    for name, needed in (("murmur_sensitivity", Murmur.PRESENT), ("outcome_sensitivity", Outcome.ABNORMAL)):
        if getattr(config, name) and needed not in labels:
            raise StethosError(f"setting {name}: no patient is labelled {needed}, so it cannot be fitted")


def fit_points(patients: HeldOut, config: Config, taught: Collection[str]) -> Probabilities:
    """The points that best meet the Challenge's scores, or the sensitivity or share that is asked for."""
    present, doubtful, abnormal = patients.chances.T
    present_from = PRESENT_FROM
    if config.murmur_sensitivity and len(murmurs := present[patients.murmur == Murmur.PRESENT]):
        present_from = _passed_by(murmurs, config.murmur_sensitivity)
    anyway = (present >= present_from) | (
        doubtful >= DOUBTFUL_FROM
    )  # referred, whatever the outcome's chance
    worry = np.where(anyway, NEVER, abnormal)
    if config.referral_share and ("outcome" not in taught or anyway.mean() >= config.referral_share):
        return _shifted(patients.chances[:, :2], config.referral_share)
    if "outcome" not in taught:
        abnormal_from = NEVER
    elif config.referral_share:
        abnormal_from = _passed_by(worry, config.referral_share)
    elif config.outcome_sensitivity and len(ill := worry[patients.outcome == Outcome.ABNORMAL]):
        abnormal_from = _passed_by(ill, config.outcome_sensitivity)
    else:
        abnormal_from = _cheapest(abnormal, worry)
    return Probabilities(max(present_from, LEAST), DOUBTFUL_FROM, abnormal_from)


def _passed_by(values: Array, share: float) -> float:
    """The highest point that at least this share of the values reach."""
    return float(np.sort(values)[-max(1, math.ceil(share * len(values) - 1e-9))])


def _shifted(chances: Array, share: float) -> Probabilities:
    """Where murmurs and doubt alone fill the share, both their points move by the same odds."""
    usual = np.array([PRESENT_FROM, DOUBTFUL_FROM])
    odds, usual_odds = (value / (1 - value) for value in (chances.clip(LEAST, 1 - LEAST), usual))
    moved = usual_odds * _passed_by((odds / usual_odds).max(axis=1), share)
    present_from, doubtful_from = (moved / (1 + moved)).clip(LEAST).tolist()
    return Probabilities(present_from, doubtful_from, NEVER)


def _cheapest(chance: Array, worry: Array) -> float:
    """The point of least expected cost. Probabilities give a smoother curve than labels would."""
    points = np.linspace(0, 1, 501)
    referred = worry >= points[:, None]
    treated = referred @ chance
    return float(points[cost(len(chance), referred.sum(axis=1), treated, chance.sum() - treated).argmin()])


def error_rates(patients: HeldOut, config: Config, taught: Collection[str]) -> dict[str, float | None]:
    """How the points do, when each fold is decided by points fitted on the others."""
    passed = np.zeros(patients.chances.shape, dtype=bool)
    for fold in np.unique(patients.folds):
        inside = patients.folds == fold
        passed[inside] = patients.chances[inside] >= fit_points(patients.select(~inside), config, taught)
    referred = np.asarray(passed.any(axis=1))

    def share(task: str, of: Array) -> float | None:
        return round(float(of.mean()), 3) if task in taught and len(of) else None

    return {
        "patients": len(referred),
        "referral_share": round(float(referred.mean()), 3),
        "murmur_sensitivity": share("murmur", passed[patients.murmur == Murmur.PRESENT, 0]),
        "murmur_specificity": share("murmur", ~passed[patients.murmur == Murmur.ABSENT, 0]),
        "outcome_sensitivity": share("outcome", referred[patients.outcome == Outcome.ABNORMAL]),
        "outcome_specificity": share("outcome", ~referred[patients.outcome == Outcome.NORMAL]),
    }


def describe_rates(rates: dict[str, float | None]) -> str:
    shares = (
        f"{name.replace('_', ' ')} {rate:.0%}" for name, rate in list(rates.items())[1:] if rate is not None
    )
    return f"On {rates['patients']} held-out patients: {', '.join(shares)}"
