"""Make the out-of-fold runs behind docs/results.md. A run that is already in RUNS is kept."""

import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from stethos.challenge.folders import read_patients
from stethos.cli import main as stethos
from stethos.harness.folds import group_people, read_folds

SEEDS = {f"seed {seed}": [f"--set=seed={seed}"] for seed in range(3)}
ABLATIONS = {
    "no segmentation task": ["--set=segmentation_weight=0"],
    "2016 pre-training": ["--set=pretrained={runs}/block"],
    "metric-shaped losses": ["--set=metric_weight=1"],
    "demographics in the network": ["--set=late_demographics=true"],
    "murmur-to-outcome link": ["--set=murmur_link=true"],
}
PAPER, NESTED = "paper", "nested"
OPTIONS = SEEDS | ABLATIONS | {PAPER: ["--preset=paper"]}


def outputs_of(runs: Path, name: str) -> Path:
    return runs / name.replace(" ", "-") / "outputs"


def nested(data: Path, table: Path, outputs: Path) -> None:
    """Train a whole model without each fold, as a user would, and run it on that fold."""
    patients = read_patients(data)
    names = [path.stem for path in patients]
    people = group_people([patient.ids for patient in patients.values()])
    folds = read_folds(table, "patient", names, people)
    for held_out in sorted(set(folds)):
        with TemporaryDirectory() as scratch:
            training, test, model = (Path(scratch, part) for part in ("training", "test", "model"))
            training.mkdir()
            test.mkdir()
            for path, fold in zip(patients, folds, strict=True):
                for file in (path, *path.parent.glob(f"{path.stem}_*")):
                    ((test if fold == held_out else training) / file.name).symlink_to(file.resolve())
            stethos(["train", str(training), str(model), f"--set=folds={len(set(folds)) - 1}"])
            subprocess.run([sys.executable, "run_model.py", model, test, outputs], check=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("data", "folds", "data2016", "runs"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--only", nargs="+", choices=[*OPTIONS, NESTED], default=[*OPTIONS, NESTED])
    arguments = parser.parse_args()
    for name in arguments.only:
        outputs = outputs_of(arguments.runs, name)
        if outputs.exists():
            continue
        unfinished = outputs.with_name("unfinished")
        if name == NESTED:
            nested(arguments.data, arguments.folds, unfinished)
        else:
            if name == "2016 pre-training" and not (arguments.runs / "block/manifest.json").exists():
                stethos(["pretrain", str(arguments.data2016), str(arguments.runs / "block")])
            options = [option.format(runs=arguments.runs) for option in OPTIONS[name]]
            options += [f"--folds={arguments.folds}", f"--keep={outputs.parent}"]
            stethos(["cross-validate", str(arguments.data), str(unfinished), *options])
        unfinished.rename(outputs)


if __name__ == "__main__":
    main()
