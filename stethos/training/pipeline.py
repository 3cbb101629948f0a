"""Training, cross-validation, and new operating points for a trained model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from stethos.challenge.outputs import claim_outputs, write_output
from stethos.datasets.splits import Numbers
from stethos.errors import StethosError
from stethos.harness.checkpoints import resumable
from stethos.inference.decisions import CalibratedDecider, Decider
from stethos.inference.model import HELD_OUT, KIND, HeartModel
from stethos.inference.thresholds import HeldOut, check_aims, describe_rates, error_rates, fit_points
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.training.calibration import Heard
from stethos.training.config import Config
from stethos.training.trainer import Trainer, hear


def train(
    data: Path, folder: Path, config: Config, console: Console, start: HeartModel | None = None
) -> None:
    """Fit one network on everyone. Its calibration comes from a network a fold, each heard on its fold."""
    trainer = Trainer.read(data, config, console, start)
    everyone = np.ones(len(trainer.cases), dtype=bool)
    folds = trainer.folds() if config.decisions == "calibrated" else np.zeros(0, dtype=np.int64)
    model_folder.claim(folder, KIND)
    with resumable(folder) as checkpoints:
        fits = trainer.fit([*(folds != fold for fold in np.unique(folds)), everyone], checkpoints)
        if not ranks.leading():
            return
        if len(folds):
            heard = trainer.listen([fitted.network for fitted in fits], folds)
            model = trainer.model(fits, trainer.decider(heard), trainer.cases)
            patients = _held_out(heard, trainer.fold_deciders(heard, folds), folds)
            model = _measured(model, None if trainer.seen else patients, console)
        else:
            model = trainer.model(
                fits, trainer.decider([Heard(case, []) for case in trainer.cases]), trainer.cases
            )
        _save(model, folder, console)


def cross_validate(
    data: Path,
    outputs: Path,
    config: Config,
    console: Console,
    start: HeartModel | None = None,
    fold_table: Path | None = None,
    keep: Path | None = None,
) -> None:
    """Write each patient's output from a network, a calibration and operating points of the other folds."""
    trainer = Trainer.read(data, config, console, start)
    folds = trainer.folds(fold_table)
    kept = [keep / f"fold-{fold}" for fold in np.unique(folds)] if keep else []
    claim_outputs(outputs, (case.patient.name for case in trainer.cases))
    for folder in kept:
        model_folder.claim(folder, KIND)
    with resumable(outputs) as checkpoints:
        fits = trainer.fit([folds != fold for fold in np.unique(folds)], checkpoints)
        if not ranks.leading():
            return
        heard = trainer.listen([fitted.network for fitted in fits], folds)
        deciders = trainer.fold_deciders(heard, folds)
        for one, fold in zip(heard, folds, strict=True):
            patient = one.case.patient
            write_output(
                outputs / f"{patient.name}.csv", patient.id, *one.verdict(deciders[fold]).as_output()
            )
        for fold, folder in enumerate(kept):
            others = list(compress(trainer.cases, folds != fold))
            trainer.model([fits[fold]], deciders[fold], others).save(folder)
    for gap in dict.fromkeys(gap for decider in deciders for gap in decider.gaps()):
        console.warn(gap)
    console.say(f"Wrote {len(heard)} out-of-fold outputs to {outputs}")


def set_operating_points(
    model: HeartModel, folder: Path, config: Config, console: Console, data: Path | None = None
) -> None:
    """Save the model with other points, fitted on new patients or else on those held out in its training."""
    decider, seen = model.decider, 0
    if not isinstance(decider, CalibratedDecider):
        raise StethosError("the model makes plain decisions, which have no operating points")
    if data:
        trainer = Trainer.read(data, config, console, model)
        heard = hear(trainer.cases, [model.network] * len(trainer.cases), console)
        patients, seen = _held_out(heard, [decider] * config.folds, trainer.folds()), trainer.seen
    elif HELD_OUT in model.files:
        patients = HeldOut.from_csv(model.files[HELD_OUT])
        check_aims(config, {*patients.murmur, *patients.outcome})
    else:
        raise StethosError("the model keeps no held-out patients, so give it some with --data")
    decider = replace(decider, operating_points=fit_points(patients, config, decider.taught))
    model = replace(model, config=config, decider=decider)
    _save(_measured(model, None if seen else patients, console), folder, console)


def _held_out(heard: Sequence[Heard], deciders: Sequence[Decider], folds: Numbers) -> HeldOut:
    chances = [one.chances(deciders[fold]) for one, fold in zip(heard, folds, strict=True)]
    return HeldOut.of(chances, [one.case.labels for one in heard], folds)


def _measured(model: HeartModel, patients: HeldOut | None, console: Console) -> HeartModel:
    """With the error rates on these patients. None stands for patients that the network has seen."""
    if patients is None:
        files = {role: content for role, content in model.files.items() if role != HELD_OUT}
        return replace(model, files=files, history=model.history | {"error_rates": None})
    rates = error_rates(patients, model.config, model.decider.taught)
    console.say(describe_rates(rates))
    files = model.files | {HELD_OUT: patients.as_csv()}
    return replace(model, files=files, history=model.history | {"error_rates": rates})


def _save(model: HeartModel, folder: Path, console: Console) -> None:
    model.save(folder)
    for gap in model.decider.gaps():
        console.warn(gap)
    console.say(f"Saved the model in {folder}")
