"""The `results.jsonl` of a folder of outputs."""

import json

import pytest

import stethos
from stethos.errors import StethosError
from stethos.inference.results_file import RESULTS, append_result, read_results, start_results
from tests.support import RATE_HZ, heart_sound


@pytest.fixture(scope="module")
def result():
    return stethos.load().screen([(heart_sound(seconds=5), RATE_HZ)])


def write(folder, names, result):
    start_results(folder, names)
    for name in names:
        append_result(folder, name, result)


def test_a_line_is_the_result_without_segments(result, tmp_path):
    write(tmp_path, ["Zoë"], result)
    expected = json.loads(json.dumps(result.as_dict()))
    del expected["recordings"][0]["segments"], expected["recordings"][0]["murmur_spans"]
    assert read_results(tmp_path) == {"Zoë": {"name": "Zoë", **expected}}


def test_a_second_run_replaces_only_its_own_patients_even_after_a_cut(result, tmp_path):
    write(tmp_path, ["ana", "ben", "cy"], result)
    path = tmp_path / RESULTS
    path.write_bytes(path.read_bytes()[:-20])
    write(tmp_path, ["ana", "dee"], result)
    assert [json.loads(line)["name"] for line in path.read_text().splitlines()] == ["ben", "ana", "dee"]


def test_someone_elses_file_is_left_alone(tmp_path):
    (tmp_path / RESULTS).write_text('{"epoch": 1}\n')
    with pytest.raises(StethosError, match="did not write"):
        start_results(tmp_path, ["ana"])
    with pytest.raises(StethosError, match="line 1 is not a patient's result"):
        read_results(tmp_path)
