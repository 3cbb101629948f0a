"""`stethos screen`, and the Python interface under it."""

import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import av
import numpy as np
import pytest

import stethos as package
from run_model import run_model
from stethos.challenge.outputs import read_output
from stethos.io.console import Console
from stethos.types import CLASSES
from tests.support import (
    RATE_HZ,
    ROOT,
    contents,
    copy_patients,
    heart_sound,
    patient_names,
    refusal,
    save,
    screened,
    status_of,
)

MURMUR = heart_sound(murmur_level=0.4)


@pytest.fixture(scope="module")
def model():
    return package.load()


def test_the_json(tmp_path, capsys):
    (patient,) = screened(capsys, save(tmp_path / "2530_AV.wav", MURMUR), save(tmp_path / "mitral 2.wav"))
    assert (patient["patient"], patient["murmur"], patient["outcome"]) == ("2530", "Present", "Abnormal")
    assert patient["next_step"] == "refer"
    assert (patient["model"], patient["error"]) == (package.load().id, None)
    loud, clear = patient["recordings"]
    assert patient["probabilities"]["Present"] == loud["probabilities"]["Present"] > 0.5
    assert [loud[key] for key in ("file", "site", "quality", "reason")] == ["2530_AV.wav", "AV", "good", None]
    assert [clear[key] for key in ("site", "murmur", "timing", "grade")] == ["MV", "Absent", None, None]
    assert (loud["timing"], loud["heart_rate"]) == ("Systolic", pytest.approx(95, abs=3))
    assert {state for _, _, state in loud["segments"]} == {"S1", "systole", "S2", "diastole"}


def test_it_gives_the_numbers_of_run_model(model_folder, test_data, outputs, tmp_path, capsys):
    for patient in screened(capsys, test_data, "--model", model_folder, "--outputs", tmp_path):
        expected = read_output(outputs / f"{patient['patient']}.csv")
        assert tuple(patient["probabilities"].values()) == expected.probabilities
    (tmp_path / "results.jsonl").unlink()
    assert contents(tmp_path) == contents(outputs)


def test_a_patient_depends_neither_on_the_others_nor_on_the_order(test_data, tmp_path, capsys):
    everyone = {patient["patient"]: patient for patient in screened(capsys, test_data)}
    for name in random.Random(0).sample(sorted(everyone), 3):
        alone = copy_patients(test_data, tmp_path / name, [name])
        first, *lines = (alone / f"{name}.txt").read_text().splitlines()
        (alone / f"{name}.txt").write_text("\n".join([first, *reversed(lines)]))
        (patient,) = screened(capsys, alone)
        assert patient | {"recordings": patient["recordings"][::-1]} == everyone[name]


def test_different_patients_are_never_merged(model, tmp_path, capsys):
    paths = [
        save(tmp_path / "1_AV.wav", MURMUR),
        save(tmp_path / "234-mitral.wav"),
        save(tmp_path / "1_pv.wav"),
    ]
    found = [(one["patient"], one["murmur"], len(one["recordings"])) for one in screened(capsys, *paths)]
    assert found == [("1", "Present", 2), ("234", "Absent", 1)]
    assert "whose is this" in refusal("screen", *paths, save(tmp_path / "tv.wav"))
    assert "describe one patient" in refusal("screen", *paths, "--sex", "f")
    with pytest.raises(package.StethosError, match="different patients"):
        model.screen(paths)


