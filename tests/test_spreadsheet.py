"""Folders with a labels.csv, and `stethos check`."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stethos import StethosError, load
from stethos.challenge.folders import read_segmentation
from stethos.challenge.outputs import read_output
from stethos.datasets.folders import read_dataset
from stethos.io.tables import as_csv
from stethos.types import Demographics
from tests.support import TINY, as_spreadsheet, contents, patient_names, refusal, save, screened, stethos

CLEAN = """file,patient,murmur,outcome,site,age,sex,height,weight,pregnant,group
é 1.wav,7,Present,Abnormal,AV,0.5,Male,61.5,6,False,Lyon
b.wav,7,Absent,,MV,,,,,,
c.wav,8,Absent,Normal,PV,31,Female,170,70,True,Nice
"""
SAVED = {
    "CRLF and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "other letter case": lambda text: re.sub(
        "Present|Absent|Normal|Male|file|murmur|AV|False", lambda w: w[0].swapcase(), text
    ),
    "spaces and blank lines": lambda text: text.replace(",", " , ").replace("\n", "\n\n,,,\n"),
    "semicolons and decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "a title row": lambda text: "Heart study, spring\n\n" + text,
    "a spreadsheet's numbers": lambda text: (
        text.replace("b.wav,7", "b.wav,7.0")
        .replace("False", "0.0")
        .replace("True", "1")
        .replace(",,", ",#N/A,")
    ),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
}


def patients_of(folder, text):
    (folder / "labels.csv").write_bytes(text.encode())
    return [
        (
            patient.id,
            patient.labels,
            patient.person,
            patient.group,
            [(recording.path.name, recording.site, recording.murmur) for recording in patient.recordings],
        )
        for patient in read_dataset(folder).whole()
    ]


def test_what_a_table_says(tmp_path):
    (_, labels, person, group, recordings), (*_, adult, _, _) = patients_of(tmp_path, CLEAN)
    assert (labels.murmur, labels.outcome, group) == ("Present", "Abnormal", "Lyon")
    assert (person, adult) == (
        Demographics("Infant", "Male", 61.5, 6, False),
        Demographics("Adult", "Female", 170, 70, True),
    )
    assert recordings == [("é 1.wav", "AV", "Present"), ("b.wav", "MV", "Absent")]
    (*_, recordings), _ = patients_of(tmp_path, CLEAN.replace("7,Absent", "7,"))
    assert [murmur for *_, murmur in recordings] == ["Present", "Present"]


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved(tmp_path, way):
    assert patients_of(tmp_path, SAVED[way](CLEAN)) == patients_of(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("c.wav", "d.wav", "row 4: there is no file"),
        ("8,Absent", "8,Absnet", "row 4: murmur 'Absnet' is none of Present"),
        ("patient", "who", "no column 'patient'"),
        ("site", "age", "two columns named 'age'"),
        ("7,Absent,", "7,Absent,Normal", "row 3: its outcome is Normal, but an earlier row"),
        ("61.5", "61,5", "row 2: it has more cells"),
        ("c.wav", "b.wav", "row 4: b.wav is listed twice"),
        ("c.wav,8", "c.wav,", "row 4: its patient needs an id"),
        ("b.wav", '"b.wav', "stray quote"),
    ],
)
def test_a_slip_gets_one_line_before_any_training(tmp_path, old, new, cause):
    for name in ("e\u0301 1.wav", "B.WAV", "c.wav"):
        save(tmp_path / name)
    (tmp_path / "labels.csv").write_text(CLEAN.replace(old, new), encoding="utf-8")
    assert cause in refusal("train", tmp_path, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CLEAN.encode("cp1252"), "not UTF-8"), (b"\n" * 1_000_001, "limit of 1 MB")],
    ids=["encoding", "size"],
)
def test_text_that_cannot_be_read(tmp_path, content, cause):
    (tmp_path / "1.txt").write_bytes(content)
    assert cause in refusal("train", tmp_path, tmp_path / "model")


@pytest.mark.parametrize(
    ("taught", "untaught", "name"), [("murmur", "outcome", "Normal"), ("outcome", "murmur", "Absent")]
)
def test_what_has_no_labels_is_null(few, tmp_path, capsys, taught, untaught, name):
    data = as_spreadsheet(few, tmp_path / "table", [taught])
    stethos("train", data, tmp_path / "model", settings=[*TINY, "no_heart_share=0"])
    patient, *_ = screened(capsys, data, "--model", tmp_path / "model", "--report", tmp_path / "report.html")
    for result in (patient, *patient["recordings"]):
        assert (result[untaught], result["probabilities"][name]) == (None, None)
        assert result[taught] is not None
    assert [result[key] for key in ("segments", "heart_rate", "timing", "grade")] == [None] * 4
    assert load(tmp_path / "model").history["error_rates"][f"{untaught}_sensitivity"] is None


def test_a_table_and_patient_files_give_the_same_results(few, tmp_path, capsys):
    data = as_spreadsheet(few, tmp_path / "table", ["age", "sex", "height_cm", "weight_kg", "pregnant"])
    (data / "labels.csv").write_text(re.sub("_cm|_kg", "", (data / "labels.csv").read_text()))
    assert screened(capsys, data) == screened(capsys, few)


def test_an_id_stays_text_and_in_its_folder(tmp_path):
    save(tmp_path / "data/a.wav")
    (tmp_path / "data/labels.csv").write_text('file,patient\na.wav,"../x,=1+1"\n')
    stethos("screen", tmp_path / "data", "--outputs", tmp_path / "outputs")
    assert sorted(contents(tmp_path / "outputs")) == ["%2E.%2Fx,=1+1.csv", "results.jsonl"]
    assert read_output(tmp_path / "outputs/%2E.%2Fx,=1+1.csv").patient == "../x,'=1+1"


def test_check_counts_and_lists_every_problem(few, tmp_path, capsys):
    data = as_spreadsheet(few, tmp_path / "table")
    stethos("check", data)
    clean = capsys.readouterr().out
    assert "Patients: 12, who are 12 people\n" in clean
    assert "Murmur: Absent 6, Present 4, Unknown 2\n" in clean
    assert "A model would learn: murmur, outcome\n" in clean
    assert not re.search("error|warning", clean)
    first, second, third, *_ = patient_names(few)
    (data / f"{first}_AV.wav").unlink()
    (data / f"{first}_PV.wav").write_text("no sound")
    (data / f"{second}_AV.wav").write_bytes((data / f"{third}_AV.wav").read_bytes())
    with (data / "labels.csv").open("a") as table:
        table.write("x.wav,new,Maybe,,,\ny.wav,newer,,,200,\n")
    assert "training would stop" in refusal("check", data)
    found = capsys.readouterr().out
    for problem in (
        "row 2: there is no file",
        "row 3: .*not audio",
        "'Maybe'",
        "age '200'",
        "share a recording",
    ):
        assert re.search(problem, found)


PIECES = st.sampled_from(
    [CLEAN, "file,patient\n", "\n", "\r", ",", ";", '"', "\0", "/", "1\t", "nan"]
) | st.text(max_size=3)


@given(st.lists(PIECES, max_size=12).map("".join))
def test_any_text_gives_a_value_or_our_own_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any/labels.csv"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    for read in (
        lambda: [patient.name for patient in read_dataset(path.parent).whole()],
        lambda: read_segmentation(path),
    ):
        try:
            outcome = "".join(map(str, read()))
        except StethosError as error:
            outcome = str(error).replace(str(path), "").partition(":")[0]
        assert "/" not in outcome


@given(st.text("=+-@\t\r\n;,\"' a", max_size=8), st.sampled_from(",;\t"))
def test_no_cell_that_we_write_is_a_formula(text, delimiter):
    rows = csv.reader(io.StringIO(as_csv(["name"], [[text]]).decode(), newline=""), delimiter=delimiter)
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)
