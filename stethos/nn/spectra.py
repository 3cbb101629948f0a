"""Fourier transforms as products with fixed matrices, which every ONNX runtime can run."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stethos.nn.architecture import COLUMNS_PER_FRAME, EncoderShape
from stethos.types import HEART_RATES, Array

POWER_FLOOR = 1.01e-8  # just above the rounding noise of 16 bits; the exporter takes 1e-8 for zero
RHYTHM_BANDS = 4
CHANCE_MATCH = 0.5  # noise seldom matches a voice's harmonics better
VOICE_HZ, VOICE_RANGES, PITCHES_A_RANGE = (75, 300), 3, 12


class STFT(nn.Module):
    """The power spectrogram of samples from -1 to 1."""

    def __init__(self, shape: EncoderShape):
        super().__init__()
        self.hop, size = shape.hop_samples, shape.window_samples
        hann = np.hanning(size + 1)[:-1]
        self.basis = constant(hann * _fourier_basis(np.arange(1, shape.bins + 1), size, size))

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) -> (columns, bins)"""
        return _power(F.conv1d(samples[None, None], self.basis[:, None], stride=self.hop)[0].T)

    def of_windows(self, windows: Tensor) -> Tensor:
        """(..., window) -> (..., bins)"""
        return _power(F.linear(windows, self.basis))


class Regularity(nn.Module):
    """How well each of a few bands repeats itself after one beat, whatever the rate."""

    def __init__(self, shape: EncoderShape):
        super().__init__()
        longest, shortest = (round(60 / rate / shape.hop_s) for rate in HEART_RATES)
        columns = shape.crop_frames() * COLUMNS_PER_FRAME
        size = (
            columns + longest
        ) | 1  # so long that no lag wraps around, and odd, so that only bin 0 is unpaired
        bins, lags = np.arange(size // 2 + 1), np.array([0, *range(shortest, longest)])
        self.bands = constant(
            F.adaptive_avg_pool1d(torch.eye(shape.bins, device="cpu"), RHYTHM_BANDS).numpy()
        )
        self.basis = constant(_fourier_basis(bins, columns, size))
        self.inverse = constant(np.cos(2 * np.pi * np.outer(lags, bins) / size) * np.where(bins, 2, 1) / size)

    def forward(self, level: Tensor) -> Tensor:
        """(crops, columns, bins) -> (crops, bands)"""
        with torch.autocast("cuda" if level.is_cuda else "cpu", enabled=False):
            bands = (level @ self.bands).transpose(1, 2)
            bands = F.pad(bands - bands.mean(dim=2, keepdim=True), (0, self.basis.shape[1] - level.shape[1]))
            autocorrelation = F.linear(_power(F.linear(bands, self.basis)), self.inverse)
        return 4 * autocorrelation[..., 1:].amax(dim=2) / (autocorrelation[..., 0] + 1e-3) - 1


class Voicing(nn.Module):
    """How strongly each column shows the harmonics of a voice, for a few ranges of pitch."""

    def __init__(self, shape: EncoderShape):
        super().__init__()
        pitches_hz = np.geomspace(*VOICE_HZ, VOICE_RANGES * PITCHES_A_RANGE)
        hz = shape.bin_hz * np.arange(1, shape.bins + 1)
        taper = np.hanning(shape.bins + 2)[1:-1, None] ** 0.5
        combs = np.cos(2 * np.pi * hz[:, None] / pitches_hz) * taper
        self.combs = constant((combs - taper * combs.sum(axis=0) / taper.sum()) / np.linalg.norm(taper))

    def forward(self, level: Tensor) -> Tensor:
        """(crops, columns, bins) -> (crops, columns, ranges)"""
        match = F.pad(level @ self.combs, (0, 0, 1, 1))
        lasting = (
            match[:, :-2] + match[:, 1:-1] + match[:, 2:]
        ) / 3  # noise matches too, but only for a moment
        best: Tensor = lasting.unflatten(2, (VOICE_RANGES, PITCHES_A_RANGE)).amax(dim=3)
        return (best - CHANCE_MATCH).relu()


def constant(values: Array) -> Tensor:
    """A tensor that follows its module to a device, and is not stored with the weights."""
    return nn.Buffer(torch.from_numpy(values.astype(np.float32)), persistent=False)


def _fourier_basis(bins: Array, samples: int, size: int) -> Array:
    """A row for each bin's cosine, and then a row for each bin's sine."""
    phase = 2 * np.pi * np.outer(bins, np.arange(samples)) / size
    return np.concatenate([np.cos(phase), np.sin(phase)])


def _power(parts: Tensor) -> Tensor:
    squares, bins = parts * parts, parts.shape[-1] // 2
    return squares[..., :bins] + squares[..., bins:]
