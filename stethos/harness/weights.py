"""A network's weights as the content of a safetensors file."""

from collections.abc import Callable

import safetensors.torch
import torch
from torch import nn

from stethos.harness.distributed import Network


def dump(network: nn.Module) -> bytes:
    return safetensors.torch.save(
        {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    )


def restore(build: Callable[[], Network], weights: bytes) -> Network:
    """A network, ready to predict. Built on no device, it draws none of the caller's random numbers."""
    with torch.device("meta"):
        network = build()
    network.load_state_dict(safetensors.torch.load(weights), assign=True)
    return network.eval()
