"""Demographics, as patient files, tables and users give them."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace

from stethos.errors import StethosError
from stethos.io.tables import MISSING, YES_OR_NO, decimal, meaning
from stethos.types import AGE_GROUPS, Demographics

OLDEST_YEARS = 125
GROUP_ENDS_YEARS = (28 / 365, 1, 12, 19, 22)
PREGNANT_YEARS = (9, 70)
BODY_MASS_INDEX = (4, 250)  # kg/m². Wide, so that a slip in a real table stays; swapped numbers do not
SEXES = {"female": "Female", "f": "Female", "male": "Male", "m": "Male"}


def read_demographics(
    age: str, sex: str, height: str, weight: str, pregnant: str
) -> tuple[Demographics, list[str]]:
    """What the texts say, and a complaint for each impossible value or pair, which then counts as missing."""
    complaints = []

    def read[T](text: str, parse: Callable[[str], T]) -> T | None:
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
    for complaint, fields in list(_contradictions(person, age, _age_range_years(age, person.age))):
        complaints.append(complaint)
        person = replace(person, **dict.fromkeys(fields))
    return person, complaints


def _age_range_years(text: str, group: str | None) -> tuple[float, float] | None:
    if group is None:
        return None
    if text.replace(" ", "").isalpha():
        index = AGE_GROUPS.index(group)
        return (0, *GROUP_ENDS_YEARS)[index], (*GROUP_ENDS_YEARS, OLDEST_YEARS)[index]
    years = _measure("age", text, 0, OLDEST_YEARS, "years")
    return years, years + 1 if years.is_integer() else years  # people say 0 until the first birthday


def _contradictions(
    person: Demographics, age: str, years: tuple[float, float] | None
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Values that are possible alone but not together: a complaint, and the fields that are in doubt."""
    height_cm, weight_kg = person.height_cm, person.weight_kg
    if person.pregnant and person.sex == "Male":
        yield "pregnancy is not possible with sex male", ("pregnant", "sex")
    if height_cm and weight_kg:
        least, most = BODY_MASS_INDEX
        if not least <= weight_kg / (height_cm / 100) ** 2 <= most:
            yield (
                f"weight {weight_kg:g} kg is not possible with height {height_cm:g} cm",
                ("height_cm", "weight_kg"),
            )
    if years is None:
        return
    youngest, oldest = years
    if person.pregnant and not PREGNANT_YEARS[0] <= youngest <= PREGNANT_YEARS[1]:
        yield f"pregnancy is not possible at age {age!r}", ("pregnant", "age")
    # These bounds lie far outside every growth chart: at three years, 155 cm and 108 kg.
    grown = youngest >= 12
    if height_cm and not (50 if grown else 0) <= height_cm <= 75 + 40 * oldest**0.5:
        yield f"height {height_cm:g} cm is not possible at age {age!r}", ("height_cm", "age")
    if weight_kg and not (8 if grown else 0) <= weight_kg <= 8 + 25 * oldest:
        yield f"weight {weight_kg:g} kg is not possible at age {age!r}", ("weight_kg", "age")


def _age_group(text: str) -> str | None:
    if text.replace(" ", "").isalpha():
        return meaning("age", text, {group: group for group in AGE_GROUPS})
    return AGE_GROUPS[bisect_right(GROUP_ENDS_YEARS, _measure("age", text, 0, OLDEST_YEARS, "years"))]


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
        raise StethosError("; ".join(complaints))
    return person
