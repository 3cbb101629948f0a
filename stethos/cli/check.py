"""`stethos check`."""

from argparse import Namespace

from stethos.cli.parser import CommandLine
from stethos.cli.train import add_data
from stethos.errors import StethosError, printable
from stethos.io.console import Console
from stethos.training.config import Config


def register(commands: CommandLine) -> None:
    add_data(commands.add(check))


def check(arguments: Namespace, console: Console) -> None:
    """Count the patients, classes and hours, and list every problem that training would meet."""
    from stethos.datasets import checks
    from stethos.datasets.folders import read_datasets
    from stethos.inference.channels import choose_channel

    dataset = read_datasets(arguments.data, targets=arguments.target)
    summary, errors, warnings = checks.check(dataset, Config.rate_hz, Config.folds, console, choose_channel)
    lines = [
        *summary,
        *(f"error: {error}" for error in errors),
        *(f"warning: {warning}" for warning in warnings),
    ]
    print(*map(printable, lines), sep="\n")
    if errors:
        raise StethosError("training would stop; the errors are listed above")
