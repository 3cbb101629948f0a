"""`stethos pretrain`."""

from argparse import Namespace

from stethos.cli.parser import CommandLine
from stethos.io.console import Console
from stethos.settings import choose
from stethos.training.config import PRESETS


def register(commands: CommandLine) -> None:
    commands.add(pretrain, "data2016", "weights", presets=PRESETS)


def pretrain(arguments: Namespace, console: Console) -> None:
    """Pre-train an encoder on the data of the 2016 Challenge."""
    config = choose(PRESETS, arguments.preset, [*arguments.set, "pretrained="])
    from stethos.training import pretraining

    pretraining.pretrain(arguments.data2016, arguments.weights, config, console)
