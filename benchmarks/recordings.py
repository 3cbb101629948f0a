"""Print the recording-level tables of docs/results.md, from the fold models that a cross-validation kept."""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import butter, sosfilt

import stethos
from benchmarks.beat_matching import count_matches, f1
from stethos import audio
from stethos.challenge.folders import read_segmentation
from stethos.challenge.scores import MURMUR_WEIGHTS, mean_cost, weighted_accuracy
from stethos.datasets.folders import read_dataset
from stethos.datasets.splits import group_people, read_folds
from stethos.errors import StethosError
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.markdown import format_table
from stethos.types import NOBODY, Array, Murmur, Outcome, Patient

RATE_HZ = 4000
Change = Callable[[Array, int], Array]


def through(kind: str, order: int, corner_hz: float) -> Change:
    return lambda samples, rate_hz: sosfilt(butter(order, corner_hz, kind, fs=rate_hz, output="sos"), samples)


CHANGES: dict[str, Change] = {
    "40 dB quieter, inverted and offset": lambda samples, _: 0.3 - samples / 100,
    "5 s of silence at each end": lambda samples, rate_hz: np.pad(samples, 5 * rate_hz),
    "Bass cut: 12 dB an octave below 100 Hz": through("highpass", 2, 100),
    "Treble cut: 12 dB an octave above 200 Hz": through("lowpass", 2, 200),
}


@dataclass(frozen=True)
class Visit:
    patient: Patient
    model: HeartModel

    def screen(self, change: Change = lambda samples, _: samples, anonymous: bool = False) -> PatientResult:
        sounds = (audio.read(its.path, RATE_HZ, RATE_HZ).samples[:, 0] for its in self.patient.recordings)
        person = NOBODY if anonymous else self.patient.person
        return self.model.screen_samples([change(sound, RATE_HZ) for sound in sounds], RATE_HZ, person)


def beats(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    counts = np.zeros(3, dtype=int)
    for visit, result in zip(visits, results, strict=True):
        for listing, recording in zip(visit.patient.recordings, result.recordings, strict=True):
            try:
                counts += count_matches(
                    recording.segments or [], read_segmentation(listing.path.with_suffix(".tsv"))
                )
            except StethosError as error:
                print(f"Not scored: {error}\n")
    print(
        format_table(
            ["S1 and S2 found", "False", "Missed", "F1"],
            [[*(f"{count:,}" for count in counts), f"{f1(counts):.3f}"]],
        )
    )


def descriptions(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    """On the recordings where a murmur was both noted and found. No answer counts as a wrong one."""
    found = [
        (visit.patient.labels, recording)
        for visit, result in zip(visits, results, strict=True)
        for listing, recording in zip(visit.patient.recordings, result.recordings, strict=True)
        if recording.murmur is listing.murmur is Murmur.PRESENT
    ]
    rows = []
    for field in ("timing", "grade"):
        pairs = [
            (true, getattr(recording, field))
            for labels, recording in found
            if (true := getattr(labels, field))
        ]
        ((commonest, count),) = Counter(true for true, _ in pairs).most_common(1)
        right = np.mean([true == said for true, said in pairs])
        rows.append([field.title(), len(pairs), f"{right:.0%}", f"{count / len(pairs):.0%} ({commonest})"])
    print(format_table(["Murmur", "Recordings", "Right", "Always the commonest"], rows))


def robustness(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    variants = {"As recorded": results, "No demographics": [visit.screen(anonymous=True) for visit in visits]}
    with patch("stethos.inference.decisions.LEAST_HEART", -np.inf):
        variants["With the check for a heart turned off"] = [visit.screen() for visit in visits]
    variants |= {name: [visit.screen(change) for visit in visits] for name, change in CHANGES.items()}

    def murmurs(answers: Sequence[Murmur | None]) -> Array:
        return np.array([list(Murmur).index(Murmur(str(answer))) for answer in answers])

    truth, usual = (
        murmurs([visit.patient.labels.murmur for visit in visits]),
        murmurs([r.murmur for r in results]),
    )
    abnormal = np.array([visit.patient.labels.outcome is Outcome.ABNORMAL for visit in visits])
    usually_referred = np.array([result.outcome is Outcome.ABNORMAL for result in results])
    rows = []
    for name, changed in variants.items():
        said = murmurs([result.murmur for result in changed])
        referred = np.array([result.outcome is Outcome.ABNORMAL for result in changed])
        same = (f"{share:.1%}" for share in (np.mean(said == usual), np.mean(referred == usually_referred)))
        accuracy, cost = weighted_accuracy(truth, said, MURMUR_WEIGHTS), mean_cost(abnormal, referred)
        rows.append([name, *same, f"{accuracy:.3f}", f"{cost:,.0f}", f"{referred[abnormal].mean():.3f}"])
    print(
        format_table(
            ["Input", "Same murmur", "Same outcome", "Weighted accuracy", "Cost", "Outcome sensitivity"], rows
        )
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("data", "folds", "models"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    arguments = parser.parse_args()
    patients = read_dataset(arguments.data).whole()
    people = group_people([patient.marks() for patient in patients])
    folds = read_folds(arguments.folds, "patient", [patient.id for patient in patients], people)
    models = {fold: stethos.load(arguments.models / f"fold-{fold}") for fold in set(folds)}
    visits = [Visit(patient, models[fold]) for patient, fold in zip(patients, folds, strict=True)]
    results = [visit.screen() for visit in visits]
    for table in (beats, descriptions, robustness):
        table(visits, results)


if __name__ == "__main__":
    main()
