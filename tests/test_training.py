"""`stethos train` and `stethos cross-validate`, on networks too small to learn."""

import re

import pytest
from scipy.io import wavfile

import team_code
from stethos import load
from stethos.challenge.outputs import read_output
from stethos.inference.results_file import read_results
from tests.support import (
    RATE_HZ,
    TINY,
    as_spreadsheet,
    contents,
    copy_patients,
    edit_patients,
    heart_sound,
    messages,
    patient_names,
    refusal,
    save,
    stethos,
    succeed,
)


def train_and_screen(data, folder, *settings):
    stethos("train", data, folder, settings=[*TINY, *settings])
    return load(folder).screen([(heart_sound(), RATE_HZ)])


def weights(folder):
    return sorted(path.name for path in folder.glob("*.safetensors"))  # each is named by its hash


@pytest.fixture
def fold_table(few, tmp_path):
    rows = [f"{name},{number // 6}\n" for number, name in enumerate(patient_names(few))]
    (tmp_path / "folds.csv").write_text("patient,fold\n" + "".join(rows))
    return tmp_path / "folds.csv"


@pytest.fixture
def clinics(few, test_data, tmp_path):
    """Two tables of twelve different people, with the same ids."""
    others = copy_patients(test_data, tmp_path / "others", patient_names(test_data)[:12])
    north, south = as_spreadsheet(few, tmp_path / "north"), as_spreadsheet(others, tmp_path / "south")
    table = south / "labels.csv"
    table.write_text(table.read_text().replace(",synthetic-2-", ",synthetic-1-"))
    return north, south


@pytest.mark.slow
def test_one_seed_gives_one_model(few, tmp_path):
    first, again = train_and_screen(few, tmp_path / "a"), train_and_screen(few, tmp_path / "b")
    train_and_screen(few, tmp_path / "c", "seed=1")
    assert first == again
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.slow
def test_cross_validation_answers_as_each_folds_model_does(few, fold_table, tmp_path):
    stethos("cross-validate", few, tmp_path / "all", "--folds", fold_table, "--keep", tmp_path, settings=TINY)
    assert sorted(contents(tmp_path / "all")) == [
        "results.jsonl",
        *(f"{name}.csv" for name in patient_names(few)),
    ]
    lines = read_results(tmp_path / "all")
    assert sorted(lines) == patient_names(few)
    held_out = copy_patients(few, tmp_path / "held-out", patient_names(few)[6:])
    succeed("run_model.py", tmp_path / "fold-1", held_out, tmp_path / "one")
    for name in patient_names(held_out):
        ours, theirs = (read_output(tmp_path / folder / f"{name}.csv") for folder in ("all", "one"))
        assert ours.labels == theirs.labels
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-5)
        assert lines[name]["probabilities"]["Present"] == pytest.approx(ours.probabilities[0])


@pytest.mark.slow
def test_a_folds_network_never_sees_its_patients(few, fold_table, tmp_path):
    def networks(name):
        stethos(
            "cross-validate",
            few,
            tmp_path / "out",
            "--folds",
            fold_table,
            "--keep",
            tmp_path / name,
            settings=TINY,
        )
        return [weights(tmp_path / name / f"fold-{fold}") for fold in (0, 1)]

    before = networks("before")
    for name in patient_names(few)[:6]:
        path = few / f"{name}.txt"
        path.write_text(re.sub("#Murmur: .*", "#Murmur: Unknown", path.read_text()))
    after = networks("after")
    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.mark.slow
def test_several_folders_make_one_model(clinics, tmp_path, capsys):
    said = messages(capsys, "train", *clinics, tmp_path / "model", settings=TINY)
    model = load(tmp_path / "model")
    assert model.history["trained_on"]["group"] == {"north": 12, "south": 12}
    assert "to balance sensitivity and specificity (thresholds=balanced)" in said
    assert f"Present from {model.decider.thresholds.present:.1%}" in said


