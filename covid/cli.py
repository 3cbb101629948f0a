"""`python -m covid`. Each subcommand imports what it needs, so that `--help` answers at once."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from covid.config import PRESETS
from stethos.cli.parser import CommandLine, fold_choice
from stethos.io import ranks
from stethos.io.console import Console
from stethos.settings import choose


def train(arguments: Namespace, console: Console) -> None:
    """Train a cough model."""
    config = choose(PRESETS, arguments.preset, arguments.set)
    from covid import training

    training.train(arguments.data, arguments.model, config, console)


def run(arguments: Namespace, console: Console) -> None:
    """Write a row for an audio file, or for each one under a folder."""
    from covid import running

    running.run(arguments.model, arguments.path, arguments.output, console)


def evaluate(arguments: Namespace, console: Console) -> None:
    """Score an output table, beside what the metadata alone would give."""
    from covid import evaluation

    print(evaluation.evaluate(arguments.data, arguments.output, arguments.plots, console))


def cross_validate(arguments: Namespace, console: Console) -> None:
    """Write every file's out-of-fold row, and score them."""
    changes, table = fold_choice(arguments)
    config = choose(PRESETS, arguments.preset, changes)
    from covid import training

    training.cross_validate(arguments.data, arguments.output, config, console, table)
    if ranks.leading():
        evaluate(arguments, console)


def tables(arguments: Namespace, console: Console) -> None:
    """Train the paper's front ends and back ends on its split, and print its tables."""
    config = choose(PRESETS, arguments.preset, arguments.set)
    from covid import ablations

    for table in ablations.paper_tables(arguments.data, config, console):
        print(table)


def train_detector(arguments: Namespace, console: Console) -> None:
    """Train the cough detector on a data folder's coughs, against other sounds in a folder for each kind."""
    from covid import detector_training

    sources = arguments.data, arguments.others, arguments.hearts
    print(detector_training.train_detector(*sources, arguments.detector, console))


def main(words: Sequence[str] | None = None) -> None:
    commands = CommandLine("python -m covid", "COVID-19 from coughs: a research tool, not a test.")
    commands.add(train, "data", "model", presets=PRESETS)
    commands.add(run, "model", "path", "output")
    scoring, folding = (
        commands.add(evaluate, "data", "output"),
        commands.add(cross_validate, "data", "output", presets=PRESETS),
    )
    folding.add_argument("--folds", default="", metavar="N|FILE", help="a number, or a CSV of file and fold")
    for command in (scoring, folding):
        command.add_argument("--plots", type=Path, metavar="FOLDER", help="draw the ROC curves")
    commands.add(tables, "data", presets=["paper", "default", "quick"])
    commands.add(train_detector, "data", "others", "detector").add_argument(
        "--hearts", type=Path, metavar="DATA", help="a data folder of heart recordings, which are not coughs"
    )
    commands.run(words)
