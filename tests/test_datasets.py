"""Whose recording a row is, workbooks, a user's own targets, and several data folders at once."""

import shutil
import zipfile

import pytest

from covid.datasets import read_entries
from stethos import StethosError
from stethos.datasets.folders import read_dataset, read_datasets
from stethos.datasets.splits import group_people
from tests.support import heart_sound, refusal, save, screened

PATIENT_FILE = "7 1 4000\nAV 7_AV.hea 7_AV.wav\n#Murmur: Absent\n#Campaign: spring\n#Fever: yes\n#Note: nan\n"


def study(folder, text, files=(), name="labels.csv"):
    for file in (name, *files):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    (folder / name).write_text(text, encoding="utf-8")
    return folder


def files_by_patient(path):
    return {
        patient.id: [recording.path.name for recording in patient.recordings]
        for patient in read_dataset(path).whole()
    }


@pytest.mark.parametrize(
    "spelling", ["Zoé  Li", "Zoe\u0301 Li", "Zoé\xa0Li", "Zoé Li\u200b", "\ufeffZoé Li", '"Zoé\nLi"']
)
def test_ids_that_look_the_same_are_one_patient(tmp_path, spelling):
    study(tmp_path, f"file,patient\na.wav,Zoé Li\nb.wav,{spelling}\n")
    assert files_by_patient(tmp_path) == {"Zoé Li": ["a.wav", "b.wav"]}
    assert len({entry.patient for entry in read_entries(with_cough_labels(tmp_path))}) == 1


def with_cough_labels(folder):
    text = (folder / "labels.csv").read_text(encoding="utf-8")
    return study(folder, text.replace("file,", "file,label,").replace(".wav,", ".wav,1,"))


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("P 1", "P1"), ("a1", "A1"), ("A-1", "A\u20131")])
def test_ids_that_may_be_one_patient_or_two_clear_nobody(tmp_path, one, other):
    (patient,) = read_dataset(study(tmp_path, f"file,patient\na.wav,{one}\nb.wav,{other}\n")).patients
    assert f"its patient is {other}, but an earlier row of this patient has {one}" in patient.errors[0]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [("P-01", "P_01", True), ("P-01", "P01", True), ("Zoé", "Zoe", True), ("1-12", "11-2", False)],
)
def test_ids_that_are_nearly_the_same_are_not_split_in_silence(tmp_path, one, other, alike):
    dataset = read_dataset(study(tmp_path, f"file,patient\na.wav,{one}\nb.wav,{other}\n"))
    assert len(dataset.patients) == 2
    assert any(f"two patients: {one} and {other}" in warning for warning in dataset.warnings) == alike


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "do not merge cells"),
        ("NA", "missing value"),
        ("#REF!", "missing value"),
        ("2.02701E+11", "rounded"),
        ('"2,02701e+11"', "rounded"),
    ],
)
def test_a_row_that_could_be_anyones_stops_the_whole_table(tmp_path, cell, cause):
    study(tmp_path, f"file,patient\na.wav,ana\nb.wav,{cell}\nc.wav,{cell}\nd.wav,{cell}\n")
    save(tmp_path / "a.wav")
    line = refusal("screen", tmp_path, "--patient", "ana")
    assert all(part in line for part in ("row 3", cause, "the same in 2 more rows"))


def test_a_repeated_problem_is_told_once_with_its_count(tmp_path):
    rows = "".join(f"{number}.wav,{number},sick,200\n" for number in range(50))
    dataset = read_dataset(study(tmp_path, "file,patient,outcome,age\n" + rows))
    assert all(patient.errors for patient in dataset.patients)
    (error,), (warning,) = dataset.errors, dataset.warnings
    assert "row 2: outcome 'sick'" in error
    assert error.endswith("(the same in 49 more rows)")
    assert warning.endswith("(the same in 49 more rows)")


def test_other_names_and_values_that_tables_use(tmp_path):
    text = "File Name,Patient ID,Gender,Outcome,Weight (kg)\nAudio\\a.1,1,F,1,20\n7.0,2,M,0,\nr,3,,-1,\n"
    dataset = read_dataset(study(tmp_path, text, ["audio/A.1.WAV", "7.flac", "7.hea", "r.hea", "r.dat"]))
    first, second, third = dataset.whole()
    assert files_by_patient(tmp_path) == {"1": ["A.1.WAV"], "2": ["7.flac"], "3": ["r.hea"]}
    assert (first.person.sex, first.person.weight_kg, first.columns["gender"]) == ("Female", 20, "F")
    assert [patient.labels.outcome for patient in (first, second, third)] == ["Abnormal", "Normal", "Normal"]
    assert not dataset.warnings
    (tmp_path / "7.mp3").touch()
    assert "7.flac or 7.mp3; add the extension" in read_dataset(tmp_path).errors[0]


