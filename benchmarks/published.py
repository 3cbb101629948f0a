"""The patients and the out-of-fold outputs behind docs/results.md, as the repository keeps them."""

import csv
import shutil
from argparse import ArgumentParser
from pathlib import Path

from benchmarks.runs import SEEDS, outputs_of
from stethos.challenge.folders import patient_folder
from stethos.challenge.outputs import read_output, write_output
from stethos.cli.errors import one_line_errors
from stethos.datasets.dataset import some_names
from stethos.errors import StethosError
from stethos.io.tables import as_csv
from stethos.types import CLASSES

FOLDER = Path(__file__).parent / "circor"
FOLDS, OUTPUTS = FOLDER / "folds.csv", FOLDER / "out-of-fold.csv"


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def select(release: Path, data: Path) -> None:
    """Copy our 753 patients out of the public release."""
    source, patients = patient_folder(release), {row["patient"] for row in rows(FOLDS)}
    if missing := sorted(patient for patient in patients if not (source / f"{patient}.txt").exists()):
        raise StethosError(f"{release}: it lacks the patients {some_names(missing)}; it is not CirCor 1.0.3")
    data.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        if path.stem.partition("_")[0] in patients:
            shutil.copy(path, data)


def unpack(runs: Path) -> None:
    """Write the stored answers as the Challenge's output files, a folder for each seed."""
    for row in rows(OUTPUTS):
        folder = outputs_of(runs, row["run"])
        folder.mkdir(parents=True, exist_ok=True)
        labels = [int(name in (row["murmur"], row["outcome"])) for name in CLASSES]
        write_output(
            folder / f"{row['patient']}.csv", row["patient"], CLASSES, labels, [row[name] for name in CLASSES]
        )


def pack(runs: Path) -> None:
    """Store the answers that benchmarks.runs made."""
    table = []
    for name in SEEDS:
        for row in rows(FOLDS):
            patient, classes, labels, probabilities = read_output(
                outputs_of(runs, name) / f"{row['patient']}.csv"
            )
            answers = [answer for answer, label in zip(classes, labels, strict=True) if label]
            table.append([name, patient, *answers, *(round(value, 5) for value in probabilities)])
    OUTPUTS.write_bytes(as_csv(("run", "patient", "murmur", "outcome", *CLASSES), table))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run, names in ((select, ["RELEASE", "DATA"]), (unpack, ["RUNS"]), (pack, ["RUNS"])):
        command = commands.add_parser(run.__name__, help=run.__doc__)
        command.set_defaults(run=run)
        for name in names:
            command.add_argument(name.lower(), type=Path, metavar=name)
    arguments = vars(parser.parse_args())
    with one_line_errors():
        arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
