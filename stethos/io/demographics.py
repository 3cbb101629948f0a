"""Demographics, as patient files, tables and users give them."""

from bisect import bisect_right
from collections.abc import Callable
from typing import TypeVar

from stethos.errors import StethosError
from stethos.io.tables import MISSING, YES_OR_NO, decimal, meaning
from stethos.types import AGE_GROUPS, Demographics

GROUP_ENDS_YEARS = (28 / 365, 1, 12, 19, 22)
SEXES = {"female": "Female", "f": "Female", "male": "Male", "m": "Male"}

T = TypeVar("T")


def read_demographics(
    age: str, sex: str, height: str, weight: str, pregnant: str
) -> tuple[Demographics, list[str]]:
    """What the texts say, and a complaint for each that says something impossible. It counts as missing."""
    complaints = []

    def read(text: str, parse: Callable[[str], T]) -> T | None:
        try:
            return parse(text) if text else None
        except StethosError as error:
            complaints.append(str(error))
            return None

    person = Demographics(
        read(age, _age_group),
        read(sex, lambda text: meaning("sex", text, SEXES)),
        read(height, lambda text: _measure("height", text, 20, 250, "cm")),
        read(weight, lambda text: _measure("weight", text, 0.3, 400, "kg")),
        read(pregnant, lambda text: meaning("pregnant", text, YES_OR_NO)),
    )
    return person, complaints


def _age_group(text: str) -> str | None:
    if text.replace(" ", "").isalpha():
        return meaning("age", text, {group: group for group in AGE_GROUPS})
    return AGE_GROUPS[bisect_right(GROUP_ENDS_YEARS, _measure("age", text, 0, 125, "years"))]


def _measure(name: str, text: str, least: float, most: float, unit: str) -> float:
    value = decimal(text.casefold().removesuffix(unit))
    if not least <= value <= most:
        raise StethosError(f"{name} {text!r} is not from {least} to {most} {unit}")
    return value


def require_demographics(*values: object) -> Demographics:
    """Age, sex, height, weight and pregnancy as a user gives them, where an impossible one is an error."""
    texts = ("" if value is None else str(value) for value in values)
    person, complaints = read_demographics(*("" if text.casefold() in MISSING else text for text in texts))
    if complaints:
        raise StethosError(complaints[0])
    return person
