"""The text of a patient file: its recordings, its demographics and, in training data, its labels."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from stethos.challenge.classes import Murmur, Outcome
from stethos.errors import StethosError

AGE_GROUPS = ("Neonate", "Infant", "Child", "Adolescent", "Young adult")
GRADES = ("I/VI", "II/VI", "III/VI", "IV/VI", "V/VI", "VI/VI")
TIMINGS = ("Holosystolic", "Early-systolic", "Mid-systolic", "Late-systolic")
RATES_HZ = range(1_000, 384_001)

Word = TypeVar("Word", bound=str)


@dataclass(frozen=True)
class Demographics:
    """What is known of a patient besides the sound. None stands for a missing or impossible value."""

    age: str | None = None
    sex: str | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    pregnant: bool | None = None


NOBODY = Demographics()


@dataclass(frozen=True)
class Labels:
    murmur: Murmur | None
    outcome: Outcome | None
    murmur_sites: frozenset[str]  # in lower case
    timing: str | None  # of a systolic murmur, like the grade
    grade: str | None


@dataclass(frozen=True)
class RecordingFiles:
    site: str
    audio: str
    segmentation: str | None


@dataclass(frozen=True)
class Patient:
    id: str
    rate_hz: int
    recordings: tuple[RecordingFiles, ...]
    fields: Mapping[str, str]

    @property
    def ids(self) -> tuple[str, ...]:
        """With the number under which the same person came to another campaign, if there is one."""
        other = self._field("Additional ID")
        return (self.id, other.removesuffix(".0")) if other else (self.id,)

    def demographics(self) -> Demographics:
        pregnancy = match(self._field("Pregnancy status"), ("True", "1", "False", "0"))
        return Demographics(
            age=match(self._field("Age"), AGE_GROUPS),
            sex=match(self._field("Sex"), ("Female", "Male")),
            height_cm=self._measure("Height", 20, 250),
            weight_kg=self._measure("Weight", 0.3, 400),
            pregnant=None if pregnancy is None else pregnancy in ("True", "1"),
        )

    def labels(self) -> Labels:
        sites = (self._field("Murmur locations") or "").casefold().replace("+", " ")
        return Labels(
            murmur=self._label("Murmur", Murmur),
            outcome=self._label("Outcome", Outcome),
            murmur_sites=frozenset(sites.split()),
            grade=match(self._field("Systolic murmur grading"), GRADES),
            timing=match(self._field("Systolic murmur timing"), TIMINGS),
        )

    def _field(self, name: str) -> str | None:
        value = self.fields.get(name.casefold(), "")
        return None if value.casefold() in ("", "nan", "none") else value

    def _measure(self, name: str, least: float, most: float) -> float | None:
        value = number((self._field(name) or "").replace(",", "."))
        return value if least <= value <= most else None

    def _label(self, name: str, classes: Iterable[Word]) -> Word | None:
        value = self._field(name)
        label = match(value, classes)
        if value and not label:
            raise StethosError(f"#{name} is {value!r}, which is none of {', '.join(classes)} and nan")
        return label


def parse_patient(text: str) -> Patient:
    lines = [line.strip() for line in text.removeprefix("\ufeff").splitlines()]
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    if not rows:
        raise StethosError("it lists no recordings; a patient file starts with 'ID COUNT RATE'")
    header, *listed = rows
    if len(header) != 3 or not all(number(word).is_integer() for word in header[1:]):
        raise StethosError(f"its first line should be 'ID COUNT RATE', not {' '.join(header)[:60]!r}")
    count, rate_hz = (int(number(word)) for word in header[1:])
    if rate_hz not in RATES_HZ:
        raise StethosError(f"its rate of {rate_hz} Hz is outside {RATES_HZ[0]} to {RATES_HZ[-1]} Hz")
    recordings = tuple(_recording_files(row) for row in listed)
    if count != len(recordings):
        raise StethosError(f"its first line promises {count} recordings, but it lists {len(recordings)}")
    return Patient(header[0], rate_hz, recordings, parse_fields(text))


def _recording_files(row: list[str]) -> RecordingFiles:
    if len(row) not in (3, 4):
        raise StethosError(f"{' '.join(row)[:60]!r} is neither 'SITE X.hea X.wav [X.tsv]' nor '#Name: value'")
    return RecordingFiles(site=row[0], audio=row[2], segmentation=row[3] if len(row) == 4 else None)


def parse_fields(text: str) -> dict[str, str]:
    """The `#Name: value` lines, by name in lower case."""
    parts = (line.strip().partition(":") for line in text.splitlines())
    return {name[1:].strip().casefold(): value.strip() for name, _, value in parts if name.startswith("#")}


def match(text: str | None, words: Iterable[Word]) -> Word | None:
    """The word that the text spells, whatever its letter case and surrounding space."""
    spelt = (text or "").strip().casefold()
    return next((word for word in words if word.casefold() == spelt), None)


def number(text: str) -> float:
    """The number that the text spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan
