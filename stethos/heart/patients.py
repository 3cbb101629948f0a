"""The patients of a data folder, whichever way it lists them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stethos.challenge.classes import Murmur
from stethos.challenge.patients import Labels
from stethos.challenge.people import NOBODY, Demographics
from stethos.errors import StethosError


@dataclass(frozen=True)
class Listing:
    """A recording before it is read."""

    path: Path
    site: str | None = None
    murmur: Murmur | None = None  # at this site
    rate_hz: int | None = None  # that the file has to have
    segmentation: Path | None = None
    row: str | None = None  # of the table that lists it

    @property
    def exists(self) -> bool:
        return os.path.exists(self.path)


@dataclass(frozen=True)
class Patient:
    id: str
    name: str  # of the output file, without its suffix
    listings: Sequence[Listing] = ()
    person: Demographics = NOBODY
    labels: Labels = field(default_factory=Labels)
    group: str | None = None
    other_ids: Sequence[str] = ()  # under which the same person may also be listed
    errors: Sequence[str] = ()  # why this patient cannot be used

    def marks(self) -> tuple[str, ...]:
        """Two patients who share one of these are one person."""
        return (self.name, self.id, *self.other_ids)


@dataclass(frozen=True)
class Cohort:
    patients: Sequence[Patient]
    warnings: Sequence[str] = ()  # of what was passed over

    @property
    def errors(self) -> list[str]:
        return [error for patient in self.patients for error in patient.errors]

    def whole(self) -> Sequence[Patient]:
        """The patients, if all of them can be used."""
        if errors := self.errors:
            raise StethosError(errors[0] + more_problems(len(errors) - 1))
        return self.patients


def more_problems(count: int) -> str:
    return f" (and {count} more, which `stethos check` lists)" if count else ""
