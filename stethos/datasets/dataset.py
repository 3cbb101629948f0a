"""The patients of a data folder, whichever way it lists them."""

from collections.abc import Sequence
from dataclasses import dataclass

from stethos.errors import StethosError
from stethos.types import Patient


@dataclass(frozen=True)
class Dataset:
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
