"""`stethos download`."""

from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    option = commands.add(download).add_argument
    option("name", choices=("circor", "cinc2016"))
    option("folder", type=Path, metavar="FOLDER")
    option("--url", help="of a mirror's copy of the archive")


def download(arguments: Namespace, console: Console) -> None:
    """Download and unpack a public data set from PhysioNet."""
    from stethos.datasets import downloads

    downloads.download(arguments.url or downloads.URLS[arguments.name], arguments.folder, console)
