"""The patients of a data folder, whichever way it lists them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stethos.errors import StethosError
from stethos.types import Patient

NAMES_SHOWN = 3


@dataclass(frozen=True)
class Dataset:
    patients: Sequence[Patient]
    warnings: Sequence[str] = ()  # of what was passed over
    challenge: bool = False  # it has patient files, so the Challenge's weights and costs suit it

    @property
    def errors(self) -> list[str]:
        return once_each(error for patient in self.patients for error in patient.errors)

    def whole(self) -> Sequence[Patient]:
        """The patients, if all of them can be used."""
        if errors := self.errors:
            raise StethosError(errors[0] + more_problems(len(errors) - 1))
        return self.patients


def once_each(messages: Iterable[str]) -> list[str]:
    """Of messages like `place: cause`, the first for each cause, with the number of others."""
    by_cause: dict[str, list[str]] = {}
    for message in messages:
        by_cause.setdefault(message.partition(": ")[2] or message, []).append(message)
    return [first + _repeats(first, len(others)) for first, *others in by_cause.values()]


def _repeats(message: str, count: int) -> str:
    place = "row" if ", row " in message else "file"
    return f" (the same in {count} more {place}{'s' if count > 1 else ''})" if count else ""


def more_problems(count: int) -> str:
    return f" (and {count} more, which `stethos check` lists)" if count else ""


def some_names(names: Sequence[str]) -> str:
    hidden = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
