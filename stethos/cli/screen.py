"""`stethos screen`."""

import sys
from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.io.console import Console

SOME_UNREAD = 3  # an exit status


def register(commands: CommandLine) -> None:
    option = commands.add(screen).add_argument
    option(
        "paths", nargs="+", type=Path, metavar="PATH", help="audio files, or data folders and labels tables"
    )
    option("--each", action="store_true", help="judge each file alone, also those in a plain folder")
    option(
        "--patient",
        action="append",
        default=[],
        metavar="ID",
        help="the audio files are all this patient's; or, of a data folder, screen only this patient",
    )
    option("--model", default="shipped", help="a model folder")
    option("--json", action="store_true", help="print a line of JSON for each patient")
    option(
        "--report", type=Path, metavar="FILE.html", help="write a page that shows and plays the recordings"
    )
    option("--csv", type=Path, metavar="FILE", help="write a table with a row for each recording")
    option("--annotations", type=Path, metavar="FOLDER", help="write beats and murmurs as Audacity labels")
    option("--outputs", type=Path, metavar="FOLDER", help="write the Challenge's output files")
    option("--age", help="in years, or a group such as Child")
    option("--sex", help="female or male")
    option("--height", metavar="CM")
    option("--weight", metavar="KG")
    option("--pregnant", action="store_const", const=True, help="it does not change the murmur result")


def screen(arguments: Namespace, console: Console) -> None:
    """Screen one patient's recordings, or every patient of a data folder."""
    from stethos.cli import screening
    from stethos.cli.finding import find_patients
    from stethos.cli.saving import Destinations
    from stethos.io.demographics import require_demographics

    person = require_demographics(
        arguments.age, arguments.sex, arguments.height, arguments.weight, arguments.pregnant
    )
    found = find_patients(arguments.paths, person, arguments.patient, arguments.each, console)
    destinations = Destinations(
        arguments.report, arguments.outputs, arguments.csv, arguments.annotations, found.ids_are_guesses
    )
    if not screening.screen(found.patients, arguments.model, destinations, console, arguments.json):
        sys.exit(SOME_UNREAD)
