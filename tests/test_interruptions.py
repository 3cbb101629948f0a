"""Nothing is lost when training is stopped, and the same command goes on."""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

import psutil
import pytest

from stethos import WEIGHTS, load
from stethos.harness.checkpoints import resumable
from stethos.harness.loop import fit
from stethos.harness.parallel import fit_folds
from tests.support import TINY, contents, refusal, stethos
from tests.test_harness import QUIET, SETTINGS, Line

SLOW = [*TINY, "epochs=15", "min_steps=45", "device=cpu"]


def interrupt(data, folder, stop):
    """Start training in a process group of its own, as a shell does, and stop it after its first epoch."""
    command = [
        sys.executable,
        "-m",
        "stethos",
        "train",
        data,
        folder,
        "--verbosity=0",
        *(f"--set={s}" for s in SLOW),
    ]
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.checkpoint")}
    process = psutil.Popen(
        command,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while before == {path: path.stat().st_mtime_ns for path in folder.rglob("*.checkpoint")}:
        assert process.poll() is None
        time.sleep(0.01)
    family = process.children(recursive=True)
    stop(process, family)
    said = process.communicate(timeout=60)[1].decode()  # the pipe closes once the workers are gone too
    return process.returncode, said


@pytest.mark.slow
def test_a_stopped_training_harms_nothing_and_resumes_to_the_same_model(few, tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    folder = shutil.copytree(WEIGHTS / "heart", tmp_path / "model")
    (folder / "notes.txt").write_text("mine")

    def control_c(process, family):
        for member in (process, *family):
            member.send_signal(signal.SIGINT)

    assert interrupt(few, folder, control_c) == (130, "interrupted\n")
    assert interrupt(few, folder, lambda process, _: process.kill())[0] == -signal.SIGKILL
    assert load(folder).id == load().id
    assert any(temporary.glob("stethos-*"))
    for target in (folder, tmp_path / "at once"):
        stethos("train", few, target, settings=SLOW)
    assert load(folder).id == load(tmp_path / "at once").id
    assert len(contents(folder)) == len(contents(tmp_path / "at once")) + 1
    assert (folder / "notes.txt").read_text() == "mine"
    assert not any(temporary.glob("*stethos-*"))


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_resumed_loop_does_only_the_rest(tmp_path, precision):
    def stop(step):
        if step == 70:
            raise KeyboardInterrupt

    settings, rest = replace(SETTINGS, precision=precision, device="cpu", learning_rate=0.01), Line(2)
    with pytest.raises(KeyboardInterrupt):
        fit(Line(2), settings, QUIET, on_step=stop, checkpoint=tmp_path / "a")
    resumed = fit(rest, settings, QUIET, checkpoint=tmp_path / "a")
    assert (len(rest.seen), len(resumed.log)) == (90, 5)
    assert resumed.network.weight.item() == fit(Line(2), settings, QUIET).network.weight.item()


@pytest.mark.parametrize(("slope", "seed", "steps"), [(1, 0, 0), (2, 0, 150), (1, 1, 150)])
def test_changed_data_or_settings_start_anew(tmp_path, slope, seed, steps):
    with resumable(tmp_path) as checkpoints:
        fit_folds([Line(1)], SETTINGS, QUIET, checkpoints)
        fit_folds([again := Line(slope)], replace(SETTINGS, seed=seed), QUIET, checkpoints)
    assert len(again.seen) == steps
    assert contents(tmp_path) == {}


@pytest.mark.slow
def test_a_loss_that_is_no_number_saves_nothing(few, tmp_path):
    assert "not finite" in refusal("train", few, tmp_path / "model", settings=[*TINY, "learning_rate=1e30"])
    assert not (tmp_path / "model").exists()
