"""Values that are possible alone, but not together."""

import pytest

from stethos.errors import StethosError
from stethos.io.demographics import read_demographics, require_demographics
from stethos.types import Demographics


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((3, "male", None, None, True), "sex male; pregnancy is not possible at age '3'"),
        (("Infant", "f", None, None, True), "at age 'Infant'"),
        ((85, None, None, None, True), "at age '85'"),
        ((None, None, 25, 120, None), "120 kg is not possible with height 25 cm"),
        (("Neonate", None, 170, None, None), "height 170 cm"),
        ((0.5, None, None, 70, None), "weight 70 kg"),
        ((40, None, None, 3, None), "weight 3 kg"),
    ],
)
def test_an_impossible_pair_is_an_error_when_typed(values, cause):
    with pytest.raises(StethosError, match=cause):
        require_demographics(*values)


@pytest.mark.parametrize(
    "values",
    [
        (0, "m", 76, 11, False),
        (14, "f", 160, 60, True),
        ("Adult", "f", 130, 200, True),
        ("Infant", "m", 38, 24, False),
    ],
)
def test_unusual_people_pass(values):
    assert None not in vars(require_demographics(*values)).values()


def test_in_a_table_the_pair_counts_as_missing_and_the_rest_stays():
    person, (complaint,) = read_demographics("30", "male", "180", "80", "yes")
    assert (person, "pregnancy" in complaint) == (Demographics("Adult", None, 180, 80, None), True)
