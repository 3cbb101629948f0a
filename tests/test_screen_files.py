"""`stethos screen` on the example clips of real hearts: what people read, and the files that they get."""

import csv
import re
import shutil
from dataclasses import replace

import pytest

from stethos import load
from stethos.challenge.outputs import read_output
from stethos.cli.demo import EXAMPLES
from stethos.report.words import notes, summary
from tests.support import contents, heart_sound, refusal, save, screened, script, status_of, stethos, succeed

MURMUR, HEALTHY, POOR = (EXAMPLES / f"{name}.flac" for name in ("9979_MV", "49678_MV", "50123_MV"))


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """Ana has a murmur and Ben has none. Their files have the same name."""
    monkeypatch.chdir(tmp_path)
    for name, clip in (("ana", MURMUR), ("ben", HEALTHY)):
        (tmp_path / "clinic" / name).mkdir(parents=True)
        shutil.copy(clip, f"clinic/{name}/MV.flac")


def said(capsys, *arguments):
    """Stdout on one line, and stderr."""
    capsys.readouterr()
    status_of("screen", *arguments)
    out, err = capsys.readouterr()
    return " ".join(out.split()), err


def murmurs(patients):
    return {patient["patient"]: patient["murmur"] for patient in patients}


def test_the_shipped_model_on_real_hearts(capsys):
    patients = screened(capsys, EXAMPLES)
    assert murmurs(patients) == {"9979": "Present", "49678": "Absent", "49719": "Absent", "50123": "Unknown"}
    loud, healthy = patients[0]["recordings"], patients[1]["recordings"]
    assert {recording["murmur"] for recording in loud} == {"Present"}
    assert all(68 < recording["heart_rate"] < 84 for recording in healthy)


def test_the_demo_shows_each_next_step_and_runs_twice(tmp_path, capsys):
    for _ in range(2):
        capsys.readouterr()
        stethos("demo", "here")
    text = capsys.readouterr().out
    assert re.findall(r"Next step: (.*)\.", text) == [
        "refer to a doctor",
        "none",
        "record more sites",
        "record again",
    ]
    assert "The model was trained on them" in text
    assert b"50123" in (tmp_path / "here/report.html").read_bytes()
    assert contents(tmp_path / "here/examples") == contents(EXAMPLES)


def test_the_words_for_a_murmur(capsys):
    text, _ = said(capsys, MURMUR)
    assert "A murmur was flagged in: mitral area (MV)." in text
    assert f"A murmur is flagged at {load().decider.thresholds.present:.0%} or more." in text
    assert "in Brazil, nearly all children, with one type of stethoscope" in text
    assert "less reliable for an adult" not in text


def test_no_murmur_is_never_worded_as_a_referral_or_as_health(capsys):
    text, _ = said(capsys, HEALTHY, "--age", 40)
    assert "does not rule out heart disease" in text
    assert "Not recorded: aortic area (AV), pulmonary area (PV) and tricuspid area (TV)." in text
    assert text.count("less reliable for an adult") == text.count("not a diagnosis") == 1
    assert not re.search("refer|normal", text, re.IGNORECASE)


def test_a_poor_recording_is_to_be_made_again_but_a_file_that_is_no_audio_is_not(tmp_path, capsys):
    text, _ = said(capsys, save(tmp_path / "av\x1b[2J.wav", heart_sound(seconds=1)))
    assert "av\\x1b[2J.wav, from the aortic area (AV), is poor: " in text
    assert "If the new recording is poor too, refer" in text
    text, _ = said(capsys, save(tmp_path / "mv.wav", heart_sound(seconds=1)), HEALTHY, "--patient", 7)
    assert "Next step: record more sites" in text
    assert "A good recording of the same site is used in its place" in text
    (tmp_path / "av.mat").write_bytes(b"MATLAB 5.0 MAT-file" + bytes(200))
    text, _ = said(capsys, "av.mat")
    assert "Next step: check the files" in text
    assert "again" not in text
    for header in ("", "time,level\n"):
        (tmp_path / "av.csv").write_text(header + "0,0.25\n0.001,-0.5\n")
        assert "A table of samples is not audio" in refusal("screen", "av.csv")


def test_only_the_terminal_advises_renaming_a_file_with_no_site(capsys):
    path = shutil.copy(HEALTHY, "ben.flac")
    assert "its site. Put AV, PV, TV or MV in the name of its file." in said(capsys, path)[0]
    assert summary(load().screen(path))["lines"][-1].endswith("Give each recording its site.")


def test_error_rates_say_on_whom_they_were_measured():
    shipped = load()
    own = shipped.history["trained_on"] | {"group": {"our clinic": 753}}
    for history, words in (
        ({"trained_on": own}, "patients of its own training data"),
        ({"calibrated_on": own}, "patients on whom its thresholds were set"),
        ({"error_rates": None}, "have not been measured"),
    ):
        text = " ".join(notes(replace(shipped, history=shipped.history | history)))
        assert (words in text, "Brazil" in text) == (True, False)


