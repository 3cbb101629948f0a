"""What the shipped model says of sounds that we can make, through the Python interface."""

import numpy as np
import pytest
from scipy.signal import butter, resample_poly, sosfilt

import stethos
from stethos.datasets.noises import band_noise
from stethos.datasets.synthetic import Heart, auscultate
from stethos.errors import StethosError
from tests.support import RATE_HZ, heart_sound

RNG = np.random.default_rng(0)
T = np.arange(10 * RATE_HZ) / RATE_HZ
NO_HEART = {
    "nothing": np.zeros(0),
    "silence": np.zeros(len(T)),
    "an offset": np.full(len(T), 7),
    "one click": T == 5,
    "hiss": RNG.standard_normal(len(T)),
    "dither": RNG.integers(-1, 2, len(T)),
    "hum": np.sin(2 * np.pi * 50 * T) + 0.3 * np.sin(2 * np.pi * 150 * T),
    "rumble": np.cumsum(RNG.standard_normal(len(T))),
    "a siren": np.sin(2 * np.pi * (400 * T + 30 * np.sin(2 * np.pi * T))),
    "a short clip": heart_sound(seconds=1.9),
    "a short clip in silence": np.pad(heart_sound(seconds=1.5), 20_000),
    "a murmur in a few steps of its bit depth": np.rint(heart_sound(murmur_level=0.1)).astype(np.int8)
    * np.int16(256),
}
CHANGES = {
    "quiet": lambda x: x * 1e-4,
    "inverted": lambda x: -x,
    "offset": lambda x: x + 20,
    "silent ends": lambda x: np.pad(x, 30_000),
    "inverted stereo": lambda x: np.stack([x, -x], axis=1),
    "one silent channel": lambda x: np.stack([0 * x, x], axis=1),
}


@pytest.fixture(scope="module")
def model():
    return stethos.load()


@pytest.fixture(scope="module", params=["shipped", pytest.param("retrained", marks=pytest.mark.slow)])
def either_model(request, model):
    return model if request.param == "shipped" else stethos.load(request.getfixturevalue("model_folder"))


def judge(model, samples, rate_hz=RATE_HZ):
    return model.screen([(samples, rate_hz)]).recordings[0]


@pytest.mark.parametrize("name", NO_HEART)
def test_what_is_no_heart_is_unknown_and_referred(either_model, name):
    result = judge(either_model, NO_HEART[name])
    assert (result.murmur, result.outcome, result.quality) == ("Unknown", "Abnormal", "poor")
    assert (result.probabilities["Absent"], result.heart_rate, result.segments) == (0, None, None)


@pytest.mark.parametrize("name", CHANGES)
def test_how_it_was_recorded_does_not_matter(model, name):
    sound = heart_sound(murmur_level=0.03)
    assert judge(model, CHANGES[name](sound)).probabilities == pytest.approx(
        judge(model, sound).probabilities, abs=0.01
    )


@pytest.mark.parametrize(("level", "murmur"), [(0, "Absent"), (0.2, "Present")])
def test_nor_does_the_rate_or_the_stethoscope(model, level, murmur):
    sound = heart_sound(murmur_level=level)
    assert judge(model, resample_poly(sound, 441, 40), 44_100).murmur == murmur
    for kind, corner_hz in (("highpass", 100), ("lowpass", 200)):
        assert (
            judge(model, sosfilt(butter(2, corner_hz, kind, fs=RATE_HZ, output="sos"), sound)).murmur
            == murmur
        )


def test_a_diastolic_rumble_is_found(model):
    rng = np.random.default_rng(2)
    sound, truth = auscultate(rng, Heart(70), 10, RATE_HZ)
    diastole = sum((start + 0.08 < T) & (end > T) for start, end, state in truth if state.name == "DIASTOLE")
    result = judge(model, sound + 0.2 * diastole * band_noise(rng, len(T), RATE_HZ, 90, 0.6))
    assert (result.murmur, result.timing, result.grade) == ("Present", "Diastolic", None)


def test_only_a_murmur_has_a_timing_and_a_grade(model):
    loud, none = judge(model, heart_sound(murmur_level=0.6)), judge(model, heart_sound())
    assert (loud.timing, loud.grade) == ("Systolic", "III/VI")
    assert (none.timing, none.grade) == (None, None)


def test_a_long_recording_does_not_average_a_murmur_away(model):
    clear = heart_sound(seconds=80)
    assert judge(model, np.concatenate([clear, clear])).murmur == "Absent"
    assert (
        judge(model, np.concatenate([clear, heart_sound(seconds=15, murmur_level=0.3), clear])).murmur
        == "Present"
    )


def test_an_impossible_rate_is_refused(model):
    with pytest.raises(StethosError, match="rate of 0 Hz"):
        judge(model, heart_sound(), 0)
