"""The layers that only the paper's model uses. Each takes (crops, time, channels)."""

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
        return x + self.positions[torch.arange(x.shape[1], device=x.device)].to(x.dtype)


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
