"""The `stethos` command. Each subcommand imports what it needs, so that `--help` answers at once."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from stethos import __version__
from stethos.console import Console
from stethos.errors import one_line_errors
from stethos.harness.settings import choose
from stethos.heart.config import PRESETS

Command = Callable[[Namespace, Console], None]


def train(arguments: Namespace, console: Console) -> None:
    """Train a heart model on a Challenge data folder."""
    config = choose(PRESETS, arguments.preset, arguments.set)
    from stethos.heart import training

    training.train(arguments.data, arguments.model, config, console)


def cross_validate(arguments: Namespace, console: Console) -> None:
    """Write every patient's out-of-fold output, for evaluate_model.py to score."""
    count = [f"folds={arguments.folds}"] if arguments.folds.isdecimal() else []
    table = Path(arguments.folds) if arguments.folds and not count else None
    config = choose(PRESETS, arguments.preset, arguments.set + count)
    from stethos.heart import training

    training.cross_validate(arguments.data, arguments.outputs, config, console, table, arguments.keep)


def pretrain(arguments: Namespace, console: Console) -> None:
    """Train a common block on the data of the 2016 Challenge."""
    config = choose(PRESETS, arguments.preset, [*arguments.set, "pretrained="])
    from stethos.heart import pretraining

    pretraining.pretrain(arguments.data2016, arguments.weights, config, console)


def synthesise(arguments: Namespace, console: Console) -> None:
    """Write synthetic patients in the Challenge's format."""
    from stethos.heart.synthetic import write_patients

    write_patients(arguments.folder, arguments.patients, arguments.seed)
    console.say(f"Wrote {arguments.patients} synthetic patients to {arguments.folder}")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="stethos", description="Screening from the sounds of the body.")
    parser.add_argument("--version", action="version", version=f"stethos {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(run: Command, *folders: str, trains: bool = True) -> ArgumentParser:
        command = commands.add_parser(
            run.__name__.replace("_", "-"), help=run.__doc__, description=run.__doc__
        )
        command.set_defaults(run=run)
        for name in folders:
            command.add_argument(name, type=Path, metavar=name.upper())
        command.add_argument(
            "--verbosity", type=int, default=1, metavar="N", help="0 is silent, 2 shows each epoch"
        )
        if trains:
            command.add_argument("--preset", default="default", metavar="NAME", help=", ".join(PRESETS))
            command.add_argument(
                "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting"
            )
        return command

    add(train, "data", "model")
    command = add(cross_validate, "data", "outputs")
    command.add_argument(
        "--folds", default="", metavar="N|FILE", help="a number, or a CSV with patient and fold columns"
    )
    command.add_argument("--keep", type=Path, metavar="FOLDER", help="save each fold's model in this folder")
    add(pretrain, "data2016", "weights")
    command = add(synthesise, "folder", trains=False)
    command.add_argument("--patients", type=natural, default=60, metavar="N")
    command.add_argument("--seed", type=natural, default=0, metavar="N")
    return parser


def natural(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)


def main(words: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(words)
    with one_line_errors():
        arguments.run(arguments, Console(arguments.verbosity))
