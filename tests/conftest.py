import os
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from scipy.io import savemat, wavfile

from tests.browsers import blank, browser  # noqa: F401 - fixtures
from tests.support import (
    copy_patients,
    heart_sound,
    patient_names,
    shared,
    stethos,
    succeed,
    write_coughs,
)

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is slow if one of its fixtures is."""
    for item in items:
        if {"model_folder", "paper_model", "real_data"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def made_once(folders, name, make):
    """A folder that the test processes of one run share. The first to need it makes it."""
    own = folders.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / name
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            unfinished = folders.mktemp(name)
            make(unfinished)
            unfinished.rename(folder)
    return folder


def synthesise(folders, patients, seed):
    folder = folders.mktemp("patients")
    stethos("synthesise", folder, "--patients", patients, "--seed", seed)
    return folder


@pytest.fixture(scope="session")
def training_data(tmp_path_factory):
    return synthesise(tmp_path_factory, 72, seed=1)


@pytest.fixture(scope="session")
def test_data(tmp_path_factory):
    return synthesise(tmp_path_factory, 24, seed=2)


@pytest.fixture
def few(training_data, tmp_path):
    """Twelve patients that a test may change."""
    return copy_patients(training_data, tmp_path / "few", patient_names(training_data)[:12])


@pytest.fixture(scope="session")
def model_folder(training_data, tmp_path_factory):
    def train(folder):
        done = succeed("train_model.py", training_data, folder, 0, STETHOS_PRESET="quick")
        assert (done.stdout, done.stderr) == ("", "")

    return made_once(tmp_path_factory, "quick-model", train)


@pytest.fixture(scope="session")
def paper_model(test_data, tmp_path_factory):
    """The `paper` preset after two steps from its shipped encoder."""

    def train(folder):
        settings = ["epochs=1", "min_steps=2", "batch_size=4", "learning_rate=1e-5"]
        data = copy_patients(test_data, tmp_path_factory.mktemp("six"), patient_names(test_data)[:6])
        stethos("train", data, folder, "--preset=paper", settings=settings)

    return made_once(tmp_path_factory, "paper-model", train)


@pytest.fixture(scope="session")
def outputs(model_folder, test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    done = succeed("run_model.py", model_folder, test_data, folder, 0)
    assert (done.stdout, done.stderr) == ("", "")
    return folder


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    def unpack(folder):
        subprocess.run([sys.executable, shared("data/unpack"), folder], check=True, capture_output=True)

    return made_once(tmp_path_factory, "real-data", unpack)


@pytest.fixture
def cinc2016(tmp_path):
    folder = tmp_path / "2016/training-a"
    folder.mkdir(parents=True)
    (folder / "REFERENCE.csv").write_text("a0,-1\r\na1,1\r\n")
    for number in (0, 1):
        wavfile.write(folder / f"a{number}.wav", 2000, heart_sound(murmur_level=number)[::2])
    marks = [
        (1, "S1"),
        (201, "systole"),
        (601, "(N"),
        (801, "S2"),
        (1001, "N)"),
        (1201, "diastole"),
        (2001, "S1"),
    ]
    savemat(folder.parent / "a0_StateAns.mat", {"state_ans": np.array(marks, dtype=object)})
    return folder.parent


@pytest.fixture(scope="session")
def coughs(tmp_path_factory):
    return write_coughs(tmp_path_factory.mktemp("coughs"))
