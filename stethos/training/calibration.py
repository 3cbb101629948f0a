"""Fitting a decider to evidence from networks that never saw the patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from stethos.datasets.examples import Case, teachable
from stethos.inference.decisions import TASKS, CalibratedDecider, Decider, Linear, holds_a_heart, likeliest
from stethos.inference.rules import UNJUDGED, Probabilities, Verdict, highest, patient_verdict, unjudged
from stethos.inference.thresholds import HeldOut, fit_points
from stethos.nn.predictor import Evidence
from stethos.training.config import Config
from stethos.types import TIMINGS, Array, Murmur, Outcome

PRESENT_INPUTS = ("present", "murmur_frames", "heart")
DOUBTFUL_INPUTS = ("unknown", "heart")
ABNORMAL_INPUTS = ("abnormal", "present", "infant", "past_childhood", "pregnant", "build")
CONTRASTS: dict[str, tuple[Murmur | Outcome, ...]] = {
    "present": (Murmur.PRESENT, Murmur.ABSENT),
    "doubtful": (Murmur.UNKNOWN, Murmur.ABSENT),
    "abnormal": (Outcome.ABNORMAL, Outcome.NORMAL),
}
LEAST_TO_REPLACE = 10  # patients in each class, below which a starting model's calibration is the better one
REFITS = 3
LEAST_DESCRIBED = 20  # patients with a murmur, below which beating the commonest class says nothing

Label = TypeVar("Label", str, bool)


@dataclass(frozen=True)
class Heard:
    case: Case
    evidence: Sequence[Evidence]  # for each of the case's recordings

    def audible(self) -> list[Evidence]:
        return list(filter(holds_a_heart, self.evidence))

    def verdict(self, decider: Decider) -> Verdict:
        return patient_verdict([*map(decider.decide, self.evidence), *map(unjudged, self.case.faults)])

    def chances(self, decider: Decider) -> Probabilities:
        return highest([*map(decider.chances, self.evidence), *(UNJUDGED for _ in self.case.faults)])


def fit_decider(patients: Sequence[Heard], config: Config, start: Decider | None = None) -> Decider:
    """What these patients cannot teach is kept from the `start` of a fine-tuning, if that knew it."""
    known = teachable([heard.case for heard in patients], config) | set(start.taught if start else ())
    if config.decisions == "plain":
        return Decider(tuple(sorted(known & set(TASKS))))
    old = start if isinstance(start, CalibratedDecider) else CalibratedDecider((), {}, UNJUDGED, {}, {})
    murmurs = [(heard.audible(), heard.case.labels.murmur) for heard in patients]
    outcomes = [(heard.audible(), heard.case.labels.outcome) for heard in patients]
    fitted = {
        "present": _fit_any(
            murmurs, Murmur.PRESENT, (Murmur.ABSENT, Murmur.UNKNOWN), PRESENT_INPUTS, ridge=1
        ),
        "doubtful": _fit_any(murmurs, Murmur.UNKNOWN, (Murmur.ABSENT,), DOUBTFUL_INPUTS, ridge=1),
        "abnormal": _fit_any(outcomes, Outcome.ABNORMAL, (Outcome.NORMAL,), ABNORMAL_INPUTS, ridge=10),
    }
    if "murmur" not in known:
        fitted["present"] = fitted["doubtful"] = None
    counts = Counter(label for bag, label in (*murmurs, *outcomes) if bag)
    for name in old.scores:
        if min(counts[label] for label in CONTRASTS[name]) < LEAST_TO_REPLACE:
            fitted[name] = None
    scores = old.scores | {name: score for name, score in fitted.items() if score}
    needs = {"murmur": "present" in scores, "outcome": "abnormal" in scores, "beats": "beats" in known}
    decider = CalibratedDecider(
        tuple(task for task in TASKS if needs[task]),
        scores,
        UNJUDGED,
        timings=_fit_description(patients, "timing", TIMINGS) or old.timings,
        grades=_fit_description(patients, "grade", ("grade", "present")) or old.grades,
    )
    sample = HeldOut.of(
        [heard.chances(decider) for heard in patients], [heard.case.labels for heard in patients]
    )
    points = fit_points(sample, config, decider.taught)
    if (
        "abnormal" in old.scores
        and not fitted["abnormal"]
        and not (config.referral_share or config.outcome_sensitivity)
    ):
        points = points._replace(abnormal=old.operating_points.abnormal)
    return replace(decider, operating_points=points)


def _fit_any(
    patients: Sequence[tuple[list[Evidence], str | None]],
    yes: str,
    no: Sequence[str],
    inputs: Sequence[str],
    ridge: float,
) -> Linear | None:
    """A recording's logit, such that the highest among a patient's recordings is calibrated for the patient.

    The any-rules make the most worrying recording the deciding one, so each refit learns from that alone.
    """
    bags = [(bag, label == yes) for bag, label in patients if bag and label in (yes, *no)]
    if len({answer for _, answer in bags}) < 2:
        return None
    rows = [(evidence, answer) for bag, answer in bags for evidence in bag]
    for _ in range(REFITS + 1):
        score = _regress(rows, inputs, ridge)[True]
        rows = [(max(bag, key=score), answer) for bag, answer in bags]
    return score


def _fit_description(patients: Sequence[Heard], field: str, inputs: Sequence[str]) -> dict[str, Linear]:
    """A score for each timing or grade, if on held-out patients that beats always naming the commonest."""
    pairs = (zip(heard.evidence, heard.case.recordings, strict=True) for heard in patients)
    bags = [[(evidence, label) for evidence, rec in bag if (label := getattr(rec, field))] for bag in pairs]
    bags = [bag for bag in bags if bag]
    halves = [[row for bag in bags[start::2] for row in bag] for start in (0, 1)]
    if len(bags) < LEAST_DESCRIBED or any(len({label for _, label in half}) < 2 for half in halves):
        return {}
    right = 0
    for taught, tested in (halves, halves[::-1]):
        classes = _regress(taught, inputs, ridge=3)
        right += sum(likeliest(classes, evidence) == label for evidence, label in tested)
    rows = halves[0] + halves[1]
    return (
        _regress(rows, inputs, ridge=3) if right > max(Counter(label for _, label in rows).values()) else {}
    )


def _regress(
    rows: Sequence[tuple[Evidence, Label]], inputs: Sequence[str], ridge: float
) -> dict[Label, Linear]:
    """Logistic regression on standardised inputs: a score for each class."""
    table: Array = np.array([[evidence[name] for name in inputs] for evidence, _ in rows])
    usual = np.nanmedian(np.where(np.isnan(table).all(axis=0), 0, table), axis=0)
    centred = np.nan_to_num(table - usual)
    scale = centred.std(axis=0).clip(min=0.1)
    model = LogisticRegression(C=1 / ridge, max_iter=1000).fit(centred / scale, [label for _, label in rows])
    weights, biases = model.coef_ / scale, model.intercept_
    if len(model.classes_) == 2:  # scikit-learn then scores only the second class
        weights, biases = np.vstack([0 * weights, weights]), np.append(0, biases)

    def named(values: Array) -> dict[str, float]:
        return dict(zip(inputs, values.tolist(), strict=True))

    scores = (
        Linear(float(bias), named(row), named(usual)) for bias, row in zip(biases, weights, strict=True)
    )
    return dict(zip(model.classes_.tolist(), scores, strict=True))
