"""The heart network's own layers. Each takes and gives (crops, time, channels), unless it says otherwise."""

import torch
from torch import Tensor, nn

from stethos.nn.layers import transformer_block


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
