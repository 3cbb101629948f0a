"""From samples to spectrograms."""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from stethos import audio
from stethos.errors import StethosError
from stethos.heart.config import Config

Sound = NDArray[np.int16]  # at the model's rate and at full scale; half the memory of floats
FULL_SCALE = 32767
POWER_FLOOR = 1e-8  # just above the rounding noise of 16 bits
SHORTEST_S = 2.0
COLUMNS_PER_FRAME = 2  # the network halves the spectrogram's rate


def prepare(samples: ArrayLike, rate_hz: int, config: Config) -> tuple[Sound, float]:
    """A recording without its offset, loudness and silent ends, and the second at which it now starts.

    Raises StethosError, with the reason, if there is nothing to judge.
    """
    sound = audio.mono(samples)
    changes = np.flatnonzero(np.diff(sound))
    start, end = (changes[0] + 1, changes[-1] + 1) if len(changes) else (0, 0)
    if end - start + 2 < SHORTEST_S * rate_hz:
        raise StethosError(f"it holds under {SHORTEST_S:g} s of sound")
    sound = audio.mono(audio.resample(audio.mono(sound[start:end]), rate_hz, config.rate_hz))
    return np.rint(sound * FULL_SCALE).astype(np.int16), start / rate_hz


def window_samples(config: Config) -> int:
    return round(config.window_s * config.rate_hz)


def frequencies_hz(config: Config) -> Tensor:
    """The centres of the spectrogram's bins, without the one at zero."""
    step_hz = config.rate_hz / window_samples(config)
    return step_hz * torch.arange(1, int(config.max_hz / step_hz) + 1)


def hop_samples(config: Config) -> int:
    return round(config.hop_s * config.rate_hz)


def crop_columns(config: Config, share: float = 1.0) -> int:
    return round(share * config.crop_s / config.hop_s / COLUMNS_PER_FRAME) * COLUMNS_PER_FRAME


def power_spectra(windows: Tensor, config: Config) -> Tensor:
    """The STFT's power: (..., window) -> (..., bins)."""
    taper = torch.hann_window(windows.shape[-1], device=windows.device) / FULL_SCALE
    spectra = torch.fft.rfft(windows * taper)[..., 1 : len(frequencies_hz(config)) + 1]
    power: Tensor = spectra.real.square() + spectra.imag.square()
    return power


def spectrogram(sound: Sound, config: Config) -> Tensor:
    """A whole recording's power, in whole frames: (columns, bins)."""
    windows = torch.from_numpy(sound).unfold(0, window_samples(config), hop_samples(config))
    return power_spectra(windows[: len(windows) - len(windows) % COLUMNS_PER_FRAME], config)
