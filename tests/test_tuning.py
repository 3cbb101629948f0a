"""Fine-tuning, and operating points."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stethos import load
from stethos.inference.thresholds import HeldOut, fit_points
from stethos.training.config import Config
from tests.support import RATE_HZ, as_spreadsheet, heart_sound, refusal, screened, stethos


def test_fine_tuning_keeps_what_the_data_cannot_teach(few, tmp_path, capsys):
    data, shipped = as_spreadsheet(few, tmp_path / "table", ["murmur"]), load()
    stethos("train", data, tmp_path / "model", "--from=shipped", "--preset=quick", settings=["min_steps=16"])
    tuned = load(tmp_path / "model")
    assert tuned.history["started_from"]["model"] == shipped.id
    assert tuned.history["started_from"]["kept"] == ["beats", "description", "outcome"]
    torch.testing.assert_close(tuned.network.outcome.state_dict(), shipped.network.outcome.state_dict())
    assert not torch.equal(tuned.network.murmur.answer.weight, shipped.network.murmur.answer.weight)
    before, after = (model.screen([(heart_sound(), RATE_HZ)]).recordings[0] for model in (shipped, tuned))
    assert after.probabilities["Abnormal"] == pytest.approx(before.probabilities["Abnormal"], abs=0.15)
    assert after.heart_rate == pytest.approx(before.heart_rate, abs=1)
    assert tuned.decider.scores == shipped.decider.scores  # twelve patients are too few to replace them
    assert set(shipped.seen.prints) < set(tuned.seen.prints)

    capsys.readouterr()
    stethos(
        "cross-validate",
        data,
        tmp_path / "out",
        "--from",
        tmp_path / "model",
        "--folds=2",
        settings=["min_steps=1", "epochs=1"],
    )
    count = len(list(data.glob("*.wav")))
    assert f"has seen {count} of these {count} recordings" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["width=32", "no_heart_share=0", "decisions=plain"])
def test_fine_tuning_cannot_change_the_networks_shape(few, tmp_path, setting):
    assert "the starting model was trained with" in refusal(
        "train", few, tmp_path, "--from=shipped", settings=[setting]
    )


@pytest.mark.parametrize(
    ("aim", "value"),
    [
        ("outcome_sensitivity", 0.8),
        ("murmur_sensitivity", 0.97),
        ("referral_share", 0.5),
        ("referral_share", 0.2),
    ],
)
def test_new_points_for_a_trained_model(tmp_path, aim, value):
    stethos("calibrate", "shipped", tmp_path, settings=[f"{aim}={value}"])
    shipped, model = load(), load(tmp_path)
    assert model.history["error_rates"][aim] == pytest.approx(value, abs=0.025)
    assert model.files["network.safetensors"] == shipped.files["network.safetensors"]
    assert model.id != shipped.id


def test_points_fitted_on_new_patients_hold_for_them(model_folder, test_data, tmp_path, capsys):
    stethos("calibrate", model_folder, tmp_path, "--data", test_data, settings=["referral_share=0.75"])
    assert sum(its["outcome"] == "Abnormal" for its in screened(capsys, test_data, "--model", tmp_path)) == 18


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["epochs=3"], "can change only"),
        (["referral_share=0.3", "outcome_sensitivity=0.9"], "set it or them"),
    ],
)
def test_points_that_cannot_be_set(tmp_path, settings, cause):
    assert cause in refusal("calibrate", "shipped", tmp_path, settings=settings)


@given(st.integers(0, 999), st.floats(0.05, 0.95), st.booleans())
def test_any_share_of_referrals_is_met(seed, share, with_outcome):
    chances = np.random.default_rng(seed).random((100, 3)) ** 5 * (1, 1, with_outcome)
    patients = HeldOut(chances, *np.full((2, 100), ""), np.zeros(100))
    points = fit_points(patients, Config(referral_share=share), ["murmur", *["outcome"] * with_outcome])
    assert (chances >= points).any(axis=1).mean() == pytest.approx(share, abs=0.011)
