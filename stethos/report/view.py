"""Results as the browser's code takes them: plain dicts, ready for JSON.

`patient_row(result)` is a row for `static/list.js`:

    patient       the id, as text
    step          "refer", "record again", "record more sites", "none", or None
    step_title    that step in a few words, the same for all who share it
    murmur        "Present", "Unknown", "Absent", or None
    probability   of a murmur, in words: "12%"
    sites         [name, murmur] for each recording

`patient_view(result)` is for `showPatient` in `static/viewer.js`. It has the row's keys, and:

    person        the demographics, in words
    headline      the next step, in words
    lines         the findings and the advice, a sentence or two each
    recordings    for each: `title`, `name`, `murmur`, `facts` ([title, value] pairs), `notes` and `sound`

`sound` is None, or has `rate_hz`, `start_s`, the `samples` (see `packing.py`), `segments` ([start_s, end_s,
state]) and `murmur_spans` ([start_s, end_s]). Times count from the start of the file. Of a long recording it
holds one stretch, and `excerpt` says which.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stethos import audio
from stethos.errors import printable
from stethos.inference.beats import Segment
from stethos.inference.results import PatientResult, RecordingResult
from stethos.report import words
from stethos.report.packing import pack
from stethos.types import USUAL_SITES, Array, Demographics

LONGEST_EXCERPT_S = 120.0
SHORTEST_SOUND_S = 0.2

View = dict[str, Any]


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

    def shortened(self, length_s: float) -> "Excerpt":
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


def patient_view(result: PatientResult) -> View:
    """All that the viewer shows of one patient."""
    return with_sound(patient_words(result), excerpts(result))


def patient_row(result: PatientResult) -> View:
    """What the list shows of one patient."""
    step = {"Present": "refer", "Unknown": "record again", "Absent": "none"}.get(result.murmur or "")
    return {
        "patient": printable(result.patient or ""),
        "step": step,
        "step_title": {"none": "No murmur found", None: "No result"}.get(step, str(step).capitalize()),
        "murmur": result.murmur,
        "probability": words.murmur_probability(result),
        "sites": [
            [printable(recording.site or number), recording.murmur]
            for number, recording in enumerate(result.recordings, 1)
        ],
    }


def patient_words(result: PatientResult) -> View:
    """The view without its sound."""
    row = patient_row(result)
    return row | {
        "person": _person(result.person),
        "headline": row["step_title"],
        "lines": [words.finding(result), *words.advice(result)],
        "recordings": [_recording_words(recording) for recording in result.recordings],
    }


def excerpts(result: PatientResult, longest_s: float = LONGEST_EXCERPT_S) -> list[Excerpt | None]:
    """One for each recording, or None where there is nothing to hear."""
    return [_excerpt(recording, longest_s) for recording in result.recordings]


def with_sound(view: View, sounds: list[Excerpt | None]) -> View:
    pairs = zip(view["recordings"], sounds, strict=True)
    return view | {"recordings": [recording | {"sound": sound and sound.view} for recording, sound in pairs]}


def _excerpt(recording: RecordingResult, longest_s: float) -> Excerpt | None:
    if recording.path is None or recording.error or (recording.duration_s or 0) < SHORTEST_SOUND_S:
        return None
    read = audio.read(recording.path, 2000)
    sound = audio.resample(audio.mono(read.samples), read.rate_hz, 2000)
    samples = np.rint(32767 * sound / max(np.abs(sound).max(), 1e-9)).astype(np.int16)
    return Excerpt(samples, 2000, 0.0, recording.segments or [], recording.murmur_spans).shortened(longest_s)


def _recording_words(recording: RecordingResult) -> View:
    cells = dict(zip(words.COLUMNS, words.cells(recording), strict=True))
    name, site = cells.pop("Recording"), cells.pop("Site")
    del cells["Murmur"]
    return {
        "title": f"{USUAL_SITES[site].title()} area ({site})" if site in USUAL_SITES else name,
        "name": name,
        "murmur": recording.murmur,
        "facts": [[title, value] for title, value in cells.items() if value != words.UNTOLD],
        "notes": [printable(recording.reason)] if recording.reason else [],
    }


def _person(person: Demographics) -> str:
    facts = (
        person.age,
        person.sex,
        person.height_cm and f"{person.height_cm:g} cm",
        person.weight_kg and f"{person.weight_kg:g} kg",
        person.pregnant and "pregnant",
    )
    return " · ".join(str(fact) for fact in facts if fact)
