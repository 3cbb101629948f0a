"""Patients' probabilities from networks that never saw them, with their labels. It holds no ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stethos.datasets.examples import Example
from stethos.inference.results import PatientResult
from stethos.inference.rules import Probabilities
from stethos.io.tables import as_csv
from stethos.types import Array, Murmur, Outcome

CONTRASTS: dict[str, tuple[Murmur | Outcome, Murmur | Outcome]] = {  # the classes that each probability parts
    "present": (Murmur.PRESENT, Murmur.ABSENT),
    "doubtful": (Murmur.UNKNOWN, Murmur.ABSENT),
    "abnormal": (Outcome.ABNORMAL, Outcome.NORMAL),
}
LEAST_TO_REPLACE = 10  # patients in each class, below which what a model already has is better


def too_few(labels: Iterable[str | None]) -> set[str]:
    """The probabilities for which patients with these labels cannot replace what a model has."""
    counts = Counter(labels)
    return {
        name
        for name, classes in CONTRASTS.items()
        if min(counts[label] for label in classes) < LEAST_TO_REPLACE
    }


@dataclass(frozen=True)
class HeldOut:
    probabilities: Array  # (patients, 3)
    murmur: Array  # names of classes, empty where there is no label
    outcome: Array
    folds: Array

    @classmethod
    def of(cls, examples: Sequence[Example], results: Sequence[PatientResult], folds: Array) -> HeldOut:
        labels = [(example.labels.murmur or "", example.labels.outcome or "") for example in examples]
        murmur, outcome = np.array(labels).T
        return cls(np.array(list(map(_learnt, results))), murmur, outcome, folds)

    @classmethod
    def from_csv(cls, content: bytes) -> HeldOut:
        table = np.array([line.split(",") for line in content.decode().splitlines()[1:]])
        return cls(table[:, :3].astype(float), table[:, 3], table[:, 4], table[:, 5].astype(int))

    def as_csv(self) -> bytes:
        columns = (*self.probabilities.T.round(6), self.murmur, self.outcome, self.folds)
        rows = sorted(zip(*(column.tolist() for column in columns), strict=True))
        return as_csv((*Probabilities._fields, "murmur", "outcome", "fold"), rows)

    def select(self, rows: Array) -> HeldOut:
        return HeldOut(self.probabilities[rows], self.murmur[rows], self.outcome[rows], self.folds[rows])


def _learnt(result: PatientResult) -> Probabilities:
    """A model that has not learnt murmurs answers Unknown for the Challenge, but refers nobody for that."""
    probabilities = result.challenge_verdict.probabilities
    if "murmur" in result.tasks or any(recording.reason for recording in result.recordings):
        return probabilities
    return probabilities._replace(doubtful=0.0)
