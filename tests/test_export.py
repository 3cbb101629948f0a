"""The ONNX file: that it is the torch model, and what it promises to those who embed it."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from stethos import load
from stethos.audio import resample
from stethos.cli.demo import EXAMPLES
from stethos.harness import weights
from stethos.inference.session import Session
from stethos.nn.architecture import Architecture
from stethos.nn.calibration import Regressions
from stethos.nn.export import export
from stethos.nn.network import HeartNetwork
from stethos.nn.predictor import Predictor
from stethos.preprocessing import Waveform, read_channels, to_sound
from stethos.types import NOBODY, Demographics
from tests.support import RATE_HZ, ROOT, heart_sound, refusal, stethos

SECONDS = (2, 2.013, 5.12, 5.2, 9.9, 21, 150)  # around one crop and two, and many
INFANT = Demographics("Infant", "Male", 60, 5, False)


def waveform(seconds, rate_hz=2000):
    """In a long one, only a part has a murmur."""
    parts = [heart_sound(seed, murmur_level=0.3 * (seed == 2)) for seed in range(1 + int(seconds // 10))]
    sound = resample(np.concatenate(parts), RATE_HZ, rate_hz)[: round(seconds * rate_hz)]
    return Waveform(to_sound(sound), rate_hz)


def assert_agree(predictor, session):
    """Also where the sound drops out for a whole crop, which then has no power at all."""
    beats = waveform(6).samples
    dropout = Waveform(np.concatenate([beats, np.zeros(24_000, np.int16), -beats]), 2000)
    for sound in (*map(waveform, SECONDS), dropout):
        ours, theirs = predictor.eval().predict(sound, INFANT), session.predict(sound, INFANT)
        assert theirs.probabilities == pytest.approx(ours.probabilities, abs=1e-4)
        assert theirs.features == pytest.approx(ours.features, rel=1e-3, abs=1e-3)
        np.testing.assert_allclose(theirs.frames.logits, ours.frames.logits, atol=2e-3)
        np.testing.assert_allclose(theirs.embedding, ours.embedding, atol=1e-3)


def torch_predictor(model):
    architecture = Architecture(**model.architecture)
    network = weights.restore(lambda: HeartNetwork(architecture), model.files["network.safetensors"])
    return Predictor(network, model.calibration and Regressions.from_json(model.calibration))


def assert_fit_to_give_away(content):
    onnx.checker.check_model(content, full_check=True)
    for path in (ROOT, sys.prefix, "site-packages"):
        assert str(path).encode() not in content
    (needed,) = onnxruntime.InferenceSession(content).get_inputs()
    assert (needed.name, needed.type, len(needed.shape)) == ("samples", "tensor(float)", 1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "heart.onnx"
    stethos("export", "shipped", path)
    return path


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported)


def murmur_of(session, samples):
    return session.run(["murmur"], {"samples": np.asarray(samples, np.float32)})[0]


def test_the_shipped_file_is_its_torch_model():
    model = load()
    assert_agree(torch_predictor(model), model.session)
    assert_fit_to_give_away(model.export())


def test_so_is_a_newly_trained_one(model_folder):
    model = load(model_folder)
    assert_agree(torch_predictor(model), model.session)
    assert_fit_to_give_away(model.export())


def test_so_is_the_papers(paper_model):
    model = load(paper_model)
    assert_agree(torch_predictor(model), model.session)
    assert_fit_to_give_away(model.export())
    assert Session(model.export()).metadata["thresholds"] is None


@pytest.mark.slow
def test_demographics_in_the_network_are_an_optional_input():
    torch.manual_seed(0)
    architecture = replace(Architecture(), width=16, blocks=1, late_demographics=True, murmur_link=True)
    first, second = (Predictor(HeartNetwork(architecture)) for _ in range(2))
    for predictor in (first, second):  # the second gets the graph that was traced for the first
        content = export(predictor)
        assert_agree(predictor, Session(content))
    assert_fit_to_give_away(content)
    sound = waveform(6)
    nobody, infant = (Session(content).predict(sound, person).probabilities for person in (NOBODY, INFANT))
    assert infant["present"] != pytest.approx(nobody["present"], abs=1e-4)
    present = murmur_of(onnxruntime.InferenceSession(content), sound.samples)[0]
    assert present == pytest.approx(nobody["present"], abs=1e-6)


def test_the_metadata_holds_the_rate_and_the_thresholds(session):
    metadata = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    model = load()
    assert (metadata["rate_hz"], metadata["model"]) == (2000, model.id)
    assert metadata["thresholds"] == model.decider.thresholds._asdict()
    assert [output.name for output in session.get_outputs()][:3] == ["murmur", "frames", "embedding"]


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1 / 32768, 0), (65536, 0), (-1, 0), (1, 32768)])
def test_it_takes_any_scale(session, scale, offset):
    samples = resample(heart_sound(murmur_level=0.03), RATE_HZ, 2000) * 9000.0
    assert murmur_of(session, samples * scale + offset) == pytest.approx(
        murmur_of(session, samples), abs=1e-3
    )


@pytest.mark.parametrize("level", [0, 7])
def test_silence_is_unknown(session, level):
    assert murmur_of(session, np.full(20_000, level)).tolist() == [0, 1, 0]
    outputs = session.run(None, {"samples": np.full(20_000, level, np.float32)})
    assert all(np.isfinite(output).all() for output in outputs)


def test_its_thresholds_give_the_labels_of_screen(session):
    thresholds, model, labels = (
        json.loads(session.get_modelmeta().custom_metadata_map["thresholds"]),
        load(),
        set(),
    )
    for source in (*sorted(EXAMPLES.glob("*.flac")), (heart_sound(noise_level=9), RATE_HZ)):
        (channel,) = read_channels(source, 2000)
        present, unknown, absent = murmur_of(session, channel.waveform.samples)
        doubtful = unknown >= thresholds["doubtful"] * (unknown + absent)
        label = "Present" if present >= thresholds["present"] else "Unknown" if doubtful else "Absent"
        result = model.screen([source])
        assert result.murmur == label
        assert [*result.probabilities.values()][:3] == pytest.approx([present, unknown, absent], abs=1e-5)
        labels.add(label)
    assert labels == {"Present", "Unknown", "Absent"}


def test_export_replaces_only_an_earlier_export(exported, tmp_path):
    stethos("calibrate", "shipped", tmp_path / "other", settings=["murmur_sensitivity=0.97"])
    for model in (tmp_path / "other", "shipped"):
        stethos("export", model, tmp_path / "ours.onnx")
        assert Session((tmp_path / "ours.onnx").read_bytes()).metadata["model"] == load(model).id
    foreign = onnx.load(exported)
    foreign.producer_name = "pytorch"
    for content in (foreign.SerializeToString(), b"notes on stethos"):
        (tmp_path / "theirs.onnx").write_bytes(content)
        assert "Stethos did not write" in refusal("export", "shipped", tmp_path / "theirs.onnx")
        assert (tmp_path / "theirs.onnx").read_bytes() == content


def test_export_does_not_replace_a_file_of_a_model_folder(tmp_path):
    stethos("upgrade", "shipped", tmp_path)
    assert "Stethos did not write" in refusal("export", "shipped", tmp_path / "manifest.json")
    assert load(tmp_path).id == load().id
