"""Whose recording a file is, and from which site, as far as its name tells."""

import unicodedata
from pathlib import Path

import pytest

from stethos.datasets.loose_files import each_alone, names_agree, sort_into_patients
from stethos.datasets.sites import site_in, usual_spelling
from stethos.errors import StethosError


def patients_of(names, **words):
    return sort_into_patients([Path(name) for name in names.split()], **words)


def sizes(names, **words):
    return {patient.id: len(patient.recordings) for patient in patients_of(names, **words)}


@pytest.mark.parametrize(
    ("site", "spellings"),
    [
        ("AV", ["av", "Aor", "RUSB", "Aortic area", "aórtico", "right upper sternal border"]),
        ("PV", ["Pul", "pulm", "LUSB", "pulmonic", "Pulmonar"]),
        ("TV", ["Tri", "LLSB", "tricuspid valve", unicodedata.normalize("NFD", "tricúspide")]),
        ("MV", ["Mit", "apex", "MITRAL", "mitralValve"]),
    ],
)
def test_spellings_of_a_site(site, spellings):
    for spelling in spellings:
        paths = (f"MD_001_sup_{spelling}.wav", f"{spelling}2.wav", f"{spelling}/7.wav")
        assert {usual_spelling(spelling), *(site_in(Path(path)) for path in paths)} == {site}


def test_what_is_no_site():
    assert [site_in(Path(name)) for name in ("david.wav", "smith.wav", "av_mv.wav", "trial.wav")] == [
        None
    ] * 4
    assert (site_in(Path("Tri_AV.wav")), usual_spelling("Erb"), usual_spelling("m")) == ("AV", "Erb", "MV")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("ana/AV.wav ana/MV.wav ben/AV.wav", {"ana": 2, "ben": 1}),
        ("P01_mitral.wav P02_mitral.wav", {"P01": 1, "P02": 1}),
        ("099_mitral.wav 100_mitral.wav", {"099": 1, "100": 1}),
        ("anaAortic.wav anaMitral.wav benMitral.wav", {"ana": 2, "ben": 1}),
        ("2530_AV.wav 9979_MV.wav", {"2530": 1, "9979": 1}),
        ("AV/7.wav MV/7.wav AV/8.wav", {"7": 2, "8": 1}),
        ("Ana-B_AV.wav ana_b_MV.wav Ana-B_MV_2.wav", {"Ana-B": 3}),
        ("José_AV.wav " + unicodedata.normalize("NFD", "José_MV.wav"), {"José": 2}),
        ("1-aortic.wav 2-mitral.wav", {"1-aortic": 2}),
        ("MD_001_sup_Mit.wav MD_001_sit_Mit.wav MD_002_sit_Mit.wav", {"MD_001": 2, "MD_002": 1}),
        ("ana_AV.wav ana_retake_AV.wav ana_take2_AV.wav", {"ana": 3}),
        ("av.wav mv.wav mv_again.wav", {"av": 3}),
        ("monday/2530_AV.wav tuesday/2530_MV.wav", {"2530": 2}),
    ],
)
def test_names_that_show_the_patients(names, expected):
    assert sizes(names) == expected


@pytest.mark.parametrize(
    "names",
    [
        "101500_av.wav 101530_mv.wav",
        "20240105101500_mv.wav 20240105101730_mv.wav",
        "REC007_AV.wav REC008_MV.wav",
        "first-aortic.wav second-mitral.wav",
        "20240105_1015_AV.wav 20240105_1019_MV.wav",
        "007_AV.wav 7_AV.wav",
        "AV_2530.wav MV_9979.wav",
        "ana/AV.wav ben/MV.wav",
        "ana/1.wav ben/1.wav",
        "ana/AV.wav ana/again/AV.wav",
        "ana/heart_AV.wav ben/heart_MV.wav",
        "north/1_AV.wav south/1_AV.wav",
        "mitral_ana.wav mitral_ben.wav",
        "1_AV.wav 2_AV.wav mitral.wav",
    ],
)
def test_unclear_names_are_refused_until_the_caller_says(names):
    with pytest.raises(StethosError, match="--patient ID"):
        patients_of(names)
    count = len(names.split())
    assert sizes(names, patient="Ana") == {"Ana": count}
    (patient,) = patients_of(names, sites=["Pul"] * count)
    assert [recording.site for recording in patient.recordings] == ["PV"] * count


def test_whether_the_names_themselves_show_one_patient():
    for names in ("av.wav mv.wav", "7_AV.wav 7_AV_2.wav", "anything.wav"):
        assert names_agree(*patients_of(names))
    for names in ("ana.wav ben.wav", "AV_ana.wav MV_ben.wav", "mv_1.wav mv_2.wav", "7_AV.wav mv.wav"):
        assert not names_agree(*patients_of(names))


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ("x/a.wav y/b.wav x/a.wav", ["a", "b"]),
        ("d/ana/AV.wav d/ben/av.wav", ["ana/AV", "ben/av"]),
        ("a.wav a.mp3", ["a.wav", "a.mp3"]),
    ],
)
def test_each_file_alone_gets_an_id_of_its_own(names, ids):
    patients = each_alone([Path(name) for name in names.split()])
    assert [patient.id for patient in patients] == ids
    assert not any("/" in patient.name for patient in patients)
