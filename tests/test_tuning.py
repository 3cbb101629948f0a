"""Fine-tuning, and the choice of thresholds."""

import re
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stethos import WEIGHTS, load
from stethos.datasets.examples import NO_SEGMENTS, Example, LoadedRecording
from stethos.errors import StethosError
from stethos.inference.aims import Aims
from stethos.inference.held_out import HeldOut
from stethos.inference.session import Prediction
from stethos.inference.thresholds import ThresholdRule
from stethos.io.console import Console
from stethos.logistic import sigmoid
from stethos.nn.pooling import feature_names
from stethos.preprocessing import Channel
from stethos.training.calibration import Predicted, fit_calibration
from stethos.training.config import Config
from stethos.training.trainer import Trainer
from stethos.types import Labels, Murmur, Outcome, Patient, Recording
from tests.support import (
    RATE_HZ,
    TINY,
    as_spreadsheet,
    heart_sound,
    messages,
    refusal,
    save,
    screened,
    stethos,
    tensors,
)

SHIPPED = WEIGHTS / "heart"
TASKS = ("murmur", "outcome")


@pytest.mark.slow
def test_fine_tuning_keeps_what_the_data_cannot_teach(few, tmp_path, capsys):
    data, folder, shipped = as_spreadsheet(few, tmp_path / "table", ["murmur"]), tmp_path / "model", load()
    stethos("train", data, folder, "--from=shipped", "--preset=quick", settings=["min_steps=16"])
    tuned = load(folder)
    assert tuned.history["started_from"]["model"] == shipped.id
    assert tuned.history["started_from"]["kept"] == ["beats", "description", "outcome"]
    assert tensors(folder, "outcome.") == tensors(SHIPPED, "outcome.") != {}
    assert tensors(folder, "murmur.output.") != tensors(SHIPPED, "murmur.output.")
    before, after = (model.screen([(heart_sound(), RATE_HZ)]).recordings[0] for model in (shipped, tuned))
    assert after.probabilities["Abnormal"] == pytest.approx(before.probabilities["Abnormal"], abs=0.15)
    assert after.heart_rate == pytest.approx(before.heart_rate, abs=1)
    assert set(shipped.seen.prints) < set(tuned.seen.prints)

    # Twelve patients are too few to replace these, so the error rates have to be those of the old thresholds.
    assert (tuned.calibration, tuned.decider) == (shipped.calibration, shipped.decider)
    held_out, rates = HeldOut.from_csv(tuned.files["held-out.csv"]), tuned.history["error_rates"]
    reached = held_out.probabilities >= tuned.decider.thresholds
    assert rates["referral_share"] == pytest.approx(reached.any(axis=1).mean(), abs=1e-3)
    assert rates["murmur_sensitivity"] == pytest.approx(
        reached[held_out.murmur == "Present", 0].mean(), abs=1e-3
    )
    assert (rates["outcome_sensitivity"], rates["outcome_specificity"]) == (None, None)
    stethos("calibrate", folder, tmp_path / "again")
    assert load(tmp_path / "again").decider == shipped.decider

    capsys.readouterr()
    stethos("cross-validate", data, tmp_path / "out", "--from", folder, settings=TINY[:4])
    count = len(list(data.glob("*.wav")))
    assert f"has seen {count} of these {count} recordings" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["width=32", "no_heart_share=0", "decisions=plain"])
def test_fine_tuning_cannot_change_the_networks_shape(few, tmp_path, setting):
    assert "the starting model was trained with" in refusal(
        "train", few, tmp_path, "--from=shipped", settings=[setting]
    )


@pytest.mark.parametrize(
    ("aim", "value"), [("outcome_sensitivity", 0.8), ("murmur_sensitivity", 0.97), ("referral_share", 0.5)]
)
def test_new_thresholds_for_a_trained_model(tmp_path, capsys, aim, value):
    said = messages(capsys, "calibrate", "shipped", tmp_path, settings=[f"{aim}={value}"])
    shipped, model = load(), load(tmp_path)
    assert model.history["error_rates"][aim] == pytest.approx(value, abs=0.025)
    assert model.files["network.safetensors"] == shipped.files["network.safetensors"]
    assert model.id != shipped.id
    assert f"chosen for {aim} {value}, and otherwise for the Challenge's scores" in said
    for name, threshold in zip(("Present", "Unknown", "Abnormal"), model.decider.thresholds, strict=True):
        assert f"{name} from {threshold:.1%}" in said
    assert "warning" not in said


