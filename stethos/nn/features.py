"""From samples to spectrograms."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stethos import audio
from stethos.errors import StethosError
from stethos.training.config import Config

Sound = NDArray[np.int16]  # at the model's rate and at full scale; half the memory of floats
FULL_SCALE = 32767
POWER_FLOOR = 1e-8  # just above the rounding noise of 16 bits
LEAST_STEPS = 1.5  # in a recording's spread: below this, rounding wipes out even a loud murmur
SHORTEST_S = 2.0
COLUMNS_PER_FRAME = 2  # the network halves the spectrogram's rate


def highest_hz(config: Config) -> int:
    """The rate at which audio is kept until it is prepared: low enough for hours of it."""
    return 2 * config.rate_hz


def prepare(recording: audio.Audio, config: Config) -> tuple[Sound, float]:
    """A recording without its offset, loudness and silent ends, and the second at which it now starts.

    Raises StethosError, with the reason, if there is nothing to judge.
    """
    sound, rate_hz = audio.mono(recording.samples), recording.rate_hz
    part = audio.without_silent_ends(sound)
    if part.stop - part.start + 2 < SHORTEST_S * rate_hz:
        raise StethosError(f"it holds under {SHORTEST_S:g} s of sound")
    if recording.step and recording.samples[part].std(axis=0).max() < LEAST_STEPS * recording.step:
        raise StethosError("it is too quiet for its bit depth")
    sound = audio.mono(audio.resample(audio.mono(sound[part]), rate_hz, config.rate_hz))
    return np.rint(sound * FULL_SCALE).astype(np.int16), part.start / rate_hz


def window_samples(config: Config) -> int:
    return round(config.window_s * config.rate_hz)


def bin_hz(config: Config) -> float:
    return config.rate_hz / window_samples(config)


def bin_count(config: Config) -> int:
    """The spectrogram has no bin at zero, so the first is centred on `bin_hz`."""
    return int(config.max_hz / bin_hz(config))


def hop_samples(config: Config) -> int:
    return round(config.hop_s * config.rate_hz)


def crop_columns(config: Config, share: float = 1.0) -> int:
    return round(share * config.crop_s / config.hop_s / COLUMNS_PER_FRAME) * COLUMNS_PER_FRAME


def power_spectra(windows: Tensor, config: Config) -> Tensor:
    """The STFT's power: (..., window) -> (..., bins)."""
    taper = torch.hann_window(windows.shape[-1], dtype=torch.float32, device=windows.device) / FULL_SCALE
    spectra = torch.fft.rfft(windows * taper)[..., 1 : bin_count(config) + 1]
    power: Tensor = spectra.real.square() + spectra.imag.square()
    return power


def spectrogram(sound: Sound, config: Config) -> Tensor:
    """A whole recording's power, in whole frames: (columns, bins)."""
    windows = torch.from_numpy(sound).unfold(0, window_samples(config), hop_samples(config))
    return power_spectra(windows[: len(windows) - len(windows) % COLUMNS_PER_FRAME], config)
