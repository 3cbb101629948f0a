"""Results in plain words, for the terminal, the report and the app alike."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict

from stethos.errors import printable
from stethos.report.status import OF_LABEL, Status, learnt_targets, status
from stethos.types import AGE_GROUPS, USUAL_SITES, Murmur, NextStep, Outcome

if TYPE_CHECKING:
    from stethos.inference.model import HeartModel
    from stethos.inference.results import PatientResult, RecordingResult, Result

UNTOLD = "-"
COLUMNS = ("Recording", "Site", "Murmur", "Probability", "Quality", "Heart rate", "Timing", "Grade", "Length")
HEADLINES = {
    NextStep.REFER: "Refer to a doctor",
    NextStep.RECORD_AGAIN: "Record again",
    NextStep.RECORD_MORE_SITES: "Record more sites",
    NextStep.NONE: "No murmur found",
}
NO_SITE = "A recording with no site does not count as any of the four. Give each recording its site."
CIRCOR_CAMPAIGNS = {"CC2014", "CC2015"}


class Summary(TypedDict):
    """A patient's result in words. It is plain data, ready for JSON."""

    next_step: str | None  # as in the JSON, to sort or colour by
    headline: str  # the next step in a few words, with no full stop
    murmur: str  # the label, or UNTOLD
    probability: str  # of a murmur, such as "24%", or UNTOLD
    lines: list[str]  # whole sentences that explain the headline, the most important first
    cells: list[list[str]]  # for each recording, what stands under the COLUMNS


def summary(patient: PatientResult) -> Summary:
    lines = [*_finding(patient), *_poor_recordings(patient), *_what_follows(patient), *_others(patient)]
    return Summary(
        next_step=str(patient.next_step) if patient.next_step else None,
        headline=_headline(patient),
        murmur=str(patient.murmur or UNTOLD),
        probability=murmur_probability(patient),
        lines=[printable(line) for line in lines],
        cells=[cells(recording) for recording in patient.recordings],
    )


def percent(share: float | None) -> str:
    """Never 0% or 100%, which no recording can justify."""
    if share is None:
        return UNTOLD
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def murmur_probability(result: Result) -> str:
    """UNTOLD where nothing could be judged, since the probabilities are then only a convention."""
    return percent(result.probabilities[Murmur.PRESENT] if result.verdict.judged else None)


def cells(recording: RecordingResult) -> list[str]:
    """What stands under the COLUMNS."""
    rate, seconds = recording.heart_rate, recording.duration_s
    values = (
        recording.name,
        recording.site,
        recording.murmur,
        murmur_probability(recording),
        "unreadable" if recording.error else recording.quality,
        rate and f"{rate:.0f}/min",
        recording.timing,
        recording.grade,
        None if seconds is None else f"{seconds:.1f} s",
    )
    return [printable(value or UNTOLD) for value in values]


def site_name(site: str) -> str:
    return f"{USUAL_SITES[site]} area ({site})" if site in USUAL_SITES else f"site {site}"


def _headline(patient: PatientResult) -> str:
    if found := status(patient):
        names = [name for name, target in learnt_targets(patient).items() if OF_LABEL[target.label] is found]
        return printable(f"{_listed(names)} {found}") if names else found.capitalize()
    if patient.next_step is None:
        return "Could not be screened" if patient.error else "This model does not judge murmurs"
    return "Check the files" if _only_files_at_fault(patient) else HEADLINES[patient.next_step]


def _only_files_at_fault(patient: PatientResult) -> bool:
    """Recording again does not help where a file is missing, or is no audio."""
    poor = patient.recordings_to_repeat
    return patient.murmur is Murmur.UNKNOWN and bool(poor) and all(recording.error for recording in poor)


def _finding(patient: PatientResult) -> Iterator[str]:
    if patient.murmur is Murmur.PRESENT:
        flagged = [recording for recording in patient.recordings if recording.murmur is Murmur.PRESENT]
        yield f"A murmur was flagged in: {_listed(map(_place, flagged))}."
        yield _probability_and_threshold(patient)
    elif patient.murmur is Murmur.UNKNOWN:
        yield "It is not clear whether there is a murmur."
    elif patient.murmur is Murmur.ABSENT:
        yield "No murmur was found. This does not rule out heart disease."
        yield _probability_and_threshold(patient)


def _place(recording: RecordingResult) -> str:
    return site_name(recording.site) if recording.site else recording.name


