"""Demographics as numbers."""

import math

from stethos.types import AGE_GROUPS, DEMOGRAPHIC_FEATURES, Demographics


def encode(person: Demographics) -> dict[str, float]:
    """Values of about unit size, NaN where missing.

    Nothing marks a value as missing: in CirCor only the pregnant lack an age, and a model would learn
    that no age means healthy.
    """
    age = AGE_GROUPS.index(person.age) - AGE_GROUPS.index("Child") if person.age else None
    height_m, weight_kg = (person.height_cm or math.nan) / 100, person.weight_kg or math.nan
    values = (
        math.nan if age is None else age < 0,
        math.nan if age is None else age > 0,
        math.nan if person.sex is None else person.sex == "Male",
        math.nan if person.pregnant is None else person.pregnant,
        (height_m - 1.15) / 0.3,
        math.log(weight_kg / 21),
        math.tanh(2 * math.log(weight_kg / height_m**2 / 17)),  # body mass index, with typing slips tamed
    )
    return dict(zip(DEMOGRAPHIC_FEATURES, map(float, values), strict=True))