def test_a_share_that_cannot_be_met_is_refused_with_the_lowest_that_can(tmp_path):
    def lowest_for(share):
        line = refusal("calibrate", "shipped", tmp_path, settings=[f"referral_share={share}"])
        return float(re.search(r"The lowest share that can be met is ([\d.]+)$", line)[1])

    lowest = lowest_for(0.1)
    assert lowest_for(lowest - 0.011) == lowest
    stethos("calibrate", "shipped", tmp_path, settings=[f"referral_share={lowest}"])
    assert load(tmp_path).history["error_rates"]["referral_share"] == pytest.approx(lowest, abs=0.025)
    assert load(tmp_path).decider.thresholds[:2] == load().decider.thresholds[:2]


@pytest.mark.parametrize(
    ("setting", "warning"),
    [
        (
            "murmur_sensitivity=0.3",
            "murmur_sensitivity did not set the threshold: a murmur is always flagged",
        ),
        ("outcome_sensitivity=0.1", "outcome_sensitivity did not set the threshold: Present and Unknown"),
        (
            "referral_share=0.97",
            "the model gives nearly everyone the same answer for outcome: Abnormal for 97%",
        ),
    ],
)
def test_an_aim_that_does_not_bind_and_one_answer_for_all_are_told(tmp_path, capsys, setting, warning):
    stethos("calibrate", "shipped", tmp_path, settings=[setting])
    assert f"warning: {warning}" in capsys.readouterr().err
    assert load(tmp_path).decider.thresholds.present <= 0.5


def test_a_model_that_can_judge_few_of_the_healthy_says_so(tmp_path, capsys):
    rng, rows = np.random.default_rng(0), ["file,patient,murmur"]
    for number in range(6):
        save(tmp_path / f"{number}.wav", heart_sound(number) if number % 2 else rng.standard_normal(40_000))
        rows.append(f"{number}.wav,P{number},Absent")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    stethos("calibrate", "shipped", tmp_path / "model", "--data", tmp_path)
    assert "Unknown for 50% of the patients with no murmur" in capsys.readouterr().err


def test_thresholds_fitted_on_new_patients_hold_for_them(model_folder, test_data, tmp_path, capsys):
    stethos("calibrate", model_folder, tmp_path, "--data", test_data, settings=["referral_share=0.75"])
    patients = screened(capsys, test_data, "--model", tmp_path)
    assert sum(patient["outcome"] == "Abnormal" for patient in patients) == 18


@pytest.mark.parametrize(("table", "rule"), [(False, "challenge"), (True, "balanced")])
def test_the_challenges_scores_decide_only_for_its_own_folders(few, tmp_path, capsys, table, rule):
    data = as_spreadsheet(few, tmp_path / "table") if table else few
    assert f"(thresholds={rule})" in messages(
        capsys, "calibrate", "shipped", tmp_path / "new", "--data", data
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["epochs=3"], "can change only"),
        (["referral_share=0.3", "outcome_sensitivity=0.9"], "set only one of them"),
    ],
)
def test_thresholds_that_cannot_be_set(tmp_path, settings, cause):
    assert cause in refusal("calibrate", "shipped", tmp_path, settings=settings)


def random_patients(seed):
    rng = np.random.default_rng(seed)
    murmur, outcome = (rng.choice(list(task), 100) for task in (Murmur, Outcome))
    return HeldOut(rng.random((100, 3)) ** (12, 12, 1), murmur, outcome, np.arange(100) % 5)


@given(st.integers(0, 999), st.integers(5, 95), st.sampled_from(["challenge", "balanced"]))
def test_a_share_of_referrals_is_met_or_refused_and_moves_no_murmur(seed, percent, name):
    patients, rule = random_patients(seed), ThresholdRule(Aims(name, referral_share=percent / 100), TASKS)
    thresholds = rule.fit(patients)
    assert thresholds[:2] == ThresholdRule(Aims(name), TASKS).fit(patients)[:2]
    reached = patients.probabilities >= thresholds
    if percent < reached[:, :2].any(axis=1).sum():
        with pytest.raises(StethosError, match="cannot be met"):
            rule.require_share(patients)
    else:
        rule.require_share(patients)
        assert reached.any(axis=1).sum() == percent


@given(st.integers(0, 999), st.floats(0, 1), st.sampled_from(["challenge", "balanced"]))
def test_no_aim_clears_a_likely_murmur(seed, sensitivity, name):
    patients = random_patients(seed)
    likely = replace(patients, probabilities=1 - patients.probabilities)
    assert ThresholdRule(Aims(name, murmur_sensitivity=sensitivity), TASKS).fit(likely).present <= 0.5


def simulate(rng, task, count, recordings):
    """Four patients in five are ill, and a network whose logit tells them apart with an AUROC of 0.95.

    That logit is the one of a patient's most worrying recording.
    """
    separation, patients = 2**0.5 * NormalDist().inv_cdf(0.95), []
    recording = LoadedRecording(Recording(Path("a.wav")), Channel(1, 10, None), None, NO_SEGMENTS)
    for number in range(count):
        ill = number % 5 > 0
        if task == "murmur":
            labels, name = Labels(murmur=Murmur.PRESENT if ill else Murmur.ABSENT), "present"
        else:
            labels, name = Labels(outcome=Outcome.ABNORMAL if ill else Outcome.NORMAL), "abnormal"
        logits = rng.normal(separation * ill) - np.append(0, rng.exponential(size=recordings - 1))
        clear = dict.fromkeys(feature_names(Config().architecture()), 0.0)
        clear |= {"heart": 5.0, "pulse": 50.0, "damage": -9.0, "log_seconds": 3.0}
        predictions = [Prediction({}, clear | {name: logit}, None, None) for logit in logits.tolist()]
        patient = Patient(str(number), str(number), labels=labels)
        patients.append(Predicted(Example(patient, [recording] * recordings, []), predictions))
    return patients


def sensitivity_and_specificity(rule, task, recordings):
    """Calibrated on a study of 200, and measured on 1,000 others."""
    rng = np.random.default_rng(0)
    study, others = (simulate(rng, task, count, recordings) for count in (200, 1000))
    trainer = Trainer(
        [patient.example for patient in study], Config(thresholds=rule), Console(0), None, None, 0, ()
    )
    results = trainer.calibrate(study)[0].results(others)
    flagged = np.array([getattr(result, task) in ("Present", "Abnormal") for result in results])
    ill = np.arange(len(others)) % 5 > 0
    return flagged[ill].mean(), 1 - flagged[~ill].mean()


@pytest.mark.parametrize("recordings", [1, 4])
@pytest.mark.parametrize("task", TASKS)
def test_where_most_are_ill_the_healthy_are_still_cleared(task, recordings):
    assert min(sensitivity_and_specificity("balanced", task, recordings)) > 0.8


def test_the_challenges_weights_would_not_clear_them():
    assert sensitivity_and_specificity("challenge", "murmur", 1)[1] < 0.6


def test_one_odd_fold_does_not_set_a_targets_prevalence():
    """Half have the target in four folds. The fifth is many visits of healthy people."""
    patients = simulate(np.random.default_rng(0), "murmur", 300, 1)
    features = feature_names(Config().architecture(("AS",)))

    def with_target(number, patient):
        fold = min(number // 40, 4)
        labels = Labels(targets={"AS": fold < 4 and number % 2 == 0})
        example = replace(patient.example, patient=replace(patient.example.patient, labels=labels))
        blank = Prediction(
            {}, {**patient.predictions[0].features, "present": 0.0, "target:AS": 0.0}, None, None
        )
        return Predicted(example, [blank], fold)

    calibrated, _ = fit_calibration(
        list(starmap(with_target, enumerate(patients))), features, set(), None, False
    )
    assert sigmoid(calibrated.regressions.scores["target:AS"].bias) == pytest.approx(0.5)
