"""`stethos demo`."""

from argparse import Namespace
from pathlib import Path

from stethos.cli.parser import CommandLine
from stethos.errors import printable
from stethos.io.console import Console

EXAMPLES = Path(__file__).parent.parent / "examples"


def register(commands: CommandLine) -> None:
    commands.add(demo).add_argument("folder", nargs="?", type=Path, default=Path("demo"), metavar="FOLDER")


def demo(arguments: Namespace, console: Console) -> None:
    """Screen four real children's hearts with the shipped model, and write their report."""
    from stethos.cli import screening
    from stethos.cli.saving import Destinations
    from stethos.datasets.folders import read_dataset
    from stethos.io.files import make_folder, write_unless_different

    data = arguments.folder / "examples"
    make_folder(data)
    for path in sorted(EXAMPLES.iterdir()):
        write_unless_different(data / path.name, path.read_bytes())
    patients = read_dataset(data, labelled=False).patients
    report = arguments.folder / "report.html"
    # Quietly: it would say that no recording matches a training one, since these clips are cut from those.
    screening.screen(patients, "shipped", Destinations(report), Console(verbosity=0))
    print(
        "\nThese are real recordings from the CirCor DigiScope data set (J. Oliveira and others; ODC-By).\n"
        "The model was trained on them, so they do not show how often it is right.\n"
        f"To see and hear them, open {printable(report)} in a browser.\n"
        f"To try other commands on them, use the copies in {printable(data)}."
    )
