"""Print the patient-level tables of docs/results.md from what benchmarks.runs made."""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.markdown import figure, print_table
from benchmarks.runs import ABLATIONS, NESTED, PAPER, SEEDS, outputs_of
from stethos.challenge.classes import Murmur
from stethos.challenge.evaluation import Answers, read_answers
from stethos.challenge.folders import read_patients
from stethos.challenge.patients import Patient
from stethos.challenge.scores import Array, mean_cost
from stethos.harness.folds import group_people

Run = tuple[Answers, Answers]
RESAMPLES = 2000
LEAST_PROBABILITY = 0.01  # a recording that cannot be judged is Unknown with a probability of 1


def log_loss(task: Answers) -> float:
    return float(
        -np.log(task.probabilities[np.arange(len(task.truth)), task.truth].clip(LEAST_PROBABILITY)).mean()
    )


MEASURES: dict[str, Callable[[Answers, Answers], float]] = {
    "Weighted accuracy": lambda murmur, _: murmur.weighted_accuracy(),
    "Cost": lambda _, outcome: mean_cost(outcome.truth == 0, outcome.referred),
    "Present AUROC": lambda murmur, _: murmur.areas(0)[0],
    "Outcome AUROC": lambda _, outcome: outcome.areas(0)[0],
    "Unknown AUROC": lambda murmur, _: murmur.areas(1)[0],
    "Murmur log loss": lambda murmur, _: log_loss(murmur),
    "Outcome log loss": lambda _, outcome: log_loss(outcome),
}
HEADLINES = list(MEASURES)[:4]


def measure(runs: Sequence[Run], patients: Array, names: Sequence[str] = HEADLINES) -> Array:
    """The mean over runs, on some of the patients."""
    chosen = [(murmur.select(patients), outcome.select(patients)) for murmur, outcome in runs]
    return np.asarray(np.mean([[MEASURES[name](*run) for name in names] for run in chosen], axis=0))


def scores(systems: dict[str, list[Run]], patients: Sequence[Patient]) -> None:
    """Each system's scores and its difference from the first, with 95% intervals from resampling people."""
    people = group_people([patient.ids for patient in patients])
    everyone, rng = np.arange(len(people)), np.random.default_rng(0)
    times = rng.multinomial(people.max() + 1, np.full(people.max() + 1, 1 / (people.max() + 1)), RESAMPLES)
    samples = [everyone, *(np.repeat(everyone, counts[people]) for counts in times)]
    values = {name: np.array([measure(runs, sample) for sample in samples]) for name, runs in systems.items()}

    def cells(table: Array, sign: str = "") -> list[str]:
        spans = np.percentile(table[1:], (2.5, 97.5), axis=0)
        columns = zip(HEADLINES, table[0], *spans, strict=True)
        return ["{} ({} to {})".format(*(figure(x, name, sign) for x in xs)) for name, *xs in columns]

    first, *others = values
    rows = [[name, *cells(table)] for name, table in values.items()]
    rows += [[f"{first} less {name}", *cells(values[first] - values[name], "+")] for name in others]
    print_table(["System", *HEADLINES], rows)


def single_runs(runs: dict[str, Run], everyone: Array) -> None:
    rows = (
        [name, *map(figure, measure([run], everyone, list(MEASURES)), MEASURES)] for name, run in runs.items()
    )
    print_table(["Run", *MEASURES], rows)


def recall(seeds: Sequence[Run], patients: Sequence[Patient]) -> None:
    truth = np.array([patient.labels().murmur for patient in patients])
    grade = np.array([patient.labels().grade or "" for patient in patients])
    groups = {str(name): truth == name for name in Murmur}
    groups |= {f"Present, grade {name}": grade == name for name in sorted(set(grade) - {""})}
    groups |= {
        f"Outcome {name}": seeds[0][1].truth == index for index, name in enumerate(seeds[0][1].classes)
    }
    rows = []
    for name, members in groups.items():
        called = [np.mean([murmur.labels[members] == index for murmur, _ in seeds]) for index in range(3)]
        referred = np.mean([outcome.referred[members] for _, outcome in seeds])
        rows.append([name, members.sum(), *(f"{share:.0%}" for share in (*called, referred))])
    print_table(["Truth", "Patients", *(f"Called {name}" for name in Murmur), "Referred"], rows)


def calibration(seeds: Sequence[Run]) -> None:
    edges = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 1)
    columns = {}
    for task, index in ((0, 0), (0, 1), (1, 0)):
        said = np.concatenate([run[task].probabilities[:, index] for run in seeds])
        true = np.concatenate([run[task].truth == index for run in seeds])
        bins = np.digitize(said, edges[1:-1]) == np.arange(len(edges) - 1)[:, None]
        columns[f"{seeds[0][task].classes[index]}: said, found (patients)"] = [
            f"{said[some].mean():.2f}, {true[some].mean():.2f} ({some.sum() / len(seeds):.0f})"
            if some.any()
            else ""
            for some in bins
        ]
    spans = [f"{low} to {high}" for low, high in pairwise(edges)]
    print_table(["Probability", *columns], zip(spans, *columns.values(), strict=True))


def subgroups(seeds: Sequence[Run], patients: Sequence[Patient]) -> None:
    rows = []
    for field in ("age", "sex", "campaign"):
        values = np.array([patient.fields.get(field, "nan") for patient in patients])
        for value in sorted(set(values)):
            members = values == value
            name = f"No {field} given" if value == "nan" else value
            rows.append([name, members.sum(), *map(figure, measure(seeds, members), HEADLINES)])
    print_table(["Group", "Patients", *HEADLINES], rows)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument(
        "--peer", type=Path, metavar="OUTPUTS", help="another system's outputs, named by their folder"
    )
    arguments = parser.parse_args()
    patients = list(read_patients(arguments.data).values())
    folders = {name: outputs_of(arguments.runs, name) for name in (*SEEDS, *ABLATIONS, NESTED, PAPER)}
    runs = {name: read_answers(arguments.data, folder) for name, folder in folders.items() if folder.exists()}
    seeds = [runs[name] for name in SEEDS if name in runs]
    systems = {"default": seeds} | {name: [runs[name]] for name in (NESTED, PAPER) if name in runs}
    if arguments.peer:
        systems[arguments.peer.name] = [read_answers(arguments.data, arguments.peer)]
    scores(systems, patients)
    single_runs({name: run for name, run in runs.items() if name not in systems}, np.arange(len(patients)))
    recall(seeds, patients)
    calibration(seeds)
    subgroups(seeds, patients)


if __name__ == "__main__":
    main()
