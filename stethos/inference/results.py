"""What screening gives back. None stands for what cannot be told."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from stethos.datasets.loose_files import usual_spelling
from stethos.inference import beats
from stethos.inference.rules import Verdict
from stethos.types import NOBODY, USUAL_SITES, Demographics, Murmur, Outcome


@dataclass(frozen=True)
class Result:
    verdict: Verdict = field(repr=False)  # as the Challenge wants it, with an answer to every task
    taught: tuple[str, ...] = field(repr=False)

    @property
    def murmur(self) -> Murmur | None:
        return self.verdict.murmur if "murmur" in self.taught else None

    @property
    def outcome(self) -> Outcome | None:
        """Abnormal means "refer", and is no finding."""
        return self.verdict.outcome if "outcome" in self.taught else None

    @property
    def probabilities(self) -> dict[str, float | None]:
        """By class. Each task's sum to 1."""
        return {
            str(name): probability
            if ("murmur" if name in tuple(Murmur) else "outcome") in self.taught
            else None
            for name, probability in self.verdict.probabilities.items()
        }


@dataclass(frozen=True)
class RecordingResult(Result):
    path: Path | None = None
    site: str | None = None
    duration_s: float | None = None  # of what the file really holds
    timing: str | None = None  # of a murmur, like the grade
    grade: str | None = None
    seen: bool = False  # the model was trained on this recording
    error: str | None = None  # why the file could not be read
    frames: beats.Frames | None = field(default=None, repr=False, compare=False)

    @property
    def quality(self) -> str:
        """`good` or `poor`."""
        return "poor" if self.reason else "good"

    @property
    def reason(self) -> str | None:
        """Why the quality is poor."""
        return self.verdict.reason

    @cached_property
    def segments(self) -> list[beats.Segment] | None:
        """Decoded when first asked for, since a verdict does not need them."""
        return beats.decode(self.frames) if self.frames else None

    @property
    def heart_rate(self) -> float | None:
        """Beats a minute."""
        return beats.heart_rate(self.segments or [])

    @property
    def murmur_spans(self) -> list[tuple[float, float]]:
        """The starts and ends, in seconds, of the stretches in which a murmur that was found sounds most."""
        return beats.murmur_spans(self.frames) if self.frames and self.murmur is Murmur.PRESENT else []

    def as_dict(self) -> dict[str, Any]:
        names = (
            *("site", "murmur", "outcome", "probabilities", "quality", "reason"),
            *("duration_s", "seen", "heart_rate", "timing", "grade", "segments"),
        )
        return {"file": self.path and self.path.name} | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class PatientResult(Result):
    model: str  # the model's id
    patient: str | None = None
    recordings: Sequence[RecordingResult] = ()
    person: Demographics = NOBODY
    error: str | None = None  # what could not be read

    @property
    def sites_not_heard(self) -> list[str]:
        """Those of the four usual sites from which there is no good recording."""
        heard = {usual_spelling(its.site) for its in self.recordings if its.quality == "good"}
        return [site for site in USUAL_SITES if site not in heard]

    def as_dict(self) -> dict[str, Any]:
        """What `stethos screen --json` prints."""
        names = ("patient", "murmur", "outcome", "model", "error", "probabilities", "sites_not_heard")
        recordings = [recording.as_dict() for recording in self.recordings]
        return {name: getattr(self, name) for name in names} | {"recordings": recordings}
