"""`stethos evaluate`."""

from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    option = commands.add(evaluate, "data", "outputs").add_argument
    option("other_outputs", nargs="?", type=Path, metavar="OTHER_OUTPUTS")
    option("--plots", type=Path, metavar="FOLDER", help="draw ROC, calibration and confusion plots")


def evaluate(arguments: Namespace, console: Console) -> None:
    """Score outputs against a data folder's labels, with intervals, and compare them with other outputs."""
    from stethos.evaluation import tables

    print(
        tables.evaluate(arguments.data, arguments.outputs, arguments.other_outputs, arguments.plots, console)
    )
