"""The stored patients and answers let anyone with the public data repeat the headline figures."""

import re
import tarfile

import numpy as np
import pytest

from benchmarks import published
from benchmarks.runs import SEEDS, outputs_of
from stethos.challenge.outputs import read_output
from stethos.challenge.scorer import read_answers
from stethos.challenge.scores import mean_cost
from stethos.errors import StethosError
from tests.support import ROOT, patient_names, shared

PATIENTS = sorted(row["patient"] for row in published.rows(published.FOLDS))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    published.unpack(folder)
    return folder


@pytest.fixture
def release(tmp_path):
    """Empty files under the names of our patients, and of one other whose id starts like one of ours."""
    folder = tmp_path / "release/training_data"
    folder.mkdir(parents=True)
    for patient in (*PATIENTS, f"{PATIENTS[0]}0"):
        for ending in (".txt", "_MV_2.wav"):
            (folder / f"{patient}{ending}").touch()
    return folder.parent


def figures(page, system):
    """The first number in each cell of a table's row."""
    (row,) = re.findall(rf"^\| {system} \|(.*)", (ROOT / page).read_text(), re.MULTILINE | re.IGNORECASE)
    return [cell.split()[0] for cell in row.split("|")[:-1]]


def as_printed(accuracy, cost, *areas):
    return [f"{accuracy:.3f}", f"{cost:,.0f}", *(f"{area:.3f}" for area in areas)]


def test_select_copies_our_patients_and_no_others(release, tmp_path):
    published.select(release, tmp_path / "data")
    assert patient_names(tmp_path / "data") == PATIENTS
    assert len(list((tmp_path / "data").glob("*.wav"))) == len(PATIENTS)


def test_a_release_that_lacks_a_patient_is_refused(release, tmp_path):
    (release / f"training_data/{PATIENTS[7]}.txt").unlink()
    with pytest.raises(StethosError, match=f"lacks the patients {PATIENTS[7]};"):
        published.select(release, tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_no_person_is_in_two_folds():
    places = {(row["person"], row["fold"]) for row in published.rows(published.FOLDS)}
    assert len(places) == len({person for person, _ in places})


@pytest.mark.parametrize("seed", SEEDS)
def test_each_patient_gets_one_murmur_and_one_outcome(runs, seed):
    outputs = [read_output(path) for path in outputs_of(runs, seed).iterdir()]
    assert sorted(output.patient for output in outputs) == PATIENTS
    for output in outputs:
        for marks in (output.labels, output.probabilities):
            assert (sum(marks[:3]), sum(marks[3:])) == pytest.approx((1, 1), abs=1e-4)


def test_packing_undoes_unpacking(runs, tmp_path, monkeypatch):
    stored = published.OUTPUTS.read_bytes()
    monkeypatch.setattr(published, "OUTPUTS", tmp_path / "again.csv")
    published.pack(runs)
    assert (tmp_path / "again.csv").read_bytes() == stored


def test_the_stored_answers_give_the_figures_in_the_docs(runs, tmp_path):
    with tarfile.open(shared("data/circor/text.tar.xz")) as archive:
        archive.extractall(tmp_path, [file for file in archive if file.name.endswith(".txt")], filter="data")
    scores = []
    for seed in SEEDS:
        murmur, outcome = read_answers(tmp_path, outputs_of(runs, seed))
        cost = mean_cost(outcome.truth == 0, outcome.referred)
        scores.append([murmur.weighted_accuracy(), cost, murmur.areas(0)[0], outcome.areas(0)[0]])
        assert figures("docs/results.md", seed) == as_printed(*scores[-1])
    headline = as_printed(*np.mean(scores, axis=0))
    assert figures("docs/results.md", "`default`, mean of three seeds") == headline
    assert figures("README.md", "Stethos, mean of three seeds") == headline[:2]
