import csv
import json
import os
import shutil

import pytest

import stethos
from stethos.errors import StethosError
from stethos.io import model_folder
from tests.support import ROOT, TINY, contents, covid, refusal
from tests.support import stethos as command

FORMAT_1 = ROOT / "tests/format-1"  # trained on synthetic sounds, and never to be made again


def save(folder, weights):
    model_folder.save(folder, "toy", {"weights.bin": weights})


def read(folder):
    with model_folder.opened(folder, "toy") as stored:
        return stored.files["weights.bin"]


def test_saving_again_replaces_our_files_and_no_others(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(tmp_path, b"old")
    save(tmp_path, b"new")
    assert read(tmp_path) == b"new"
    assert len(contents(tmp_path)) == 3
    assert contents(tmp_path)["notes.txt"] == b"mine"


@pytest.mark.parametrize("good_writes", [0, 1])
def test_a_full_disk_leaves_the_old_model_whole(tmp_path, monkeypatch, good_writes):
    save(tmp_path, b"old")
    room = [None] * good_writes

    def fsync(_):
        if not room:
            raise OSError(28, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StethosError, match="No space left"):
        save(tmp_path, b"new")
    assert read(tmp_path) == b"old"


def test_someone_elses_manifest_is_left_alone(few, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    assert "will not be overwritten" in refusal("train", few, tmp_path, settings=TINY)
    assert "a web app" in (tmp_path / "manifest.json").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stethos_format": 99}, "needs a newer Stethos"),
        ({"kind": "cough"}, "holds a cough model"),
        ({"files": {"network-0.safetensors": "../elsewhere"}}, "damaged"),
        ({"files": {}}, "does not describe a whole model"),
        ({"settings": {"width": 8}}, "does not describe a whole model"),
        ({"decider": {}}, "does not describe a whole model"),
    ],
)
def test_a_damaged_manifest_is_refused(model_folder, tmp_path, change, cause):
    manifest = shutil.copytree(model_folder, tmp_path / "model") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(StethosError, match=cause):
        stethos.load(manifest.parent)


def test_damaged_weights_are_refused_by_name(model_folder, tmp_path):
    weights = next(shutil.copytree(model_folder, tmp_path / "model").glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(StethosError, match=f"{weights.name}: it is damaged"):
        stethos.load(weights.parent)


def test_a_heart_model_of_format_1_still_gives_its_outputs(tmp_path):
    result = stethos.load(FORMAT_1 / "heart").screen(FORMAT_1 / "heart.flac", age=0.5).as_dict()
    expected = json.loads((FORMAT_1 / "heart.json").read_text())
    assert result["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-4)
    for key in ("murmur", "outcome", "timing", "grade", "heart_rate"):
        assert result["recordings"][0][key] == pytest.approx(expected["recordings"][0][key], abs=0.5)
    command("calibrate", FORMAT_1 / "heart", tmp_path, settings=["referral_share=0.9"])
    assert stethos.load(tmp_path).history["trained_on"]["patients"] == 36


def test_a_cough_model_of_format_1_still_gives_its_outputs(tmp_path):
    before = contents(FORMAT_1 / "cough")
    covid("run", FORMAT_1 / "cough", FORMAT_1 / "cough.flac", tmp_path / "cough.csv")
    (now,), (then,) = (
        csv.DictReader((folder / "cough.csv").read_text().splitlines()) for folder in (tmp_path, FORMAT_1)
    )
    for column in ("probability", "label", "cough"):  # XGBoost 3.0 would misread the detector
        assert float(now[column]) == pytest.approx(float(then[column]), abs=2e-4)
    assert contents(FORMAT_1 / "cough") == before


@pytest.mark.parametrize("kind", ["heart", "cough"])
def test_line_ends_that_git_has_changed_are_not_damage(kind, tmp_path):
    folder = shutil.copytree(FORMAT_1 / kind, tmp_path / kind)
    for path in folder.iterdir():
        if path.suffix != ".safetensors":
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with model_folder.opened(folder, kind) as changed, model_folder.opened(FORMAT_1 / kind, kind) as original:
        assert changed == original


def test_saving_records_only_the_libraries_that_are_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(model_folder, "LIBRARIES", ("numpy", "not-installed"))
    save(tmp_path, b"weights")
    with model_folder.opened(tmp_path, "toy") as stored:
        assert (stored.format, set(stored.manifest["versions"])) == (2, {"stethos", "python", "numpy"})