@pytest.mark.slow
def test_nothing_is_fitted_on_the_group_that_is_left_out(clinics, tmp_path):
    def outputs(name):
        stethos("cross-validate", *clinics, tmp_path / name, "--folds=group", settings=TINY)
        lines = read_results(tmp_path / name)
        return [{name: lines[name] for name in lines if name.startswith(clinic.name)} for clinic in clinics]

    north, south = outputs("before")
    assert (len(north), len(south)) == (12, 12)
    opposites = {"Present": "Absent", "Absent": "Present", "Abnormal": "Normal", "Normal": "Abnormal"}
    table = clinics[1] / "labels.csv"
    table.write_text(re.sub("|".join(opposites), lambda label: opposites[label[0]], table.read_text()))
    north_after, south_after = outputs("after")
    assert south_after == south
    assert north_after != north


def test_one_group_cannot_be_left_out(few, tmp_path):
    assert "everyone is in one group" in refusal("cross-validate", few, tmp_path / "out", "--folds=group")


@pytest.mark.parametrize("link", ["id", "sound"])
def test_a_table_may_not_split_a_person(few, fold_table, tmp_path, link):
    first, *_, last = patient_names(few)
    if link == "id":
        (few / f"{last}.txt").write_text((few / f"{last}.txt").read_text().replace("ID: nan", f"ID: {first}"))
    else:
        save(few / f"{last}_AV.wav", wavfile.read(few / f"{first}_AV.wav")[1] // 16 + 0.0)
    assert "are one person" in refusal("cross-validate", few, tmp_path / "out", "--folds", fold_table)


@pytest.mark.slow
def test_bad_recordings_are_left_out_and_reported(few, tmp_path, capsys):
    recordings = len(list(few.glob("*.wav")))
    missing, garbage, *_ = sorted(few.glob("*.wav"))
    missing.unlink()
    garbage.write_text("no sound")
    for number, path in enumerate(few.glob("*.tsv")):
        path.unlink() if number % 2 else path.write_text("0\t0\t28")
    train_and_screen(few, tmp_path / "model")
    warnings = capsys.readouterr().err
    assert missing.name in warnings
    assert garbage.name in warnings
    trained_on = load(tmp_path / "model").history["trained_on"]
    assert trained_on["recordings"] == recordings - 2


@pytest.mark.parametrize(
    ("old", "new", "task", "answer", "warning"),
    [
        ("#Outcome: .*", "", "outcome", "Abnormal", "refers everyone"),
        ("#Murmur: .*", "#Murmur: Absent", "murmur", "Unknown", "always answers Unknown"),
    ],
)
@pytest.mark.slow
def test_what_was_not_taught_clears_nobody(few, tmp_path, capsys, old, new, task, answer, warning):
    edit_patients(few, lambda text: re.sub(old, new, text))
    result = train_and_screen(few, tmp_path / "model")
    assert (getattr(result, task), result.probabilities[answer]) == (None, None)
    assert getattr(result.verdict, task) == answer
    assert warning in capsys.readouterr().err
    team_code.load_challenge_model(str(tmp_path / "model"), 0)
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--preset=fast", "choose from default, quick, paper"),
        ("--set=epoch=3", "no such setting"),
        ("--set=epochs=many", "not a whole number"),
        ("--set=epochs=0", "not at least 1"),
        ("--set=learning_rate=nan", "not at least 0"),
        ("--set=murmur_link=yes", "not true or false"),
        ("--set=width=33", "no multiple"),
        ("--set=folds=13", "13 folds need at least 13 people"),
        ("--set=pretrained=nowhere", "not a model folder"),
    ],
)
def test_a_bad_setting_gets_one_line(few, tmp_path, options, cause):
    assert cause in refusal("train", few, tmp_path / "model", options)


def test_unlabelled_data_is_refused(few, tmp_path):
    edit_patients(few, lambda text: text.split("#Murmur")[0])
    assert "no patient has a murmur or an outcome label" in refusal("train", few, tmp_path / "model")
