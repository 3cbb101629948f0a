"""Two runs at once harm neither each other's models nor each other's temporary audio."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

from covid.corpus import read_corpus
from covid.task import CoughTask
from stethos.errors import StethosError
from stethos.harness.checkpoints import resumable
from stethos.harness.parallel import fit_folds
from stethos.io import model_folder, scratch
from stethos.io.locks import locked
from tests.support import ROOT, TINY, covid, refusal
from tests.test_covid import CONFIG
from tests.test_harness import QUIET, SETTINGS, Line


@contextmanager
def other_run(holding):
    """A process that stays inside a `with` statement until it is killed. Gives what the statement gave."""
    code = (
        "from pathlib import Path\n"
        "from stethos.io.locks import locked\n"
        "from stethos.io.scratch import scratch_folder\n"
        f"with {holding} as given:\n"
        "    print(given, flush=True)\n"
        "    input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, text=True, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The system's temporary folder, for this process and for those that it starts."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.slow
def test_a_second_training_is_refused_and_leaves_the_first_ones_checkpoints(few, cinc2016, coughs, tmp_path):
    folder = tmp_path / "model"
    checkpoint = folder / ".stethos-unfinished" / f"{32 * 'a'}-0.checkpoint"
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_bytes(b"an epoch")
    with other_run(f"locked(Path({str(folder)!r}))"):
        for command, data in (("train", few), ("cross-validate", few), ("pretrain", cinc2016)):
            assert "another run is writing there" in refusal(command, data, folder, settings=TINY)
        assert "another run is writing there" in refusal("train", coughs, folder, command=covid)
        with pytest.raises(StethosError, match="another run"):
            model_folder.save(folder, "toy", {})
    assert checkpoint.read_bytes() == b"an epoch"


def test_a_lock_on_one_output_table_leaves_its_neighbours_free(coughs, tmp_path):
    with other_run(f"locked(Path({str(tmp_path)!r}), 'a.csv')"):
        assert "a.csv: another run" in refusal("cross-validate", coughs, tmp_path / "a.csv", command=covid)
        with resumable(tmp_path, "b.csv"):
            pass


def test_a_killed_run_leaves_no_lock_that_blocks(tmp_path):
    with other_run(f"locked(Path({str(tmp_path)!r}))"):
        assert any(tmp_path.iterdir())
    with locked(tmp_path):
        model_folder.save(tmp_path, "toy", {})
        assert len(list(tmp_path.iterdir())) == 2  # saving has not lifted the lock of its own run
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]


def test_only_the_first_rank_takes_the_lock(tmp_path, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "1", "RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    with other_run(f"locked(Path({str(tmp_path)!r}))"), resumable(tmp_path) as checkpoints:
        assert checkpoints.paths("a job", 2) == [None, None]


def test_a_refused_training_leaves_no_empty_folder(tmp_path):
    assert "No such file" in refusal("train", tmp_path / "absent", tmp_path / "model", command=covid)
    assert not (tmp_path / "model").exists()


def test_a_killed_runs_audio_is_removed_and_a_live_runs_is_kept(temporary):
    (mine := temporary / "stethos-scratch-notes").mkdir()
    with other_run("scratch_folder()") as theirs:
        (audio := Path(theirs, "samples")).write_bytes(b"a cough")
        with scratch.scratch_folder() as outer, scratch.scratch_folder():
            assert outer.exists()
        assert audio.exists()
    with scratch.scratch_folder():
        assert not audio.exists()
    assert list(temporary.iterdir()) == [mine]


@pytest.fixture
def mapped_at_removal(monkeypatch):
    """For each scratch folder, its files that this process or a worker still mapped when it was removed."""
    if not hasattr(psutil.Process, "memory_maps"):
        pytest.skip("this system does not list mapped files")
    found, remove = [], scratch.shutil.rmtree

    def spy(folder, *arguments, **options):
        if Path(folder).name.startswith(scratch.PREFIX):
            processes = [psutil.Process(), *psutil.Process().children()]
            paths = [region.path for process in processes for region in process.memory_maps()]
            found.append([path for path in paths if path.startswith(str(folder))])
        remove(folder, *arguments, **options)

    monkeypatch.setattr(scratch.shutil, "rmtree", spy)
    monkeypatch.setattr(scratch, "remove_abandoned", lambda: None)
    return found


def test_clips_are_unmapped_before_their_folder_is_removed(coughs, mapped_at_removal):
    with read_corpus(coughs, CONFIG, QUIET) as corpus:
        kept = CoughTask.of(corpus, corpus.folds > 0, corpus.folds == 0, CONFIG), corpus.sounds[0]
    assert mapped_at_removal == [[]]
    assert kept[1].any()


@pytest.mark.slow
def test_workers_unmap_their_data_and_leave_nothing_behind(temporary, mapped_at_removal):
    tasks = [Line(1), Line(2)]
    for task in tasks:
        task.large = np.ones(1_000_000)
    for _ in range(2):  # the second time, the workers are reused
        fit_folds(tasks, SETTINGS, QUIET)
    assert mapped_at_removal == [[], []]
    assert not any(temporary.glob("*stethos-*"))
