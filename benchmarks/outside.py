"""Print what a model says of sounds from outside CirCor, each file judged alone."""

import csv
import math
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

import stethos
from stethos.datasets.cinc2016 import read_references
from stethos.inference.model import HeartModel
from stethos.inference.results import PatientResult
from stethos.io.markdown import format_table
from stethos.metrics import curve_areas
from stethos.types import Murmur, Outcome

VALVE_DISEASES = ("AS", "MR", "MVP", "AD")


def judge(model: HeartModel, path: Path, repeat_to_s: float = 0) -> PatientResult:
    samples, rate_hz = soundfile.read(path)
    times = max(1, math.ceil(repeat_to_s * rate_hz / len(samples)))
    return model.screen([(np.concatenate([samples] * times), rate_hz)])


def row(name: str, results: Sequence[PatientResult]) -> list[object]:
    shares = (np.mean([result.murmur is murmur for result in results]) for murmur in Murmur)
    return [name, len(results), *(f"{share:.1%}" for share in shares)]


def cinc2016(model: HeartModel, folder: Path, diagnoses: Path) -> list[list[object]]:
    with diagnoses.open(encoding="latin-1") as file:
        valves = {
            name for name, _, _, diagnosis, *_ in csv.reader(file) if diagnosis.strip() in VALVE_DISEASES
        }
    outcomes = read_references(folder)
    results = {path: judge(model, path) for path in outcomes}
    abnormal = np.array([outcome is Outcome.ABNORMAL for outcome in outcomes.values()])
    present = np.array([result.verdict.chances.present for result in results.values()])
    auroc, _ = curve_areas(abnormal, present)
    print(f"{folder.name}: AUROC of Present for abnormal against normal, {auroc:.3f}\n")
    return [
        row(f"{folder.name}, valve disease", [results[path] for path in results if path.stem in valves]),
        row(
            f"{folder.name}, normal", [results[path] for path in results if outcomes[path] is Outcome.NORMAL]
        ),
    ]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="each gives a row")
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--last", type=int, default=0, metavar="N", help="only each folder's last N files")
    parser.add_argument("--repeat-to", type=float, default=0, metavar="SECONDS", help="repeat shorter clips")
    parser.add_argument(
        "--cinc2016", nargs="+", type=Path, default=[], metavar="FOLDER", help="sub-databases"
    )
    parser.add_argument("--diagnoses", type=Path, metavar="CSV", help="the appendix of the 2016 training set")
    arguments = parser.parse_args()
    model = stethos.load(arguments.model)
    rows = []
    for folder in arguments.folders:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".ogg"))[
            -arguments.last :
        ]
        rows.append(row(folder.name, [judge(model, path, arguments.repeat_to) for path in paths]))
    for folder in arguments.cinc2016:
        rows += cinc2016(model, folder, arguments.diagnoses)
    print(format_table(["Sounds", "Files", *Murmur], rows))


if __name__ == "__main__":
    main()
