"""Front ends: from waveforms, (clips, samples), to features, (clips, steps, width)."""

import math
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from covid.config import RATE_HZ, Config
from stethos.errors import StethosError
from stethos.nn.layers import TimeConvolution

WINDOW, HOP, BANDS = 400, 160, 40  # 25 ms and 10 ms
PAPER_SIZE, PAPER_STRIDE = 100, 50
DILATIONS = (1, 2, 4, 8, 16, 32)
CEPSTRA = 20


def front_end(config: Config) -> nn.Sequential:
    width = config.width
    if config.front == "raw":
        return nn.Sequential(Windows(PAPER_STRIDE, PAPER_STRIDE), nn.Linear(PAPER_STRIDE, width))
    if config.front == "mfcc":
        return nn.Sequential(Windows(WINDOW, HOP), Cepstra(), BatchNorm(CEPSTRA), nn.Linear(CEPSTRA, width))
    if config.front == "wav2vec":
        return nn.Sequential(
            Wav2Vec(config.wav2vec), nn.Linear(_wav2vec(config.wav2vec).config.hidden_size, width)
        )
    first: list[nn.Module] = [
        Windows(PAPER_SIZE, PAPER_STRIDE),
        nn.Linear(PAPER_SIZE, width),
    ]  # a convolution
    if config.front == "filterbank":
        first = [Windows(WINDOW, HOP), Filterbank(), BatchNorm(BANDS), nn.Linear(BANDS, width)]
    return nn.Sequential(
        *first, *(DilatedBlock(width, DILATIONS[at % len(DILATIONS)]) for at in range(config.tcn_blocks))
    )


def steps(config: Config) -> int:
    """How many the front end makes of a clip."""
    size, stride = {"raw": (PAPER_STRIDE,) * 2, "tcn": (PAPER_SIZE, PAPER_STRIDE), "wav2vec": (400, 320)}.get(
        config.front, (WINDOW, HOP)
    )
    return 1 + (config.clip_samples - size) // stride


class Windows(nn.Module):
    def __init__(self, size: int, stride: int):
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, waves: Tensor) -> Tensor:
        return waves.unfold(1, self.size, self.stride)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


class DilatedBlock(nn.Module):
    """The paper's block: a dilated convolution to twice the width, batch norm, ReLU, and a 1x1 back."""

    def __init__(self, width: int, dilation: int):
        super().__init__()
        self.change = nn.Sequential(
            TimeConvolution(width, 2 * width, 3, dilation=dilation),
            BatchNorm(2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.change(x)
        return x + change


def _in_float32(like: Tensor) -> torch.autocast:
    """Faint bands need the precision."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


def _mel_hz(count: int, device: torch.device | None = None) -> Tensor:
    return 700 * torch.linspace(math.log1p(50 / 700), math.log1p(7600 / 700), count, device=device).expm1()


class Filterbank(nn.Module):
    """The log power of a convolution whose kernels are tones under bells, with learned pitch and length."""

    def __init__(self) -> None:
        super().__init__()
        edges_hz = _mel_hz(BANDS + 2, torch.device("cpu"))
        self.log_hz = nn.Parameter(edges_hz[1:-1].log())
        self.log_width_hz = nn.Parameter(((edges_hz[2:] - edges_hz[:-2]) / 4).log())

    def forward(self, windows: Tensor) -> Tensor:
        with _in_float32(windows):
            t = (torch.arange(WINDOW, device=windows.device) - WINDOW / 2) / RATE_HZ
            bell = (-0.5 * (2 * math.pi * t * self.log_width_hz.exp()[:, None]).square()).clamp(min=-20).exp()
            phase = 2 * math.pi * t * self.log_hz.exp()[:, None]
            kernels = torch.stack([phase.cos(), phase.sin()]) * bell / bell.norm(dim=1, keepdim=True)
            power = F.linear(windows, kernels.flatten(0, 1)).square().unflatten(2, (2, BANDS)).sum(dim=2)
            return torch.log(power + 1e-6)


class Cepstra(nn.Module):
    """MFCCs."""

    def forward(self, windows: Tensor) -> Tensor:
        device = windows.device
        with _in_float32(windows):
            power = torch.fft.rfft(windows * torch.hann_window(WINDOW, device=device)).abs().square()
            hz, edges = (
                torch.fft.rfftfreq(WINDOW, 1 / RATE_HZ, device=device)[:, None],
                _mel_hz(BANDS + 2, device),
            )
            rising, falling = (hz - edges[:-2]) / edges.diff()[:-1], (edges[2:] - hz) / edges.diff()[1:]
            bands: Tensor = (power @ torch.minimum(rising, falling).clamp(min=0) + 1e-6).log()
            places = (torch.arange(BANDS, device=device)[:, None] + 0.5) / BANDS
            return bands @ (math.pi * places * torch.arange(CEPSTRA, device=device)).cos()


class Wav2Vec(nn.Module):
    """A frozen wav2vec 2.0. A model folder holds its name, and not its weights."""

    def __init__(self, name: str):
        super().__init__()
        self.name = name

    @torch.no_grad()
    def forward(self, waves: Tensor) -> Tensor:
        normal = F.layer_norm(waves, waves.shape[1:])
        features: Tensor = _wav2vec(self.name).to(waves.device)(normal).last_hidden_state
        return features


@cache
def _wav2vec(name: str) -> Any:
    try:
        with torch.device("cpu"), torch.random.fork_rng(devices=[]):
            return transformers().Wav2Vec2Model.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError) as error:
        raise StethosError(
            f"setting wav2vec: {name!r} cannot be loaded ({str(error).splitlines()[0]})"
        ) from error


def transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise StethosError('wav2vec and ResNet-50 need an extra: pip install ".[ablations]"') from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
