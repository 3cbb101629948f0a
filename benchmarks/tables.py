"""Print the patient-level tables of docs/results.md from what benchmarks.runs made."""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.runs import NESTED, OPTIONS, PAPER, SEEDS, outputs_of
from stethos.datasets.folders import read_dataset
from stethos.evaluation.tables import Run, Study
from stethos.io.markdown import format_table
from stethos.types import Murmur, Outcome


def figures(run: Run) -> dict[str, str]:
    values = run.headlines() | {
        "Unknown AUROC": run.binary(Murmur.UNKNOWN).auroc(),
        "Present log loss": run.binary(Murmur.PRESENT).metrics()["Log loss"],
        "Outcome log loss": run.binary(Outcome.ABNORMAL).metrics()["Log loss"],
    }
    return {name: f"{value:,.0f}" if name == "Cost" else f"{value:.3f}" for name, value in values.items()}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument(
        "--peer", type=Path, metavar="OUTPUTS", help="another system's, named by their folder"
    )
    arguments = parser.parse_args()
    patients = read_dataset(arguments.data).whole()
    folders = {name: outputs_of(arguments.runs, name) for name in (*OPTIONS, NESTED)}
    runs = {name: Run.read(patients, folder) for name, folder in folders.items() if folder.exists()}
    systems = {"default": [runs[name] for name in SEEDS if name in runs]}
    systems |= {PAPER: [runs.pop(PAPER)]} if PAPER in runs else {}
    systems |= {arguments.peer.name: [Run.read(patients, arguments.peer)]} if arguments.peer else {}
    print(Study(patients, systems).scores_table())
    rows = {name: figures(run) for name, run in runs.items()}
    print(format_table(["Run", *rows["seed 0"]], ([name, *row.values()] for name, row in rows.items())))
    ours = Study(patients, {"default": systems["default"]})
    print(*ours.tables()[1:], sep="\n")


if __name__ == "__main__":
    main()
