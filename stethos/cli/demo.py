"""`stethos demo`."""

from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    commands.add(demo).add_argument("folder", nargs="?", type=Path, default=Path("demo"), metavar="FOLDER")


def demo(arguments: Namespace, console: Console) -> None:
    """Screen a few synthetic patients with the shipped model, and write their report."""
    from stethos.cli import screening
    from stethos.datasets.folders import read_dataset
    from stethos.datasets.synthetic import write_patients

    write_patients(arguments.folder / "patients", 6, seed=3)
    patients = read_dataset(arguments.folder / "patients", labelled=False).patients
    screening.screen(patients, "shipped", console, report=arguments.folder / "report.html")
