"""`stethos evaluate`: the tables by which heart outputs are judged and compared."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from stethos.challenge import scores
from stethos.challenge.scorer import by_task, read_outputs
from stethos.datasets.folders import read_dataset
from stethos.datasets.splits import group_people
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.markdown import format_table
from stethos.metrics import BIN_EDGES, BinaryPredictions, Estimate, estimate, mean
from stethos.types import AGE_GROUPS, Array, Murmur, Outcome, Patient

UNLABELLED = -1
TARGETS = (Murmur.PRESENT, Murmur.UNKNOWN, Outcome.ABNORMAL)


@dataclass(frozen=True)
class Run:
    """One folder of outputs beside the labels. Each measure uses the patients who have item label."""

    truth: Array  # (patients, 2): the numbers of the murmur's and the outcome's class
    predicted: Array
    probabilities: Array  # (patients, 3), for the TARGETS

    @classmethod
    def read(cls, patients: Sequence[Patient], outputs: Path) -> "Run":
        labels, probabilities = read_outputs([outputs / f"{patient.name}.csv" for patient in patients])
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise StethosError(f"{outputs}: some of item probabilities are not from 0 to 1")
        murmur, outcome = by_task(labels, labels, probabilities)
        numbers: dict[str | None, int] = {
            name: at for task in (Murmur, Outcome) for at, name in enumerate(task)
        }
        truth = [
            [numbers.get(label, UNLABELLED) for label in (p.labels.murmur, p.labels.outcome)]
            for p in patients
        ]
        return cls(
            np.array(truth), np.stack([murmur.labels, outcome.labels], axis=1), probabilities[:, [0, 1, 3]]
        )

    def select(self, rows: Array) -> "Run":
        return Run(self.truth[rows], self.predicted[rows], self.probabilities[rows])

    def task(self, index: int) -> tuple[Array, Array]:
        """The true and the answered classes: 0 for the murmur, 1 for the outcome."""
        known = self.truth[:, index] != UNLABELLED
        return self.truth[known, index], self.predicted[known, index]

    def binary(self, name: Murmur | Outcome) -> BinaryPredictions:
        task, number = (1, 0) if name is Outcome.ABNORMAL else (0, list(Murmur).index(Murmur(name)))
        truth, predicted = self.task(task)
        known = self.truth[:, task] != UNLABELLED
        return BinaryPredictions(
            truth == number, predicted == number, self.probabilities[known, TARGETS.index(name)]
        )

    def headlines(self) -> dict[str, float]:
        murmur, outcome = self.task(0), self.binary(Outcome.ABNORMAL)
        return {
            "Weighted accuracy": scores.weighted_accuracy(*murmur, scores.MURMUR_WEIGHTS)
            if len(murmur[0])
            else math.nan,
            "Cost": scores.mean_cost(outcome.truth, outcome.predicted) if len(outcome.truth) else math.nan,
            "Present AUROC": self.binary(Murmur.PRESENT).auroc(),
            "Outcome AUROC": outcome.auroc(),
        }


@dataclass(frozen=True)
class Study:
    """Some systems' runs on the same patients. A system's measure is the mean over item runs."""

    patients: Sequence[Patient]
    systems: Mapping[str, Sequence[Run]]  # the first is the one under study

    @property
    def runs(self) -> Sequence[Run]:
        return next(iter(self.systems.values()))

    def tables(self) -> list[str]:
        return [
            self.scores_table(),
            *self.target_tables(),
            self.confusion_table(),
            self.calibration_table(),
            self.subgroup_table(),
        ]

    def scores_table(self) -> str:
        first, *others = self.systems
        rows = {name: self._estimate(runs, Run.headlines) for name, runs in self.systems.items()}
        rows |= {f"{first} minus {name}": _difference(rows[first], rows[name]) for name in others}
        return format_table(["System", *rows[first]], ([name, *row.values()] for name, row in rows.items()))

    def target_tables(self) -> Iterator[str]:
        def metrics(runs: Sequence[Run], name: Murmur | Outcome) -> dict[str, Estimate]:
            return self._estimate(runs, lambda run: run.binary(name).metrics())

        first, *others = self.systems
        ours = {name: metrics(self.runs, name) for name in self.asked()}
        tables = {first: ours}
        for other in others:
            theirs = {name: metrics(self.systems[other], name) for name in ours}
            tables[f"{first} minus {other}"] = {name: _difference(ours[name], theirs[name]) for name in ours}
        for title, columns in tables.items() if ours else ():
            names = next(iter(columns.values()))
            yield format_table(
                [title, *columns], ([name, *(item[name] for item in columns.values())] for name in names)
            )

    def confusion_table(self) -> str:
        truth, grades = (
            self.runs[0].truth,
            np.array([patient.labels.grade or "" for patient in self.patients]),
        )
        groups = {f"Murmur {name}": truth[:, 0] == number for number, name in enumerate(Murmur)}
        groups |= {f"Murmur of grade {name}": grades == name for name in sorted(set(grades) - {""})}
        groups |= {f"Outcome {name}": truth[:, 1] == number for number, name in enumerate(Outcome)}
        predicted = np.array([run.predicted for run in self.runs])
        answers = [*(predicted[..., 0] == number for number in range(len(Murmur))), predicted[..., 1] == 0]
        rows = (
            [name, members.sum(), *(f"{mean(answer[:, members]):.0%}" for answer in answers)]
            for name, members in groups.items()
            if members.any()
        )
        return format_table(["Truth", "Patients", *(f"Called {name}" for name in Murmur), "Referred"], rows)

    def calibration_table(self) -> str:
        pooled = Run(
            *(np.concatenate(parts) for parts in zip(*(vars(run).values() for run in self.runs), strict=True))
        )
        columns = {
            f"{name}: said, found (patients)": [
                f"{predicted:.2f}, {found:.2f} ({count / len(self.runs):.0f})" if count else "-"
                for count, predicted, found in zip(*pooled.binary(name).calibration(), strict=True)
            ]
            for name in self.asked()
        }
        spans = [f"{low} to {high}" for low, high in pairwise(BIN_EDGES)]
        return format_table(["Probability", *columns], zip(spans, *columns.values(), strict=True))

    def subgroup_table(self) -> str:
        traits = {
            "Group": [patient.group for patient in self.patients],
            "Age": [patient.person.age for patient in self.patients],
            "Sex": [patient.person.sex for patient in self.patients],
        }
        rows = []
        for trait, values in traits.items():
            order = AGE_GROUPS if trait == "Age" else sorted(filter(None, set(values)))
            for value in (item for item in (*order, None) if item in values and any(values)):
                members = np.flatnonzero([item == value for item in values])
                estimates = self._estimate(self.runs, Run.headlines, members)
                rows.append([f"{trait}: {value or 'not given'}", len(members), *estimates.values()])
        return format_table(["Patients", "Count", *self.runs[0].headlines()], rows) if rows else ""

    def asked(self) -> list[Murmur | Outcome]:
        """The targets to which the labels hold both answers."""
        return [name for name in TARGETS if len(set(self.runs[0].binary(name).truth)) == 2]

    def _estimate(
        self, runs: Sequence[Run], measure: Callable[[Run], dict[str, float]], members: Array | None = None
    ) -> dict[str, Estimate]:
        among = np.arange(len(self.patients)) if members is None else members

        def average(rows: Array) -> dict[str, float]:
            values = [measure(run.select(among[rows])) for run in runs]
            return {name: sum(item[name] for item in values) / len(runs) for name in values[0]}

        return estimate(average, group_people([self.patients[at].marks() for at in among.tolist()]))


def _difference(ours: Mapping[str, Estimate], theirs: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {name: ours[name] - theirs[name] for name in ours}


def evaluate(data: Path, outputs: Path, other: Path | None, plots: Path | None, console: Console) -> str:
    patients = [item for item in read_dataset(data).whole() if item.labels.murmur or item.labels.outcome]
    if not patients:
        raise StethosError(f"{data}: no patient has a murmur or an outcome label to score against")
    systems = {str(outputs): [Run.read(patients, outputs)]}
    if other:
        systems[f"{other} again" if other == outputs else str(other)] = [Run.read(patients, other)]
    study = Study(patients, systems)
    if plots:
        from stethos.evaluation.plots import draw_all

        targets = {
            str(name): {item: runs[0].binary(name) for item, runs in systems.items()}
            for name in study.asked()
        }
        counts = {
            task.__name__: (list(task), scores.confusion(*study.runs[0].task(index), len(task)))
            for index, task in enumerate((Murmur, Outcome))
        }
        draw_all(plots, targets, counts)
        console.say(f"Drew the plots in {plots}")
    heading = f"{len(patients)} labelled patients. Intervals are 95%, from resampling people.\n"
    return "\n".join([heading, *study.tables()])
