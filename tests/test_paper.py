"""The paper's network, its variants and losses, and transfer from the 2016 data."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from stethos import WEIGHTS, load
from stethos.challenge import scores
from stethos.challenge.folders import read_segmentation
from stethos.datasets.examples import load_examples
from stethos.datasets.folders import read_dataset
from stethos.inference.channels import choose_channel
from stethos.io.console import Console
from stethos.nn.network import HeartNetwork
from stethos.training.config import PRESETS
from stethos.training.losses import soft_cost, weighted_error
from tests.support import RATE_HZ, TINY, heart_sound, refusal, stethos, tensors


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_sizes_are_the_papers():
    network = HeartNetwork(PRESETS["paper"].architecture())
    assert parameters(network.encoder) == pytest.approx(567_000, rel=0.05)
    assert parameters(network) == pytest.approx(654_000, rel=0.05)


@pytest.mark.parametrize(("late", "link"), [(False, False), (True, False), (False, True), (True, True)])
def test_each_variant_is_wired_as_described(late, link):
    network = HeartNetwork(replace(PRESETS["paper"], late_demographics=late, murmur_link=link).architecture())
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


def test_the_preset_trains_from_its_shipped_block_and_takes_long_recordings(paper_model):
    positions = [
        tensors(*place)["1.positions"] for place in ((paper_model, "encoder."), (WEIGHTS / "common-paper",))
    ]
    assert 0 < np.abs(np.subtract(*positions)).max() < 1e-3
    result = load(paper_model).screen([(heart_sound(seconds=70), RATE_HZ)])
    assert result.murmur == max(("Present", "Unknown", "Absent"), key=result.probabilities.get)
    assert result.murmur_threshold is None


def test_the_preset_has_no_thresholds_to_set(paper_model, tmp_path):
    assert "no thresholds to set" in refusal("calibrate", paper_model, tmp_path)


@pytest.mark.slow
def test_training_starts_from_a_pretrained_block(cinc2016, few, tmp_path):
    block = tmp_path / "block"
    stethos("pretrain", cinc2016, block, settings=[*TINY, "seed=7"])
    stethos("train", few, tmp_path / "model", settings=[*TINY, f"pretrained={block}", "learning_rate=0"])
    assert tensors(tmp_path / "model", "encoder.") == tensors(block)
    wider = [*TINY, f"pretrained={block}", "width=32"]
    assert "setting width" in refusal("train", few, tmp_path / "other", settings=wider)


def test_a_heart_model_is_no_starting_block(few, tmp_path):
    assert "not a common block" in refusal(
        "train", few, tmp_path, settings=[f"pretrained={WEIGHTS / 'heart'}"]
    )


def test_noise_in_the_2016_annotations_is_not_learnt(cinc2016):
    segments = read_segmentation(cinc2016 / "a0_StateAns.mat")
    assert segments.tolist() == [[0, 0.1, 1], [0.1, 0.3, 2], [0.6, 1, 4]]


def test_the_real_2016_sample_loads(real_data):
    dataset = read_dataset(real_data / "cinc2016-sample")
    examples = load_examples(dataset, PRESETS["paper"].rate_hz, Console(0), choose_channel)
    recordings = [recording for example in examples for recording in example.recordings]
    assert len(recordings) == 12
    assert {example.labels.outcome for example in examples} == {"Normal", "Abnormal"}
    whole = [recording for recording in recordings if set(recording.segments[:, 2]) == {1, 2, 3, 4}]
    assert len(whole) == 11  # one is all noise
