"""`stethos synthesise`."""

from argparse import Namespace

from stethos.cli.parser import CommandLine, natural
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    option = commands.add(synthesise, "folder").add_argument
    option("--patients", type=natural, default=60, metavar="N")
    option("--seed", type=natural, default=0, metavar="N")


def synthesise(arguments: Namespace, console: Console) -> None:
    """Write synthetic patients in the Challenge's format."""
    from stethos.datasets.synthetic import write_patients

    write_patients(arguments.folder, arguments.patients, arguments.seed)
    console.say(f"Wrote {arguments.patients} synthetic patients to {arguments.folder}")
