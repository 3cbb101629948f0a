import pytest
from hypothesis import given
from hypothesis import strategies as st

from stethos.challenge.patients import parse_patient
from stethos.errors import StethosError
from stethos.types import Demographics

HEAD = "5 1 4000\nAV 5_AV.hea 5_AV.wav 5_AV.tsv\n"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("#Age: Young Adult\n#Sex: male", Demographics(age="Young adult", sex="Male")),
        ('#Age: 0.5;;\n"#Sex: Female",,\n#Weight\t7', Demographics("Infant", "Female", weight_kg=7)),
        ("#Height: 98,5\n#weight:15.9", Demographics(height_cm=98.5, weight_kg=15.9)),
        ("#Age: nan\n#Height: nan\n#Pregnancy status: TRUE", Demographics(pregnant=True)),
        ("#Age: 300\n#Height: -4\n#Weight: inf\n#Pregnancy status: nan", Demographics()),
    ],
)
def test_demographics(lines, expected):
    assert parse_patient(HEAD + lines).demographics()[0] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no recordings"),
        ("5 one 4000", "ID COUNT RATE"),
        ("5 0 0", "rate of 0 Hz"),
        ("5 1 4000\nAV 5_AV.wav", "neither"),
        (HEAD + "#Murmur: Presnt", "'Presnt'"),
    ],
)
def test_a_broken_file_says_why(text, cause):
    with pytest.raises(StethosError, match=cause):
        parse_patient(text).labels()


PIECES = st.sampled_from([HEAD, "\n", " ", "#Height:", "#Murmur:", "5", "1e999", "nan"]) | st.text(max_size=4)


@given(st.lists(PIECES).map("".join))
def test_any_text_gives_a_patient_or_a_one_line_error(text):
    try:
        patient = parse_patient(text)
        patient.labels()
        outcome = repr(patient.demographics())
    except StethosError as error:
        outcome = str(error)
    assert len(outcome.splitlines()) == 1
