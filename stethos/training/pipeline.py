"""Training and cross-validation, from data folders to a model folder or to outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from stethos.challenge.outputs import claim_outputs, writing_outputs
from stethos.errors import StethosError
from stethos.harness.checkpoints import resumable
from stethos.inference.held_out import HeldOut
from stethos.inference.model import HELD_OUT, KIND, HeartModel
from stethos.inference.recalibration import describe_thresholds, tell_of_one_answer, with_thresholds
from stethos.inference.results import PatientResult
from stethos.inference.results_file import append_result, start_results
from stethos.inference.thresholds import ThresholdRule
from stethos.io import model_folder, ranks
from stethos.io.console import Console
from stethos.training.config import Config
from stethos.training.cross_validation import calibrate_folds, fit_nested, fit_plainly, out_of_fold
from stethos.training.trainer import Trainer


def train(
    data: Sequence[Path],
    folder: Path,
    config: Config,
    console: Console,
    start: HeartModel | None = None,
    targets: Sequence[str] = (),
) -> None:
    """Fit one network on everyone. Its calibration comes from a network a fold, each run on its own fold."""
    with resumable(folder) as checkpoints:
        model_folder.claim(folder, KIND)
        trainer = Trainer.read(data, config, console, start, targets)
        examples, plain = trainer.examples, config.decisions == "plain"
        folds = np.zeros(len(examples), dtype=np.int64) if plain else trainer.folds()
        selections = [] if plain else [folds != fold for fold in np.unique(folds)]
        fits = trainer.fit([*selections, np.ones(len(examples), dtype=bool)], checkpoints)
        if not ranks.leading():
            return
        patients = trainer.predict(examples, folds, fits)
        calibrated, rule = trainer.calibrate(patients)
        model = trainer.model(fits, calibrated, examples)
        if plain:
            answers = _answers(calibrated.results(patients), model.tasks, trainer.targets)
        else:
            results = out_of_fold(trainer, patients, calibrate_folds(trainer, patients, folds), folds)
            held_out, answers = HeldOut.of(examples, results, folds), _answers(results, (), trainer.targets)
            if start and trainer.frozen and not config.numeric_aims():
                model = _with_measurements_of(start, model)
                console.say(describe_thresholds(model.decider, rule.aims, rule.kept))
            else:
                model = _with_what_can_be_met(model, rule, held_out, console, not trainer.seen)
            if trainer.targets and not trainer.seen:
                model.history["target_error_rates"] = _target_error_rates(trainer, results)
        model.save(folder)
    tell_of_one_answer(answers, trainer.config, console)
    for warning in model.warnings():
        console.warn(warning)
    console.say(f"Saved the model in {folder}")


def cross_validate(
    data: Sequence[Path],
    outputs: Path,
    config: Config,
    console: Console,
    start: HeartModel | None = None,
    targets: Sequence[str] = (),
    fold_choice: Path | str | None = None,
    keep: Path | None = None,
) -> None:
    """Write each patient's output from a network, a calibration and thresholds of the other folds."""
    with resumable(outputs) as checkpoints:
        trainer = Trainer.read(data, config, console, start, targets)
        examples, folds = trainer.examples, trainer.folds(fold_choice)
        names = [example.patient.name for example in examples]
        kept = [keep / f"fold-{fold}" for fold in np.unique(folds)] if keep else []
        claim_outputs(outputs, names)
        for folder in kept:
            model_folder.claim(folder, KIND)
        fit = fit_nested if fold_choice == "group" else fit_plainly
        fitted, patients = fit(trainer, folds, checkpoints)
        if not ranks.leading():
            return
        results = out_of_fold(trainer, patients, [fold.calibrated for fold in fitted], folds)
        write_results(outputs, dict(zip(names, results, strict=True)), console)
        for fold, folder in zip(fitted, kept, strict=False):
            model = trainer.model([fold.fitted], fold.calibrated, list(compress(examples, fold.trained_on)))
            model.save(folder)
    deciders = [fold.calibrated.decider for fold in fitted]
    for number, decider in enumerate(deciders):
        if decider.thresholds:
            console.say(f"Fold {number}. {describe_thresholds(decider, trainer.config)}")
    warnings = [warning for decider in deciders for warning in decider.warnings()]
    for warning in dict.fromkeys(warnings):
        console.warn(warning)
    learnt = () if trainer.frozen else deciders[0].tasks
    tell_of_one_answer(_answers(results, learnt, trainer.targets), trainer.config, console)
    console.say(f"Wrote {len(examples)} out-of-fold outputs to {outputs}")


def write_results(folder: Path, results: Mapping[str, PatientResult], console: Console) -> None:
    with writing_outputs(folder, results, console) as run:
        start_results(folder, results)
        for name, result in results.items():
            run.write(name, result.patient, *result.as_output())
            append_result(folder, name, result)


def _with_measurements_of(start: HeartModel, model: HeartModel) -> HeartModel:
    """A model that has learnt only new targets still has the error rates of the one that it started from."""
    files = model.files | {role: content for role, content in start.files.items() if role == HELD_OUT}
    patients = start.history.get("calibrated_on") or start.history["trained_on"]
    measured = {
        "aims": start.history["aims"],
        "error_rates": start.history["error_rates"],
        "calibrated_on": patients,
    }
    return replace(model, files=files, history=model.history | measured)


def _with_what_can_be_met(
    model: HeartModel, rule: ThresholdRule, patients: HeldOut, console: Console, measured: bool
) -> HeartModel:
    """A referral share that is too low shows only now, and is no reason to lose the training."""
    try:
        rule.require_share(patients)
    except StethosError as error:
        console.warn(f"{error}. The model refers as few as it can")
    return with_thresholds(model, rule, patients, console, measured)


def _answers(
    results: Sequence[PatientResult], tasks: Sequence[str], targets: Sequence[str]
) -> dict[str, list[object]]:
    answers = {
        task: [getattr(result.verdict, task) for result in results]
        for task in ("murmur", "outcome")
        if task in tasks
    }
    words = {True: "yes", False: "no", None: "no answer"}
    return answers | {
        name: [words[result.verdict.targets[name].label] for result in results] for name in targets
    }


def _target_error_rates(trainer: Trainer, results: Sequence[PatientResult]) -> dict[str, dict[str, float]]:
    rates = {}
    for name in trainer.targets:
        said_yes, said_no = (
            np.array([result.verdict.targets[name].label is side for result in results])
            for side in (True, False)
        )
        yes, no = (
            np.array([example.labels.targets.get(name) is side for example in trainer.examples])
            for side in (True, False)
        )
        if yes.any() and no.any():
            rates[name] = {
                "sensitivity": float(round(said_yes[yes].mean(), 3)),
                "specificity": float(round(said_no[no].mean(), 3)),
            }
            described = ", ".join(f"{metric} {value:.0%}" for metric, value in rates[name].items())
            trainer.console.say(f"{name}, on {(yes | no).sum()} held-out patients: {described}")
    return rates
