"""Results as the browser's code takes them: plain dicts, ready for JSON.

`patient_row(result)` is a row for `static/list.js`:

    patient       the id, as text
    step          "refer", "record again", "record more sites" or "none"; else a `Status`; else None
    step_title    that step in a few words, the same for all who share it
    murmur        "Present", "Unknown", "Absent", or None
    probability   of a murmur, in words: "12%"; with a `Status`, of what that is about: "AS 91%"
    flagged       the names of those of the model's own targets that it flagged
    sites         [name, murmur] for each recording. With no murmur label, a flagged target counts as Present

`patient_view(result)` is for `showPatient` in `static/viewer.js`. It has the row's keys, and:

    person        the demographics, in words
    headline      the next step, in words
    lines         the findings and the advice, a sentence or two each
    recordings    for each: `title`, `name`, `murmur`, `flagged` (by a target), `facts` ([title, value]
                  pairs), `notes` and `sound`

`sound` is None, or has `rate_hz`, `start_s`, the `samples` (see `packing.py`), `segments` ([start_s, end_s,
state]) and `murmur_spans` ([start_s, end_s]). Times count from the start of the file. Of a long recording it
holds one stretch, and `excerpt` says which.

The app stores these dicts, so the browser's code has to keep reading what earlier versions wrote.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stethos.errors import printable
from stethos.inference.beats import Segment
from stethos.inference.results import PatientResult, RecordingResult
from stethos.report import words
from stethos.report.packing import pack
from stethos.report.status import Status, learnt_targets, status
from stethos.types import Array, Demographics, Murmur, Outcome

LONGEST_EXCERPT_S = 120.0
SHORTEST_SOUND_S = 0.2
NO_STEP = "No result"

type View = dict[str, Any]


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a recording, with the model's marks on it."""

    samples: Array
    rate_hz: int
    start_s: float
    segments: list[Segment]
    murmur_spans: list[tuple[float, float]]
    whole: bool = True

    @property
    def length_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def shortened(self, length_s: float) -> Excerpt:
        """The stretch of this length with most murmur, or else with most beats."""
        if self.length_s <= length_s:
            return self
        starts_s = np.array([mark[0] for mark in self.murmur_spans or self.segments] or [self.start_s])
        ahead = np.searchsorted(starts_s, starts_s + length_s - 1) - np.arange(len(starts_s))
        skipped_s = np.clip(starts_s[ahead.argmax()] - 0.5 - self.start_s, 0, self.length_s - length_s)
        first = int(skipped_s * self.rate_hz)
        start_s = self.start_s + first / self.rate_hz
        end_s = start_s + length_s
        return replace(
            self,
            samples=self.samples[first : first + int(length_s * self.rate_hz)].copy(),  # frees the rest
            start_s=start_s,
            segments=[mark for mark in self.segments if start_s <= mark[0] and mark[1] <= end_s],
            murmur_spans=[mark for mark in self.murmur_spans if start_s < mark[1] and mark[0] < end_s],
            whole=False,
        )

    @cached_property
    def view(self) -> View:
        note = (
            f"Seconds {self.start_s:.0f} to {self.start_s + self.length_s:.0f} are shown. "
            "The model judged the whole recording."
        )
        return {
            "rate_hz": self.rate_hz,
            "start_s": self.start_s,
            "samples": pack(self.samples),
            "segments": [[start_s, end_s, state] for start_s, end_s, state in self.segments],
            "murmur_spans": [[start_s, end_s] for start_s, end_s in self.murmur_spans],
            "excerpt": None if self.whole else note,
        }

    @cached_property
    def size_bytes(self) -> int:
        return len(as_json(self.view))


