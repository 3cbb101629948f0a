"""Layers of the heart and cough networks alike. Each takes and gives (examples, time, channels)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# A CPU's fused attention is slow to train in bfloat16. Up to this length, plain products are quicker.
MOST_UNFUSED_STEPS = 256


class TimeConvolution(nn.Conv2d):
    """Seen as a channels-last image one row high, our layout needs no copy, where Conv1d would make two."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1):
        padding = dilation * (size - stride) // 2
        super().__init__(inputs, outputs, (1, size), (1, stride), (0, padding), (1, dilation))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class Residual(nn.Module):
    """Adds to its input what the layers make of it, after a norm."""

    def __init__(self, width: int, *layers: nn.Module):
        super().__init__()
        self.change = nn.Sequential(nn.LayerNorm(width), *layers)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.change(x)
        return x + change


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        merged: Tensor = self.merge(_attend(query, key, value).transpose(1, 2).flatten(2))
        return merged


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    *_, steps, size = query.shape
    if torch.is_autocast_enabled("cpu") and steps <= MOST_UNFUSED_STEPS:
        scores: Tensor = size**-0.5 * query @ key.transpose(2, 3)
        return scores.softmax(dim=3) @ value
    if query.is_cuda and size % 8:  # a GPU's fused half-precision kernels need a multiple of 8
        query, key, value = (F.pad(part, (0, -size % 8)) for part in (query, key, value))
    with torch.autocast("cpu", enabled=False):
        attended = F.scaled_dot_product_attention(query.float(), key.float(), value.float(), scale=size**-0.5)
    return attended[..., :size]


def transformer_block(width: int, heads: int, hidden: int) -> nn.Module:
    return nn.Sequential(
        Residual(width, SelfAttention(width, heads)),
        Residual(width, nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)),
    )
