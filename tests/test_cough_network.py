"""The cough network's front ends and back ends."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from covid.config import PRESETS, Config
from covid.migration import from_format_1
from covid.network import CoughNetwork
from covid.task import focal_loss
from stethos.harness import weights
from stethos.io.model_folder import Stored
from tests.support import cough_sound

NARROW = Config(width=8, tcn_blocks=2, clip_s=0.5, pool=1, dropout=0)


def tiny_wav2vec(folder):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "conv_dim": [4] * 7}
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**sizes)).save_pretrained(folder)
    return folder


def test_the_papers_network():
    with torch.device("meta"):
        network = CoughNetwork(PRESETS["paper"])
    convolutions = [layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert [layer.dilation[1] for layer in convolutions] == [1, 2, 4, 8, 16, 32] * 4
    assert {(layer.in_channels, layer.out_channels) for layer in convolutions} == {(32, 64)}
    assert network.front(torch.zeros(2, 96_000, device="meta"))[0].shape == (2, 1919, 32)


def test_the_focal_loss():
    losses = focal_loss(torch.tensor([0.9, 0.3]).logit(), torch.tensor([True, False]), gamma=2)
    assert losses.tolist() == pytest.approx([-(0.1**2) * np.log(0.9), -(0.3**2) * np.log(0.7)], rel=1e-4)


@pytest.mark.parametrize(
    ("front", "back"),
    [
        *((front, "average") for front in ("filterbank", "tcn", "raw", "mfcc")),
        *(("tcn", back) for back in ("class-token", "flatten")),
        pytest.param("wav2vec", "average", marks=pytest.mark.slow),
        pytest.param("tcn", "resnet50", marks=pytest.mark.slow),
    ],
)
def test_gradients_in_bfloat16_are_the_size_of_those_in_float32(front, back, tmp_path):
    """Any processor can compute in bfloat16 when asked, so this does not depend on the automatic choice."""
    config = replace(NARROW, front=front, back=back)
    if front == "wav2vec" or back == "resnet50":
        config = replace(config, wav2vec=str(tiny_wav2vec(tmp_path)))
    torch.manual_seed(0)
    network = CoughNetwork(config)
    waves = torch.from_numpy(np.stack([cough_sound(seed, seed < 2)[2000:10_000] for seed in range(4)]))
    positive = torch.tensor([[True], [True], [False], [False]])

    def gradient_norm(bfloat16):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = focal_loss(network(waves), positive, gamma=0).mean()
        return torch.nn.utils.get_total_norm(torch.autograd.grad(loss, list(network.parameters()))).item()

    assert gradient_norm(bfloat16=True) == pytest.approx(gradient_norm(bfloat16=False), rel=0.5)


@pytest.mark.parametrize(
    ("front", "old", "new"),
    [
        ("tcn", "front.1.weight", "front.projection.weight"),
        ("tcn", "front.3.change.1.running_var", "front.tcn.1.branch.1.running_var"),
        ("raw", "front.1.bias", "front.projection.bias"),
        ("mfcc", "front.2.running_mean", "front.norm.running_mean"),
        ("mfcc", "front.3.weight", "front.projection.weight"),
        ("mfcc", "answer.3.bias", "output.3.bias"),
    ],
)
def test_weights_of_format_1_find_their_layers_in_every_front_end(front, old, new):
    files = {"network-0.safetensors": weights.to_bytes({old: torch.ones(1)})}
    (content,) = from_format_1(Stored({"settings": {"front": front}}, files)).files.values()
    assert list(weights.from_bytes(content)) == [new]
    assert new in CoughNetwork(replace(NARROW, front=front)).state_dict()
