"""A user's own yes-or-no columns, from the table to the exported file."""

import json

import onnxruntime
import pytest

from stethos import load
from stethos.preprocessing import read_channels
from tests.support import RATE_HZ, TINY, heart_sound, refusal, screened, stethos, write_study

pytestmark = pytest.mark.slow
SHORT = ["folds=2", "epochs=2", "min_steps=30"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def tuned(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    stethos("train", study, folder, "--from=shipped", "--target=AS", "--target=MR", settings=SHORT)
    return folder


def test_a_target_that_sounds_at_one_site_is_learnt(tuned, tmp_path, capsys):
    others = write_study(tmp_path, seed=1)
    results = screened(capsys, others, "--model", tuned)
    right = [result["targets"]["AS"]["label"] is (int(result["patient"][1:]) % 2 == 0) for result in results]
    assert sum(right) >= 0.85 * len(right)
    for result in results:
        highest = max(recording["targets"]["AS"]["probability"] or 0 for recording in result["recordings"])
        assert result["targets"]["AS"]["probability"] == highest


def test_everything_else_stays_exactly_as_it_was(tuned):
    shipped, model = load(), load(tuned)
    recordings = [(heart_sound(seed, murmur_level=level), RATE_HZ) for seed, level in enumerate((0, 0.03))]
    before, after = (each.screen(recordings, age=70) for each in (shipped, model))
    assert after.probabilities == pytest.approx(before.probabilities, abs=1e-5)
    assert model.decider.thresholds == shipped.decider.thresholds
    assert model.history["error_rates"] == shipped.history["error_rates"]


def test_a_poor_recording_rules_no_target_out(tuned):
    model, healthy = load(tuned), (heart_sound(), RATE_HZ)
    assert model.screen([healthy]).targets["AS"]["label"] is False
    result = model.screen([healthy, ([0] * 40_000, RATE_HZ)])
    assert result.targets["AS"]["label"] is None
    assert result.recordings[1].targets["AS"] == {"probability": None, "label": None}


def test_the_exported_file_answers_them(tuned, tmp_path):
    stethos("export", tuned, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    recording = heart_sound(murmur_level=0.3), RATE_HZ
    samples = read_channels(recording, metadata["rate_hz"])[0].waveform.samples.astype("float32")
    (probabilities,) = session.run(["targets"], {"samples": samples})
    assert metadata["targets"] == ["AS", "MR"]
    for name, probability in zip(metadata["targets"], probabilities, strict=True):
        label = probability >= metadata["target_thresholds"][name]
        assert load(tuned).screen([recording]).targets[name] == {
            "probability": pytest.approx(probability),
            "label": label,
        }


def test_a_later_training_keeps_the_targets_that_it_has_no_labels_for(study, tuned, tmp_path):
    stethos("train", study, tmp_path, "--from", tuned, "--target=mr", settings=[*SHORT, "seed=1"])
    before, after = (load(folder).screen([(heart_sound(), RATE_HZ)]).targets for folder in (tuned, tmp_path))
    assert list(after) == ["AS", "MR"]
    assert after["AS"] == pytest.approx(before["AS"])
    assert after["MR"] != before["MR"]


def test_from_scratch_a_model_of_targets_clears_nobody_of_a_murmur(study, tmp_path):
    stethos("train", study, tmp_path / "model", "--target=AS", settings=TINY)
    model = load(tmp_path / "model")
    result = model.screen([(heart_sound(), RATE_HZ)])
    assert (result.murmur, result.next_step, list(result.targets)) == (None, None, ["AS"])
    samples = heart_sound()[::2].astype("float32")
    assert onnxruntime.InferenceSession(model.export()).run(["murmur"], {"samples": samples})[0][2] == 0


@pytest.mark.parametrize(
    ("target", "cause"), [("TR", "is no column"), ("adult", "with a yes, and some with a no")]
)
def test_a_target_that_cannot_be_learnt_is_refused(study, tmp_path, target, cause):
    assert cause in refusal("train", study, tmp_path / "model", f"--target={target}")


def test_a_fold_that_has_no_yes_to_learn_from_gives_no_answer(study, tmp_path, capsys):
    folds = "".join(f"P{number},{number % 2}\n" for number in range(24))  # all with AS are in fold 0
    (tmp_path / "folds.csv").write_text("patient,fold\n" + folds)
    options = ["--from=shipped", "--target=AS", "--target=MR", "--folds", tmp_path / "folds.csv"]
    stethos("cross-validate", study, tmp_path / "out", *options, settings=TINY[:4])
    warnings = capsys.readouterr().err
    assert "gives no answer" in warnings
    assert "outcome" not in warnings  # which was not trained
    for line in (tmp_path / "out/results.jsonl").read_text().splitlines():
        assert json.loads(line)["targets"]["AS"] == {"probability": None, "label": None}
