"""`stethos evaluate`."""

from argparse import ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

import stethos
from stethos.cli.parser import CommandLine
from stethos.io.console import Console


def register(commands: CommandLine) -> None:
    option = commands.add(evaluate, "data").add_argument
    option(
        "folders",
        nargs="+",
        type=Path,
        metavar="OUTPUTS",
        help="any further data folders, and then a folder of outputs for each system",
    )
    option("--target", action="append", default=[], metavar="COLUMN", help="score this yes-or-no column")
    option("--by", action="append", default=[], metavar="COLUMN", help="in place of group, age and sex")
    for fixed, other in (("specificity", "sensitivity"), ("sensitivity", "specificity")):
        text = f"also give the {other} at this {fixed}, such as 0.9"
        option(f"--at-{fixed}", action="append", default=[], type=_share, metavar="SHARE", help=text)
    option("--model", help="the model that run_model.py used, to check what it was trained on")
    option("--json", action="store_true", help="print JSON in place of tables")
    option("--plots", type=Path, metavar="FOLDER", help="draw ROC, calibration and confusion plots")


def _share(text: str) -> float:
    from stethos.io.tables import decimal

    share = decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < share <= 1:
        raise ArgumentTypeError(f"{text!r} is not above 0 and at most 1; write 0.9 or 90%")
    return share


def evaluate(arguments: Namespace, console: Console) -> None:
    """Score outputs against labels, with intervals, beside baselines and other outputs."""
    from stethos.evaluation import folders, tables
    from stethos.io.tables import column_name

    if arguments.plots:
        from stethos.evaluation import plots  # first, so that a missing library costs no waiting

    data, outputs = folders.sort_folders([arguments.data, *arguments.folders])
    model = stethos.load(arguments.model) if arguments.model else None
    study = folders.read_study(data, outputs, console, arguments.target, model)
    fixed = [("specificity", share) for share in arguments.at_specificity]
    fixed += [("sensitivity", share) for share in arguments.at_sensitivity]
    study = replace(study, fixed=fixed, by=[column_name(column) for column in arguments.by] or study.by)
    report = study.report()
    print(tables.as_json(report) if arguments.json else tables.as_markdown(report))
    for name, seen in report.seen.items():  # last, where a reader's eye is
        if seen is None:
            console.say(
                f"{name}: these scores are too good if the model was trained on these patients. "
                "The outputs do not say whether it was; to check a Stethos model, add --model MODEL"
            )
        elif seen["seen"]:
            console.warn(
                f"{name}: its model was trained on {seen['seen']} of these {seen['recordings']} recordings, "
                "so these scores are better than they would be on new patients"
            )
    if arguments.plots:
        plots.draw_report(arguments.plots, report)
        console.say(f"Drew the plots in {arguments.plots}")
