import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from stethos.challenge.scores import mean_cost
from stethos.metrics import curve_areas
from tests.support import script, shared, succeed


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder / "labels", folder / "outputs"


@pytest.fixture
def two_patients(tmp_path):
    classes = "Present,Unknown,Absent,Abnormal,Normal"
    files = {
        "labels/1.txt": "1 0 4000\n#Murmur: Present\n#Outcome: Abnormal\n",
        "labels/2.txt": "2 0 4000\n#Murmur: Absent\n#Outcome: Normal\n",
        "outputs/1.csv": f"#1\n{classes}\n1,0,0,1,0\n0.8,0.1,0.1,0.9,0.1\n",
        "outputs/2.csv": f"#2\n{classes}\n0,1,0,0,1\n0.1,0.5,0.4,0.2,0.8\n",
    }
    return lay_out(tmp_path, files)


@pytest.mark.parametrize("number", range(12))
def test_prints_the_official_bytes(number, tmp_path):
    case = json.loads(shared("challenge/scoring-cases.json").read_text())[number]
    assert succeed("evaluate_model.py", *lay_out(tmp_path, case["files"])).stdout == case["stdout"]


def test_scores_go_to_a_file_instead(two_patients, tmp_path):
    assert succeed("evaluate_model.py", *two_patients, tmp_path / "scores.csv").stdout == ""
    lines = (tmp_path / "scores.csv").read_text().splitlines()
    assert lines[2] == "1.000,1.000,0.333,0.500,0.833,15010.000"  # 5 of 6 points; both referred
    assert lines[6] == "1.000,1.000,1.000,1.000,1.000,5510.000"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("outputs/2.csv", None, "No such file"),
        ("outputs/2.csv", "#2\n", "four lines"),
        ("outputs/2.csv", "#2\nPresent,Absent\n1\n0.5,0.5\n", "lacks a label"),
        ("labels/2.txt", "2 0 4000\n#Murmur: Absent\n", "no #Outcome"),
    ],
)
def test_a_bad_file_is_named(two_patients, tmp_path, name, text, cause):
    (tmp_path / name).unlink()
    if text:
        (tmp_path / name).write_text(text)
    done = script("evaluate_model.py", *two_patients)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert name in line
    assert cause in line


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=30))
def test_curve_areas_agree_with_scikit_learn(rows):
    positive, scores = map(np.array, zip(*rows, (True, 3), (False, 3), strict=True))
    expected = roc_auc_score(positive, scores), average_precision_score(positive, scores)
    assert curve_areas(positive, scores) == pytest.approx(expected)


def test_a_miss_costs_five_treatments():
    assert mean_cost(np.array([True]), np.array([False])) == 10 + 25 + 50_000
