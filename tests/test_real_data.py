"""On CirCor. These skip where the development data is absent."""

import csv

import pytest

from stethos.challenge.scorer import read_answers
from stethos.datasets.examples import load_examples, people_behind
from stethos.datasets.folders import read_dataset
from stethos.inference.channels import choose_channel
from stethos.io.console import Console
from stethos.training.config import Config
from tests.support import as_hidden, copy_patients, edit_patients, shared, succeed


@pytest.fixture(scope="module")
def table():
    return list(csv.DictReader(shared("data/circor/folds.csv").read_text().splitlines()))


def test_the_whole_release_loads(real_data, table):
    examples = load_examples(read_dataset(real_data / "circor"), Config.rate_hz, Console(0), choose_channel)
    recordings = [recording for example in examples for recording in example.recordings]
    assert (len(examples), len(recordings)) == (753, 2522)
    assert sum(len(recording.segments) == 0 for recording in recordings) == 1  # 50782_MV_1.tsv is broken
    person = {row["patient"]: row["person"] for row in table}
    found = people_behind(examples)
    pairs = {(person[example.patient.id], number) for example, number in zip(examples, found, strict=True)}
    assert len(pairs) == len(set(found)) == len(set(person.values()))


def test_quick_learns_from_190_patients(real_data, table, tmp_path):
    taught = [row["patient"] for row in table if row["fold"] in ("1", "2")][:190]
    others = [row["patient"] for row in table if row["fold"] == "3"]
    training, labels, hidden = (
        copy_patients(real_data / "circor", tmp_path / name, patients)
        for name, patients in (("training", taught), ("labels", others), ("hidden", others))
    )
    edit_patients(hidden, as_hidden)
    succeed("train_model.py", training, tmp_path / "model", STETHOS_PRESET="quick")
    succeed("run_model.py", tmp_path / "model", hidden, tmp_path / "outputs")
    murmur, _ = read_answers(labels, tmp_path / "outputs")
    assert murmur.by_class()["AUROC"][0] >= 0.8
    assert murmur.weighted_accuracy() >= 0.65
