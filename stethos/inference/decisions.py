"""From the prediction for one recording to its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stethos.inference.demographics import encode
from stethos.inference.linear import Linear, shifted
from stethos.inference.rules import (
    ALONE,
    UNJUDGED,
    Probabilities,
    Target,
    Verdict,
    apply_thresholds,
    unjudged,
)
from stethos.inference.session import Prediction
from stethos.preprocessing import TOO_QUIET, TOO_SHORT
from stethos.types import GRADES, Damage, Demographics, Murmur, Outcome, target_feature

SYSTOLIC, DIASTOLIC = "Systolic", "Diastolic"
SURE_GRADE = 0.8
SURE_TIMING = 2.0  # a murmur has to sound so many times as much in one phase as in the other

NO_HEART = "heart sounds could not be made out in it; hold the stethoscope still on bare skin"
UNCLEAR = "it is too noisy or too faint to rule out a murmur; hold the stethoscope still, in a quiet room"
DAMAGED = {
    Damage.NO_HEART: NO_HEART,
    Damage.ROOM: "there is talking or other noise in the room; record where it is quiet",
    Damage.BREATH: "breathing or similar noise covers the heart; wait until the patient breathes calmly",
    Damage.HANDLING: "there is rubbing or rumbling; hold the stethoscope still on bare skin",
    Damage.HISS: "a steady hiss covers the heart; press the stethoscope firmly, and turn its volume up",
    Damage.HUM: "there is electrical hum; unplug the charger, and move away from machines",
    Damage.SUPPRESSION: "the quiet sounds were removed; turn off noise suppression and any noise gate",
    Damage.GAIN: "the volume changes within each beat; turn off automatic gain control",
    Damage.CLIPPING: "it is too loud, so its peaks are cut off; turn the input volume down",
    Damage.ROUNDING: TOO_QUIET,
}
NO_DOUBT = (
    "the model was trained with no Unknown patients, so it can call a faint recording Absent; "
    "a model that is fine-tuned with --from shipped does not have this gap"
)
UNTAUGHT = {
    "murmur": "the model did not get both Present and Absent patients, so it says nothing of murmurs; "
    "in the Challenge's outputs it always answers Unknown",
    "outcome": "the model did not get both Abnormal and Normal patients, so it says nothing of the outcome; "
    "in the Challenge's outputs it refers everyone",
}


@dataclass(frozen=True)
class Decider:
    """The part of a model that is outside its ONNX file."""

    tasks: tuple[str, ...]  # those of the TASKS that it has learnt
    thresholds: Probabilities | None = None  # None is the paper's way: the most likely class
    demographics: Linear | None = None  # moves the logit of Abnormal
    knows_doubt: bool = True
    targets: Mapping[str, float | None] = field(
        default_factory=dict
    )  # each one's threshold, if it could be fitted

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Decider:
        thresholds, demographics = stored["thresholds"], stored["demographics"]
        return cls(
            tuple(stored["tasks"]),
            thresholds and Probabilities(*thresholds),
            demographics and Linear(**demographics),
            stored["knows_doubt"],
            stored["targets"],
        )

    def probabilities(self, prediction: Prediction, person: Demographics) -> Probabilities:
        present, doubtful, abnormal = (prediction.probabilities[name] for name in Probabilities._fields)
        if self.demographics:
            abnormal = shifted(abnormal, self.demographics(encode(person)))
        return Probabilities(present, doubtful, abnormal)

    def decide(self, prediction: Prediction, person: Demographics) -> Verdict:
        if not prediction.probabilities["judged"]:
            return unjudged(_why_no_heart(prediction), self.targets)
        probabilities = self.probabilities(prediction, person)
        murmur, outcome = self.labels(probabilities)
        reason = _reason(prediction) if murmur is Murmur.UNKNOWN else None
        poor = bool(reason) or prediction.probabilities[ALONE] >= 0.5
        targets = {
            name: _target(prediction.probabilities[target_feature(name)], threshold, poor)
            for name, threshold in self.targets.items()
        }
        # The Challenge wants an answer to every task. One that was never taught clears nobody.
        if "murmur" not in self.tasks:
            murmur, probabilities = Murmur.UNKNOWN, UNJUDGED._replace(abnormal=probabilities.abnormal)
        if "outcome" not in self.tasks:
            outcome, probabilities = Outcome.ABNORMAL, probabilities._replace(abnormal=UNJUDGED.abnormal)
        return Verdict(murmur, outcome, probabilities, reason, targets=targets)

    def labels(self, probabilities: Probabilities) -> tuple[Murmur, Outcome]:
        if self.thresholds:
            present, unknown, abnormal = apply_thresholds(probabilities, self.thresholds)
            murmur = Murmur.PRESENT if present else Murmur.UNKNOWN if unknown else Murmur.ABSENT
            return murmur, Outcome.ABNORMAL if abnormal else Outcome.NORMAL
        by_class = probabilities.by_class()
        return max(Murmur, key=by_class.__getitem__), max(Outcome, key=by_class.__getitem__)

    def describe(self, prediction: Prediction) -> tuple[str | None, str | None]:
        """A murmur's timing and grade, where they are sure."""
        features = prediction.features
        if not self.thresholds or "beats" not in self.tasks:
            return None, None
        fainter, louder = sorted([features["in_systole"], features["in_diastole"]])
        if louder < SURE_TIMING * fainter:
            return None, None
        if louder == features["in_diastole"]:
            return DIASTOLIC, None  # the grades that were learnt are those of systolic murmurs
        return SYSTOLIC, next(
            (name for name in GRADES if prediction.probabilities.get(name, 0) >= SURE_GRADE), None
        )

    def warnings(self) -> list[str]:
        """What users should know that this model cannot do."""
        untaught = [warning for task, warning in UNTAUGHT.items() if task not in self.tasks]
        untaught += [
            f"the model did not get both a yes and a no for {name}, so it gives no answer for that"
            for name, threshold in self.targets.items()
            if threshold is None
        ]
        return untaught + [NO_DOUBT] * ("murmur" in self.tasks and not self.knows_doubt)


def _target(probability: float, threshold: float | None, poor: bool) -> Target:
    """A poor recording can show a target, but not rule one out."""
    if threshold is None:
        return Target(None, None)
    return Target(probability, probability >= threshold or (None if poor else False))


def _why_no_heart(prediction: Prediction) -> str:
    """Processing can make a heart unrecognisable, and then it has a remedy of its own."""
    cause = next(
        (kind for kind in (Damage.SUPPRESSION, Damage.GAIN) if prediction.features.get(kind, 0) > 0.3), None
    )
    return DAMAGED[cause] if cause else NO_HEART


def _reason(prediction: Prediction) -> str:
    if prediction.probabilities.get("too_short"):
        return TOO_SHORT
    if prediction.probabilities.get("damaged", 0) >= 0.5:
        return DAMAGED[max(Damage, key=prediction.features.__getitem__)]
    return UNCLEAR
