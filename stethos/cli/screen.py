"""`stethos screen`."""

import sys
from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.io.console import Console

SOME_UNREAD = 3  # an exit status


def register(commands: CommandLine) -> None:
    option = commands.add(screen).add_argument
    option("paths", nargs="+", type=Path, metavar="PATH", help="audio files, or one data folder")
    option("--model", default="shipped", help="a model folder")
    option("--json", action="store_true", help="print a line of JSON for each patient")
    option("--report", type=Path, metavar="FILE.html", help="write a page with the evidence")
    option("--outputs", type=Path, metavar="FOLDER", help="write the Challenge's output files")
    option("--patient", action="append", default=[], metavar="ID", help="only this patient of a folder")
    option("--age", help="in years, or a group such as Child")
    option("--sex", help="female or male")
    option("--height", metavar="CM")
    option("--weight", metavar="KG")
    option("--pregnant", action="store_const", const=True)


def screen(arguments: Namespace, console: Console) -> None:
    """Screen one patient's recordings, or every patient of a data folder."""
    from stethos.cli import screening
    from stethos.io.demographics import require_demographics

    person = require_demographics(
        arguments.age, arguments.sex, arguments.height, arguments.weight, arguments.pregnant
    )
    patients = screening.find_patients(arguments.paths, person, arguments.patient, console)
    if not screening.screen(
        patients, arguments.model, console, arguments.json, arguments.report, arguments.outputs
    ):
        sys.exit(SOME_UNREAD)
