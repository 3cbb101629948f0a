"""The Challenge's three commands, run as the organisers run them."""

import json
import shutil

import numpy as np
import pytest
from scipy.io import wavfile

from stethos.challenge.outputs import read_output
from stethos.challenge.scorer import read_answers
from stethos.training.config import PRESETS
from tests.support import (
    ROOT,
    as_hidden,
    contents,
    copy_patients,
    edit_patients,
    patient_names,
    script,
    succeed,
    training_log,
)


def test_every_patient_gets_one_label_a_task(test_data, outputs):
    assert sorted(path.stem for path in outputs.iterdir()) == patient_names(test_data)
    for path in outputs.iterdir():
        patient, classes, labels, probabilities = read_output(path)
        assert patient == path.stem
        assert classes == ("Present", "Unknown", "Absent", "Abnormal", "Normal")
        assert (sum(labels[:3]), sum(labels[3:])) == (1, 1)
        assert (sum(probabilities[:3]), sum(probabilities[3:])) == pytest.approx((1, 1))


def test_each_probability_sits_under_its_own_class(test_data, outputs):
    murmur, outcome = read_answers(test_data, outputs)
    assert murmur.by_class()["AUROC"].min() > 0.9
    assert outcome.by_class()["AUROC"].min() > 0.7
    assert murmur.weighted_accuracy() > 0.85


def test_nothing_that_the_hidden_set_lacks_changes_an_output(model_folder, test_data, outputs, tmp_path):
    hidden = shutil.copytree(test_data, tmp_path / "hidden", ignore=shutil.ignore_patterns("*.tsv"))
    edit_patients(hidden, as_hidden)
    succeed("run_model.py", model_folder, hidden, tmp_path / "outputs")
    assert contents(tmp_path / "outputs") == contents(outputs)


def test_a_release_as_people_copy_it(model_folder, test_data, outputs, tmp_path):
    nested = shutil.copytree(test_data, tmp_path / "release/training_data/training_data")
    edit_patients(nested, lambda text: "\ufeff" + text.replace("Child", " CHILD ").replace("\n", " \r\n\r\n"))
    for stray in (tmp_path / "release/LICENSE.txt", tmp_path / "release/SHA256SUMS.txt", nested / "._1.txt"):
        stray.write_text("not a patient")
    succeed("run_model.py", model_folder, tmp_path / "release", tmp_path / "outputs")
    assert contents(tmp_path / "outputs") == contents(outputs)


def test_a_bad_recording_is_named_and_its_patient_referred(model_folder, test_data, outputs, tmp_path):
    clear = [name for name in patient_names(test_data) if read_output(outputs / f"{name}.csv").labels[2]][:4]
    data = copy_patients(test_data, tmp_path / "data", clear)
    missing, garbage, other_rate, silent = bad = [data / f"{name}_AV.wav" for name in clear]
    missing.unlink()
    garbage.write_bytes(b"RIFF")
    wavfile.write(other_rate, 8000, wavfile.read(other_rate)[1])
    wavfile.write(silent, 4000, np.zeros(40_000, np.int16))
    done = succeed("run_model.py", model_folder, data, tmp_path / "outputs")
    for name, path in zip(clear, bad, strict=True):
        assert path.name in done.stderr
        assert read_output(tmp_path / f"outputs/{name}.csv").labels == (0, 1, 0, 1, 0)


def test_running_on_the_training_patients_is_warned_of(model_folder, training_data, test_data, tmp_path):
    for name, data, warned in (("old", training_data, True), ("new", test_data, False)):
        few = copy_patients(data, tmp_path / name, patient_names(data)[:2])
        done = succeed("run_model.py", model_folder, few, tmp_path / f"{name}-outputs")
        assert ("was trained on some of these recordings" in done.stderr) is warned


def test_the_model_folder_tells_how_it_was_made(model_folder):
    manifest = json.loads((model_folder / "manifest.json").read_text())
    assert manifest["history"]["trained_on"]["group"] == {"Synthetic": 72}
    suffixes = {path.suffix for path in model_folder.iterdir()}
    assert suffixes == {".json", ".csv", ".txt", ".safetensors", ".onnx"}
    log = training_log(model_folder)
    assert len(log) == (manifest["training"]["folds"] + 1) * manifest["training"]["epochs"]
    for loss in ("segmentation", "murmur", "outcome"):
        assert float(log[-1][loss]) < float(log[0][loss])


def test_each_fold_has_a_validation_loss_for_each_epoch(model_folder):
    log, config = training_log(model_folder), PRESETS["quick"]
    *held_out, everyone = (
        [row["validation"] for row in log if row["fold"] == str(fold)] for fold in range(config.folds + 1)
    )
    for losses in held_out:
        assert len(set(map(float, losses))) == config.epochs
        assert float(losses[-1]) < float(losses[0])
    assert everyone == [""] * config.epochs  # the last network has nobody held out


@pytest.mark.parametrize(
    ("command", "culprit", "cause"),
    [
        ("train_model.py missing new", "missing", "No such file"),
        ("train_model.py empty new", "empty", "no patient files"),
        ("train_model.py broken new", "7.txt", "promises 2 recordings"),
        ("run_model.py model missing new", "missing", "No such file"),
        ("run_model.py model broken new", "7.txt", "promises 2 recordings"),
        ("run_model.py empty data new", "empty", "not a model folder"),
        ("evaluate_model.py empty data", "empty", "no patient files"),
    ],
)
def test_a_bad_folder_gets_one_line(test_data, tmp_path, command, culprit, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/7.txt").write_text("7 2 4000\nAV 7_AV.hea 7_AV.wav\n")
    name, *folders = command.split()
    done = script(name, *({"model": "shipped", "data": test_data}.get(f, tmp_path / f) for f in folders))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert culprit in line
    assert cause in line
    assert not (tmp_path / "new").exists()


def test_the_entry_needs_none_of_the_files_that_the_organisers_replace():
    for path in (ROOT / "team_code.py", *(ROOT / "stethos").rglob("*.py")):
        for name in ("helper_code", "train_model", "run_model"):
            assert f"import {name}" not in path.read_text()
            assert f"from {name}" not in path.read_text()
