"""Print what fine-tuning on 100 recordings of a 2016 sub-database gains on the rest of it."""

import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import stethos
from stethos.datasets.cinc2016 import read_references
from stethos.evaluation.estimates import auroc
from stethos.evaluation.intervals import Bootstrap
from stethos.io.markdown import format_table
from stethos.io.tables import LABELS, as_csv
from stethos.metrics import BinaryPredictions
from stethos.types import Murmur, Outcome

TAUGHT = 100


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SUB_DATABASE")

    arguments = parser.parse_args()
    outcomes = read_references(arguments.folder.resolve())
    paths = [list(outcomes)[at] for at in np.random.default_rng(0).permutation(len(outcomes))]
    abnormal = np.array([outcomes[path] is Outcome.ABNORMAL for path in paths])
    rows = [
        [str(path), path.stem, Murmur.PRESENT if ill else Murmur.ABSENT]
        for path, ill in zip(paths, abnormal, strict=True)
    ]
    ways = {"Fine-tuned": ["--from=shipped"], "From scratch": []}
    models, seconds = {"Shipped": stethos.load()}, {"Shipped": "-"}
    with TemporaryDirectory() as scratch:
        Path(scratch, LABELS).write_bytes(as_csv(("file", "patient", "murmur"), rows[:TAUGHT]))
        for name, options in ways.items():
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "stethos", "train", scratch, Path(scratch, name), *options], check=True
            )
            seconds[name], models[name] = (
                f"{time.perf_counter() - started:.0f} s",
                stethos.load(Path(scratch, name)),
            )
    questions = {}
    for name, model in models.items():
        chances = np.array(
            [its.verdict.probabilities.present for its in model.screen(paths[TAUGHT:]).recordings]
        )
        questions[name] = BinaryPredictions(abnormal[TAUGHT:], chances > 0.5, chances)
    bootstrap = Bootstrap.of(np.arange(len(chances)))
    found = {name: auroc(predictions, bootstrap) for name, predictions in questions.items()}
    print(
        format_table(
            ["Model", "Training", f"AUROC on the other {len(chances)}", "Fine-tuned minus this"],
            (
                [
                    name,
                    seconds[name],
                    found[name],
                    "-" if name == "Fine-tuned" else found["Fine-tuned"] - found[name],
                ]
                for name in models
            ),
        )
    )


if __name__ == "__main__":
    main()
