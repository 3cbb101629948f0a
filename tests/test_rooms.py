"""The shipped model in a real room: right or Unknown. Training never used these conditions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import stethos
from benchmarks import conditions, sounds
from stethos.datasets.synthetic import Heart, auscultate
from stethos.inference.results import combine
from stethos.preprocessing import read_channels
from stethos.types import NOBODY
from tests.support import RATE_HZ, heart_sound

EXAMPLES = Path(stethos.__file__).parent / "examples"
NOISES = {"Hiss": sounds.hiss, "Rumble": sounds.rumble, "Rubbing": sounds.rubbing, "Hum": sounds.hum}
HARSH, MILD = conditions.harsh(NOISES), conditions.mild(NOISES)
NO_HEARTS = [sounds.ecg, sounds.finger_taps, sounds.footsteps]


@pytest.fixture(scope="module")
def model():
    return stethos.load()


@pytest.fixture(scope="module")
def murmur():
    return sounds.unit_power(sounds.read(EXAMPLES / "9979_MV.flac"))


@pytest.fixture(scope="module")
def healthy():
    return [sounds.unit_power(sounds.read(path)) for path in sorted(EXAMPLES.glob("49678_*"))]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def judge(model, samples):
    return model.screen([(samples, RATE_HZ)]).recordings[0]


@pytest.mark.parametrize("name", HARSH)
def test_harsh_conditions_neither_hide_a_murmur_nor_fake_one(model, murmur, healthy, rng, name):
    assert judge(model, HARSH[name](rng, murmur)).murmur != "Absent"
    assert model.screen([(HARSH[name](rng, sound), RATE_HZ) for sound in healthy]).murmur != "Present"


@pytest.mark.parametrize("name", MILD)
def test_mild_conditions_change_nothing(model, murmur, healthy, rng, name):
    assert judge(model, MILD[name](rng, murmur)).murmur == "Present"
    assert model.screen([(MILD[name](rng, sound), RATE_HZ) for sound in healthy]).murmur == "Absent"


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("Hard gate (agate)", "turn off noise suppression"),
        ("Strong noise suppression (afftdn)", "turn off noise suppression"),
        ("Compressor (acompressor)", "turn off automatic gain"),
        ("Hiss, 0 dB", "a steady hiss"),
    ],
)
def test_the_reason_names_the_cause(model, healthy, rng, name, remedy):
    result = judge(model, HARSH[name](rng, healthy[0]))
    assert result.murmur == "Unknown"
    assert remedy in result.reason


@pytest.mark.parametrize("floor_db", [30, 35, 45])
def test_a_gate_hides_no_murmur_when_noise_fills_its_silence(model, rng, floor_db):
    for path in sorted(EXAMPLES.glob("9979_*")):
        gated = conditions.gate(rng, sounds.read(path))
        assert judge(model, conditions.noisy(sounds.hiss, floor_db, floor_db)(rng, gated)).murmur != "Absent"


@pytest.mark.parametrize("pitch_hz", [100, 140, 220])
def test_syllables_as_even_as_heartbeats_are_no_murmur(model, healthy, rng, pitch_hz):
    for heart in healthy:
        t = np.arange(len(heart)) / RATE_HZ
        phase = 2 * np.pi * np.cumsum(pitch_hz * np.exp(0.08 * sounds.drift(rng, len(t), 2))) / RATE_HZ
        vowel = sum(np.sin(k * phase) / k**0.5 for k in range(1, 1000 // pitch_hz))
        syllables = np.sin(2 * np.pi * rng.uniform(1.2, 3) * t).clip(0)
        assert judge(model, heart + 0.5 * sounds.unit_power(vowel * syllables)).murmur != "Present"


@pytest.mark.parametrize("mains_hz", [49.9, 50, 60.1])
def test_hum_is_removed_with_all_its_harmonics(murmur, mains_hz):
    t = np.arange(len(murmur)) / RATE_HZ
    hum = sum(np.sin(2 * np.pi * k * mains_hz * t + k) / k for k in range(1, 9))
    clean, cleaned = (
        read_channels((sound, RATE_HZ), 2000)[0].waveform.samples[:19_000] for sound in (murmur, murmur + hum)
    )
    assert np.corrcoef(clean, cleaned)[0, 1] > 0.98


def test_a_perfectly_regular_heart_is_not_taken_for_hum():
    beats = np.tile(heart_sound(seconds=1, per_minute=60)[::2], 12)  # it has a line at every whole hertz
    waveform = read_channels((beats, 2000), 2000)[0].waveform
    start = round(waveform.start_s * 2000)
    assert np.corrcoef(waveform.samples, beats[start : start + len(waveform.samples)])[0, 1] > 0.99999


@pytest.mark.parametrize("source", NO_HEARTS)
def test_what_only_beats_like_a_heart_is_unknown(model, rng, source):
    labels = [judge(model, source(rng, 10 * RATE_HZ)).murmur for _ in range(20)]
    assert labels.count("Unknown") >= 19


@pytest.mark.parametrize("other", [sounds.ecg, sounds.rubbing, lambda rng, size: np.zeros(size)])
def test_the_channel_that_holds_the_heart_is_reported(model, murmur, healthy, rng, other):
    for heart, label in ((murmur, "Present"), (healthy[0], "Absent")):
        result = judge(model, np.stack([9 * other(rng, len(heart)), heart], axis=1))
        assert (result.murmur, result.channel) == (label, 2)


def test_of_two_hearts_the_more_worrying_is_reported(model, murmur, healthy):
    result = judge(model, np.stack([9 * healthy[0], murmur], axis=1))
    assert (result.murmur, result.channel) == ("Present", 2)


@pytest.mark.parametrize("start_s", [0, 7, 13, 24])
def test_a_murmur_in_one_part_is_found(model, murmur, healthy, start_s):
    sound = np.concatenate(healthy)[: 32 * RATE_HZ]
    assert judge(model, sound).murmur == "Absent"
    sound[start_s * RATE_HZ : (start_s + 8) * RATE_HZ] = murmur[: 8 * RATE_HZ]
    assert judge(model, sound).murmur == "Present"


def test_good_seconds_amid_handling_noise_decide(model, murmur, healthy, rng):
    before, after = (2 * sounds.unit_power(sounds.handling(rng, 10 * RATE_HZ)) for _ in range(2))
    labels = [judge(model, np.concatenate([before, heart, after])).murmur for heart in (murmur, healthy[0])]
    assert labels == ["Present", "Absent"]


def test_a_short_clip_can_show_a_murmur_but_not_rule_one_out(model, murmur, healthy):
    assert judge(model, murmur[: 3 * RATE_HZ]).murmur == "Present"
    assert "too short" in judge(model, healthy[0][: 4 * RATE_HZ]).reason
    assert judge(model, healthy[0][: 6 * RATE_HZ]).murmur == "Absent"


def test_a_lifted_stethoscope_does_not_make_a_short_clip_long_enough(model, murmur, rng):
    quiet = 0.003 * rng.standard_normal(2 * RATE_HZ)
    for start_s in range(7):
        assert judge(model, np.append(murmur[start_s * RATE_HZ :][: 3 * RATE_HZ], quiet)).murmur != "Absent"


@pytest.mark.parametrize("seed", range(5))
def test_an_irregular_heart_is_a_heart(model, seed):
    sound, _ = auscultate(np.random.default_rng(seed), Heart(85, irregular=True), 15, RATE_HZ)
    assert judge(model, sound).murmur == "Absent"


def test_recordings_that_each_pass_can_be_too_faint_together(model, healthy):
    sites, recordings = ["AV", "MV", "PV", "TV"], []
    for site, sound, faint in zip(sites, healthy, (0.2, 0.45, 0.2, 0.45), strict=True):
        result = judge(model, sound)
        probabilities = {**result.prediction.probabilities, "faint": faint}
        recordings.append(
            replace(result, site=site, prediction=replace(result.prediction, probabilities=probabilities))
        )
    assert {recording.murmur for recording in recordings} == {"Absent"}
    result = combine(recordings, model.decider, model.id, "P", NOBODY)
    assert (result.murmur, result.outcome, result.next_step) == ("Unknown", "Abnormal", "record again")
    assert [recording.site for recording in result.recordings_to_repeat] == ["MV", "TV"]

    again = [replace(judge(model, healthy[number]), site=sites[number]) for number in (1, 3)]
    assert combine([*recordings, *again], model.decider, model.id, "P", NOBODY).next_step == "none"
