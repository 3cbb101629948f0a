"""Beats and their rate."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import stethos
from benchmarks.beat_matching import count_matches, f1
from stethos.datasets.synthetic import Heart, auscultate
from stethos.inference.beats import NAMES, Frames, decode
from tests.support import RATE_HZ


@pytest.mark.parametrize("per_minute", [40, 60, 100, 160, 220])
def test_beats_and_their_rate(per_minute):
    sound, truth = auscultate(np.random.default_rng(3), Heart(per_minute), 20, RATE_HZ)
    result = stethos.load().screen([(np.pad(sound, (RATE_HZ, 0)), RATE_HZ)]).recordings[0]
    assert result.heart_rate == pytest.approx(per_minute, rel=0.04)
    within = [segment for segment in truth if segment[0] >= 0 and segment[1] <= 20]
    assert f1(count_matches(result.segments, np.add(within, (1, 1, 0)))) > (
        0.95 if per_minute < 200 else 0.85
    )


@given(arrays(np.float32, st.tuples(st.integers(1, 40), st.just(4)), elements=st.floats(-20, 20, width=32)))
def test_any_frames_decode_to_a_legal_order_with_no_gaps(logits):
    segments = decode(Frames(logits, 0, 0.04))
    assert (segments[0].start_s, segments[-1].end_s) == pytest.approx((0, 0.04 * len(logits)))
    for before, after in pairwise(segments):
        assert before.start_s < before.end_s == after.start_s
        assert NAMES[NAMES.index(after.state) - 1] == before.state
