"""The layers of the heart network. Each takes and gives (crops, time, channels), unless it says otherwise."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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


class ImageConvolutions(nn.Module):
    """The paper's three blocks. Pooling shortens time once, and takes frequency down to nothing."""

    def __init__(self, width: int, time_pool: int, dropout: float):
        super().__init__()
        channels = (1, width // 4, width // 2, width)
        layers: list[nn.Module] = []
        for block in range(3):
            layers += [
                nn.Conv2d(channels[block], channels[block + 1], 3, padding=1),
                nn.BatchNorm2d(channels[block + 1]),
                nn.MaxPool2d((time_pool if block == 0 else 1, 3), ceil_mode=True),
                nn.ReLU(),
                nn.Dropout2d(dropout),
            ]
        self.blocks = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        image: Tensor = self.blocks(x[..., None].permute(0, 3, 1, 2))  # (crops, channels, time, bins)
        return image.permute(0, 2, 3, 1).amax(dim=2)


class LearnedPositions(nn.Module):
    def __init__(self, longest: int, width: int):
        super().__init__()
        self.positions = nn.Parameter(0.1 * torch.randn(longest, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.positions[: x.shape[1]].to(x.dtype)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        with torch.autocast("cpu", enabled=False):  # a CPU's fused kernel is slow to train in bfloat16
            attended = F.scaled_dot_product_attention(query.float(), key.float(), value.float())
        merged: Tensor = self.merge(attended.transpose(1, 2).flatten(2))
        return merged


def transformer_block(width: int, heads: int, hidden: int) -> nn.Module:
    return nn.Sequential(
        Residual(width, SelfAttention(width, heads)),
        Residual(width, nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)),
    )


class AttentionPooling(nn.Module):
    """The frames that matter most, beside the mean of all: (crops, 2 * width)."""

    def __init__(self, width: int):
        super().__init__()
        self.outputs = 2 * width
        self.score = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        attended = (self.score(x).softmax(dim=1) * x).sum(dim=1)
        return torch.cat([attended, x.mean(dim=1)], dim=1)


class FirstStepPooling(nn.Module):
    """The paper's way: the first step of one more transformer block: (crops, width / 2)."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self.outputs = width // 2
        self.block = nn.Sequential(
            nn.Linear(width, self.outputs), transformer_block(self.outputs, heads, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        steps: Tensor = self.block(x)
        return steps[:, 0]
