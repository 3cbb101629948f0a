"""Make the out-of-fold runs behind docs/results.md. A run that is already in RUNS is kept."""

from argparse import ArgumentParser
from itertools import combinations, compress
from pathlib import Path

import numpy as np

from stethos import load
from stethos.challenge.outputs import claim_outputs, write_output
from stethos.cli.main import main as stethos
from stethos.datasets.folders import read_dataset
from stethos.harness.checkpoints import resumable
from stethos.io.console import Console
from stethos.io.tables import LABELS, as_csv
from stethos.training.config import Config
from stethos.training.trainer import Trainer, hear

SHORT = "--set=epochs=10"
SEEDS = {f"seed {seed}": [f"--set=seed={seed}"] for seed in range(3)}
BASELINE = [SHORT, "--set=presystolic_share=0"]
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


def nested(data: Path, table: Path, models: Path, outputs: Path) -> None:
    """The baseline's folds, each decided with a calibration from networks that never saw it either."""
    trainer = Trainer.read(data, Config(epochs=10, presystolic_share=0), Console())
    cases, folds = trainer.cases, trainer.folds(table)
    pairs = [frozenset(pair) for pair in combinations(np.unique(folds).tolist(), 2)]
    claim_outputs(outputs, ())
    with resumable(outputs) as checkpoints:
        fits = trainer.fit([~np.isin(folds, list(pair)) for pair in pairs], checkpoints)
        without = {pair: fitted.network for pair, fitted in zip(pairs, fits, strict=True)}
        for fold in np.unique(folds).tolist():
            others, its = (list(compress(cases, some)) for some in (folds != fold, folds == fold))
            networks = [without[frozenset((fold, other))] for other in folds[folds != fold]]
            decider = trainer.decider(hear(others, networks, trainer.console))
            network = load(models / f"fold-{fold}").network
            for heard in hear(its, [network] * len(its), trainer.console):
                patient = heard.case.patient
                write_output(outputs / f"{patient.name}.csv", patient.id, *heard.verdict(decider).as_output())


def as_table(data: Path, folder: Path) -> Path:
    """The patients as a labels.csv: labels for whole patients only, and no segmentation."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for patient in read_dataset(data).whole():
        for listing in patient.recordings:
            if not (link := folder / listing.path.name).exists():
                link.symlink_to(listing.path.resolve())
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
            nested(arguments.data, arguments.folds, outputs_of(runs, "baseline").parent, unfinished)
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
