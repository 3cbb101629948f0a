"""`stethos train` and `stethos cross-validate`."""

from argparse import ArgumentParser, Namespace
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
    for run, target in ((train, "model"), (cross_validate, "outputs")):
        command = commands.add(run, presets=PRESETS)
        add_data(command)
        command.add_argument(target, type=Path, metavar=target.upper())
        command.add_argument(
            "--from", dest="start", metavar="MODEL", help="fine-tune this model, or `shipped`"
        )
    command.add_argument(
        "--folds",
        default="",
        metavar="N|FILE|group",
        help="a number, a CSV of patient and fold, or a fold a group",
    )
    command.add_argument("--keep", type=Path, metavar="FOLDER", help="save each fold's model in this folder")


def add_data(command: ArgumentParser) -> None:
    command.add_argument("data", nargs="+", type=Path, metavar="DATA", help="one or more data folders")
    command.add_argument(
        "--target", action="append", default=[], metavar="COLUMN", help="also learn this yes-or-no column"
    )


def train(arguments: Namespace, console: Console) -> None:
    """Train a heart model, or fine-tune one."""
    config, start = _starting_point(arguments, arguments.set)
    from stethos.training import pipeline

    pipeline.train(arguments.data, arguments.model, config, console, start, arguments.target)


def cross_validate(arguments: Namespace, console: Console) -> None:
    """Write every patient's out-of-fold output."""
    changes, table = fold_choice(arguments)
    config, start = _starting_point(arguments, changes)
    from stethos.training import pipeline

    folds = "group" if arguments.folds == "group" else table
    pipeline.cross_validate(
        arguments.data, arguments.outputs, config, console, start, arguments.target, folds, arguments.keep
    )


def _starting_point(arguments: Namespace, changes: list[str]) -> tuple[Config, HeartModel | None]:
    start = stethos.load(arguments.start) if arguments.start else None
    presets = (
        fine_tuning_presets(Config.from_stored(start.architecture, start.training)) if start else PRESETS
    )
    return choose(presets, arguments.preset, changes), start
