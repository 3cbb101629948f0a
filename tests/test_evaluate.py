"""`stethos evaluate`."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss, precision_score, recall_score

from stethos import metrics
from stethos.challenge.scorer import read_answers
from stethos.challenge.scores import mean_cost
from stethos.metrics import BinaryPredictions, estimate
from tests.support import as_spreadsheet, edit_patients, refusal, stethos, table_rows


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 100)


def test_it_gives_the_challenges_scores_and_paired_differences(test_data, outputs, tmp_path, capsys):
    stethos(
        "evaluate",
        test_data,
        outputs,
        shutil.copytree(outputs, tmp_path / "same"),
        "--plots",
        tmp_path / "plots",
    )
    rows = table_rows(capsys.readouterr().out)
    murmur, outcome = read_answers(test_data, outputs)
    accuracy, cost, auroc, _ = (cell.split()[0] for cell in rows[str(outputs)])
    assert (accuracy, auroc) == (f"{murmur.weighted_accuracy():.3f}", f"{murmur.areas(0)[0]:.3f}")
    assert cost == f"{mean_cost(outcome.truth == 0, outcome.referred):,.0f}"
    assert rows[f"{outputs} minus {tmp_path / 'same'}"][0] == "+0.000 (+0.000 to +0.000)"
    assert (rows["Murmur Present"][0], rows["Group: Synthetic"][0]) == ("8", "24")
    assert int(rows["Sex: Male"][0]) + int(rows["Sex: Female"][0]) == 24
    for name in ("roc", "calibration", "confusion"):
        assert (tmp_path / f"plots/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_only_what_is_labelled_is_scored_and_groups_stay_text(test_data, outputs, tmp_path, capsys):
    source = shutil.copytree(test_data, tmp_path / "source")
    edit_patients(source, lambda text: text.replace("Campaign: Synthetic", "Campaign: <b>|x"))
    stethos("evaluate", as_spreadsheet(source, tmp_path / "table", ["murmur", "group"]), outputs)
    text = capsys.readouterr().out
    assert table_rows(text)[str(outputs)][1::2] == ["-", "-"]
    assert r"Group: \<b>\|x" in text


def test_a_missing_output_is_named(test_data, tmp_path):
    assert "000.csv: No such file" in refusal("evaluate", test_data, tmp_path)


def test_the_measures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.02, 0.98, 4000)
    truth, said = rng.random(4000) < chance, chance > 0.3
    found = BinaryPredictions(truth, said, chance).metrics()
    expected = {
        "Sensitivity": recall_score(truth, said),
        "Specificity": recall_score(~truth, ~said),
        "Positive predictive value": precision_score(truth, said),
        "Negative predictive value": precision_score(~truth, ~said),
        "Brier score": brier_score_loss(truth, chance),
        "Log loss": log_loss(truth, chance),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["Calibration error"] < 0.03
    assert BinaryPredictions(truth, said, chance / 2).metrics()["Calibration error"] == pytest.approx(
        0.25, abs=0.03
    )


def test_a_persons_second_visit_does_not_narrow_the_interval():
    values = np.random.default_rng(0).standard_normal(400)
    once, twice = (
        estimate(lambda rows: {"mean": values[rows % 400].mean()}, np.arange(count) % 400)["mean"].interval
        for count in (400, 800)
    )
    assert twice == pytest.approx(once)
    assert once[1] - once[0] == pytest.approx(2 * 1.96 / 20, rel=0.2)
