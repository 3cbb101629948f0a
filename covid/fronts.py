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
FRAMING = {  # each front end's frame size and stride, in samples
    "filterbank": (WINDOW, HOP),
    "mfcc": (WINDOW, HOP),
    "tcn": (100, 50),
    "raw": (50, 50),
    "wav2vec": (400, 320),
}
DILATIONS = (1, 2, 4, 8, 16, 32)
CEPSTRA = 20


class FrontEnd(nn.Module):
    """Features of each frame, brought to the network's width, and then the TCN if there is one."""

    def __init__(self, config: Config):
        super().__init__()
        self.features, size = _features(config)
        self.norm = BatchNorm(size) if config.front in ("filterbank", "mfcc") else nn.Identity()
        self.projection = nn.Linear(size, config.width)  # on frames of samples, this is a convolution
        blocks = range(config.tcn_blocks if config.front in ("filterbank", "tcn") else 0)
        self.tcn = nn.Sequential(*(DilatedBlock(config.width, DILATIONS[n % len(DILATIONS)]) for n in blocks))

    def forward(self, waves: Tensor) -> tuple[Tensor, Tensor]:
        """The output, (clips, steps, width), and the features that it was made from, (clips, steps, size)."""
        features = self.features(waves)
        return self.tcn(self.projection(self.norm(features))), features


def _features(config: Config) -> tuple[nn.Module, int]:
    """The first layer, and how many numbers it gives for each step."""
    if config.front == "filterbank":
        return Filterbank(), BANDS
    if config.front == "mfcc":
        return MFCC(), CEPSTRA
    if config.front == "wav2vec":
        return Wav2Vec(config.wav2vec), load_wav2vec(config.wav2vec).config.hidden_size
    size, stride = FRAMING[config.front]
    return Frames(size, stride), size


def step_count(config: Config) -> int:
    """How many steps the front end makes of a clip."""
    size, stride = FRAMING[config.front]
    return 1 + (config.clip_samples - size) // stride


class Frames(nn.Module):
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
        self.branch = nn.Sequential(
            TimeConvolution(width, 2 * width, 3, dilation=dilation),
            BatchNorm(2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.branch(x)
        return x + residual


def _in_float32(like: Tensor) -> torch.autocast:
    """Faint bands need the precision."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


def _mel_hz(count: int, device: torch.device | None = None) -> Tensor:
    return 700 * torch.linspace(math.log1p(50 / 700), math.log1p(7600 / 700), count, device=device).expm1()


class Filterbank(nn.Module):
    """The log power of a convolution with Gabor kernels, whose centres and bandwidths are learnt."""

    def __init__(self) -> None:
        super().__init__()
        edges_hz = _mel_hz(BANDS + 2, torch.device("cpu"))
        self.log_hz = nn.Parameter(edges_hz[1:-1].log())
        self.log_width_hz = nn.Parameter(((edges_hz[2:] - edges_hz[:-2]) / 4).log())

    def forward(self, waves: Tensor) -> Tensor:
        windows = waves.unfold(1, WINDOW, HOP)
        with _in_float32(windows):
            t = (torch.arange(WINDOW, device=windows.device) - WINDOW / 2) / RATE_HZ
            spread = 2 * math.pi * t * self.log_width_hz.exp()[:, None]
            gaussian = (-0.5 * spread.square()).clamp(min=-20).exp()
            phase = 2 * math.pi * t * self.log_hz.exp()[:, None]
            kernels = torch.stack([phase.cos(), phase.sin()]) * gaussian / gaussian.norm(dim=1, keepdim=True)
            power = F.linear(windows, kernels.flatten(0, 1)).square().unflatten(2, (2, BANDS)).sum(dim=2)
            return torch.log(power + 1e-6)


class MFCC(nn.Module):
    def forward(self, waves: Tensor) -> Tensor:
        windows, device = waves.unfold(1, WINDOW, HOP), waves.device
        with _in_float32(windows):
            power = torch.fft.rfft(windows * torch.hann_window(WINDOW, device=device)).abs().square()
            hz = torch.fft.rfftfreq(WINDOW, 1 / RATE_HZ, device=device)[:, None]
            edges = _mel_hz(BANDS + 2, device)
            rising, falling = (hz - edges[:-2]) / edges.diff()[:-1], (edges[2:] - hz) / edges.diff()[1:]
            bands: Tensor = (power @ torch.minimum(rising, falling).clamp(min=0) + 1e-6).log()
            centres = (torch.arange(BANDS, device=device)[:, None] + 0.5) / BANDS
            return bands @ (math.pi * centres * torch.arange(CEPSTRA, device=device)).cos()  # a DCT


class Wav2Vec(nn.Module):
    """A frozen wav2vec 2.0. A model folder holds its name, and not its weights."""

    def __init__(self, name: str):
        super().__init__()
        self.name = name

    @torch.no_grad()
    def forward(self, waves: Tensor) -> Tensor:
        normalised = F.layer_norm(waves, waves.shape[1:])
        features: Tensor = load_wav2vec(self.name).to(waves.device)(normalised).last_hidden_state
        return features


@cache
def load_wav2vec(name: str) -> Any:
    try:
        with torch.device("cpu"), torch.random.fork_rng(devices=[]):
            return import_transformers().Wav2Vec2Model.from_pretrained(name, use_safetensors=True).eval()
    except (OSError, ValueError) as error:
        raise StethosError(
            f"setting wav2vec: {name!r} cannot be loaded ({str(error).splitlines()[0]})"
        ) from error


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise StethosError('wav2vec and ResNet-50 need an extra: pip install ".[ablations]"') from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
