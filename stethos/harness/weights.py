"""Weights and other tensors as the content of a safetensors file."""

from collections.abc import Callable, Mapping

import safetensors.torch
import torch
from torch import Tensor, nn


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


def from_bytes(content: bytes) -> dict[str, Tensor]:
    """Raises ValueError if the content is damaged."""
    try:
        return safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from error


def dump(network: nn.Module) -> bytes:
    return to_bytes(network.state_dict())


def restore[Network: nn.Module](build: Callable[[], Network], content: bytes) -> Network:
    """A network, ready to predict. Built on no device, it draws none of the caller's random numbers."""
    with torch.device("meta"):
        network = build()
    network.load_state_dict(from_bytes(content), assign=True)
    return network.eval()
