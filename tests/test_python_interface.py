"""`model.screen`: what it takes, from how many threads, and which next step it gives."""

import io
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import stethos
from tests.support import RATE_HZ, ROOT, heart_sound, save

SITES = ["AV", "PV", "TV", "MV"]
CLEAR, MURMUR = (heart_sound(), RATE_HZ), (heart_sound(murmur_level=0.4), RATE_HZ)
POOR = {
    "short": (heart_sound(seconds=1.5), RATE_HZ),
    "silent": (np.zeros(40_000), RATE_HZ),
    "noisy": (heart_sound(noise_level=9), RATE_HZ),
}


@pytest.fixture(scope="module")
def model():
    return stethos.load()


def test_bytes_and_open_files_give_the_result_of_their_path(model, tmp_path):
    path = save(tmp_path / "ana_MV.wav", MURMUR[0])
    expected = model.screen(path)
    with path.open("rb") as file:
        for source in (path.read_bytes(), bytearray(path.read_bytes()), io.BytesIO(path.read_bytes()), file):
            for result in (model.screen(source), model.screen([source])):
                assert result.probabilities == expected.probabilities
                assert result.recordings[0].segments == expected.recordings[0].segments
        assert not file.closed
    assert (result.patient, result.recordings[0].site) == ("ana", "MV")


def test_bytes_that_are_no_sound_are_refused(model):
    with pytest.raises(stethos.StethosError):
        model.screen([CLEAR, b"no sound"])


def test_an_array_carries_what_the_report_needs(model):
    (recording,) = model.screen([(np.pad(MURMUR[0], (3 * RATE_HZ, 0)), RATE_HZ)]).recordings
    waveform = recording.waveform
    assert (waveform.start_s, len(waveform.samples) / waveform.rate_hz) == pytest.approx((3, 10), abs=0.01)
    assert min(recording.segments[0].start_s, recording.murmur_spans[0][0]) >= 2.99


def test_calls_from_threads_are_in_the_network_at_once_and_agree(model, monkeypatch):
    recordings = [[(heart_sound(seed, 4 + seed, murmur_level=seed / 20), RATE_HZ)] for seed in range(4)]
    expected = [model.screen(sounds).as_dict() for sounds in recordings]
    everyone, run = threading.Barrier(len(recordings), timeout=60), onnxruntime.InferenceSession.run

    def run_together(*arguments):
        everyone.wait()  # under a lock, the others would never arrive
        return run(*arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_together)
    with ThreadPoolExecutor(len(recordings)) as pool:
        assert list(pool.map(lambda sounds: model.screen(sounds).as_dict(), recordings * 3)) == expected * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_worker_can_use_its_parents_model():
    program = """if True:
        import os, signal, sys, stethos
        model, files = stethos.load(), sys.argv[1:]
        before = model.screen(files).as_dict()
        if not os.fork():
            signal.alarm(60)
            os._exit(model.screen(files).as_dict() != before)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    subprocess.run(
        [sys.executable, "-c", program, *ROOT.glob("stethos/examples/9979_*")], check=True, cwd=ROOT
    )


def test_a_thread_can_still_screen_after_the_main_one_has_ended():
    program = """if True:
        import sys, threading, stethos
        model = stethos.load()
        def screen():
            threading.main_thread().join()
            print(model.screen(sys.argv[1:]).murmur)
        threading.Thread(target=screen).start()
    """
    command = [sys.executable, "-c", program, *ROOT.glob("stethos/examples/9979_*")]
    assert subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout == "Present\n"


@pytest.mark.parametrize(
    ("recordings", "next_step", "missing"),
    [
        ([CLEAR] * 4, "none", []),
        ([CLEAR] * 2, "record more sites", ["TV", "MV"]),
        ([CLEAR, CLEAR, CLEAR, POOR["short"]], "record again", ["MV"]),
        ([CLEAR, POOR["noisy"]], "record again", ["PV", "TV", "MV"]),
        ([CLEAR, CLEAR, MURMUR, CLEAR], "refer", []),
        ([MURMUR, POOR["silent"]], "refer", ["PV", "TV", "MV"]),
    ],
)
def test_the_next_step_follows_from_the_sound_alone(model, recordings, next_step, missing):
    for person in ({}, {"age": 0.5, "weight": 4}, {"age": 30, "sex": "female", "pregnant": True}):
        result = model.screen(recordings, sites=SITES[: len(recordings)], **person)
        assert (result.as_dict()["next_step"], result.sites_not_heard) == (next_step, missing)


def test_recordings_with_no_site_never_complete_a_patient(model):
    assert model.screen([CLEAR] * 4).next_step == "record more sites"


@pytest.mark.parametrize("fault", POOR)
def test_a_good_recording_replaces_a_poor_one_of_its_site(model, fault):
    recordings, sites = [POOR[fault], *[CLEAR] * 4], ["MV", *SITES]
    before = model.screen(recordings[:-1], sites=sites[:-1])
    assert (before.next_step, [poor.site for poor in before.recordings_to_repeat]) == ("record again", ["MV"])
    for order in (1, -1):
        after = model.screen(recordings[::order], sites=sites[::order])
        assert (after.next_step, after.recordings_to_repeat) == ("none", [])
        assert [recording.replaced for recording in after.recordings][::order] == [True, *[False] * 4]
        assert after.probabilities == model.screen([CLEAR]).probabilities
        assert after.as_output()[1] == [0, 1, 0, 1, 0]  # in the Challenge's outputs, any Unknown counts


def test_a_poor_recording_with_no_site_is_not_replaced(model):
    assert model.screen([POOR["short"], CLEAR]).next_step == "record again"


def test_nothing_replaces_a_murmur(model):
    result = model.screen([MURMUR, CLEAR, CLEAR], sites=["MV"] * 3)
    assert result.next_step == "refer"
    assert not any(recording.replaced for recording in result.recordings)
    assert result.probabilities["Present"] >= result.murmur_threshold