def as_json(value: object) -> str:
    """With no "<", so that no text can close a script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def patient_view(result: PatientResult) -> View:
    """All that the viewer shows of one patient."""
    return patient_summary(result) | {"recordings": with_sounds(recording_words(result), excerpts(result))}


def patient_row(result: PatientResult) -> View:
    """What the list shows of one patient."""
    found = status(result)
    title = (
        words.HEADLINES[result.next_step] if result.next_step else found.capitalize() if found else NO_STEP
    )
    return {
        "patient": printable(result.patient or ""),
        "step": result.next_step or found,
        "step_title": title,
        "murmur": result.murmur,
        "probability": _probability(result, found),
        "flagged": [printable(name) for name, target in result.targets.items() if target["label"]],
        "sites": [
            [printable(recording.site or number), recording.murmur or _as_murmur(recording)]
            for number, recording in enumerate(result.recordings, 1)
        ],
    }


def _probability(result: PatientResult, found: Status | None) -> str:
    """Poor sound gets none. A low one would reassure, although the sound may have hidden something."""
    if result.murmur is Murmur.UNKNOWN or found is Status.NOT_CLEAR:
        return words.UNTOLD
    if found in (Status.ABNORMAL, Status.NORMAL):
        return f"Abnormal {words.percent(result.probabilities[Outcome.ABNORMAL])}"
    if found:
        told = {name: target for name, target in learnt_targets(result).items() if target.label is not None}
        return ", ".join(f"{printable(name)} {words.percent(told[name].probability)}" for name in told)
    return words.murmur_probability(result)


def _as_murmur(recording: RecordingResult) -> Murmur | None:
    """For the marks in the list, where the model gives no murmur label."""
    if recording.verdict.flagged_targets:
        return Murmur.PRESENT
    return Murmur.UNKNOWN if recording.reason else None


def patient_summary(result: PatientResult) -> View:
    """The view without its recordings."""
    summary = words.summary(result)
    told = {"person": _person(result.person), "headline": summary["headline"], "lines": summary["lines"]}
    return patient_row(result) | told


def excerpts(result: PatientResult, longest_s: float = LONGEST_EXCERPT_S) -> list[Excerpt | None]:
    """One for each recording, or None where there is nothing to hear."""
    return [_excerpt(recording, longest_s) for recording in result.recordings]


def recording_words(result: PatientResult) -> list[View]:
    return [_recording_words(recording) for recording in result.recordings]


def with_sounds(recordings: list[View], sounds: list[Excerpt | None]) -> list[View]:
    pairs = zip(recordings, sounds, strict=True)
    return [recording | {"sound": sound and sound.view} for recording, sound in pairs]


def has_sound(recording: RecordingResult) -> bool:
    waveform = recording.waveform
    return waveform is not None and len(waveform.samples) >= SHORTEST_SOUND_S * waveform.rate_hz


def _excerpt(recording: RecordingResult, longest_s: float) -> Excerpt | None:
    waveform = recording.waveform
    if waveform is None or not has_sound(recording):
        return None
    marks = (recording.segments or [], recording.murmur_spans)
    return Excerpt(waveform.samples, waveform.rate_hz, waveform.start_s, *marks).shortened(longest_s)


def _recording_words(recording: RecordingResult) -> View:
    cells = dict(zip(words.COLUMNS, words.cells(recording), strict=True))
    name = cells.pop("Recording")
    del cells["Site"], cells["Murmur"]
    if recording.seen:
        cells["Seen in training"] = "yes"
    title = printable(_sentence_case(words.site_name(recording.site))) if recording.site else name
    facts = [*cells.items(), *_target_facts(recording)]
    return {
        "title": title,
        "name": name,
        "murmur": recording.murmur,
        "flagged": bool(recording.verdict.flagged_targets),
        "facts": [[term, value] for term, value in facts if value != words.UNTOLD],
        "notes": [printable(f"{_sentence_case(recording.reason)}.")] if recording.reason else [],
    }


def _target_facts(recording: RecordingResult) -> list[tuple[str, str]]:
    return [
        (printable(name), words.percent(target["probability"]) + (", flagged" if target["label"] else ""))
        for name, target in recording.targets.items()
    ]


def _sentence_case(text: str) -> str:
    return text[0].upper() + text[1:]


def _person(person: Demographics) -> str:
    facts = (
        person.age,
        person.sex,
        person.height_cm and f"{person.height_cm:g} cm",
        person.weight_kg and f"{person.weight_kg:g} kg",
        person.pregnant and "pregnant",
    )
    return " · ".join(str(fact) for fact in facts if fact)
