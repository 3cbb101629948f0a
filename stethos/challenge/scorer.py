"""Scoring a folder of outputs against a folder of labels, in the official scorer's layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stethos.challenge import scores
from stethos.challenge.folders import patient_files
from stethos.challenge.outputs import read_output
from stethos.challenge.patients import parse_fields
from stethos.challenge.runs import check_one_run
from stethos.errors import StethosError
from stethos.io.console import Console
from stethos.io.files import read_text
from stethos.metrics import curve_areas
from stethos.types import CLASSES, Array, Murmur, Outcome

COLUMNS = {name.casefold(): column for column, name in enumerate(CLASSES)}


@dataclass(frozen=True)
class Answers:
    """One task's true classes, answered classes and probabilities, a row a patient."""

    classes: Sequence[str]
    weights: tuple[int, ...]
    truth: Array
    labels: Array
    probabilities: Array

    @property
    def referred(self) -> Array:
        return np.asarray(self.labels != len(self.classes) - 1)

    def weighted_accuracy(self) -> float:
        return scores.weighted_accuracy(self.truth, self.labels, self.weights)

    def areas(self, index: int) -> tuple[float, float]:
        return curve_areas(self.truth == index, self.probabilities[:, index])

    def by_class(self) -> dict[str, Array]:
        counts = scores.confusion(self.truth, self.labels, len(self.classes))
        auroc, auprc = np.transpose([self.areas(index) for index in range(len(self.classes))])
        return {
            "AUROC": auroc,
            "AUPRC": auprc,
            "F-measure": scores.f_measures(counts),
            "Accuracy": scores.recalls(counts),
        }


def by_task(truth: Array, labels: Array, probabilities: Array) -> tuple[Answers, Answers]:
    """The murmur's and the outcome's answers, from tables with a column for each of CLASSES."""

    def task(classes: Sequence[str], weights: tuple[int, ...]) -> Answers:
        columns = [CLASSES.index(name) for name in classes]
        return Answers(
            classes, weights, _one(truth[:, columns]), _one(labels[:, columns]), probabilities[:, columns]
        )

    return task(list(Murmur), scores.MURMUR_WEIGHTS), task(list(Outcome), scores.OUTCOME_WEIGHTS)


def _one(marks: Array) -> Array:
    """The marked class. No mark, or several, counts as the first: Present or Abnormal."""
    return np.where(marks.sum(axis=1) == 1, marks.argmax(axis=1), 0)


def read_answers(label_folder: Path, output_folder: Path) -> tuple[Answers, Answers]:
    paths = patient_files(label_folder)
    truth = np.array([_true_marks(path) for path in paths])
    return by_task(truth, *read_outputs([output_folder / f"{path.stem}.csv" for path in paths]))


def _true_marks(path: Path) -> list[bool]:
    fields = parse_fields(read_text(path))
    marks = []
    for task in (Murmur, Outcome):
        if (label := fields.get(task.__name__.casefold())) is None:
            raise StethosError(f"{path}: it has no #{task.__name__} line to score against")
        marks += [label.casefold() == name.casefold() for name in task]
    return marks


def read_outputs(paths: Sequence[Path], console: Console | None = None) -> tuple[Array, Array]:
    """Labels and probabilities, with a column for each of CLASSES. The outputs should be of one whole run."""
    check_one_run(paths, console or Console())
    labels, probabilities = np.zeros((2, len(paths), len(CLASSES)))
    for row, path in enumerate(paths):
        output = read_output(path)
        for place, name in enumerate(output.classes):
            if (column := COLUMNS.get(name.casefold())) is not None:
                if place >= min(len(output.labels), len(output.probabilities)):
                    raise StethosError(f"{path}: it lacks a label or a probability for {name}")
                labels[row, column] = output.labels[place]
                probabilities[row, column] = output.probabilities[place]
    return labels, probabilities


def score_sheet(murmur: Answers, outcome: Answers) -> str:
    totals, details = [], []
    for title, task in (("Murmur", murmur), ("Outcome", outcome)):
        by_class = task.by_class()
        total = {name: _mean_of_defined(values) for name, values in by_class.items()}
        total["Accuracy"] = float(np.mean(task.truth == task.labels))
        total["Weighted Accuracy"] = task.weighted_accuracy()
        total["Cost"] = scores.mean_cost(outcome.truth == 0, task.referred)
        totals.append(f"#{title} scores\n{','.join(total)}\n{_figures(total.values())}\n")
        rows = "".join(f"{name},{_figures(values)}\n" for name, values in by_class.items())
        details.append(f"#{title} scores (per class)\nClasses,{','.join(task.classes)}\n{rows}")
    return "\n".join(totals + details)


def _mean_of_defined(values: Array) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _figures(values: Iterable[float]) -> str:
    return ",".join(f"{value:.3f}" for value in values)
