import csv
import errno
import json
import os
import shutil

import pytest
import safetensors.numpy

import stethos
from stethos.errors import StethosError
from stethos.io import model_folder
from stethos.io.files import MARK, claim_file
from tests.support import FORMAT_1, TINY, contents, covid, refusal, tensors
from tests.support import stethos as command

SHIPPED = stethos.WEIGHTS / "heart"


def save(folder, weights):
    model_folder.save(folder, "toy", {"weights.bin": weights})


def read(folder):
    with model_folder.opened(folder, "toy") as stored:
        return stored.files["weights.bin"]


def changed_copy(folder, target, **changes):
    manifest = shutil.copytree(folder, target) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))
    return target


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
        ({"stethos_format": 1}, "does not describe a whole model"),
        ({"decider": {}}, "does not describe a whole model"),
    ],
)
def test_a_damaged_manifest_is_refused(tmp_path, change, cause):
    with pytest.raises(StethosError, match=cause):
        stethos.load(changed_copy(SHIPPED, tmp_path / "model", **change))


@pytest.mark.slow
def test_weights_that_do_not_fit_their_architecture_are_refused(few, tmp_path):
    settings = json.loads((FORMAT_1 / "heart/manifest.json").read_text())["settings"]
    with pytest.raises(StethosError, match="does not describe a whole model"):
        stethos.load(changed_copy(FORMAT_1 / "heart", tmp_path / "old", settings=settings | {"width": 8}))
    new = changed_copy(SHIPPED, tmp_path / "new", architecture=stethos.load().architecture | {"width": 8})
    assert "architecture" in refusal("train", few, tmp_path / "tuned", "--from", new, settings=TINY[:4])


@pytest.mark.parametrize("suffix", ["safetensors", "onnx"])
def test_a_damaged_file_is_refused_by_name(tmp_path, suffix):
    (file,) = shutil.copytree(SHIPPED, tmp_path / "model").glob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(StethosError, match=f"{file.name}: it is damaged"):
        stethos.load(file.parent)


@pytest.fixture
def old_model():
    """Whatever a test does with it, its folder stays as it is."""
    before = contents(FORMAT_1 / "heart")
    yield FORMAT_1 / "heart"
    assert contents(FORMAT_1 / "heart") == before


def assert_same_outputs(folder):
    result = stethos.load(folder).screen(FORMAT_1 / "heart.flac", age=0.5).as_dict()
    expected = json.loads((FORMAT_1 / "heart.json").read_text())
    assert result["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-4)
    (now,), (then,) = result["recordings"], expected["recordings"]
    for key in ("murmur", "outcome", "grade"):
        assert now[key] == then[key]
    for segment, stored in zip(now["segments"], then["segments"], strict=True):
        assert list(segment) == pytest.approx(stored, abs=0.011)  # format 1's times lie on a grid 10 ms away


@pytest.mark.slow
def test_a_heart_model_of_format_1_says_that_it_has_no_check_for_damage(old_model):
    assert any("no check for damage" in warning for warning in stethos.load(old_model).warnings())
    assert stethos.load().warnings() == []


def test_a_heart_model_of_format_1_still_gives_its_outputs_and_its_id(old_model):
    assert_same_outputs(old_model)
    assert stethos.load(old_model).id == json.loads((FORMAT_1 / "heart.json").read_text())["model"]


@pytest.mark.slow
def test_it_can_be_calibrated(old_model, tmp_path):
    command("calibrate", old_model, tmp_path, settings=["referral_share=0.9"])
    history = stethos.load(tmp_path).history
    assert history["trained_on"]["patients"] == 36
    assert history["error_rates"]["referral_share"] == pytest.approx(0.9, abs=0.1)


@pytest.mark.slow
def test_it_can_be_upgraded_and_exported(old_model, tmp_path):
    command("upgrade", old_model, tmp_path / "new")
    assert json.loads((tmp_path / "new/manifest.json").read_text())["stethos_format"] == 2
    assert_same_outputs(tmp_path / "new")
    assert stethos.load(tmp_path / "new").id == stethos.load(old_model).id
    for name, folder in (("old.onnx", old_model), ("new.onnx", tmp_path / "new")):
        command("export", folder, tmp_path / name)
    assert (tmp_path / "old.onnx").read_bytes() == (tmp_path / "new.onnx").read_bytes()


@pytest.mark.slow
def test_it_can_be_fine_tuned(old_model, few, tmp_path):
    command("train", few, tmp_path / "tuned", "--from", old_model, settings=[*TINY[:4], "learning_rate=0"])
    assert tensors(tmp_path / "tuned", "encoder.") == tensors(old_model, "common.")
    assert stethos.load(tmp_path / "tuned").history["started_from"]["model"] == stethos.load(old_model).id
    assert any("no check for damage" in warning for warning in stethos.load(tmp_path / "tuned").warnings())


@pytest.mark.slow
def test_training_starts_from_a_block_of_format_1(old_model, few, tmp_path):
    stored = safetensors.numpy.load_file(next(old_model.glob("*.safetensors")))
    encoder = {name.removeprefix("common."): stored[name] for name in stored if name.startswith("common.")}
    files = {"common.safetensors": safetensors.numpy.save(encoder)}
    settings = json.loads((old_model / "manifest.json").read_text())["settings"]
    model_folder.save(tmp_path / "block", "common block", files, settings=settings, stethos_format=1)
    starting = [*TINY, f"pretrained={tmp_path / 'block'}", "learning_rate=0"]
    command("train", few, tmp_path / "model", settings=starting)
    assert tensors(tmp_path / "model", "encoder.") == tensors(old_model, "common.")


@pytest.mark.slow
def test_a_training_setting_that_no_longer_exists_breaks_no_model(old_model, few, tmp_path):
    settings = json.loads((old_model / "manifest.json").read_text())["settings"]
    old = changed_copy(old_model, tmp_path / "old", settings=settings | {"retired": 3})
    command("upgrade", old, tmp_path / "new")
    assert stethos.load(tmp_path / "new").training["retired"] == 3
    assert_same_outputs(tmp_path / "new")
    command("train", few, tmp_path / "tuned", "--from", tmp_path / "new", settings=TINY[:4])
    assert "retired" not in stethos.load(tmp_path / "tuned").training


def test_a_cough_model_of_format_1_still_gives_its_outputs(tmp_path, capsys):
    before = contents(FORMAT_1 / "cough")
    covid("run", FORMAT_1 / "cough", FORMAT_1 / "cough.flac", tmp_path / "cough.csv")
    (now,), (then,) = (
        csv.DictReader((folder / "cough.csv").read_text().splitlines()) for folder in (tmp_path, FORMAT_1)
    )
    for column in ("probability", "label", "cough"):  # XGBoost 3.0 would misread the detector
        assert float(now[column]) == pytest.approx(float(then[column]), abs=2e-4)
    assert contents(FORMAT_1 / "cough") == before
    assert "takes heart sounds and ticks for coughs" in capsys.readouterr().err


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


def test_a_path_that_cannot_be_looked_at_is_not_called_missing(tmp_path):
    loop = tmp_path / "loop"
    loop.symlink_to(loop)
    with pytest.raises(StethosError, match=os.strerror(errno.ELOOP)):
        stethos.load(loop)
    with pytest.raises(StethosError, match=os.strerror(errno.ENAMETOOLONG)):
        claim_file(tmp_path / f"{'long' * 100}.html", MARK)
