import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from stethos.challenge.runs import record_runs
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


# The true labels, then the output's classes, labels and probabilities.
FIVE_PATIENTS = [
    ("Present", "Abnormal", "Present,Unknown,Absent,Abnormal,Normal", "1,0,0,1,0", ".9,.05,.05,.9,.1"),
    ("present", "Abnormal", "normal,abnormal,absent,unknown,present", "T,0,0,0,1.0", ".7,.3,.5,.1,.4"),
    ("Unknown", "Normal", "Present,Unknown,Absent,Abnormal,Normal", "0,1,0,True,0", ".1,.8,.1,.6,.4"),
    ("Absent", "Normal", "Present,Unknown,Absent,Abnormal,Normal", "0,0,0,1,1", ".5,.1,.4,.6,.4"),
    ("Absent", "Abnormal", "Present,Unknown,Absent,Abnormal,Normal", "0,1,0,0,1", ".2,.6,.2,.3,.7"),
]
# Worked out from the Challenge's definitions. The fourth patient's no label and two labels count as Present
# and Abnormal. So the murmur gets 13 of 15 points and refers all: 10 + 10,000 + 10,000 * 3/5. The outcome
# gets 5 of 17, refers 3/5, treats one and misses two: 10 + 1,108.682 + (10,000 + 2 * 50,000) / 5.
FIVE_PATIENTS_SCORES = """\
#Murmur scores
AUROC,AUPRC,F-measure,Accuracy,Weighted Accuracy,Cost
0.833,0.806,0.489,0.600,0.867,16010.000

#Outcome scores
AUROC,AUPRC,F-measure,Accuracy,Weighted Accuracy,Cost
0.333,0.617,0.167,0.200,0.294,23118.682

#Murmur scores (per class)
Classes,Present,Unknown,Absent
AUROC,0.833,1.000,0.667
AUPRC,0.833,1.000,0.583
F-measure,0.800,0.667,0.000
Accuracy,1.000,1.000,0.000

#Outcome scores (per class)
Classes,Abnormal,Normal
AUROC,0.333,0.333
AUPRC,0.733,0.500
F-measure,0.333,0.000
Accuracy,0.333,0.000

"""


def test_every_figure_of_a_case_with_known_answers(tmp_path):
    files = {}
    for number, (murmur, outcome, *output) in enumerate(FIVE_PATIENTS):
        files[f"labels/{number}.txt"] = f"{number} 0 4000\n#Murmur: {murmur}\n#Outcome: {outcome}\n"
        files[f"outputs/{number}.csv"] = "\n".join([f"#{number}", *output])
    done = succeed("evaluate_model.py", *lay_out(tmp_path, files))
    assert (done.stdout, done.stderr) == (FIVE_PATIENTS_SCORES, "")


def test_a_class_that_no_patient_has_scores_nan_and_leaves_the_mean(two_patients):
    lines = succeed("evaluate_model.py", *two_patients).stdout.splitlines()
    assert lines[10:14] == [
        "AUROC,1.000,nan,1.000",
        "AUPRC,1.000,nan,1.000",
        "F-measure,1.000,0.000,0.000",
        "Accuracy,1.000,nan,0.000",
    ]
    assert lines[2].startswith("1.000,1.000,")


def test_a_mixture_of_runs_is_scored_with_a_warning_on_stderr_alone(two_patients):
    alone = succeed("evaluate_model.py", *two_patients).stdout
    record_runs(two_patients[1], {"1": 1, "2": 2})
    done = succeed("evaluate_model.py", *two_patients)
    assert (done.stdout, "2 different runs" in done.stderr) == (alone, True)
