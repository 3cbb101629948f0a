"""The paper's network, its variants and losses, and transfer from the 2016 data."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from stethos import load
from stethos.challenge import scores
from stethos.challenge.folders import read_segmentation
from stethos.datasets.examples import read_cases
from stethos.io.console import Console
from stethos.nn.network import HeartNetwork
from stethos.training.config import PRESETS
from stethos.training.losses import soft_cost, weighted_error
from tests.support import RATE_HZ, TINY, heart_sound, refusal, stethos


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_sizes_are_the_papers():
    network = HeartNetwork(PRESETS["paper"])
    assert parameters(network.common) == pytest.approx(567_000, rel=0.05)
    assert parameters(network) == pytest.approx(654_000, rel=0.05)


@pytest.mark.parametrize(("late", "link"), [(False, False), (True, False), (False, True), (True, True)])
def test_each_variant_is_wired_as_described(late, link):
    network = HeartNetwork(replace(PRESETS["paper"], late_demographics=late, murmur_link=link))
    person = torch.zeros(2, 7, requires_grad=True)
    network(torch.rand(2, 64, 28), person).abnormal.sum().backward()
    assert (person.grad is not None) == late
    assert any(parameter.grad is not None for parameter in network.murmur.parameters()) == link


def test_sure_answers_make_the_losses_the_challenges_scores():
    rng = np.random.default_rng(0)
    truth, answers = rng.integers(3, size=(2, 50))
    unlabelled = torch.tensor([*truth, -1])
    logits = 40 * torch.eye(3)[[*answers, 0]]
    assert 1 - weighted_error(logits, unlabelled) == pytest.approx(
        scores.weighted_accuracy(truth, answers, (5, 3, 1))
    )
    cost = soft_cost(logits[:, 0] - 20, unlabelled.clamp(max=1))
    assert cost == pytest.approx(scores.mean_cost(truth > 0, answers == 0), rel=1e-5)


def test_the_preset_trains_from_its_shipped_block_and_takes_long_recordings(few, tmp_path):
    settings = ["epochs=1", "min_steps=2", "batch_size=4", "late_demographics=true", "murmur_link=true"]
    stethos("train", few, tmp_path / "model", "--preset=paper", settings=settings)
    model, recordings = load(tmp_path / "model"), [(heart_sound(seconds=70), RATE_HZ)]
    result = model.screen(recordings)
    assert result.murmur == max(("Present", "Unknown", "Absent"), key=result.probabilities.get)
    assert result.probabilities != model.screen(recordings, age="Infant", weight=5).probabilities


def test_training_starts_from_a_pretrained_block(cinc2016, few, tmp_path):
    block = tmp_path / "block"
    stethos("pretrain", cinc2016, block, settings=[*TINY, "seed=7"])
    stethos("train", few, tmp_path / "model", settings=[*TINY, f"pretrained={block}", "learning_rate=0"])
    stored = safetensors.torch.load_file(next(block.glob("*.safetensors")))
    torch.testing.assert_close(dict(load(tmp_path / "model").network.common.state_dict()), stored)
    assert "setting width" in refusal("train", few, tmp_path / "other", settings=[f"pretrained={block}"])


def test_a_heart_model_is_no_starting_block(few, model_folder, tmp_path):
    assert "not a common block" in refusal("train", few, tmp_path, settings=[f"pretrained={model_folder}"])


def test_noise_in_the_2016_annotations_is_not_learnt(cinc2016):
    segments = read_segmentation(cinc2016 / "a0_StateAns.mat")
    assert segments.tolist() == [[0, 0.1, 1], [0.1, 0.3, 2], [0.6, 1, 4]]


def test_the_real_2016_sample_loads(real_data):
    cases = read_cases(real_data / "cinc2016-sample", PRESETS["paper"], Console(0))
    recordings = [recording for case in cases for recording in case.recordings]
    assert len(recordings) == 12
    assert {recording.outcome for recording in recordings} == {"Normal", "Abnormal"}
    assert sum(set(its.segments[:, 2]) == {1, 2, 3, 4} for its in recordings) == 11  # one is all noise
