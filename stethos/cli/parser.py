"""What the `stethos` and `covid` commands share."""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from stethos.cli.errors import one_line_errors
from stethos.io.console import Console
from stethos.version import __version__

type Command = Callable[[Namespace, Console], None]


class CommandLine:
    def __init__(self, program: str, description: str):
        self.parser = ArgumentParser(prog=program, description=description, suggest_on_error=True)
        self.parser.add_argument("--version", action="version", version=f"stethos {__version__}")
        self._commands = self.parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, run: Command, *paths: str, presets: Iterable[str] = ()) -> ArgumentParser:
        """A subcommand that has the function's name and help, and takes these paths."""
        command = self._commands.add_parser(
            run.__name__.replace("_", "-"), help=run.__doc__, description=run.__doc__, suggest_on_error=True
        )
        command.set_defaults(run=run)
        for name in paths:
            command.add_argument(name, type=Path, metavar=name.upper())
        command.add_argument(
            "--verbosity", type=int, default=1, metavar="N", help="0 is quiet, 2 shows details"
        )
        if names := list(presets):
            command.add_argument("--preset", default=names[0], metavar="NAME", help=", ".join(names))
            add_settings(command)
        return command

    def run(self, words: Sequence[str] | None) -> None:
        arguments = self.parser.parse_args(words)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with one_line_errors():
            arguments.run(arguments, Console(arguments.verbosity))


def add_settings(command: ArgumentParser) -> None:
    command.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting")


def fold_choice(arguments: Namespace) -> tuple[list[str], Path | None]:
    """The settings, with `--folds N` among them, and the table that `--folds FILE` names."""
    if arguments.folds.isdecimal():
        return [*arguments.set, f"folds={arguments.folds}"], None
    return arguments.set, Path(arguments.folds) if arguments.folds else None


def natural(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)
