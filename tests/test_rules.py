"""The any-rules, and what each recording's verdict promises."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import team_code
from stethos.inference.decisions import Decider
from stethos.inference.rules import Probabilities, Verdict, patient_verdict
from stethos.nn.architecture import Architecture
from stethos.nn.calibration import Uncalibrated
from stethos.nn.pooling import feature_names
from stethos.types import TASKS, Murmur, Outcome
from tests.support import RATE_HZ, heart_sound

FEATURES = feature_names(Architecture())
SOUNDS = {"clear": heart_sound(), "murmur": heart_sound(murmur_level=0.4), "silent": np.zeros(40_000)}
PROBABILITY = st.floats(0, 1)
VERDICTS = st.builds(
    Verdict,
    st.sampled_from(Murmur),
    st.sampled_from(Outcome),
    st.builds(Probabilities, PROBABILITY, PROBABILITY, PROBABILITY),
)


@pytest.fixture(scope="module")
def run(model_folder):
    model = team_code.load_challenge_model(str(model_folder), 0)

    def run(*sounds, fields=""):
        text = f"1 {len(sounds)} {RATE_HZ}\n" + "AV 1.hea 1.wav\n" * len(sounds) + fields
        classes, labels, values = team_code.run_challenge_model(model, text, [SOUNDS[s] for s in sounds], 0)
        answer = [name for name, label in zip(classes, labels, strict=True) if label]
        return answer, dict(zip(classes, values, strict=True))

    return run


@pytest.mark.parametrize(
    ("sounds", "expected"),
    [
        (["clear", "clear"], ["Absent", "Normal"]),
        (["clear", "clear", "murmur", "clear"], ["Present", "Abnormal"]),
        (["clear", "silent"], ["Unknown", "Abnormal"]),
        (["silent", "murmur"], ["Present", "Abnormal"]),
        ([], ["Unknown", "Abnormal"]),
    ],
)
def test_the_most_worrying_recording_decides(run, sounds, expected):
    answer, probabilities = run(*sounds)
    assert answer == expected
    assert max(Murmur, key=probabilities.get) == expected[0]


def test_demographics_move_the_outcome_alone(run):
    _, without = run("clear")
    _, given = run("clear", fields="#Age: Infant\n#Height: 60\n#Weight: 9\n")
    assert given["Abnormal"] != without["Abnormal"]
    assert [given[name] for name in Murmur] == [without[name] for name in Murmur]


@given(st.lists(VERDICTS, min_size=1, max_size=6))
def test_any_present_and_any_abnormal(recordings):
    patient = patient_verdict(recordings)
    murmurs = {verdict.murmur for verdict in recordings}
    assert (patient.murmur == "Present") == ("Present" in murmurs)
    assert (patient.murmur == "Absent") == (murmurs == {"Absent"})
    assert (patient.outcome == "Normal") == all(verdict.outcome == "Normal" for verdict in recordings)
    assert patient == patient_verdict(recordings[::-1])
    one_more = patient_verdict(
        [*recordings, Verdict(Murmur.PRESENT, Outcome.ABNORMAL, Probabilities(0.5, 0, 0))]
    )
    assert (one_more.murmur, one_more.outcome) == ("Present", "Abnormal")
    by_class = patient.probabilities.by_class()
    assert one_more.probabilities.by_class()["Absent"] <= by_class["Absent"]
    for task in (Murmur, Outcome):
        assert sum(by_class[name] for name in task) == pytest.approx(1)
    assert min(by_class.values()) >= 0


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(-9, 9))
def test_the_papers_way_takes_the_most_likely_class(present, unknown, abnormal):
    logits = {"present": present, "unknown": unknown, "abnormal": abnormal}
    features = torch.tensor([logits.get(name, 0) for name in FEATURES], dtype=torch.float64)
    probabilities = Probabilities(*Uncalibrated(FEATURES)(features)[:3].tolist())
    murmur, outcome = Decider(TASKS).labels(probabilities)
    by_class, odds = probabilities.by_class(), np.exp([present, unknown, 0])
    assert [by_class[name] for name in Murmur] == pytest.approx(odds / odds.sum(), abs=1e-9)
    assert by_class[murmur] == pytest.approx(odds.max() / odds.sum())
    assert by_class[outcome] >= 0.5
