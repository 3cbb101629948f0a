"""What screening gives back. None stands for what cannot be told."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stethos.datasets.sites import usual_spelling
from stethos.inference.beats import Frames, Segment, beat_times, decode, heart_rate, murmur_spans
from stethos.inference.decisions import UNCLEAR, Decider
from stethos.inference.linear import logit_of
from stethos.inference.rules import ALONE, FAINT, Verdict, patient_verdict, unjudged, with_doubt
from stethos.inference.session import Prediction
from stethos.logistic import sigmoid
from stethos.preprocessing import Channel, Waveform
from stethos.types import CLASSES, NOBODY, USUAL_SITES, Demographics, Murmur, NextStep, Outcome, Recording


@dataclass(frozen=True)
class Result:
    verdict: Verdict = field(repr=False)
    decider: Decider | None = field(repr=False)  # None for a patient who could not be read

    @property
    def tasks(self) -> tuple[str, ...]:
        return self.decider.tasks if self.decider else ()

    @property
    def murmur(self) -> Murmur | None:
        return self.verdict.murmur if "murmur" in self.tasks else None

    @property
    def outcome(self) -> Outcome | None:
        """The Challenge's second answer. It is no finding and no advice."""
        return self.verdict.outcome if "outcome" in self.tasks else None

    @property
    def probabilities(self) -> dict[str, float | None]:
        """By class. Each task's sum to 1."""
        return {
            str(name): probability
            if ("murmur" if name in tuple(Murmur) else "outcome") in self.tasks
            else None
            for name, probability in self.verdict.probabilities.by_class().items()
        }

    @property
    def murmur_threshold(self) -> float | None:
        """The probability from which a murmur is flagged."""
        return (
            self.decider.thresholds.present
            if self.murmur and self.decider and self.decider.thresholds
            else None
        )

    @property
    def targets(self) -> dict[str, dict[str, Any]]:
        """The answers to the user's own questions: a probability and a label for each."""
        return {name: target._asdict() for name, target in self.verdict.targets.items()}


@dataclass(frozen=True)
class RecordingResult(Result):
    name: str = ""  # for display
    path: Path | None = None
    site: str | None = None
    channel: int | None = None  # the one that is reported, from 1
    duration_s: float | None = None  # of what the file really holds
    seen: bool = False  # the model was trained on this recording
    replaced: bool = False  # it is poor, and a good recording of its site stands in for it
    error: str | None = None  # why the file could not be read
    waveform: Waveform | None = field(default=None, repr=False, compare=False)
    prediction: Prediction | None = field(default=None, repr=False, compare=False)

    @property
    def quality(self) -> str:
        """`good` or `poor`."""
        return "poor" if self.reason else "good"

    @property
    def reason(self) -> str | None:
        """Why the quality is poor, and after a semicolon what to do about it."""
        return self.verdict.reason

    @property
    def embedding(self) -> NDArray[np.float32] | None:
        return self.prediction.embedding if self.prediction else None

    @property
    def frames(self) -> Frames | None:
        return (
            self.prediction.frames
            if self.prediction and self.verdict.judged and "beats" in self.tasks
            else None
        )

    @cached_property
    def segments(self) -> list[Segment] | None:
        """Decoded when first asked for, since a verdict does not need them."""
        return decode(self.frames) if self.frames else None

    @property
    def beats(self) -> NDArray[np.float64]:
        """A row for each whole beat: the starts of S1, systole, S2 and diastole, and its end, in seconds."""
        return beat_times(self.segments or [])

    @property
    def heart_rate(self) -> float | None:
        """Beats a minute."""
        return heart_rate(self.segments or [])

    @property
    def rhythm(self) -> None:
        """Never given: from these beats, an irregular heart cannot be told for sure from a regular one."""

    @property
    def murmur_spans(self) -> list[tuple[float, float]]:
        """The starts and ends, in seconds, of the stretches in which a murmur that was found sounds most."""
        return murmur_spans(self.frames) if self.frames and self.murmur is Murmur.PRESENT else []

    @property
    def timing(self) -> str | None:
        return self._description()[0]

    @property
    def grade(self) -> str | None:
        return self._description()[1]

    def _description(self) -> tuple[str | None, str | None]:
        """With no sure beats, systole cannot be told from diastole."""
        if self.murmur is Murmur.PRESENT and self.decider and self.prediction and self.segments:
            return self.decider.describe(self.prediction)
        return None, None

    def as_dict(self, segments: bool = True) -> dict[str, Any]:
        names = (
            *(
                "site",
                "channel",
                "murmur",
                "outcome",
                "probabilities",
                "targets",
                "quality",
                "reason",
                "replaced",
            ),
            *("duration_s", "seen", "heart_rate", "rhythm", "timing", "grade"),
            *(("murmur_spans", "segments") if segments else ()),
        )
        return {"file": self.path and self.path.name} | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class PatientResult(Result):
    challenge_verdict: Verdict = field(repr=False)  # in which no recording replaces another
    model: str = ""  # the model's id
    patient: str | None = None
    recordings: Sequence[RecordingResult] = ()
    person: Demographics = NOBODY
    error: str | None = None  # what could not be read

    @property
    def next_step(self) -> NextStep | None:
        if self.murmur is Murmur.ABSENT:
            return NextStep.RECORD_MORE_SITES if self.sites_not_heard else NextStep.NONE
        if self.murmur is Murmur.UNKNOWN:
            return NextStep.RECORD_AGAIN
        return NextStep.REFER if self.murmur else None

    @property
    def sites_not_heard(self) -> list[str]:
        """Those of the four usual sites from which there is no good recording."""
        good_sites = _good_sites(self.recordings)
        return [site for site in USUAL_SITES if site not in good_sites]

    @property
    def recordings_to_repeat(self) -> list[RecordingResult]:
        return [recording for recording in self.recordings if recording.reason and not recording.replaced]

    def as_output(self) -> tuple[list[str], list[int], list[float]]:
        """The classes, labels and probabilities that the Challenge asks for."""
        verdict = self.challenge_verdict
        labels = [int(name in (verdict.murmur, verdict.outcome)) for name in CLASSES]
        return [str(name) for name in CLASSES], labels, [*verdict.probabilities.by_class().values()]

    def as_dict(self, segments: bool = True) -> dict[str, Any]:
        """What `stethos screen --json` prints."""
        names = (
            *("patient", "next_step", "murmur", "outcome", "model", "error"),
            *("probabilities", "murmur_threshold", "targets", "sites_not_heard"),
        )
        recordings = [recording.as_dict(segments) for recording in self.recordings]
        return {name: getattr(self, name) for name in names} | {"recordings": recordings}


