"""The `stethos` command. Each subcommand imports what it needs, so that `--help` answers at once."""

from collections.abc import Sequence

from stethos.cli import (
    calibrate,
    check,
    demo,
    download,
    evaluate,
    export,
    pretrain,
    screen,
    serve,
    synthesise,
    train,
)
from stethos.cli.parser import CommandLine

COMMANDS = (screen, serve, demo, check, train, calibrate, evaluate, export, pretrain, download, synthesise)


def main(words: Sequence[str] | None = None) -> None:
    commands = CommandLine("stethos", "Screening from the sounds of the body.")
    for command in COMMANDS:
        command.register(commands)
    commands.run(words)
