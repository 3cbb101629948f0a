"""The text of a patient file: its recordings, its demographics and, in training data, its labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stethos.errors import StethosError
from stethos.io.demographics import read_demographics
from stethos.io.tables import MISSING, meaning, number, plain_id
from stethos.types import GRADES, RATES_HZ, TIMINGS, Demographics, Labels, Murmur, Outcome

PADDING = ' \t\xa0",;'  # what a spreadsheet leaves around a line


@dataclass(frozen=True)
class RecordingFiles:
    site: str
    audio: str
    segmentation: str | None


@dataclass(frozen=True)
class PatientFile:
    id: str
    rate_hz: int
    recordings: tuple[RecordingFiles, ...]
    fields: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        """A field's value: empty where it is missing."""
        value = self.fields.get(name.casefold(), "").strip(PADDING)
        return "" if value.casefold() in (*MISSING, "none") else value

    @property
    def ids(self) -> tuple[str, ...]:
        """With the number under which the same person came to another campaign, if there is one."""
        other = self["Additional ID"]
        return (self.id, plain_id(other)) if other else (self.id,)

    def demographics(self) -> tuple[Demographics, list[str]]:
        """With a complaint for each impossible value, which counts as missing."""
        names = ("Age", "Sex", "Height", "Weight", "Pregnancy status")
        return read_demographics(*(self[name] for name in names))

    def labels(self) -> Labels:
        return Labels(
            murmur=meaning("#Murmur", self["Murmur"], {str(name): name for name in Murmur}),
            outcome=meaning("#Outcome", self["Outcome"], {str(name): name for name in Outcome}),
            grade=match(self["Systolic murmur grading"], GRADES),
            timing=match(self["Systolic murmur timing"], TIMINGS),
        )

    def murmur_sites(self) -> set[str]:
        """In lower case. A murmur that is placed at none of the recorded sites has to be in some of them."""
        recorded = {files.site.casefold() for files in self.recordings}
        return set(re.findall(r"\w+", self["Murmur locations"].casefold())) & recorded or recorded


def parse_patient(text: str) -> PatientFile:
    lines = [line.strip(PADDING) for line in text.removeprefix("\ufeff").splitlines()]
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
    named = (line if ":" in line else re.sub("[;,\t]", ":", line, count=1) for line in lines)
    return PatientFile(header[0], rate_hz, recordings, parse_fields("\n".join(named)))


def _recording_files(row: list[str]) -> RecordingFiles:
    if len(row) not in (3, 4) or not row[1].casefold().endswith(".hea"):
        raise StethosError(
            f"{' '.join(row)[:60]!r} is neither '#Name: value' nor 'SITE X.hea X.wav [X.tsv]', "
            "with no space in X"
        )
    return RecordingFiles(site=row[0], audio=row[2], segmentation=row[3] if len(row) == 4 else None)


def parse_fields(text: str) -> dict[str, str]:
    """The `#Name: value` lines, by name in lower case."""
    parts = (line.strip().partition(":") for line in text.splitlines())
    return {name[1:].strip().casefold(): value.strip() for name, _, value in parts if name.startswith("#")}


def match[Word: str](text: str | None, words: Iterable[Word]) -> Word | None:
    """The word that the text spells, whatever its letter case and surrounding space."""
    spelt = (text or "").strip().casefold()
    return next((word for word in words if word.casefold() == spelt), None)