def test_what_is_passed_over_gets_a_warning(tmp_path):
    files = ["a.wav", "a.mp3", "ben/b.m4a", "._a.wav", ".trash/c.wav", "notes.txt", "labels.xlsx"]
    study(tmp_path, "file,patient\na.wav,ana\n", files)
    (tmp_path / "7.txt").write_text(PATIENT_FILE)
    unlisted, unread = read_dataset(tmp_path).warnings
    assert unlisted.replace("\\", "/").endswith("are not used: ben/b.m4a")
    assert unread.endswith("are not read: labels.xlsx, 7.txt")


def test_a_recording_that_its_patient_file_omits_gets_a_warning(tmp_path):
    study(tmp_path, PATIENT_FILE, ["7_AV.wav", "7_AV.hea", "7_MV.wav", "8_MV.wav"], name="7.txt")
    (warning,) = read_dataset(tmp_path).warnings
    assert warning.endswith("are not used: 7_MV.wav")


def test_two_patient_files_with_one_id_get_a_warning(tmp_path):
    study(study(tmp_path, PATIENT_FILE, name="7.txt"), PATIENT_FILE.replace("AV", "MV"), name="7 (2).txt")
    (warning,) = read_dataset(tmp_path).warnings
    assert warning.endswith("judged apart: 7")


def test_no_output_is_named_like_a_windows_device(tmp_path):
    patients = read_dataset(study(tmp_path, "file,patient\na,Con\nb,aux.1\nc,Conor\n")).whole()
    assert [patient.name for patient in patients] == ["%43on", "%61ux.1", "Conor"]


