"""`stethos train` and `stethos cross-validate`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import stethos
from stethos.cli.parser import CommandLine, fold_choice
from stethos.io.console import Console
from stethos.settings import choose
from stethos.training.config import PRESETS, Config, fine_tuning_presets

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel


def register(commands: CommandLine) -> None:
    training = commands.add(train, "data", "model", presets=PRESETS)
    folding = commands.add(cross_validate, "data", "outputs", presets=PRESETS)
    for command in (training, folding):
        command.add_argument(
            "--from", dest="start", metavar="MODEL", help="fine-tune this model, or `shipped`"
        )
    folding.add_argument(
        "--folds", default="", metavar="N|FILE", help="a number, or a CSV of patient and fold"
    )
    folding.add_argument("--keep", type=Path, metavar="FOLDER", help="save each fold's model in this folder")


def train(arguments: Namespace, console: Console) -> None:
    """Train a heart model, or fine-tune one."""
    config, start = _starting_point(arguments, arguments.set)
    from stethos.training import pipeline

    pipeline.train(arguments.data, arguments.model, config, console, start)


def cross_validate(arguments: Namespace, console: Console) -> None:
    """Write every patient's out-of-fold output."""
    changes, table = fold_choice(arguments)
    config, start = _starting_point(arguments, changes)
    from stethos.training import pipeline

    pipeline.cross_validate(arguments.data, arguments.outputs, config, console, start, table, arguments.keep)


def _starting_point(arguments: Namespace, changes: list[str]) -> tuple[Config, "HeartModel | None"]:
    start = stethos.load(arguments.start) if arguments.start else None
    return choose(fine_tuning_presets(start.config) if start else PRESETS, arguments.preset, changes), start
