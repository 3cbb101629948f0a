"""Print what training on a 2016 sub-database gains, out of fold and split by person."""

import io
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from stethos.cli.main import main as stethos
from stethos.datasets.folders import read_dataset
from stethos.datasets.splits import draw_folds, group_people
from stethos.io.tables import LABELS, as_csv
from stethos.types import Outcome, Patient

WAYS = {"fine-tuned": ["--from=shipped"], "scratch": []}


def write_study(folder: Path, patients: Sequence[Patient], column: str, labels: Sequence[bool]) -> Path:
    """A table with one label, and its folds. The release has several recordings of most people."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [
        [str(patient.recordings[0].path.resolve()), patient.id, label]
        for patient, label in zip(patients, labels, strict=True)
    ]
    (folder / LABELS).write_bytes(as_csv(("file", "patient", column), rows))
    strata = [str(label) for label in labels]
    folds = draw_folds(group_people([patient.marks() for patient in patients]), strata, 5, seed=0)
    (folder / "folds.csv").write_bytes(
        as_csv(("patient", "fold"), zip((patient.id for patient in patients), folds.tolist(), strict=True))
    )
    return folder


def compare(study: Path, ways: Sequence[str], options: Sequence[str]) -> None:
    outputs = {name: str(study.with_name(f"{study.name}-{name}")) for name in (*ways, "shipped")}
    for name in ways:
        stethos(
            [
                "cross-validate",
                str(study),
                outputs[name],
                f"--folds={study / 'folds.csv'}",
                *WAYS[name],
                *options,
            ]
        )
    with redirect_stdout(io.StringIO()):
        stethos(["screen", str(study), "--outputs", outputs["shipped"]])
    stethos(["evaluate", str(study), *outputs.values()])
    started = time.perf_counter()
    stethos(["train", str(study), str(study.with_name(f"{study.name}-model")), "--from=shipped", *options])
    print(f"Fine-tuning one model on all of {study.name}: {time.perf_counter() - started:.0f} s\n")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, metavar="SUB_DATABASE", help="with the release's appendix beside it"
    )
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument("--only", choices=("prolapse", "abnormal"))
    arguments = parser.parse_args()
    patients = read_dataset(arguments.data).whole()
    if arguments.only != "abnormal":
        some = [patient for patient in patients if patient.columns["diagnosis"] in ("MVP", "Normal")]
        labels = [patient.columns["diagnosis"] == "MVP" for patient in some]
        compare(
            write_study(arguments.runs / "prolapse", some, "MVP", labels), ["fine-tuned"], ["--target=MVP"]
        )
    if arguments.only != "prolapse":
        labels = [patient.labels.outcome is Outcome.ABNORMAL for patient in patients]
        compare(write_study(arguments.runs / "abnormal", patients, "murmur", labels), list(WAYS), [])


if __name__ == "__main__":
    main()
