"""`stethos export` and `stethos upgrade`."""

from argparse import Namespace
from pathlib import Path

import stethos
from stethos.cli.parser import CommandLine
from stethos.io.console import Console
from stethos.io.files import claim_file, write_file

START = rb"(?s)^\x08..{1,2}stethos"  # an ONNX file names its producer first


def register(commands: CommandLine) -> None:
    for run, target in ((export, "FILE.onnx"), (upgrade, "NEW_MODEL")):
        option = commands.add(run).add_argument
        option("model", metavar="MODEL", help="a model folder, or `shipped`")
        option("target", type=Path, metavar=target)


def export(arguments: Namespace, console: Console) -> None:
    """Write a model as one ONNX file, to embed in a device or another program."""
    model = stethos.load(arguments.model)
    claim_file(arguments.target, START)
    write_file(arguments.target, model.export())
    for warning in model.warnings():
        console.warn(warning)
    console.say(f"Wrote {arguments.target}")


def upgrade(arguments: Namespace, console: Console) -> None:
    """Save a copy of a model in the newest format, which opens at once and needs no torch."""
    stethos.load(arguments.model).save(arguments.target)
    console.say(f"Saved the model in {arguments.target}")