def judge_channel(
    channel: Channel,
    prediction: Prediction | None,
    decider: Decider,
    person: Demographics,
    seen: bool = False,
) -> RecordingResult:
    return RecordingResult(
        decider.decide(prediction, person) if prediction else unjudged(str(channel.fault), decider.targets),
        decider,
        channel=channel.number,
        duration_s=channel.duration_s,
        seen=seen,
        waveform=channel.waveform,
        prediction=prediction,
    )


def placed(result: RecordingResult, recording: Recording) -> RecordingResult:
    return replace(result, name=recording.path.name, path=recording.path, site=recording.site)


def combine(
    recordings: Sequence[RecordingResult],
    decider: Decider,
    model: str,
    patient: str | None,
    person: Demographics,
) -> PatientResult:
    """The patient's result. A good recording replaces a poor one of its site."""
    recordings, doubt = _judged_together(recordings, decider)
    good_sites = _good_sites(recordings)
    recordings = [
        replace(recording, replaced=True)
        if _replaceable(recording) and usual_spelling(recording.site) in good_sites
        else recording
        for recording in recordings
    ]
    verdict = patient_verdict(
        [recording.verdict for recording in recordings if not recording.replaced], doubt
    )
    challenge_verdict = patient_verdict([recording.verdict for recording in recordings], doubt)
    error = "; ".join(recording.error for recording in recordings if recording.error) or None
    return PatientResult(verdict, decider, challenge_verdict, model, patient, recordings, person, error)


def _judged_together(
    recordings: Sequence[RecordingResult], decider: Decider
) -> tuple[list[RecordingResult], float]:
    """With the probability that the patient is Unknown, from the best recording of each site.

    Recordings that each pass may be too faint together. Then the fainter ones become Unknown.
    """
    judged = {
        number: recording.prediction.probabilities
        for number, recording in enumerate(recordings)
        if recording.prediction and recording.verdict.judged
    }
    if not decider.thresholds or "murmur" not in decider.tasks:
        return list(recordings), 0.0
    threshold, faintness, best = decider.thresholds.doubtful, {}, dict[object, float]()
    for number, probabilities in judged.items():
        site = usual_spelling(recordings[number].site) or number
        faintness[number] = logit_of(probabilities[FAINT])
        best[site] = min(faintness[number], best.get(site, math.inf))

    if len(best) < 2:
        doubt, doubts = 0.0, {number: probabilities[ALONE] for number, probabilities in judged.items()}
    else:
        mean = min(sum(best.values()) / len(best), max(best.values()))  # rounding must not raise it
        doubt = float(sigmoid(mean))
        decides = doubt >= threshold and all(
            recording.murmur is not Murmur.PRESENT for recording in recordings
        )
        doubts = {number: doubt for number in judged if decides and faintness[number] >= mean}
    return [
        replace(recording, verdict=with_doubt(recording.verdict, doubts[number], threshold, UNCLEAR))
        if number in doubts
        else recording
        for number, recording in enumerate(recordings)
    ], doubt


def _replaceable(recording: RecordingResult) -> bool:
    """A Present one is never poor. An unread file may hold a murmur, and a flagged target stays."""
    return bool(recording.reason and not recording.error and not recording.verdict.flagged_targets)


def _good_sites(recordings: Sequence[RecordingResult]) -> set[str | None]:
    return {usual_spelling(recording.site) for recording in recordings if not recording.reason} - {None}
