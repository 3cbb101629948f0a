"""The organisers' robust-training test, and odder training sets still, on the `quick` preset cut short."""

import random
import re
import shutil

import pytest

from stethos.challenge.scorer import read_answers
from tests.support import copy_patients, edit_patients, patient_names, stethos

pytestmark = pytest.mark.slow


def murmur_of(folder, name):
    return re.search("#Murmur: (.*)", (folder / f"{name}.txt").read_text())[1]


def of_classes(folder, **counts):
    names = patient_names(folder)
    return [
        name
        for murmur, count in counts.items()
        for name in [n for n in names if murmur_of(folder, n) == murmur][:count]
    ]


@pytest.fixture
def score(test_data, tmp_path):
    def score(data, *settings):
        stethos(
            "train",
            data,
            tmp_path / "model",
            "--preset=quick",
            settings=["epochs=2", "min_steps=100", "batch_size=12", *settings],
        )
        stethos("screen", test_data, "--model", tmp_path / "model", "--outputs", tmp_path / "outputs")
        return read_answers(test_data, tmp_path / "outputs")[0]

    return score


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param(
            {"Present": 4, "Unknown": 1, "Absent": 5}, id="ten patients, which is 15%, and a class of one"
        ),
        pytest.param({"Present": 24, "Absent": 8}, id="a class removed, and other prevalences"),
    ],
)
def test_part_of_the_data(training_data, score, tmp_path, counts):
    murmur = score(copy_patients(training_data, tmp_path / "data", of_classes(training_data, **counts)))
    assert murmur.areas(0)[0] > 0.8


def test_half_as_much_again_with_impossible_values_and_no_segmentation(training_data, score, tmp_path):
    data = shutil.copytree(training_data, tmp_path / "data", ignore=shutil.ignore_patterns("*.tsv"))
    for name in patient_names(data)[::2]:  # the same recordings, under new numbers
        (data / f"again-{name}.txt").write_text("again-" + (data / f"{name}.txt").read_text())
    values = random.Random(0)
    edit_patients(
        data,
        lambda text: re.sub(
            "(#Age|#Sex|#Height|#Weight|#Pregnancy status):.*",
            lambda field: f"{field[1]}: {values.choice(['nan', '', '-7', 'inf', '?'])}",
            text,
        ),
    )
    assert score(data).areas(0)[0] > 0.8


def test_shuffled_labels_make_the_score_fall(training_data, score, tmp_path):
    data = shutil.copytree(training_data, tmp_path / "data")
    heads, labels = zip(
        *(path.read_text().split("#Murmur:") for path in sorted(data.glob("*.txt"))), strict=True
    )
    for path, head, label in zip(
        sorted(data.glob("*.txt")), heads, random.Random(0).sample(labels, len(labels)), strict=True
    ):
        path.write_text(f"{head}#Murmur:{label}")
    assert score(data, "damaged_share=0").weighted_accuracy() < 0.7

    # The check for damage needs no labels, and still finds the noisy patients. The others have to be guesses.
    answers = score(data)
    present, absent = (answers.labels[answers.truth == number] == number for number in (0, 2))
    assert (present.mean() + absent.mean()) / 2 < 0.6
