"""Print the patient-level tables of docs/results.md from what benchmarks.runs made."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.runs import NESTED, OPTIONS, PAPER, SEEDS, outputs_of
from stethos.evaluation import tables
from stethos.evaluation.folders import read_study
from stethos.evaluation.observations import ABNORMAL, PRESENT, UNKNOWN
from stethos.evaluation.study import Metrics, Report
from stethos.io.console import Console
from stethos.io.markdown import format_table


def score(data: Path, outputs: Path, name: str) -> Report:
    study = read_study([data], [outputs], Console())
    return replace(study, systems=[replace(study.systems[0], name=name)]).report()


def average(reports: Sequence[Any]) -> Any:
    """The mean of each number, and of each end of an interval, in some reports or their parts."""
    first = reports[0]
    if is_dataclass(first) and not isinstance(first, type):
        names = [field.name for field in fields(first) if field.repr]
        return replace(first, **{name: average([getattr(part, name) for part in reports]) for name in names})
    if isinstance(first, dict):
        return {key: average([part[key] for part in reports]) for key in first}
    if isinstance(first, list):
        return [average(parts) for parts in zip(*reports, strict=True)]
    if isinstance(first, float | np.ndarray):
        return np.mean(reports, axis=0)
    return round(np.mean(reports)) if type(first) is int else first


def headlines(report: Report) -> Metrics:
    assert report.challenge
    (metrics,) = report.challenge.systems.values()
    return metrics | {
        "present_auroc": _metrics(report, PRESENT)["auroc"],
        "outcome_auroc": _metrics(report, ABNORMAL)["auroc"],
    }


def ablation_figures(report: Report) -> dict[str, str]:
    metrics = headlines(report) | {
        "unknown_auroc": _metrics(report, UNKNOWN)["auroc"],
        "present_log_loss": _metrics(report, PRESENT)["log_loss"],
        "outcome_log_loss": _metrics(report, ABNORMAL)["log_loss"],
    }
    return {
        tables.title(name): format(estimate.value, ",.0f" if name == "cost" else ".3f")
        for name, estimate in metrics.items()
    }


def _metrics(report: Report, target: str) -> Metrics:
    (scores,) = report.targets[target].systems.values()
    return scores.metrics


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument(
        "--peer", type=Path, metavar="OUTPUTS", help="another system's, named by their folder"
    )
    arguments = parser.parse_args()
    folders = {name: outputs_of(arguments.runs, name) for name in (*OPTIONS, NESTED)}
    runs = {
        name: score(arguments.data, folder, "default") for name, folder in folders.items() if folder.exists()
    }
    default = average([runs[name] for name in SEEDS if name in runs])
    others = {PAPER: headlines(runs.pop(PAPER))} if PAPER in runs else {}
    if arguments.peer:
        others[arguments.peer.name] = headlines(score(arguments.data, arguments.peer, "peer"))
    ours = headlines(default)
    differences = {
        f"default minus {name}": {metric: ours[metric] - theirs[metric] for metric in ours}
        for name, theirs in others.items()
    }
    print(tables.metrics_table({"default": ours} | others | differences))
    rows = {name: ablation_figures(report) for name, report in runs.items()}
    print(format_table(["Run", *rows["seed 0"]], ([name, *row.values()] for name, row in rows.items())))
    print(tables.as_markdown(default))


if __name__ == "__main__":
    main()
