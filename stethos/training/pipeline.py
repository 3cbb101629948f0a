"""Training and cross-validation, from data folders to a model folder or to outputs."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from stethos.challenge.outputs import claim_outputs, writing_outputs
from stethos.harness.checkpoints import resumable
from stethos.inference.held_out import HeldOut
from stethos.inference.model import KIND, HeartModel
from stethos.inference.recalibration import describe_thresholds, with_thresholds
from stethos.inference.results import PatientResult
from stethos.inference.results_file import append_result, start_results
from stethos.inference.thresholds import one_answer_warnings
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.training.config import Config
from stethos.training.cross_validation import calibrate_folds, fit_nested, fit_plainly, out_of_fold
from stethos.training.trainer import Trainer


def train(
    data: Sequence[Path], folder: Path, config: Config, console: Console, start: HeartModel | None = None
) -> None:
    """Fit one network on everyone. Its calibration comes from a network a fold, each run on its own fold."""
    trainer = Trainer.read(data, config, console, start)
    examples, everyone = trainer.examples, np.ones(len(trainer.examples), dtype=bool)
    plain = config.decisions == "plain"
    folds = np.zeros(len(examples), dtype=np.int64) if plain else trainer.folds()
    model_folder.claim(folder, KIND)
    with resumable(folder) as checkpoints:
        fits = trainer.fit(
            [everyone] if plain else [*(folds != fold for fold in np.unique(folds)), everyone], checkpoints
        )
        if not ranks.leading():
            return
        patients = trainer.predict(examples, [fits[fold].network for fold in folds])
        calibrated, rule = trainer.calibrate(patients)
        model = trainer.model(fits, calibrated, examples)
        if plain:
            for warning in _one_answer_warnings(calibrated.results(patients)):
                console.warn(warning)
        else:
            results = out_of_fold(trainer, patients, calibrate_folds(trainer, patients, folds), folds)
            held_out = HeldOut.of(examples, results, folds)
            model = with_thresholds(
                model, rule, held_out, console, not trainer.seen, calibrated.decider.thresholds
            )
        model.save(folder)
    for warning in model.warnings():
        console.warn(warning)
    console.say(f"Saved the model in {folder}")


def cross_validate(
    data: Sequence[Path],
    outputs: Path,
    config: Config,
    console: Console,
    start: HeartModel | None = None,
    fold_choice: Path | str | None = None,
    keep: Path | None = None,
) -> None:
    """Write each patient's output from a network, a calibration and thresholds of the other folds."""
    trainer = Trainer.read(data, config, console, start)
    examples, folds = trainer.examples, trainer.folds(fold_choice)
    kept = [keep / f"fold-{fold}" for fold in np.unique(folds)] if keep else []
    names = [example.patient.name for example in examples]
    claim_outputs(outputs, names)
    for folder in kept:
        model_folder.claim(folder, KIND)
    with resumable(outputs) as checkpoints:
        fitted, patients = (fit_nested if fold_choice == "group" else fit_plainly)(
            trainer, folds, checkpoints
        )
        if not ranks.leading():
            return
        results = out_of_fold(trainer, patients, [fold.calibrated for fold in fitted], folds)
        write_results(outputs, dict(zip(names, results, strict=True)), console)
        for fold, folder in zip(fitted, kept, strict=False):
            trainer.model([fold.fitted], fold.calibrated, list(compress(examples, fold.trained_on))).save(
                folder
            )
    deciders = [fold.calibrated.decider for fold in fitted]
    for number, decider in enumerate(deciders):
        if decider.thresholds:
            console.say(f"Fold {number}. {describe_thresholds(decider, trainer.config)}")
    warnings = [warning for decider in deciders for warning in decider.warnings()]
    for warning in dict.fromkeys([*warnings, *_one_answer_warnings(results)]):
        console.warn(warning)
    console.say(f"Wrote {len(examples)} out-of-fold outputs to {outputs}")


def write_results(folder: Path, results: Mapping[str, PatientResult], console: Console) -> None:
    with writing_outputs(folder, results, console) as run:
        start_results(folder, results)
        for name, result in results.items():
            run.write(name, result.patient, *result.as_output())
            append_result(folder, name, result)


def _one_answer_warnings(results: Sequence[PatientResult]) -> list[str]:
    answers = [(result.verdict.murmur, result.verdict.outcome) for result in results]
    return one_answer_warnings(answers, results[0].tasks)
