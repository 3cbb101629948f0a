import subprocess
import sys

import pytest
from hypothesis import settings

from tests.support import copy_patients, patient_names, shared, stethos, succeed

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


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
    folder = tmp_path_factory.mktemp("trained") / "model"
    done = succeed("train_model.py", training_data, folder, 0, STETHOS_PRESET="quick")
    assert (done.stdout, done.stderr) == ("", "")
    return folder


@pytest.fixture(scope="session")
def outputs(model_folder, test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    done = succeed("run_model.py", model_folder, test_data, folder, 0)
    assert (done.stdout, done.stderr) == ("", "")
    return folder


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    subprocess.run([sys.executable, shared("data/unpack"), folder], check=True, capture_output=True)
    return folder
