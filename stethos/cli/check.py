"""`stethos check`."""

from argparse import Namespace

from stethos.cli.parser import CommandLine
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    commands.add(check, "data")


def check(arguments: Namespace, console: Console) -> None:
    """Count a data folder's patients, classes and hours, and list every problem that training would meet."""
    from stethos.datasets import checks

    checks.check(arguments.data, console)