def _probability_and_threshold(patient: PatientResult) -> str:
    threshold = patient.murmur_threshold
    shown, limit = murmur_probability(patient), percent(threshold)
    if threshold is None:
        return f"Probability of a murmur: {shown}."
    if shown == limit and patient.murmur is Murmur.ABSENT and shown[0].isdigit():
        shown = f"just under {shown}"
    return f"Probability of a murmur: {shown}. A murmur is flagged at {limit} or more."


def _poor_recordings(patient: PatientResult) -> Iterator[str]:
    if patient.error and not patient.recordings:
        yield f"Cause: {patient.error}."
    for recording in patient.recordings:
        if not recording.reason:
            continue
        subject = recording.name
        if recording.site:
            subject += f", from the {site_name(recording.site)},"
        cause, _, remedy = recording.reason.partition("; ")
        if recording.error:
            yield f"{subject} could not be read: {recording.reason}."
        elif recording.replaced:
            yield f"{subject} is poor: {cause}. A good recording of the same site is used in its place."
        else:
            remedy = remedy or "record it again"
            yield f"{subject} is poor: {cause}. {remedy[0].upper()}{remedy[1:]}."


def _what_follows(patient: PatientResult) -> Iterator[str]:
    if patient.next_step is NextStep.RECORD_AGAIN and not _only_files_at_fault(patient):
        if not patient.recordings_to_repeat:
            yield "The recordings are too unclear as a whole. Record each site again, in a quiet room."
        yield "If the new recording is poor too, refer the patient to a doctor."
    if patient.next_step is NextStep.RECORD_MORE_SITES:
        missing = _listed(map(site_name, patient.sites_not_heard))
        yield f"Not recorded: {missing}. Some murmurs can be heard at only one site."
        if any(recording.site is None for recording in patient.recordings):
            yield NO_SITE


def _others(patient: PatientResult) -> Iterator[str]:
    """What else the model was trained to tell. None of it is advice."""
    found = status(patient)
    if (
        found is not Status.NOT_CLEAR
        and patient.murmur is None
        and patient.outcome
        and patient.verdict.judged
    ):
        abnormal = percent(patient.probabilities[Outcome.ABNORMAL])
        yield f"Predicted outcome: {patient.outcome}. Probability of Abnormal: {abnormal}."
    for name, target in patient.targets.items():
        if target["probability"] is not None:
            yield f"{name}: {OF_LABEL[target['label']]}. Probability: {percent(target['probability'])}."
    if found is Status.NOT_CLEAR and not patient.recordings_to_repeat:
        yield "The recordings are too unclear for an answer. Record each site again, in a quiet room."
    if found:
        yield "This model does not judge murmurs, so it gives no next step."


def _listed(items: Iterable[str]) -> str:
    *others, last = dict.fromkeys(items)
    return f"{', '.join(others)} and {last}" if others else last


def notes(model: HeartModel, adults: bool = False) -> list[str]:
    """What a reader has to know once: how often the model is wrong, and on whom that was measured."""
    lines = list(_error_rates(model))
    if adults and _learnt_from_children(model.history):
        lines.append("The model learnt mostly from children, so it is less reliable for an adult.")
    return [*lines, "This is not a diagnosis, and Stethos is not a medical device."]


def _error_rates(model: HeartModel) -> Iterator[str]:
    rates = model.history["error_rates"] or {}
    task = "murmur" if "murmur" in model.tasks else "outcome"
    found, cleared = rates.get(f"{task}_sensitivity"), rates.get(f"{task}_specificity")
    if found is None or cleared is None:
        yield "The error rates of this model have not been measured."
        return
    verb, condition = (
        ("flagged", "a murmur") if task == "murmur" else ("said Abnormal for", "an abnormal outcome")
    )
    yield (
        f"In a test, the model {verb} {percent(found)} of the patients with {condition}, "
        f"and also {percent(1 - cleared)} of those without."
    )
    yield (
        f"That was measured on {rates['patients']} patients {_test_patients(model.history)}. "
        "With other patients or equipment, the model may be wrong more often."
    )


def _test_patients(history: dict[str, Any]) -> str:
    calibrated_on = history.get("calibrated_on")
    if (calibrated_on or history["trained_on"])["group"].keys() <= CIRCOR_CAMPAIGNS:
        return "in Brazil, nearly all children, with one type of stethoscope"
    return (
        "on whom its thresholds were set"
        if calibrated_on
        else "of its own training data, by cross-validation"
    )


def _learnt_from_children(history: dict[str, Any]) -> bool:
    """Judged by the ages in all the trainings that led to the model."""
    young = everyone = 0
    while history:
        young += sum(history["trained_on"]["age"].get(group, 0) for group in AGE_GROUPS[:-2])
        everyone += history["trained_on"]["patients"]
        history = history["started_from"]
    return young > everyone / 2
