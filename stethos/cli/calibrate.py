"""`stethos calibrate`."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import stethos
from stethos.cli.parser import CommandLine, add_settings
from stethos.errors import StethosError
from stethos.inference.aims import Aims
from stethos.io.console import Console
from stethos.settings import change


def register(commands: CommandLine) -> None:
    command = commands.add(calibrate)
    command.add_argument("model", metavar="MODEL", help="a model folder, or `shipped`")
    command.add_argument("new_model", type=Path, metavar="NEW_MODEL")
    command.add_argument(
        "--data", type=Path, action="append", default=[], help="fit the thresholds on these patients"
    )
    add_settings(command)


def calibrate(arguments: Namespace, console: Console) -> None:
    """Give a model other thresholds, without training its network again."""
    from stethos.inference import recalibration

    names = asdict(Aims())
    if others := [pair for pair in arguments.set if pair.partition("=")[0].strip() not in names]:
        raise StethosError(f"setting {others[0]!r}: a trained model can change only {', '.join(names)}")
    aims = change(Aims(), arguments.set)
    model = recalibration.calibrate(stethos.load(arguments.model), aims, console, arguments.data)
    model.save(arguments.new_model)
    for warning in model.warnings():
        console.warn(warning)
    console.say(f"Saved the model in {arguments.new_model}")