def test_one_bad_patient_does_not_stop_the_rest(few, capsys):
    broken, missing, *_ = patient_names(few)
    (few / f"{broken}.txt").write_text("nonsense")
    (few / f"{missing}_AV.wav").unlink()
    first, second, *rest = screened(capsys, few, status=3)
    assert (first["patient"], first["murmur"], first["probabilities"]["Absent"]) == (broken, None, None)
    assert f"{broken}.txt" in first["error"]
    assert f"{missing}_AV.wav: No such file" in second["error"]
    assert [patient["error"] for patient in rest] == [None] * 10
    assert screened(capsys, few, "--patient", rest[0]["patient"]) == rest[:1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["missing.wav"], "missing.wav: No such file"),
        (["--height", "1.2"], "is not from 20 to 250 cm"),
        (["--report", "av.wav"], "Stethos did not write"),
        (["--outputs", "."], "av.csv: it holds something"),
        (["--model", "."], "not a model folder"),
    ],
)
def test_a_bad_command_harms_nothing(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(save(tmp_path / "av.wav").parent)
    (tmp_path / "av.csv").write_text("Visit #,murmur\n1,Present\n")
    before = contents(tmp_path)
    assert cause in refusal("screen", "av.wav", *options)
    assert contents(tmp_path) == before


def test_it_tells_what_the_model_has_seen(model_folder, training_data, test_data, tmp_path, capsys):
    name = patient_names(training_data)[0]
    data = copy_patients(training_data, tmp_path / "data", [name])
    seen = len(list(data.glob("*.wav")))
    shutil.copytree(test_data, data, dirs_exist_ok=True)
    assert status_of("screen", data, "--model", model_folder) == 0
    assert f"has seen {seen} of these {len(list(data.glob('*.wav')))} recordings" in capsys.readouterr().err


def test_sites_and_demographics_by_keyword(model):
    recordings = [(heart_sound(), RATE_HZ)]
    result = model.screen(recordings, sites=["aortic"], age=0.5, sex="F", height=65, weight=7, pregnant=False)
    assert (result.recordings[0].site, result.person.age, result.sites_not_heard) == (
        "AV",
        "Infant",
        ["PV", "TV", "MV"],
    )
    assert result.probabilities["Abnormal"] != model.screen(recordings).probabilities["Abnormal"]


@pytest.mark.parametrize(
    ("recordings", "keywords", "cause"),
    [
        ([MURMUR], {}, "or a pair"),
        ([(np.stack([MURMUR, MURMUR]), RATE_HZ)], {}, "transpose it"),
        ([(MURMUR * np.nan, RATE_HZ)], {}, "not numbers"),
        ([([[1], [1, 2]], RATE_HZ)], {}, "an array is"),
        ((MURMUR, RATE_HZ), {}, "give a list"),
        ([(MURMUR, 4000.5)], {}, "no whole number"),
        ([(MURMUR, RATE_HZ)], {"sites": ["AV", "MV"]}, "2 sites for 1"),
        ([(MURMUR, RATE_HZ)], {"age": -1}, "age '-1'"),
    ],
)
def test_a_bad_argument(model, recordings, keywords, cause):
    with pytest.raises(package.StethosError, match=cause):
        model.screen(recordings, **keywords)


def test_threads_share_a_model(model):
    patients = [[(heart_sound(seed, murmur_level=seed / 50), RATE_HZ)] * 2 for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda patient: model.screen(patient).as_dict(), patients))
    assert together == [model.screen(patient).as_dict() for patient in patients]


def test_screening_one_patient_imports_nothing_slow(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "stethos", "screen", save(tmp_path / "av.wav")]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "scipy", "sklearn", "matplotlib", "jinja2", "tqdm", "fastapi"}


def test_run_model_calls_another_entry_from_one_thread_and_in_order(tmp_path, monkeypatch):
    calls = []

    def answer(model, data, recordings, verbose):
        calls.append((data.split()[0], len(recordings[0]), threading.current_thread()))
        return CLASSES, (0, 0, 1, 0, 1), (0, 0, 1, 0, 1)

    entry = SimpleNamespace(load_challenge_model=lambda *_: None, run_challenge_model=answer)
    monkeypatch.setitem(sys.modules, "team_code", entry)
    for number in range(1, 9):
        save(tmp_path / f"{number}.wav", MURMUR[: 1000 * number])
        (tmp_path / f"{number}.txt").write_text(f"{number} 1 4000\nAV {number}.hea {number}.wav\n")
    run_model("any", tmp_path, tmp_path / "outputs", Console(0))
    assert calls == [(str(number), 1000 * number, threading.current_thread()) for number in range(1, 9)]


def test_run_model_hands_over_every_sound_track(tmp_path):
    with av.open(tmp_path / "7.mka", "w", format="matroska") as output:
        streams = [output.add_stream("pcm_f32le", RATE_HZ, layout="mono") for _ in range(2)]
        for stream, sound in zip(streams, (heart_sound(seconds=11), MURMUR), strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32(sound)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            output.mux(stream.encode(frame) + stream.encode(None))
    (tmp_path / "7.txt").write_text("7 1 4000\nAV 7.hea 7.mka\n")
    run_model("shipped", tmp_path, tmp_path / "outputs", Console(0))
    assert read_output(tmp_path / "outputs/7.csv").labels[:3] == (1, 0, 0)
