"""The TCN-transformer, and the other back ends that the paper compares it with."""

import torch
from torch import Tensor, nn

from covid.config import Config
from covid.fronts import BANDS, FrontEnd, import_transformers, step_count
from stethos.nn.layers import transformer_block


class CoughNetwork(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        self.pool = config.pool
        self.front = FrontEnd(config)
        self.back = ResNet50() if config.back == "resnet50" else Transformer(config)
        self.output = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.Linear(self.back.outputs, config.width),
            nn.ReLU(),
            nn.Linear(config.width, 1),
        )
        self.spectrum = SpectrumHead() if config.front == "filterbank" else None

    def forward(self, waves: Tensor) -> Tensor:
        """Logits of COVID-19 for each of (clips, samples): (clips, heads). Each head learns on its own."""
        x, features = self.front(waves)  # (clips, steps, width)
        if self.pool > 1:  # attention takes time by the square of the steps
            x = x[:, : x.shape[1] // self.pool * self.pool].unflatten(1, (-1, self.pool)).mean(dim=2)
        logits = [self.output(self.back(x))]
        if self.spectrum is not None:
            logits.append(self.spectrum(features.detach()))
        return torch.cat(logits, dim=1).float()


class SpectrumHead(nn.Module):
    """A linear head on each band's mean, spread, floor and peak, which a few hundred files teach well."""

    GAIN = 4  # so that it settles in as few steps as the rest

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(4 * BANDS, affine=False)
        self.output = nn.Linear(4 * BANDS, 1)
        nn.init.zeros_(self.output.weight)

    def forward(self, bands: Tensor) -> Tensor:
        floor = bands.kthvalue(1 + bands.shape[1] // 10, dim=1).values
        summary = torch.cat([bands.mean(dim=1), bands.std(dim=1), floor, bands.amax(dim=1)], dim=1)
        logits: Tensor = self.output(self.GAIN * self.norm(summary))
        return logits


class Transformer(nn.Module):
    """Encoder blocks, whose steps are then averaged, read from a class token, or all kept."""

    def __init__(self, config: Config):
        super().__init__()
        width, self.flat = config.width, config.back == "flatten"
        self.outputs = width * (step_count(config) // config.pool if self.flat else 1)
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, width)) if config.back == "class-token" else None
        blocks = (
            transformer_block(width, config.attention_heads, config.feed_forward)
            for _ in range(config.blocks)
        )
        self.encoder = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, x: Tensor) -> Tensor:
        if self.token is not None:
            x = torch.cat([self.token.expand(len(x), -1, -1), x], dim=1)
        encoded: Tensor = self.encoder(x)
        if self.token is not None:
            return encoded[:, 0]
        return encoded.flatten(1) if self.flat else encoded.mean(dim=1)


class ResNet50(nn.Module):
    """Takes the features as an image of one channel. It starts from random weights."""

    outputs = 2048

    def __init__(self) -> None:
        super().__init__()
        transformers = import_transformers()
        self.resnet = transformers.ResNetModel(transformers.ResNetConfig(num_channels=1))

    def forward(self, x: Tensor) -> Tensor:
        # In bfloat16, oneDNN 3.12 gives wrong weight gradients, often NaN, for a convolution of stride 2
        # on an image one pixel wide. A narrow front end's image shrinks to that, so a CPU stays in float32.
        with torch.autocast("cpu", enabled=False):
            pooled: Tensor = self.resnet(x[:, None].float()).pooler_output
        return pooled.flatten(1)