def workbook(path, *sheets, merged=None):
    """The least that a reader takes for an Excel file."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'

    numbers = range(1, len(sheets) + 1)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="r{n}" Type="{kind}/worksheet" Target="worksheets/s{n}.xml"/>' for n in numbers
    )
    names = "".join(f'<sheet name="Sheet{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    root = f'<Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>')
        for number, rows in zip(numbers, sheets, strict=True):
            cells = "".join(
                f'<row r="{r}">{"".join(cell(f"{c}{r}", v) for c, v in zip("ABCD", row, strict=False))}</row>'
                for r, row in enumerate(rows, start=1)
            )
            sheet = f"<worksheet><sheetData>{cells}</sheetData>{merges}</worksheet>"
            book.writestr(f"xl/worksheets/s{number}.xml", sheet)
    return path


SHEET = [[], [None, "file", "patient", "age"], [None, "a", 202701010001, 7.5], [None, "b"], [None, "c", 2]]


def test_a_workbook_with_merged_cells(tmp_path, capsys):
    for name, level in {"a": 0, "b": 0.2, "c": 0}.items():
        save(tmp_path / f"{name}.wav", heart_sound(murmur_level=level))
    path = workbook(tmp_path / "labels.xlsx", [["Read me first"]], SHEET, [], merged="C3:C4")
    assert files_by_patient(path) == {"202701010001": ["a.wav", "b.wav"], "2": ["c.wav"]}
    assert [patient["murmur"] for patient in screened(capsys, tmp_path)] == ["Present", "Absent"]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([SHEET], "row 4: its patient needs an id"),
        ([SHEET, SHEET], "'Sheet1' and 'Sheet2' each hold a table"),
        ([[["file", "patient"], ["a", 123456789012345000]]], "rounded"),
        ([[["file", "who"]]], "no column 'patient'"),
    ],
)
def test_a_workbook_that_is_unclear(tmp_path, sheets, cause):
    with pytest.raises(StethosError, match=cause):
        read_dataset(workbook(tmp_path / "study.xlsx", *sheets))


def test_text_that_is_named_like_a_workbook(tmp_path):
    with pytest.raises(StethosError, match=r"labels\.xlsx: .* no workbook"):
        read_dataset(study(tmp_path, "file,patient\n", name="labels.xlsx"))


ECHO = "file,patient,AS,Device\na,1,no,x\nb,1,YES,X\nc,2,0.0,x\nd,2,,y\ne,3,NA,\n"


def test_targets_and_other_columns(tmp_path):
    dataset = read_dataset(study(tmp_path, ECHO), targets=["As"])
    assert [patient.labels.targets for patient in dataset.patients] == [{"As": True}, {"As": False}, {}]
    assert [patient.columns for patient in dataset.patients] == [{"device": "x"}, {"as": "0.0"}, {}]
    assert [recording.columns["device"] for recording in dataset.patients[1].recordings] == ["x", "y"]
    (warning,) = dataset.warnings
    assert warning.endswith("not used: device")
    assert not dataset.challenge


@pytest.mark.parametrize(
    ("target", "cause"),
    [("MR", "'MR' is no column .* as, device"), ("Device", "row 2: Device 'x' is none of yes")],
)
def test_a_target_has_to_be_a_yes_or_no_column(tmp_path, target, cause):
    with pytest.raises(StethosError, match=cause):
        read_dataset(study(tmp_path, ECHO), targets=[target])


def test_the_fields_of_a_patient_file_are_columns(tmp_path):
    dataset = read_dataset(study(tmp_path, PATIENT_FILE, name="7.txt"), targets=["Fever"])
    (patient,) = dataset.whole()
    assert patient.columns == {"murmur": "Absent", "campaign": "spring", "fever": "yes"}
    assert (patient.labels.targets, patient.source, dataset.challenge) == ({"Fever": True}, None, True)
    assert not read_dataset(tmp_path, labelled=False).patients[0].columns


def people_in(patients):
    return group_people([patient.marks() for patient in patients]).tolist()


def test_the_2016_release_is_a_data_folder(cinc2016):
    (cinc2016 / "notes.txt").write_text("Not a patient")
    dataset = read_dataset(cinc2016)
    first, second = dataset.whole()
    assert (first.id, first.labels.outcome, first.group) == ("a0", "Normal", "training-a")
    assert (first.recordings[0].segmentation.name, second.labels.outcome) == ("a0_StateAns.mat", "Abnormal")
    assert (people_in(dataset.patients), len(dataset.warnings), dataset.challenge) == ([0, 1], 1, False)
    appendix = "Challenge record name,Database,Original record name,Diagnosis\n"
    appendix += "a0,training-a,C45S1,Normal \na1,training-a,C45S12,MVP\n"
    study(cinc2016 / "annotations", appendix, name="Online Appendix_training set.csv")
    for folder in (cinc2016, cinc2016 / "training-a"):
        patients = read_dataset(folder).whole()
        assert people_in(patients) == [0, 0]
        assert [patient.columns["diagnosis"] for patient in patients] == ["Normal", "MVP"]


def test_a_reference_file_that_went_through_a_spreadsheet(tmp_path):
    study(tmp_path, 'a\t1.0\n;;\n"b"; -1\n', name="REFERENCE.csv")
    assert [patient.labels.outcome for patient in read_dataset(tmp_path).whole()] == ["Abnormal", "Normal"]


def test_equal_ids_in_two_folders_are_two_people(tmp_path, cinc2016):
    lyon = study(tmp_path / "lyon/data", "file,patient,AS\na,7,yes\nb,8,no\n")
    nice = study(tmp_path / "nice/data", PATIENT_FILE + "#Additional ID: 8\n", name="7.txt")
    (nice / "9.txt").write_text(PATIENT_FILE.replace("7", "9") + "#Additional ID: 7.0\n")
    dataset = read_datasets([lyon / "labels.csv", nice], targets=["AS"])
    patients = dataset.whole()
    assert [patient.id for patient in patients] == ["lyon/data/7", "8", "nice/data/7", "9"]
    assert len({patient.name for patient in patients}) == 4
    assert [patient.group for patient in patients] == ["lyon/data", "lyon/data", "spring", "spring"]
    assert [patient.labels.targets.get("AS") for patient in patients] == [True, False, None, None]
    assert (people_in(patients), dataset.challenge) == ([0, 1, 2, 2], False)
    assert read_datasets([nice, shutil.copytree(nice, tmp_path / "copy")]).challenge
    assert {patient.source for patient in read_datasets([lyon, cinc2016]).patients} == {"data", "2016"}
    with pytest.raises(StethosError, match="given twice"):
        read_datasets([lyon, lyon / "labels.csv"])
