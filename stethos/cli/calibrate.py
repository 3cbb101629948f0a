"""`stethos calibrate`."""

from argparse import Namespace
from pathlib import Path

import stethos
from stethos.cli.parser import CommandLine, add_settings
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.settings import change
from stethos.training.config import AIMS


def register(commands: CommandLine) -> None:
    command = commands.add(calibrate)
    command.add_argument("model", metavar="MODEL", help="a model folder, or `shipped`")
    command.add_argument("new_model", type=Path, metavar="NEW_MODEL")
    command.add_argument("--data", type=Path, help="fit the points on these patients")
    add_settings(command)


def calibrate(arguments: Namespace, console: Console) -> None:
    """Give a model other operating points, without training its network again."""
    if others := [pair for pair in arguments.set if pair.partition("=")[0].strip() not in AIMS]:
        raise StethosError(f"setting {others[0]!r}: a trained model can change only {', '.join(AIMS)}")
    from stethos.training import pipeline

    model = stethos.load(arguments.model)
    config = change(model.config, [*(f"{name}=0" for name in AIMS), *arguments.set])
    pipeline.set_operating_points(model, arguments.new_model, config, console, arguments.data)
