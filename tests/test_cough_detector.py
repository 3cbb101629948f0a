"""The shipped cough detector, and training another. XGBoost runs in other processes, which hold no torch."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from covid import detector, detector_examples, detector_training
from covid.clips import read_clips, read_detector
from covid.config import RATE_HZ, Config
from covid.datasets import Entry
from stethos import audio
from stethos.datasets.noises import band_noise
from tests.support import RATE_HZ as HEART_RATE_HZ
from tests.support import ROOT, cough_sound, covid, heart_sound, save, table_rows
from tests.test_covid import TINY

CONFIG = Config()


def clips_of(paths, config=CONFIG):
    return list(read_clips([Entry(path.name, path) for path in paths], config, read_detector(config)))


def test_hearts_are_not_coughs(tmp_path):
    hearts = [heart_sound(seed, 5, 60 + 9 * seed, murmur_level=0.3 * (seed % 2)) for seed in range(12)]
    clips = clips_of([save(tmp_path / f"{number}.wav", sound) for number, sound in enumerate(hearts)])
    assert {clip.reason for clip in clips} == {"no cough was found in it"}


def test_clock_ticks_are_not_coughs(tmp_path):
    rng, t = np.random.default_rng(0), np.arange(4 * RATE_HZ) / RATE_HZ
    paths = []
    for centre_hz in (500, 1000, 2000):
        for decay_s in (0.005, 0.02, 0.05):
            ticks = band_noise(rng, len(t), RATE_HZ, centre_hz, 0.7) * (np.exp(-(t % 0.5) / decay_s) + 0.005)
            paths.append(save(tmp_path / f"{centre_hz}-{decay_s}.wav", ticks, RATE_HZ))
    assert {clip.reason for clip in clips_of(paths)} == {"no cough was found in it"}


@pytest.mark.slow
def test_a_real_cough_is_cut_out_without_the_heart_beats_around_it(real_data, tmp_path):
    cough = audio.read(sorted((real_data / "coughs/raw").iterdir())[0], RATE_HZ)
    sound = audio.resample(audio.mono(cough.samples), cough.rate_hz, RATE_HZ)
    beats = 0.5 * audio.mono(audio.resample(heart_sound(seconds=4), HEART_RATE_HZ, RATE_HZ))
    pause = np.zeros(RATE_HZ)
    paths = [
        save(tmp_path / f"{name}.wav", np.concatenate([before, pause, sound]), RATE_HZ)
        for name, before in (("alone", beats / 1000), ("with beats", beats))
    ]
    alone, with_beats = clips_of(paths, replace(CONFIG, cut=True, clip_s=10))
    assert len(with_beats.sound) == pytest.approx(len(alone.sound), abs=0.1 * RATE_HZ)


def test_coughs_are_cut_out_with_some_padding():
    sound = np.pad(cough_sound(0, True, bursts=1), 2 * RATE_HZ)
    cut = detector.cut_out(sound, detector.find_bursts(sound).spans)
    assert 0.5 < len(cut) / RATE_HZ < 1
    assert np.square(cut).sum() > 0.99 * np.square(sound).sum()


@pytest.mark.slow
def test_a_retrained_detector_can_be_used(coughs, few, tmp_path, capsys, monkeypatch):
    for name in ("KNOCK_FILES", "TICK_FILES", "QUIET_FILES"):
        monkeypatch.setattr(detector_examples, name, 3)
    monkeypatch.setattr(detector_training, "ROUNDS", 20)
    t, target = np.arange(RATE_HZ) / RATE_HZ, tmp_path / "detector.json"
    for kind in range(6):
        beeps = np.sin(2000 * (kind + 1) * t) * (t % 0.3 < 0.1)
        save(tmp_path / f"others/beeps {kind}/a.wav", beeps, RATE_HZ)
    covid("train-detector", coughs, tmp_path / "others", target, "--hearts", few)
    rows = table_rows(capsys.readouterr().out)
    assert float(rows["All other sounds"][1]) > 0.9
    assert (rows["hearts"][0], rows["hearts"][2]) == ("12", "0.0%")
    covid("train", coughs, tmp_path / "model", settings=[*TINY, "ensemble=false", f"detector={target}"])
    assert next((tmp_path / "model").glob("detector*")).read_bytes() == target.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "train-detector"])
def test_xgboost_without_openmp_gets_one_line(command, coughs, tmp_path, monkeypatch):
    (tmp_path / "xgboost.py").write_text("raise ValueError('Library not loaded: @rpath/libomp.dylib')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    first = ROOT / "tests/format-1/cough" if command == "run" else coughs
    arguments = [sys.executable, "-m", "covid", command, first, coughs, tmp_path / "out", "--verbosity=0"]
    done = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "brew install libomp" in line