def test_the_callers_word_on_whose_files_they_are(capsys):
    files = ["clinic/ana/MV.flac", "clinic/ben/MV.flac"]
    assert murmurs(screened(capsys, *files)) == {"ana": "Present", "ben": "Absent"}
    assert murmurs(screened(capsys, *files, "--patient", "Eva")) == {"Eva": "Present"}
    assert "show 2 patients, but --patient" in said(capsys, *files, "--patient", "Eva")[1]
    assert murmurs(screened(capsys, "clinic/ben", "--patient", "Ben")) == {"Ben": "Absent"}
    assert "--each" in refusal("screen", "clinic")
    assert "only once" in refusal("screen", *files, "--patient", "a", "--patient", "b")


def test_choosing_a_patient_never_makes_everyone_one(tmp_path):
    assert "show ana and other patients" in refusal("screen", "clinic", "--patient", "ana")
    (tmp_path / "clinic/ana/labels.csv").write_text("file,patient\nMV.flac,7\n")
    for folders in (["clinic"], ["."], ["clinic/ben", "clinic/ana"]):
        assert "ana: it is a data folder" in refusal("screen", *folders, "--patient", 7)


def test_several_data_folders_are_screened_and_then_scored(tmp_path, capsys):
    for name, murmur in (("ana", "Present"), ("ben", "Absent")):
        (tmp_path / f"clinic/{name}/labels.csv").write_text(f"file,patient,murmur\nMV.flac,7,{murmur}\n")
    folders = "clinic/ana", "clinic/ben"
    assert murmurs(screened(capsys, *folders, "--outputs", "o")) == {"ana/7": "Present", "ben/7": "Absent"}
    assert murmurs(screened(capsys, *folders, "--patient", "ben/7")) == {"ben/7": "Absent"}
    stethos("evaluate", *folders, "o")
    assert "Murmur Present: 1 of 2 patients" in capsys.readouterr().out


def test_files_whose_names_tell_nothing_are_not_merged_in_silence(capsys):
    files = shutil.copy(MURMUR, "ana.flac"), shutil.copy(HEALTHY, "ben.flac")
    assert "judged as one patient's" in said(capsys, *files)[1]
    assert murmurs(screened(capsys, *files, "--each")) == {"ana": "Present", "ben": "Absent"}


def test_each_file_of_a_folder_alone(tmp_path, capsys):
    (tmp_path / "clinic/notes.txt").write_text("Monday")
    (tmp_path / "clinic/ana/._MV.flac").write_text("from a Mac")
    assert murmurs(screened(capsys, "clinic", "--each")) == {"ana/MV": "Present", "ben/MV": "Absent"}
    (tmp_path / "clinic/labels.csv").write_text("file,patient,site\nben/MV.flac,7,Aor\n")
    ben, ana = screened(capsys, "clinic", "--each")
    assert (ben["recordings"][0]["site"], ana["murmur"]) == ("AV", "Present")
    assert murmurs(screened(capsys, "clinic/labels.csv", "--patient", "7")) == {"7": "Absent"}


def test_a_repeated_error_is_given_once_with_its_count(tmp_path, capsys):
    (tmp_path / "lost.csv").write_text("file,patient\n" + "".join(f"{n}.wav,{n}\n" for n in range(30)))
    (line,) = (line for line in said(capsys, "lost.csv")[1].splitlines() if line.startswith("error"))
    assert "the same in 29 more files" in line


def test_one_patients_output_never_replaces_anothers(tmp_path):
    for _ in range(2):
        stethos("screen", "clinic/ana/MV.flac", "--outputs", "o")
    assert "may be another patient's" in refusal("screen", "clinic/ben/MV.flac", "--outputs", "o")
    stethos("screen", "clinic/ben/MV.flac", "--outputs", "o", "--patient", "ben")
    assert [read_output(tmp_path / f"o/{name}.csv").labels[0] for name in ("MV", "ben")] == [1, 0]


def test_nor_does_another_clinics_patient_with_the_same_id(tmp_path):
    for name in ("ana", "ben"):
        (tmp_path / f"clinic/{name}/labels.csv").write_text("file,patient\nMV.flac,1\n")
    stethos("screen", "clinic/ana", "--outputs", "o")
    before = contents(tmp_path / "o")
    assert "from other recordings" in refusal("screen", "clinic/ben", "--outputs", "o")
    assert contents(tmp_path / "o") == before
    shutil.copy(HEALTHY, "clinic/ana/AV.flac")
    (tmp_path / "clinic/ana/labels.csv").write_text("file,patient\nMV.flac,1\nAV.flac,1\n")
    stethos("screen", "clinic/ana", "--outputs", "o")  # one more recording of the same patient is welcome


@pytest.mark.parametrize("option", ["--report", "--csv"])
def test_other_patients_never_replace_a_campaign(tmp_path, option):
    for _ in range(2):
        stethos("screen", "clinic", "--each", option, "all")
    before = (tmp_path / "all").read_bytes()
    for others in ([EXAMPLES, "--patient", "9979"], [EXAMPLES]):  # fewer patients, and more
        assert "other patients (ana/MV, ben/MV)" in refusal("screen", *others, option, "all")
    assert (tmp_path / "all").read_bytes() == before


