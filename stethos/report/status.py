"""What stands in place of the next step, where a model does not judge murmurs. None of it is advice."""

from enum import StrEnum
from typing import TYPE_CHECKING

from stethos.inference.rules import Target
from stethos.types import Outcome

if TYPE_CHECKING:
    from stethos.inference.results import PatientResult, Result


class Status(StrEnum):
    FLAGGED = "flagged"
    NOT_CLEAR = "not clear"
    NOT_FLAGGED = "not flagged"
    ABNORMAL = "predicted abnormal"
    NORMAL = "predicted normal"


OF_LABEL = {
    True: Status.FLAGGED,
    None: Status.NOT_CLEAR,
    False: Status.NOT_FLAGGED,
}  # the most worrying first


def learnt_targets(result: Result) -> dict[str, Target]:
    """Without those that have no threshold, and so never get an answer."""
    thresholds = result.decider.targets if result.decider else {}
    return {name: target for name, target in result.verdict.targets.items() if thresholds[name] is not None}


def status(patient: PatientResult) -> Status | None:
    """By the model's own targets, or else by the outcome. None for a patient who has a next step."""
    if patient.next_step:
        return None
    if labels := {target.label for target in learnt_targets(patient).values()}:
        return next(OF_LABEL[label] for label in OF_LABEL if label in labels)
    if not patient.outcome:
        return None
    if patient.outcome is Outcome.NORMAL and not patient.recordings_to_repeat:
        return Status.NORMAL
    # A poor recording is Abnormal only because it clears nobody.
    heard = any(
        recording.outcome is Outcome.ABNORMAL and not recording.reason for recording in patient.recordings
    )
    return Status.ABNORMAL if heard else Status.NOT_CLEAR
