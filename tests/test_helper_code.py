import math

import numpy as np
import pytest
from scipy.io import wavfile

import helper_code as helper

TEXT = """12 2 4000
AV 12_AV_1.hea 12_AV_1.wav
Phc 12_Phc.hea 12_Phc.wav
#Age: nan
#Sex: Female
#Height: nan
#Weight: 61.5
#Pregnancy status: True
"""


def test_the_star_import_brings_the_modules_that_entries_rely_on():
    names = {}
    exec("from helper_code import *", names)
    assert names["sp"].io.wavfile is wavfile
    assert (names["np"].__name__, names["os"].__name__) == ("numpy", "os")


def test_getters():
    assert (helper.get_patient_id(TEXT), helper.get_num_locations(TEXT)) == ("12", 2)
    assert (helper.get_frequency(TEXT), helper.get_locations(TEXT)) == (4000.0, ["AV", "Phc"])
    assert (helper.get_age(TEXT), helper.get_sex(TEXT), helper.get_weight(TEXT)) == ("nan", "Female", 61.5)
    assert math.isnan(helper.get_height(TEXT))
    assert helper.get_pregnancy_status(TEXT) is True
    assert helper.get_weight("12 0 4000") is None
    assert helper.get_murmur(TEXT + "#Murmur locations: AV\n#Murmur: Present\n") == "Present"
    with pytest.raises(ValueError, match="hidden"):
        helper.get_outcome(TEXT)


def test_values():
    assert [helper.is_number(x) for x in ("1e3", "nan", "x", None)] == [True, True, False, False]
    assert [helper.is_integer(x) for x in ("2.0", "2.5", "inf")] == [True, False, False]
    assert [helper.is_finite_number(x) for x in ("2", "inf", "x")] == [True, False, False]
    assert [helper.sanitize_binary_value(x) for x in ("'1.0'", " t", "yes", 2)] == [1, 1, 0, 0]
    assert [helper.sanitize_scalar_value(x) for x in ('"0.5"', "nan", "inf")] == [0.5, 0, math.inf]
    assert helper.compare_strings(" Young adult", "young Adult ")
    assert not helper.compare_strings(None, "Child")


def test_files(tmp_path):
    for name in ("12.txt", "9.txt"):
        (tmp_path / name).write_text(TEXT)
    for name in ("12_AV_1.wav", "12_Phc.wav"):
        wavfile.write(tmp_path / name, 4000, np.arange(5, dtype=np.int16))
    paths = helper.find_patient_files(str(tmp_path))
    assert paths == [str(tmp_path / "9.txt"), str(tmp_path / "12.txt")]
    recordings, rates = helper.load_recordings(str(tmp_path), helper.load_patient_data(paths[1]), True)
    assert (recordings[1].tolist(), recordings[1].dtype, rates) == ([0, 1, 2, 3, 4], np.int16, [4000, 4000])

    helper.save_challenge_outputs(str(tmp_path / "12.csv"), "12", ["A", "B"], np.array([0, 1]), [0.25, 0.75])
    assert (tmp_path / "12.csv").read_text() == "#12\nA,B\n0,1\n0.25,0.75\n"
    assert helper.load_challenge_outputs(str(tmp_path / "12.csv")) == ("12", ("A", "B"), (0, 1), (0.25, 0.75))
