"""Beats and their rate: from frames that we make, and from synthetic hearts through the shipped model."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import stethos
from benchmarks.beat_matching import count_matches, f1
from benchmarks.rates import synthetic
from stethos.inference.beats import NAMES, Frames, beat_times, decode, heart_rate, murmur_spans
from tests.support import RATE_HZ

STEP_S = 0.04


@pytest.fixture(scope="module")
def model():
    return stethos.load()


def annotate(diastoles_s, others_s=(0.1, 0.16, 0.1)):
    durations_s = [duration_s for diastole_s in diastoles_s for duration_s in (*others_s, diastole_s)]
    edges_s = np.cumsum([0, *durations_s])
    return np.column_stack([edges_s[:-1], edges_s[1:], np.arange(len(durations_s)) % 4 + 1])


def frames_of(truth, seed=0):
    """What a good network would give: a logit of 4 for the true state, and noise."""
    middles_s = np.arange(STEP_S / 2, truth[-1, 1], STEP_S)
    states = truth[np.searchsorted(truth[:, 1], middles_s), 2].astype(int) - 1
    logits = 4 * np.eye(5)[states] + np.random.default_rng(seed).normal(0, 0.5, (len(states), 5))
    return Frames(logits.astype(np.float32), 0, STEP_S)


@pytest.mark.parametrize("per_minute", [40, 60, 100, 160, 190, 220])
def test_beats_and_their_rate(model, per_minute):
    counts = np.zeros(3, dtype=int)
    for seed in range(6):
        sound, truth = synthetic(np.random.default_rng(seed), per_minute)
        result = model.screen([(np.pad(sound, (RATE_HZ, 0)), RATE_HZ)]).recordings[0]
        assert result.heart_rate == pytest.approx(per_minute, rel=0.04)
        counts += count_matches(result.segments, np.add(truth, (1, 1, 0)))
    assert f1(counts) > 0.95


@pytest.mark.parametrize(
    "diastoles_s",
    [
        pytest.param(np.random.default_rng(0).uniform(0.12, 1, 40), id="atrial fibrillation"),
        pytest.param(0.4 + 0.2 * np.sin(np.arange(40)), id="breathing"),
        pytest.param([0.4] * 10 + [0.12, 0.7] + [0.4] * 10 + [1.3] + [0.4] * 10, id="an early beat, a pause"),
        pytest.param(np.linspace(0.7, 0.15, 2000), id="twenty minutes of speeding up"),
    ],
)
def test_every_beat_of_an_uneven_heart_is_found(diastoles_s):
    truth = annotate(diastoles_s)
    assert f1(count_matches(decode(frames_of(truth)), truth)) == 1


@pytest.mark.parametrize("per_minute", [170, 185, 200, 215])
def test_a_fast_rate_is_right_where_s1_and_s2_are_confused(per_minute):
    quarter_s = 15 / per_minute
    frames = frames_of(annotate([quarter_s] * 60, [quarter_s] * 3))
    for start in range(10, len(frames.logits), 25):  # every second, they swap for half a second
        frames.logits[start : start + 12, :4] = np.roll(frames.logits[start : start + 12, :4], 2, axis=1)
    assert heart_rate(decode(frames)) == pytest.approx(per_minute, rel=0.04)


@pytest.mark.parametrize("noise", [0, 0.3, 1, 2])
def test_frames_that_show_no_beats_give_none(noise):
    for seed in range(10):
        logits = np.random.default_rng(seed).normal(0, noise, (500, 5)).astype(np.float32)
        assert decode(Frames(logits, 0, STEP_S)) is None


def test_noise_in_a_part_does_not_move_the_rate():
    frames = frames_of(annotate([0.44] * 30))
    frames.logits[300:] = np.random.default_rng(1).normal(0, 1, frames.logits[300:].shape)
    assert heart_rate(decode(frames)) == pytest.approx(75, rel=0.03)


def test_beat_times_hold_the_whole_beats():
    truth = annotate([0.44] * 5)
    times_s = beat_times(decode(Frames(frames_of(truth).logits, 2, STEP_S)))
    assert times_s == pytest.approx(2 + 0.8 * np.arange(1, 4)[:, None] + (0, 0.1, 0.26, 0.36, 0.8), abs=0.03)
    assert beat_times([]).shape == (0, 5)


def test_murmur_spans_are_in_the_files_time():
    logits = np.full((50, 5), -5, dtype=np.float32)
    logits[10:15, 4] = logits[45:, 4] = 3
    assert murmur_spans(Frames(logits, 1, STEP_S)) == [(1.4, 1.6), (2.8, 3)]


@given(arrays(np.float32, st.tuples(st.integers(1, 80), st.just(5)), elements=st.floats(-20, 20, width=32)))
def test_any_frames_decode_to_a_legal_order_with_no_gaps(noise):
    clear = frames_of(annotate([0.3] * 20)).logits
    decode(Frames(noise, 0, STEP_S))  # however short, this must not raise
    logits = np.concatenate([noise, clear, noise])
    segments = decode(Frames(logits, 0, STEP_S))
    assert (segments[0].start_s, segments[-1].end_s) == pytest.approx((0, STEP_S * len(logits)))
    for before, after in pairwise(segments):
        assert before.start_s < before.end_s == after.start_s
        assert NAMES[NAMES.index(after.state) - 1] == before.state
