"""Judging every patient with a network, a calibration and thresholds that were fitted on other people."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from stethos.datasets.examples import draw_example_folds, people_behind
from stethos.datasets.splits import Numbers
from stethos.harness.checkpoints import Checkpoints
from stethos.harness.loop import Fitted
from stethos.inference.results import PatientResult
from stethos.io import ranks
from stethos.nn.network import HeartNetwork
from stethos.training.calibration import Calibrated, Predicted
from stethos.training.trainer import Trainer
from stethos.types import Array


@dataclass(frozen=True)
class Fold:
    trained_on: Array  # whether each example was
    fitted: Fitted[HeartNetwork]
    calibrated: Calibrated


def fit_plainly(
    trainer: Trainer, folds: Numbers, checkpoints: Checkpoints
) -> tuple[list[Fold], list[Predicted]]:
    """A network a fold. Each is calibrated on what the other networks say of their own folds."""
    selections = [folds != fold for fold in np.unique(folds)]
    fits = trainer.fit(selections, checkpoints)
    if not ranks.leading():
        return [], []
    patients = trainer.predict(trainer.examples, folds, fits)
    return list(map(Fold, selections, fits, calibrate_folds(trainer, patients, folds), strict=True)), patients


def fit_nested(
    trainer: Trainer, folds: Numbers, checkpoints: Checkpoints
) -> tuple[list[Fold], list[Predicted]]:
    """A whole training for each fold, with folds of its own, so that nothing has seen the held-out one.

    A person who is in the held-out fold and in another is left out of that training.
    """
    examples, config, people = trainer.examples, trainer.config, people_behind(trainer.examples)
    selections = [~np.isin(people, people[folds == fold]) for fold in np.unique(folds)]
    inner_count = 0 if config.decisions == "plain" else config.folds
    inner = np.zeros((len(selections), len(examples)), dtype=np.int64)
    for row, selection in zip(inner, selections if inner_count else (), strict=False):
        row[selection] = draw_example_folds(list(compress(examples, selection)), inner_count, config.seed)
    # No patient is in the last inner fold, so each training ends with a network on all of its patients.
    plan = [
        selection & (row != fold)
        for selection, row in zip(selections, inner, strict=True)
        for fold in (*range(inner_count), -1)
    ]
    fits = trainer.fit(plan, checkpoints)
    if not ranks.leading():
        return [], []
    outer = []
    for number, (selection, row) in enumerate(zip(selections, inner, strict=True)):
        own = fits[number * (inner_count + 1) :][: inner_count + 1]
        patients = trainer.predict(list(compress(examples, selection)), row[selection], own)
        outer.append(Fold(selection, own[-1], trainer.calibrate(patients)[0]))
    return outer, trainer.predict(examples, folds, [fold.fitted for fold in outer])


def calibrate_folds(trainer: Trainer, patients: Sequence[Predicted], folds: Numbers) -> list[Calibrated]:
    """For each fold, a calibration that is fitted on the others."""
    return [trainer.calibrate(list(compress(patients, folds != fold)))[0] for fold in np.unique(folds)]


def out_of_fold(
    trainer: Trainer, patients: Sequence[Predicted], calibrations: Sequence[Calibrated], folds: Numbers
) -> list[PatientResult]:
    seen = trainer.start.seen if trainer.start else None
    by_fold = [
        iter(calibrated.results(list(compress(patients, folds == fold)), seen))
        for fold, calibrated in enumerate(calibrations)
    ]
    return [next(by_fold[fold]) for fold in folds]
