"""Results in plain words, for the terminal and the report alike."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stethos.errors import printable
from stethos.types import AGE_GROUPS, USUAL_SITES, Murmur, Outcome

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel
    from stethos.inference.results import PatientResult, RecordingResult, Result

UNTOLD = "-"
COLUMNS = ("Recording", "Site", "Murmur", "Probability", "Quality", "Heart rate", "Timing", "Grade", "Length")


def percent(share: float | None) -> str:
    """Never 0% or 100%, which no recording can justify."""
    if share is None:
        return UNTOLD
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def murmur_probability(result: "Result") -> str:
    return percent(result.probabilities[Murmur.PRESENT] if result.verdict.judged else None)


def cells(recording: "RecordingResult") -> list[str]:
    """What stands under the COLUMNS."""
    rate, seconds = recording.heart_rate, recording.duration_s
    values = (
        *(recording.path and recording.path.name, recording.site, recording.murmur),
        *(murmur_probability(recording), recording.quality, rate and f"{rate:.0f}/min"),
        *(recording.timing, recording.grade, None if seconds is None else f"{seconds:.1f} s"),
    )
    return [printable(value or UNTOLD) for value in values]


def finding(patient: "PatientResult") -> str:
    """What the murmur label means for this patient."""
    if patient.murmur is None:
        return (
            "This patient could not be screened." if patient.error else "This model does not judge murmurs."
        )
    if patient.murmur is Murmur.UNKNOWN:
        return "A murmur can be neither confirmed nor ruled out."
    probability = f"The probability of one is {murmur_probability(patient)}."
    if patient.murmur is Murmur.PRESENT:
        places = [its.site or cells(its)[0] for its in patient.recordings if its.murmur is Murmur.PRESENT]
        return f"A murmur was flagged at {printable(', '.join(dict.fromkeys(places)))}. {probability}"
    return f"No murmur was flagged. {probability}"


def advice(patient: "PatientResult") -> list[str]:
    """What to do again, and what an Absent does not cover."""
    poor = (recording for recording in patient.recordings if recording.reason)
    lines = [f"{cells(its)[0]} is poor: {printable(its.reason)}. Record it again." for its in poor]
    if patient.error and not patient.recordings:
        lines.append(printable(patient.error))
    if patient.murmur is Murmur.ABSENT and (missing := patient.sites_not_heard):
        named = ", ".join(f"{site} ({USUAL_SITES[site]})" for site in missing)
        unplaced = any(recording.site is None for recording in patient.recordings)
        doubt = ", as far as the files' names tell" if unplaced else ""
        lines.append(f"Not heard{doubt}: {named}. A murmur may sound at only one site.")
    return lines


def referral(result: "Result") -> str:
    return {Outcome.ABNORMAL: "refer", Outcome.NORMAL: "do not refer", None: UNTOLD}[result.outcome]


def notes(model: "HeartModel", adults: bool) -> list[str]:
    """What a reader has to know once: how often each answer is wrong, and what it is not."""
    rates, lines = model.history["error_rates"] or {}, []
    tested = f"In {rates.get('patients')} patients held out in training"
    found, clear = rates.get("murmur_sensitivity"), rates.get("murmur_specificity")
    if found is not None and clear is not None:
        lines.append(
            f"{tested}, the model flagged {percent(found)} of those with a murmur "
            f"and {percent(1 - clear)} of those without."
        )
    if "outcome" in model.decider.taught:
        lines.append(
            '"Refer" (the outcome Abnormal) is a rule for whom to send to a specialist, not a finding.'
        )
        found, clear = rates.get("outcome_sensitivity"), rates.get("outcome_specificity")
        if found is not None and clear is not None:
            lines[-1] += (
                f" {tested}, it referred {percent(found)} of those with an abnormal heart, "
                f"and also {percent(1 - clear)} of those with a healthy one."
            )
        else:
            lines[-1] += " Its error rates have not been measured for this model."
    if adults and _learnt_from_children(model.history):
        lines.append("The model learnt mostly from children, so it is less reliable for an adult.")
    return [*lines, "This is no diagnosis, and Stethos is no medical device."]


def _learnt_from_children(history: dict[str, Any]) -> bool:
    """Judged by the ages in all the trainings that led to the model."""
    young = everyone = 0
    while history:
        young += sum(history["trained_on"]["age"].get(group, 0) for group in AGE_GROUPS[:-2])
        everyone += history["trained_on"]["patients"]
        history = history["started_from"]
    return young > everyone / 2


def terminal_table(patient: "PatientResult") -> str:
    rows = [list(COLUMNS), *map(cells, patient.recordings)] if patient.recordings else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"Murmur: {patient.murmur or UNTOLD}. {finding(patient)}", *advice(patient)]
    if patient.outcome:
        lines.append(f"Referral rule: {referral(patient)}.")
    return "\n  ".join([f"Patient {printable(patient.patient)}", *lines]) + "\n"


def paragraphs(lines: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(line, 100) for line in lines)
