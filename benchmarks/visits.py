"""Patients, each with the model that was not trained on them."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import stethos
from benchmarks.sounds import RATE_HZ, read
from stethos.datasets.folders import read_dataset
from stethos.datasets.splits import group_people, read_folds
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult, RecordingResult
from stethos.types import Array, Murmur, Patient


@dataclass(frozen=True)
class Visit:
    patient: Patient
    model: HeartModel

    def sounds(self) -> list[Array]:
        return [read(recording.path) for recording in self.patient.recordings]

    def screen(self, sounds: Sequence[Array]) -> PatientResult:
        """Screen these sounds in place of the patient's recordings."""
        person = self.patient.person
        return self.model.screen(
            [(sound, RATE_HZ) for sound in sounds],
            sites=[recording.site for recording in self.patient.recordings],
            age=person.age,
            sex=person.sex,
            height=person.height_cm,
            weight=person.weight_kg,
            pregnant=person.pregnant,
        )

    def screen_alone(self, sound: Array) -> RecordingResult:
        return self.model.screen([(sound, RATE_HZ)]).recordings[0]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("folds", type=Path, metavar="FOLDS.csv")
    parser.add_argument(
        "models", metavar="MODELS", help="a folder with fold-0, fold-1..., or one model for all"
    )


def load_visits(arguments: Namespace) -> list[Visit]:
    """All patients, in a fixed random order, so that the first few are a fair sample."""
    patients = read_dataset(arguments.data).whole()
    people = group_people([patient.marks() for patient in patients])
    folds = read_folds(arguments.folds, "patient", [patient.id for patient in patients], people)
    if Path(arguments.models, "fold-0").is_dir():
        models = {fold: stethos.load(Path(arguments.models, f"fold-{fold}")) for fold in set(folds)}
    else:
        models = dict.fromkeys(folds, stethos.load(arguments.models))
    order = np.random.default_rng(0).permutation(len(patients)).tolist()
    return [Visit(patients[index], models[folds[index]]) for index in order]


def labelled(visits: Sequence[Visit], murmur: Murmur) -> list[Visit]:
    return [visit for visit in visits if visit.patient.labels.murmur is murmur]


def shares(results: Sequence[PatientResult | RecordingResult]) -> Array:
    """Of Present, Unknown and Absent."""
    counts = np.array([sum(result.murmur is murmur for result in results) for murmur in Murmur])
    return np.asarray(counts / max(len(results), 1))


def percentages(values: Array) -> list[str]:
    return [f"{value:.1%}" for value in values]


def row(name: str, results: Sequence[RecordingResult]) -> list[object]:
    return [name, len(results), *percentages(shares(results))]


def same_timing(true: str, said: str) -> bool:
    """A plain Systolic is right for any systolic murmur."""
    return said == true or (said == "Systolic" and true.endswith("systolic"))


def given_and_right(
    pairs: Sequence[tuple[str, str | None]], same: Callable[[str, str], bool]
) -> list[object]:
    """From pairs of the truth and an answer: their count, how many are answered, and how many rightly."""
    right = [same(true, said) for true, said in pairs if said]
    return [len(pairs), f"{len(right) / max(len(pairs), 1):.0%}", f"{np.mean(right):.0%}" if right else "-"]


def tally(answers: Sequence[str | None]) -> str:
    return ", ".join(f"{count} {answer}" for answer, count in Counter(filter(None, answers)).most_common())
