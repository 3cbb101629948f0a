"""From the prediction for one recording to its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stethos.inference.demographics import encode
from stethos.inference.linear import Linear, shifted
from stethos.inference.rules import UNJUDGED, Probabilities, Verdict, apply_thresholds, unjudged
from stethos.inference.session import Prediction
from stethos.types import GRADES, Demographics, Murmur, Outcome

TASKS = ("murmur", "outcome", "beats")
SYSTOLIC, DIASTOLIC = "Systolic", "Diastolic"
SURE_GRADE = 0.8

NO_HEART = "heart sounds could not be made out in it; hold the stethoscope still on bare skin"
UNCLEAR = "it is too noisy or too faint to rule out a murmur; hold the stethoscope still, in a quiet room"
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

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Decider":
        thresholds, demographics = stored["thresholds"], stored["demographics"]
        return cls(
            tuple(stored["tasks"]),
            thresholds and Probabilities(*thresholds),
            demographics and Linear(**demographics),
            stored["knows_doubt"],
        )

    def probabilities(self, prediction: Prediction, person: Demographics) -> Probabilities:
        present, doubtful, abnormal = (prediction.probabilities[name] for name in Probabilities._fields)
        if self.demographics and prediction.probabilities["judged"]:
            abnormal = shifted(abnormal, self.demographics(encode(person)))
        return Probabilities(present, doubtful, abnormal)

    def decide(self, prediction: Prediction, person: Demographics) -> Verdict:
        if not prediction.probabilities["judged"]:
            return unjudged(NO_HEART)
        probabilities = self.probabilities(prediction, person)
        murmur, outcome = self.labels(probabilities)
        reason = UNCLEAR if murmur is Murmur.UNKNOWN else None
        # The Challenge wants an answer to every task. One that was never taught clears nobody.
        if "murmur" not in self.tasks:
            murmur, probabilities = Murmur.UNKNOWN, UNJUDGED._replace(abnormal=probabilities.abnormal)
        if "outcome" not in self.tasks:
            outcome, probabilities = Outcome.ABNORMAL, probabilities._replace(abnormal=UNJUDGED.abnormal)
        return Verdict(murmur, outcome, probabilities, reason)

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
        if features["in_diastole"] > features["in_systole"]:
            return DIASTOLIC, None  # the grades that were learnt are those of systolic murmurs
        return SYSTOLIC, next(
            (name for name in GRADES if prediction.probabilities.get(name, 0) >= SURE_GRADE), None
        )

    def warnings(self) -> list[str]:
        """What users should know that this model cannot do."""
        untaught = [warning for task, warning in UNTAUGHT.items() if task not in self.tasks]
        return untaught + [NO_DOUBT] * ("murmur" in self.tasks and not self.knows_doubt)
