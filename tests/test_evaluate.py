"""`stethos evaluate`."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import wavfile
from sklearn.metrics import roc_auc_score

from stethos.challenge.scorer import read_answers
from stethos.challenge.scores import mean_cost
from stethos.datasets.fingerprints import Fingerprints
from stethos.datasets.folders import read_datasets
from stethos.io.tables import as_csv
from stethos.logistic import sigmoid
from tests.support import (
    RATE_HZ,
    ROOT,
    as_spreadsheet,
    copy_patients,
    edit_patients,
    heart_sound,
    patient_names,
    refusal,
    stethos,
    table_rows,
)

BASELINE = "Demographics and group"


@pytest.fixture(scope="module")
def screened(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    stethos("screen", test_data, "--outputs", folder)
    return folder


@pytest.fixture
def evaluate(capsys):
    def run(*arguments):
        capsys.readouterr()
        stethos("evaluate", *arguments)
        out, run.warnings = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else out

    return run


def write_study(folder, count=100, seed=0):
    """Adults with two recordings each. Four in five are ill, and mostly the older ones."""
    rng = np.random.default_rng(seed)
    ages = rng.integers(25, 90, count)
    ill = rng.random(count) < sigmoid((ages - 37) / 5)
    stenosis = rng.choice(["yes", "no", ""], count, p=(0.4, 0.5, 0.1))
    rows = [
        [f"{n}_{site}.wav", n, site, int(ill[n]), ages[n], stenosis[n], ("Lyon", "Nice")[n % 2], device]
        for n in range(count)
        for site, device in (("AV", "Eko"), ("MV", "Littmann"))
    ]
    folder.mkdir(parents=True)
    header = ["file", "patient", "site", "murmur", "age", "AS", "Ward", "device"]
    (folder / "labels.csv").write_bytes(as_csv(header, rows))
    return folder


def write_outputs(folder, data, murmur, stenosis=None, seen=False):
    """`murmur` and `stenosis` give a probability for a recording, or None."""

    def result(patient_murmur, patient_stenosis):
        probabilities = {"Present": patient_murmur, "Unknown": 0, "Absent": 1 - patient_murmur}
        target = {"probability": patient_stenosis, "label": patient_stenosis and patient_stenosis > 0.5}
        return {
            "murmur": "Present" if patient_murmur > 0.5 else "Absent",
            "outcome": None,
            "probabilities": probabilities | {"Abnormal": None, "Normal": None},
            "targets": {"AS": target} if stenosis else {},
        }

    folder.mkdir(exist_ok=True)
    lines = []
    for patient in read_datasets(data).patients:
        found = [(murmur(recording), stenosis and stenosis(recording)) for recording in patient.recordings]
        recordings = [
            {"file": recording.path.name, "site": recording.site, "seen": seen} | result(*probabilities)
            for recording, probabilities in zip(patient.recordings, found, strict=True)
        ]
        present, targets = max(pair[0] for pair in found), [pair[1] for pair in found if pair[1]]
        line = {"name": patient.name, "recordings": recordings[::-1]} | result(
            present, max(targets, default=None)
        )
        lines.append(json.dumps(line) + "\n")
        (folder / f"{patient.name}.csv").write_text(
            f"#{patient.id}\nPresent,Unknown,Absent,Abnormal,Normal\n"
            f"{present > 0.5:d},0,{present <= 0.5:d},1,0\n{present},0,{1 - present},0.5,0.5\n"
        )
    (folder / "results.jsonl").write_text("".join(lines))
    return folder


def by_age(recording):
    return float(recording.columns["age"]) / 100


def murmur_at_av(recording):
    return 0.9 if recording.murmur == "Present" and recording.site == "AV" else 0.1


def stenosis_at_av(recording):
    return 0.8 if recording.columns["as"] == "yes" and recording.site == "AV" else 0.2


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write_study(tmp_path / "study")
    write_outputs(tmp_path / "good", [folder], murmur_at_av, stenosis_at_av)
    write_outputs(tmp_path / "age", [folder], by_age)
    return folder


def values(metrics):
    return {name: estimate["value"] for name, estimate in metrics.items()}


def test_it_gives_the_challenges_scores_and_paired_differences(test_data, screened, tmp_path, evaluate):
    same = shutil.copytree(screened, tmp_path / "same")
    text = evaluate(test_data, screened, same, "--plots", tmp_path / "plots")
    murmur, outcome = read_answers(test_data, screened)
    assert table_rows(text)[str(screened)][2].split()[0] == f"{murmur.areas(0)[0]:.3f}"
    rows = table_rows(text.split("## The Challenge's scores")[1])
    accuracy, cost = (cell.split()[0] for cell in rows[str(screened)])
    assert accuracy == f"{murmur.weighted_accuracy():.3f}"
    assert cost == f"{mean_cost(outcome.truth == 0, outcome.referred):,.0f}"
    assert rows[f"{screened} minus {same}"][0] == "+0.000 (+0.000 to +0.000)"
    assert (rows["Murmur Present"][0], rows["Group: Synthetic"][0]) == ("8", "24")
    assert int(rows["Sex: Male"][0]) + int(rows["Sex: Female"][0]) == 24
    assert int(rows["All recordings"][0]) == len(list(test_data.glob("*.wav")))
    assert "were made for" not in text
    for name in ("roc", "calibration", "confusion"):
        assert (tmp_path / f"plots/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_only_what_is_labelled_is_scored_and_groups_stay_text(test_data, screened, tmp_path, evaluate):
    source = shutil.copytree(test_data, tmp_path / "source")
    edit_patients(source, lambda text: text.replace("Campaign: Synthetic", "Campaign: <b>|x"))
    text = evaluate(as_spreadsheet(source, tmp_path / "table", ["murmur", "group"]), screened)
    assert "## Outcome" not in text
    assert table_rows(text.split("## The Challenge's scores")[1])[str(screened)][1] == "-"
    assert r"Group: \<b>\|x" in text


def test_a_model_that_only_knows_age_is_shown_up(study, evaluate):
    text = evaluate(study, "age")
    header, _, *rows = (line for line in text.split("\n\n")[2].splitlines())
    assert header.replace("|", "").split() == [
        "System",
        "Sensitivity",
        "Specificity",
        "AUROC",
        "TP",
        "FN",
        "FP",
        "TN",
    ]
    rows = table_rows("\n".join(rows))
    assert list(rows)[::-1] == ["age", "Always yes", BASELINE]
    assert rows["Always yes"][:3] == ["1.000", "0.000", "0.500"]
    assert float(rows[BASELINE][2].split()[0]) > 0.85  # from the years, since all are of one age group
    assert "The audio adds nothing measurable to demographics and group" in text
    challenge = text.split("## The Challenge's scores")[1]
    assert "a constant answer can win" in challenge
    assert table_rows(challenge)["age minus Always Present"][0].startswith("-")


def test_any_number_of_systems_in_json(study, tmp_path, evaluate):
    write_outputs(tmp_path / "coin", [study], lambda recording: 0.6)
    report = evaluate(study, "good", "age", "coin", "good", "--json")["targets"]["Murmur Present"]
    patients = read_datasets([study]).patients
    ill = [patient.labels.murmur == "Present" for patient in patients]
    area = roc_auc_score(ill, [by_age(patient) for patient in patients])
    areas = {name: scores["metrics"]["auroc"]["value"] for name, scores in report["systems"].items()}
    assert areas == pytest.approx({"good": 1, "age": area, "coin": 0.5, "good again": 1})
    assert list(report["differences"]) == ["good minus age", "good minus coin", "good minus good again"]
    assert report["differences"]["good minus age"]["auroc"]["value"] == pytest.approx(1 - area)
    assert list(report["systems"]["coin"]["counts"].values()) == [sum(ill), 0, 100 - sum(ill), 0]
    assert report["systems"]["coin"]["metrics"]["negative_predictive_value"]["value"] is None


def test_own_targets_come_first_and_the_murmur_stands_in(study, tmp_path, evaluate):
    report = evaluate(study, "good", "age", "--json", "--plots", "plots")
    assert list(report["targets"]) == ["AS", "Murmur Present"]
    target = report["targets"]["AS"]
    cells = [patient.columns.get("as") for patient in read_datasets([study]).patients]
    assert (target["count"], target["positives"]) == (100 - cells.count(None), cells.count("yes"))
    assert list(target["systems"]) == ["good", "age (murmur)"]
    assert target["systems"]["good"]["metrics"]["auroc"]["value"] == 1
    assert target["conclusions"]["good"].startswith("The audio adds +")
    assert target["conclusions"]["age (murmur)"].startswith("The audio adds nothing")
    assert "AS" not in evaluate(study, "age", "--json")["targets"]
    assert "| age (murmur) " in evaluate(study, "age", "--target", "as").split("## ")[1]
    assert "'MR' is no column" in refusal("evaluate", study, "good", "--target", "MR")


def test_a_patient_with_no_answer_still_counts(study, tmp_path, evaluate):
    def stenosis(recording):
        return stenosis_at_av(recording) if int(recording.columns["patient"]) >= 20 else None

    write_outputs(tmp_path / "gaps", [study], by_age, stenosis)
    cells = [patient.columns.get("as") for patient in read_datasets([study]).patients[:20]]
    text = evaluate(study, "gaps")
    assert f"{20 - cells.count(None)} patients have no probability" in text
    assert int(table_rows(text)["gaps"][4]) == cells.count("yes")


def test_by_any_column_of_patients_or_recordings(study, evaluate):
    options = ("--by=site", "--by=WARD", "--by=device", "--by=age", "--json")
    subgroups = evaluate(study, "good", *options)["targets"]["Murmur Present"]["subgroups"]
    found = {
        (group["unit"], group["value"]): (
            group["count"],
            values(group["systems"]["good"]["metrics"])["sensitivity"],
        )
        for group in subgroups
        if group["column"] != "age"
    }
    assert found == {
        **{("patients", ward): (50, 1) for ward in ("Lyon", "Nice")},
        ("recordings", None): (200, 0.5),
        **{("recordings", name): (100, 1) for name in ("AV", "Eko")},
        **{("recordings", name): (100, 0) for name in ("MV", "Littmann")},
    }
    quartiles = [group["count"] for group in subgroups if group["column"] == "age"]
    assert (len(quartiles), sum(quartiles)) == (4, 100)
    assert "no such column, only age, as, device" in refusal("evaluate", study, "good", "--by=shoe")


def test_fixed_operating_points(study, evaluate):
    report = evaluate(study, "age", "--at-specificity=0,8", "--at-sensitivity=90%", "--json")
    points = report["targets"]["Murmur Present"]["systems"]["age"]["operating_points"]
    assert [(point["fixed"], point["wanted"]) for point in points] == [
        ("specificity", 0.8),
        ("sensitivity", 0.9),
    ]
    assert all(point["reached"] >= point["wanted"] for point in points)
    assert "| Fixed specificity | Reached | Sensitivity " in evaluate(study, "age", "--at-specificity=0.8")
    with pytest.raises(SystemExit, match="2"):
        evaluate(study, "age", "--at-specificity=90")


def test_several_data_folders_and_several_systems(tmp_path, evaluate):
    data = [write_study(tmp_path / "north", 30, seed=1), write_study(tmp_path / "south", 20, seed=2)]
    systems = [write_outputs(tmp_path / rule.__name__, data, rule) for rule in (murmur_at_av, by_age)]
    report = evaluate(*data, *systems, "--json")
    assert (report["patients"], report["people"], list(report["seen"])) == (50, 50, list(map(str, systems)))
    subgroups = report["targets"]["Murmur Present"]["subgroups"]
    assert {group["value"]: group["count"] for group in subgroups if group["column"] == "group"} == {
        "north": 30,
        "south": 20,
    }


def test_one_class_gives_what_can_be_told(tmp_path, evaluate):
    (tmp_path / "labels.csv").write_text(
        "file,patient,murmur\n" + "".join(f"{n}.wav,{n},yes\n" for n in range(7))
    )
    outputs = write_outputs(tmp_path / "out", [tmp_path], lambda recording: 0.9)
    text = evaluate(tmp_path, outputs, "--at-specificity=0.9", "--plots", tmp_path / "plots")
    assert table_rows(text)[str(outputs)] == ["1.000 (0.646 to 1.000)", "-", "-", "7", "0", "0", "0"]
    assert "nothing shows that the audio adds" in text


def test_scores_on_training_recordings_come_with_a_warning(study, tmp_path, evaluate):
    write_outputs(tmp_path / "leaky", [study], by_age, seen=True)
    report = evaluate(study, "good", "leaky", "--json")
    assert report["seen"] == {
        "good": {"seen": 0, "recordings": 200},
        "leaky": {"seen": 200, "recordings": 200},
    }
    (warning,) = evaluate.warnings.splitlines()
    assert warning.startswith("warning: leaky: its model was trained on 200 of these 200 recordings")


def test_the_model_is_asked_where_the_outputs_do_not_say(test_data, tmp_path, evaluate, monkeypatch):
    monkeypatch.setattr(Fingerprints, "__contains__", lambda *_: True)  # as if trained on all of them
    few = copy_patients(test_data, tmp_path / "few", patient_names(test_data)[:3])
    ours, theirs = tmp_path / "ours", write_outputs(tmp_path / "theirs", [few], murmur_at_av)
    stethos("screen", few, "--outputs", ours)
    whole = evaluate(few, ours, "--by=site")
    for folder in (ours, theirs):
        (folder / "results.jsonl").unlink()
    assert evaluate(few, ours, "--json")["seen"] == {str(ours): None}
    assert evaluate(few, ours, "--by=site", "--model=shipped") == whole
    count = len(list(few.glob("*.wav")))
    seen = evaluate(few, ours, theirs, "--model=shipped", "--json")["seen"]
    assert seen == {str(ours): {"seen": count, "recordings": count}, str(theirs): None}
    assert "theirs: the model gives other results" in evaluate.warnings


def test_a_repeated_recording_does_not_make_the_results_another_runs(tmp_path, evaluate):
    data, outputs = tmp_path / "data", tmp_path / "outputs"
    data.mkdir()
    hiss = np.random.default_rng(0).integers(-3000, 3000, 10 * RATE_HZ, dtype=np.int16)
    for name, sound in {"poor": hiss, "again": heart_sound(), "ill": heart_sound(murmur_level=0.4)}.items():
        wavfile.write(data / f"{name}.wav", RATE_HZ, sound)
    (data / "labels.csv").write_text(
        "file,patient,site,murmur\npoor.wav,ana,MV,Absent\nagain.wav,ana,MV,Absent\nill.wav,ben,MV,Present\n"
    )
    stethos("screen", data, "--outputs", outputs)
    assert (outputs / "ana.csv").read_text().splitlines()[2].startswith("0,1,0")
    stored = evaluate(data, outputs, "--json")
    assert stored["seen"] == {str(outputs): {"seen": 0, "recordings": 3}}
    (outputs / "results.jsonl").unlink()
    assert evaluate(data, outputs, "--json", "--model=shipped") == stored


def test_results_of_another_run_are_not_used(study, tmp_path, evaluate):
    shutil.copy(tmp_path / "good/results.jsonl", tmp_path / "age")
    text = evaluate(study, "age")
    assert "it is from another run" in evaluate.warnings
    assert "All recordings" not in text
    assert "## AS" not in text
    assert "needs a result for each recording" in refusal("evaluate", study, "age", "--by=site")


@pytest.mark.parametrize(
    ("old", "new"), [('"recordings"', '"records"'), ("0.8", '"high"'), ("0.8", "8"), ("}\n", "\n")]
)
def test_damaged_results_are_named(study, tmp_path, old, new):
    path = tmp_path / "good/results.jsonl"
    path.write_text(path.read_text().replace(old, new))
    assert "results.jsonl: " in refusal("evaluate", study, "good")


def test_a_missing_output_and_an_unfinished_run_are_named(study, tmp_path):
    (tmp_path / "age/7.csv").unlink()
    assert "no output for 1 of the 100 labelled patients (7.csv)" in refusal("evaluate", study, "age", "good")
    (tmp_path / "good/.stethos-runs.json").write_text('{"3": null}')
    assert "did not finish" in refusal("evaluate", study, "good")


def test_an_output_in_another_format_is_not_taken_for_present(study, tmp_path, evaluate):
    (tmp_path / "age/results.jsonl").unlink()
    path = tmp_path / "age/7.csv"
    path.write_text(path.read_text().replace(",", ";"))
    assert "7.csv: its second line should name the classes" in refusal("evaluate", study, "age")
    path.write_text("#7\n\n\n\n")  # what the Challenge's script writes where an entry fails
    assert "100 labelled patients" in evaluate(study, "age")
    assert "counts as Present or Abnormal" in evaluate.warnings


def test_it_needs_only_the_plain_install(study):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'matplotlib', 'torch']));"
        f"sys.path.insert(0, {str(ROOT)!r});"
        "from stethos.cli.main import main; main(['evaluate', 'study', 'good', 'age', '--by=site'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert BASELINE in done.stdout, done.stderr


def write_docs_example(folder):
    rng = np.random.default_rng(0)

    def noisy(signal):
        return float(sigmoid(signal + rng.standard_normal()))

    def murmur(recording):
        return noisy(3 * (recording.murmur == "Present") + (recording.columns["as"] == "yes") - 2.5)

    def stenosis(recording):
        return noisy((recording.columns["as"] == "yes") * (2.2 if recording.site == "AV" else 1) - 1.5)

    write_outputs(folder / "tuned", [folder / "study"], murmur, stenosis)
    write_outputs(folder / "shipped", [folder / "study"], murmur)


def test_the_docs_show_what_it_prints(study, tmp_path, evaluate):
    write_docs_example(tmp_path)
    page = (ROOT / "docs/evaluation.md").read_text()
    examples = re.findall(r"```sh\nstethos evaluate ([^\n]*)\n```\n\n```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 4
    for command, shown in examples:
        assert shown in evaluate(*command.split())
