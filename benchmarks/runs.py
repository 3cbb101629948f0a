"""Make the out-of-fold runs behind docs/results.md. A run that is already in RUNS is kept."""

from argparse import ArgumentParser
from pathlib import Path

from stethos.cli.main import main as stethos
from stethos.datasets.folders import read_dataset
from stethos.harness.checkpoints import resumable
from stethos.io.console import Console
from stethos.io.tables import LABELS, as_csv
from stethos.training.config import Config
from stethos.training.cross_validation import fit_nested, out_of_fold
from stethos.training.pipeline import write_results
from stethos.training.trainer import Trainer

SHORT = "--set=epochs=10"
SEEDS = {f"seed {seed}": [f"--set=seed={seed}"] for seed in range(3)}
BASELINE = [SHORT]
ABLATIONS = {
    "baseline": BASELINE,
    "no segmentation task": [*BASELINE, "--set=segmentation_weight=0"],
    "2016 pre-training": [*BASELINE, "--set=pretrained={runs}/block"],
    "metric-shaped losses": [*BASELINE, "--set=metric_weight=1"],
    "demographics in the network": [*BASELINE, "--set=late_demographics=true"],
    "murmur-to-outcome link": [*BASELINE, "--set=murmur_link=true"],
}
PAPER, TABLE, NESTED = "paper", "from a table", "nested"
OPTIONS = SEEDS | ABLATIONS | {PAPER: [SHORT, "--preset=paper"], TABLE: [SHORT]}


def outputs_of(runs: Path, name: str) -> Path:
    return runs / name.replace(" ", "-") / "outputs"


def nested(data: Path, table: Path, outputs: Path) -> None:
    """The baseline's folds, each decided with a calibration from networks that never saw it either."""
    trainer = Trainer.read([data], Config(epochs=10, folds=4), Console())
    folds = trainer.folds(table)
    with resumable(outputs) as checkpoints:
        fitted, patients = fit_nested(trainer, folds, checkpoints)
        results = out_of_fold(trainer, patients, [fold.calibrated for fold in fitted], folds)
        names = [example.patient.name for example in trainer.examples]
        write_results(outputs, dict(zip(names, results, strict=True)), trainer.console)


def as_table(data: Path, folder: Path) -> Path:
    """The patients as a labels.csv: labels for whole patients only, and no segmentation."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for patient in read_dataset(data).whole():
        for listed in patient.recordings:
            if not (link := folder / listed.path.name).exists():
                link.symlink_to(listed.path.resolve())
            rows.append(
                [
                    link.name,
                    patient.id,
                    patient.labels.murmur,
                    patient.labels.outcome,
                    *vars(patient.person).values(),
                ]
            )
    header = ("file", "patient", "murmur", "outcome", "age", "sex", "height", "weight", "pregnant")
    (folder / LABELS).write_bytes(as_csv(header, rows))
    return folder


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("data", "folds", "data2016", "runs"):
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("--only", nargs="+", choices=[*OPTIONS, NESTED], default=[*OPTIONS, NESTED])
    arguments = parser.parse_args()
    runs = arguments.runs
    for name in arguments.only:
        outputs = outputs_of(runs, name)
        if outputs.exists():
            continue
        unfinished = outputs.with_name("unfinished")
        if name == NESTED:
            nested(arguments.data, arguments.folds, unfinished)
        else:
            if name == "2016 pre-training" and not (runs / "block/manifest.json").exists():
                stethos(["pretrain", str(arguments.data2016), str(runs / "block"), *BASELINE])
            data = as_table(arguments.data, outputs.with_name("data")) if name == TABLE else arguments.data
            options = [option.format(runs=runs) for option in OPTIONS[name]]
            options += [f"--folds={arguments.folds}", f"--keep={outputs.parent}"]
            stethos(["cross-validate", str(data), str(unfinished), *options])
        unfinished.rename(outputs)


if __name__ == "__main__":
    main()
