"""Giving a model its thresholds: at the end of training, and again by `stethos calibrate`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from stethos.datasets.examples import Example, draw_example_folds, load_examples
from stethos.datasets.folders import read_datasets
from stethos.errors import StethosError
from stethos.inference.aims import RULES, Aims
from stethos.inference.channels import choose_channel
from stethos.inference.decisions import Decider
from stethos.inference.held_out import HeldOut, too_few
from stethos.inference.model import HELD_OUT, HeartModel
from stethos.inference.rules import Probabilities, apply_thresholds
from stethos.inference.thresholds import NEVER, ThresholdRule
from stethos.io.console import Console
from stethos.types import TASKS, Murmur, Outcome

NEARLY_EVERYONE = 0.9
MANY_UNKNOWN = 1 / 3
FOLDS = 5  # for the error rates on new patients


def calibrate(model: HeartModel, aims: Aims, console: Console, data: Sequence[Path] = ()) -> HeartModel:
    """The model with other thresholds, fitted on new patients or else on those held out in its training."""
    if not (thresholds := model.decider.thresholds):
        raise StethosError("the model takes the most likely class, so it has no thresholds to set")
    seen, usual_rule = 0, model.history["aims"]["thresholds"]
    if data:
        dataset = read_datasets(data)
        examples = load_examples(dataset, model.rate_hz, console, choose_channel)
        seen = model.count_seen(examples, console)
        results = [
            model.screen_patient(patient)
            for patient in console.progress(dataset.patients, "Screening", "patient")
        ]
        patients = HeldOut.of(examples, results, draw_example_folds(examples, FOLDS, seed=0))
        model = replace(model, history=model.history | {"calibrated_on": census(examples)})
        usual_rule = default_rule(dataset.challenge)
    elif HELD_OUT in model.files:
        patients = HeldOut.from_csv(model.files[HELD_OUT])
    else:
        raise StethosError("the model keeps no held-out patients, so give it some with --data")
    aims.require_labels({*patients.murmur, *patients.outcome})

    kept = {name: getattr(thresholds, name) for name in too_few([*patients.murmur, *patients.outcome])}
    if not data and not model.history["started_from"]:  # its thresholds came from these few patients too
        kept = {}
    if aims.thresholds == "auto":
        if aims.referral_share or aims.outcome_sensitivity:  # these leave the murmur labels alone
            kept |= {"present": thresholds.present, "doubtful": thresholds.doubtful}
        aims = replace(aims, thresholds=usual_rule)
    rule = ThresholdRule(aims, model.tasks, kept)
    rule.require_share(patients)
    return with_thresholds(model, rule, patients, console, measured=not seen)


def with_thresholds(
    model: HeartModel,
    rule: ThresholdRule,
    patients: HeldOut,
    console: Console,
    measured: bool,
) -> HeartModel:
    """Unless `measured`, the network has seen these patients, and their error rates would flatter it."""
    thresholds = rule.fit(patients)
    decider = replace(model.decider, thresholds=thresholds)
    rates = rule.error_rates(patients) if measured else None
    console.say(describe_thresholds(decider, rule.aims, rule.kept))
    if rates:
        console.say(describe_rates(rates))
    for warning in rule.warnings(thresholds):
        console.warn(warning)
    labels = zip(
        *(decider.labels(Probabilities(*row)) for row in patients.probabilities.tolist()), strict=True
    )
    tell_of_one_answer(
        {task: column for task, column in zip(TASKS, labels, strict=False) if task in model.tasks},
        rule.aims,
        console,
    )
    _tell_of_many_unknown(patients, decider, console)
    files = {role: content for role, content in model.files.items() if role != HELD_OUT}
    files |= {HELD_OUT: patients.as_csv()} if measured else {}
    history = model.history | {"aims": asdict(rule.aims), "error_rates": rates}
    return replace(model, decider=decider, files=files, history=history, first_id=None)


def _tell_of_many_unknown(patients: HeldOut, decider: Decider, console: Console) -> None:
    """The specificity hides this, since an Unknown is no false murmur."""
    healthy = patients.probabilities[patients.murmur == Murmur.ABSENT]
    if decider.thresholds and "murmur" in decider.tasks and len(healthy):
        _, unknown, _ = apply_thresholds(healthy, decider.thresholds)
        if unknown.mean() >= MANY_UNKNOWN:
            console.warn(f"the model answers Unknown for {unknown.mean():.0%} of the patients with no murmur")


def tell_of_one_answer(answers: Mapping[str, Sequence[object]], aims: Aims, console: Console) -> None:
    """`answers` holds each patient's label, for each thing that the model has learnt."""
    for task, labels in answers.items():
        ((label, count),) = Counter(labels).most_common(1)
        if count >= NEARLY_EVERYONE * len(labels):
            share = f"{label} for {count / len(labels):.0%} of the patients"
            text = f"model gives nearly everyone the same answer for {task}: {share}"
            if label == Outcome.ABNORMAL and aims.thresholds == "challenge" and not aims.numeric_aims():
                console.say(f"The {text}, as the Challenge's cost demands")
            else:
                console.warn(f"the {text}")


def default_rule(challenge: bool) -> str:
    """The Challenge's weights and cost belong to the Challenge's data."""
    return "challenge" if challenge else "balanced"


def describe_thresholds(decider: Decider, aims: Aims, kept: Mapping[str, float] | None = None) -> str:
    assert decider.thresholds
    present, doubtful, abnormal = decider.thresholds
    asked = [f"{name} {value:g}" for name, value in aims.numeric_aims().items()]
    parts = []
    if "murmur" in decider.tasks:
        parts += [f"Present from {present:.1%}", *[f"Unknown from {doubtful:.1%}"] * decider.knows_doubt]
    if "outcome" in decider.tasks:
        parts.append(
            "Abnormal only with Present or Unknown" if abnormal == NEVER else f"Abnormal from {abnormal:.1%}"
        )
    parts += [f"{name} from {threshold:.1%}" for name, threshold in decider.targets.items() if threshold]
    same = [
        name
        for name, value in (kept or {}).items()
        if getattr(decider.thresholds, name, None) == value != NEVER
    ]
    names = {"present": "Present", "abnormal": "Abnormal"}
    return (
        f"Thresholds: {', '.join(parts) or 'none'}. They were chosen "
        + (f"for {' and '.join(asked)}, and otherwise " if asked else "")
        + f"{RULES[aims.thresholds]} (thresholds={aims.thresholds})."
        + "".join(f" That of {names[name]} stays as it was." for name in same if name in names)
    )


def describe_rates(rates: dict[str, float | None]) -> str:
    shares = (
        f"{name.replace('_', ' ')} {rate:.0%}"
        for name, rate in rates.items()
        if name != "patients" and rate is not None
    )
    return f"On {rates['patients']} held-out patients: {', '.join(shares)}"


def census(examples: Sequence[Example]) -> dict[str, Any]:
    return {
        "patients": len(examples),
        "recordings": sum(len(example.recordings) for example in examples),
        "murmur": Counter(example.labels.murmur or "unlabelled" for example in examples),
        "outcome": Counter(example.labels.outcome or "unlabelled" for example in examples),
        "age": Counter(example.patient.person.age or "not given" for example in examples),
        "group": Counter(example.patient.group or "not given" for example in examples),
    }
