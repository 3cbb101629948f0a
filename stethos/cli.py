"""The `stethos` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import stethos
from stethos.commandline import CommandLine, add_settings, fold_choice, natural
from stethos.console import Console
from stethos.errors import StethosError
from stethos.harness.settings import change, choose
from stethos.heart.config import AIMS, PRESETS, Config, fine_tuning_presets

if TYPE_CHECKING:
    from stethos.heart.model import HeartModel

SOME_UNREAD = 3  # an exit status


def screen(arguments: Namespace, console: Console) -> None:
    """Screen one patient's recordings, or every patient of a data folder."""
    from stethos.challenge.people import require_demographics
    from stethos.heart import screening

    person = require_demographics(
        arguments.age, arguments.sex, arguments.height, arguments.weight, arguments.pregnant
    )
    patients = screening.find_patients(arguments.paths, person, arguments.patient, console)
    if not screening.screen(
        patients, arguments.model, console, arguments.json, arguments.report, arguments.outputs
    ):
        sys.exit(SOME_UNREAD)


def demo(arguments: Namespace, console: Console) -> None:
    """Screen a few synthetic patients with the shipped model, and write their report."""
    from stethos.heart import screening
    from stethos.heart.cohorts import read_cohort
    from stethos.heart.synthetic import write_patients

    write_patients(arguments.folder / "patients", 6, seed=3)
    patients = read_cohort(arguments.folder / "patients", labelled=False).patients
    screening.screen(patients, "shipped", console, report=arguments.folder / "report.html")


def check(arguments: Namespace, console: Console) -> None:
    """Count a data folder's patients, classes and hours, and list every problem that training would meet."""
    from stethos.heart import checking

    checking.check(arguments.data, console)


def train(arguments: Namespace, console: Console) -> None:
    """Train a heart model, or fine-tune one."""
    config, start = _starting_point(arguments, arguments.set)
    from stethos.heart import training

    training.train(arguments.data, arguments.model, config, console, start)


def cross_validate(arguments: Namespace, console: Console) -> None:
    """Write every patient's out-of-fold output."""
    changes, table = fold_choice(arguments)
    config, start = _starting_point(arguments, changes)
    from stethos.heart import training

    training.cross_validate(arguments.data, arguments.outputs, config, console, start, table, arguments.keep)


def _starting_point(arguments: Namespace, changes: list[str]) -> tuple[Config, "HeartModel | None"]:
    start = stethos.load(arguments.start) if arguments.start else None
    return choose(fine_tuning_presets(start.config) if start else PRESETS, arguments.preset, changes), start


def calibrate(arguments: Namespace, console: Console) -> None:
    """Give a model other operating points, without training its network again."""
    if others := [pair for pair in arguments.set if pair.partition("=")[0].strip() not in AIMS]:
        raise StethosError(f"setting {others[0]!r}: a trained model can change only {', '.join(AIMS)}")
    from stethos.heart import training

    model = stethos.load(arguments.model)
    config = change(model.config, [*(f"{name}=0" for name in AIMS), *arguments.set])
    training.set_operating_points(model, arguments.new_model, config, console, arguments.data)


def evaluate(arguments: Namespace, console: Console) -> None:
    """Score outputs against a data folder's labels, with intervals, and compare them with other outputs."""
    from stethos.heart import evaluation

    evaluation.evaluate(arguments.data, arguments.outputs, arguments.other_outputs, arguments.plots, console)


def pretrain(arguments: Namespace, console: Console) -> None:
    """Train a common block on the data of the 2016 Challenge."""
    config = choose(PRESETS, arguments.preset, [*arguments.set, "pretrained="])
    from stethos.heart import pretraining

    pretraining.pretrain(arguments.data2016, arguments.weights, config, console)


def download(arguments: Namespace, console: Console) -> None:
    """Download and unpack a public data set from PhysioNet."""
    from stethos import downloading

    downloading.download(arguments.url or downloading.URLS[arguments.name], arguments.folder, console)


def synthesise(arguments: Namespace, console: Console) -> None:
    """Write synthetic patients in the Challenge's format."""
    from stethos.heart.synthetic import write_patients

    write_patients(arguments.folder, arguments.patients, arguments.seed)
    console.say(f"Wrote {arguments.patients} synthetic patients to {arguments.folder}")


def main(words: Sequence[str] | None = None) -> None:
    commands = CommandLine("stethos", "Screening from the sounds of the body.")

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

    commands.add(demo).add_argument("folder", nargs="?", type=Path, default=Path("demo"), metavar="FOLDER")
    commands.add(check, "data")

    training = commands.add(train, "data", "model", presets=PRESETS)
    folding = commands.add(cross_validate, "data", "outputs", presets=PRESETS)
    for command in (training, folding):
        command.add_argument(
            "--from", dest="start", metavar="MODEL", help="fine-tune this model, or `shipped`"
        )
    folding.add_argument(
        "--folds", default="", metavar="N|FILE", help="a number, or a CSV of patient and fold"
    )
    folding.add_argument("--keep", type=Path, metavar="FOLDER", help="save each fold's model in this folder")

    command = commands.add(calibrate)
    command.add_argument("model", metavar="MODEL", help="a model folder, or `shipped`")
    command.add_argument("new_model", type=Path, metavar="NEW_MODEL")
    command.add_argument("--data", type=Path, help="fit the points on these patients")
    add_settings(command)

    option = commands.add(evaluate, "data", "outputs").add_argument
    option("other_outputs", nargs="?", type=Path, metavar="OTHER_OUTPUTS")
    option("--plots", type=Path, metavar="FOLDER", help="draw ROC, calibration and confusion plots")

    commands.add(pretrain, "data2016", "weights", presets=PRESETS)

    option = commands.add(download).add_argument
    option("name", choices=("circor", "cinc2016"))
    option("folder", type=Path, metavar="FOLDER")
    option("--url", help="of a mirror's copy of the archive")

    option = commands.add(synthesise, "folder").add_argument
    option("--patients", type=natural, default=60, metavar="N")
    option("--seed", type=natural, default=0, metavar="N")

    commands.run(words)
