"""The words that every part shares: classes, demographics, labels, recordings and patients."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

AGE_GROUPS = ("Neonate", "Infant", "Child", "Adolescent", "Young adult", "Adult")
GRADES = ("I/VI", "II/VI", "III/VI", "IV/VI", "V/VI", "VI/VI")
TIMINGS = ("Holosystolic", "Early-systolic", "Mid-systolic", "Late-systolic")
DEMOGRAPHIC_FEATURES = ("infant", "past_childhood", "male", "pregnant", "height", "weight", "build")
TASKS = ("murmur", "outcome", "beats")
STATES = 4  # in a beat: S1, systole, S2 and diastole
HEART_RATES = (40, 220)  # beats a minute
RATES_HZ = range(1_000, 384_001)
USUAL_SITES = {"AV": "aortic", "PV": "pulmonary", "TV": "tricuspid", "MV": "mitral"}


class Murmur(StrEnum):
    PRESENT = "Present"
    UNKNOWN = "Unknown"
    ABSENT = "Absent"


class Outcome(StrEnum):
    ABNORMAL = "Abnormal"
    NORMAL = "Normal"


class State(IntEnum):
    """The parts of a beat, numbered as in the segmentation files."""

    NOT_ANNOTATED = 0
    S1 = 1
    SYSTOLE = 2
    S2 = 3
    DIASTOLE = 4


CLASSES: tuple[Murmur | Outcome, ...] = (*Murmur, *Outcome)  # the order of all labels and probabilities


class Damage(StrEnum):
    """What can hide a murmur, or fake one."""

    NO_HEART = "no_heart"
    ROOM = "room"
    BREATH = "breath"
    HANDLING = "handling"
    HISS = "hiss"
    HUM = "hum"
    SUPPRESSION = "suppression"
    GAIN = "gain"
    CLIPPING = "clipping"
    ROUNDING = "rounding"


class NextStep(StrEnum):
    REFER = "refer"
    RECORD_AGAIN = "record again"
    RECORD_MORE_SITES = "record more sites"
    NONE = "none"


def patient_murmur(recordings: Sequence[Murmur]) -> Murmur:
    """Any Present, else any Unknown, else Absent."""
    return min(recordings, key=list(Murmur).index)


@dataclass(frozen=True)
class Demographics:
    """What is known of a patient besides the sound. None stands for a missing value."""

    age: str | None = None  # one of AGE_GROUPS
    sex: str | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    pregnant: bool | None = None

    @property
    def adult(self) -> bool:
        return self.age in AGE_GROUPS[-2:] or bool(self.pregnant)


NOBODY = Demographics()


@dataclass(frozen=True)
class Labels:
    murmur: Murmur | None = None
    outcome: Outcome | None = None
    timing: str | None = None  # of a systolic murmur, like the grade
    grade: str | None = None
    targets: Mapping[str, bool] = field(default_factory=dict, hash=False)  # a user's own yes-or-no columns


@dataclass(frozen=True)
class Recording:
    """A recording before it is read."""

    path: Path
    site: str | None = None
    murmur: Murmur | None = None  # at this site
    rate_hz: int | None = None  # that the file has to have
    segmentation: Path | None = None
    row: str | None = None  # of the table that lists it
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)  # that row, by lower-case name

    @property
    def exists(self) -> bool:
        return os.path.exists(self.path)


@dataclass(frozen=True)
class Patient:
    id: str
    name: str  # of the output file, without its suffix
    recordings: Sequence[Recording] = ()
    person: Demographics = NOBODY
    labels: Labels = field(default_factory=Labels)
    group: str | None = None
    other_ids: Sequence[str] = ()  # under which the same person may also be listed
    errors: Sequence[str] = ()  # why this patient cannot be used
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)  # those on which their rows agree
    source: str | None = None  # their data folder, where several were read

    def marks(self) -> tuple[str, ...]:
        """Two patients who share one of these are one person."""
        marks = (self.name, self.id, *self.other_ids)
        return tuple(f"{self.source}/{mark}" for mark in marks) if self.source else marks


def target_feature(target: str) -> str:
    """What one of a user's own targets is called among a network's outputs."""
    return f"target:{target}"


def is_target_feature(name: str) -> bool:
    return name.startswith(target_feature(""))