@pytest.mark.parametrize("option", ["--report", "--csv"])
@pytest.mark.parametrize("name", ["7", "=José, </script>"])
def test_a_file_is_replaced_once_all_its_patients_are_screened_again(tmp_path, option, name):
    table = f'file,patient\nana/MV.flac,"{name}"\nben/MV.flac,newcomer'
    (tmp_path / "clinic/labels.csv").write_text(table, encoding="utf-8")
    stethos("screen", "clinic", "--patient", name, option, "all")
    assert "other patients" in refusal("screen", "clinic", "--patient", "newcomer", option, "all")
    stethos("screen", "clinic", option, "all")
    assert b"newcomer" in (tmp_path / "all").read_bytes()


@pytest.mark.parametrize("option", ["--report", "--csv"])
def test_another_person_with_the_same_id_never_replaces_a_result(tmp_path, option):
    stethos("screen", "clinic/ana/MV.flac", option, "out")
    before = (tmp_path / "out").read_bytes()
    assert "from other recordings" in refusal("screen", "clinic/ben/MV.flac", option, "out")
    assert (tmp_path / "out").read_bytes() == before
    shutil.copy(EXAMPLES / "9979_AV.flac", "clinic/ana/AV.flac")
    stethos("screen", "clinic/ana/MV.flac", "clinic/ana/AV.flac", option, "out")
    assert b"AV.flac" in (tmp_path / "out").read_bytes()


def test_a_report_that_does_not_list_its_patients_is_kept(tmp_path):
    page = '<meta name="generator" content="Made by Stethos 0.1.0"><title>Heart sound screening</title>'
    (tmp_path / "old.html").write_text(page)
    assert "older Stethos" in refusal("screen", MURMUR, "--report", "old.html")
    assert (tmp_path / "old.html").read_text() == page


def test_a_line_separator_in_a_name_makes_no_patient_in_the_table(tmp_path):
    file = shutil.copy(MURMUR, "7_MV \N{LINE SEPARATOR}sitting.flac")
    stethos("screen", file, "--csv", "out")
    stethos("screen", file, HEALTHY, "--csv", "out")
    assert b"49678" in (tmp_path / "out").read_bytes()


def test_the_table_has_a_row_for_each_recording_and_loses_no_patient(tmp_path):
    rows = ["file,patient,murmur", "ana/MV.flac,=José", "ben/MV.flac,=José", "lost.wav,2", ",3"]
    (tmp_path / "clinic/labels.csv").write_text("\n".join(rows), encoding="utf-8")
    assert status_of("screen", "clinic", "--csv", "results.csv") == 3
    with open("results.csv", encoding="utf-8-sig") as file:
        loud, healthy, lost, empty = csv.DictReader(file)
    assert (loud["patient"], loud["murmur"], healthy["murmur"]) == ("'=José", "Present", "Absent")
    assert healthy["patient_murmur"] == "Present"
    assert healthy["patient_murmur_probability"] == loud["murmur_probability"]
    assert float(healthy["murmur_probability"]) < 0.1 < 0.9 < float(loud["murmur_probability"])
    assert (lost["murmur"], lost["murmur_probability"], "No such file" in lost["error"]) == (
        "Unknown",
        "",
        True,
    )
    assert (empty["patient"], empty["patient_murmur"]) == ("3", "")
    assert "did not write" in refusal("screen", "clinic", "--csv", "clinic/labels.csv")


def test_audacity_labels_are_written_and_edited_ones_are_kept(tmp_path):
    for _ in range(2):
        stethos("screen", "clinic", "--each", "--annotations", "marks")
    ana, ben = (
        [line.split("\t") for line in path.read_text().splitlines()]
        for path in sorted(tmp_path.glob("marks/*"))
    )
    assert {label for _, _, label in ben} == {"S1", "systole", "S2", "diastole"}
    assert sum(label == "murmur" for _, _, label in ana) > 10
    assert all(0 <= float(start) < float(end) <= 10.01 for start, end, _ in ana)
    (tmp_path / "marks/ben%2FMV.txt").write_text("1.0\t2.0\tcough\n")
    assert "something else" in refusal("screen", "clinic", "--each", "--annotations", "marks")


def test_run_model_takes_the_shipped_model_and_notices_swapped_arguments(tmp_path):
    save(tmp_path / "data/7_MV.wav", heart_sound(murmur_level=0.4))
    (tmp_path / "data/7.txt").write_text("7 1 4000\nMV 7_MV.hea 7_MV.wav\n")
    for swapped in (("data", "shipped", "o"), ("shipped", "o", "data")):
        assert "the order is: run_model.py MODEL DATA OUTPUTS" in script("run_model.py", *swapped).stderr
    succeed("run_model.py", "shipped", "data", "o")
    stethos("screen", "data", "--outputs", "same")
    assert read_output(tmp_path / "o/7.csv").labels[0] == 1
    (tmp_path / "same/results.jsonl").unlink()
    assert contents(tmp_path / "o") == contents(tmp_path / "same")
    assert "taken for patient files" in refusal("screen", "data", "--annotations", "data")
