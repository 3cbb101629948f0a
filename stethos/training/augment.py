"""Changes to whole batches of spectrograms, (crops, columns, bins) of power, made on their device."""

import math

import torch
from torch import Tensor

from stethos.nn.spectra import POWER_FLOOR, STFT
from stethos.training.config import Config
from stethos.types import State

MOST_HURRY = 1.8
UNEVENNESS = 1.45


def uniform(like: Tensor, least: float, most: float) -> Tensor:
    """A number for each crop, shaped to broadcast over it."""
    return least + (most - least) * torch.rand(len(like), *[1] * (like.ndim - 1), device=like.device)


def pick(like: Tensor, share: float | Tensor) -> Tensor:
    """Picks about this share of the crops."""
    return torch.rand(len(like), device=like.device) < share


def paces(per_minute: Tensor, columns: int, config: Config) -> Tensor:
    """How fast each column of each crop is played: (crops, columns).

    Most crops are slowed, since children's hearts are fast. Some are hurried to a tachycardia, and some
    change their pace every half second, as in an arrhythmia.
    """
    rate = per_minute[:, None]
    pace = config.stretch ** uniform(rate, -1, 0.5)
    racing = uniform(rate, 155, 235) / rate
    pace = torch.where(pick(rate, config.fast_share)[:, None] & (racing < MOST_HURRY), racing, pace)
    changes = (2 * torch.rand(len(rate), columns) - 1)[:, torch.arange(columns) // round(0.5 / config.hop_s)]
    return pace * UNEVENNESS ** (changes * pick(rate, config.irregular_share)[:, None])


def background(power: Tensor) -> Tensor:
    """Each bin's typical power: (crops, 1, bins)."""
    return (power + POWER_FLOOR).log().mean(dim=1, keepdim=True).exp()


def add_noise(power: Tensor, noise: Tensor, chosen: Tensor) -> Tensor:
    """Mix other sounds in, at about the level of the crop's own background."""
    gain = (background(power) / noise.mean(dim=1, keepdim=True).clamp(min=POWER_FLOOR)).log()
    gain = (gain.mean(dim=2, keepdim=True) + gain.amin(dim=2, keepdim=True)) / 2 + uniform(power, -2, 1.5)
    return power + noise * gain.exp() * chosen[:, None, None]


def add_murmur(
    power: Tensor, beat: Tensor, chosen: Tensor, config: Config, stft: STFT
) -> tuple[Tensor, Tensor]:
    """Add a band of turbulence to each beat, mostly in diastole, where real examples are rare.

    Returns the new power, and the columns in which the murmur sounds.
    """
    kind, onset, end = uniform(beat, 0, 1), uniform(beat, -0.3, 0.35), uniform(beat, 0.7, 1.2)
    state = torch.where(kind < 0.66, State.DIASTOLE, State.SYSTOLE)
    late = kind < config.presystolic_share  # mitral stenosis may sound only while the atria contract
    onset, end = torch.where(late, 0.65 + onset / 2, onset), torch.where(late, 1.0, end)
    prolapse = kind > 0.82  # its murmur starts in the middle of systole, and may be little more than a click
    onset = torch.where(prolapse, 0.35 + onset * 0.7, onset)
    end = torch.where(prolapse, (onset + uniform(beat, -2, -0.3).exp()).clamp(max=1), end)
    along = (beat - state - onset) / (end - onset)
    sounding = (along >= 0) & (along < 1) & chosen[:, None]
    along = along.clamp(0, 1) - 0.5
    # A slope makes it fade or swell; a bend makes a diamond, or the dip of a mitral rumble.
    envelope = uniform(beat, -3, 2) * along + uniform(beat, -6, 8) * along.square()
    envelope = (envelope - envelope.amax(dim=1, keepdim=True)).exp() * sounding

    octave = (config.bin_hz * torch.arange(1, config.bins + 1, device=power.device)).log2()
    away = (octave - uniform(power, math.log2(50), math.log2(350))) / uniform(power, 0.4, 1.4)
    band = (-0.5 * away.square()).exp()  # (crops, 1, bins)
    # Its peak lies between clearly audible and louder than the heart sounds.
    quiet = (background(power).log() * band).sum(dim=2, keepdim=True) / band.sum(dim=2, keepdim=True) + 2.5
    loud = (power.mean(dim=1, keepdim=True).amax(dim=2, keepdim=True) + POWER_FLOOR).log() + 3
    quiet = torch.maximum(quiet, loud - 8.5)
    least = torch.where(prolapse[..., None], 0.4, 0)  # a brief one has to be louder to be heard
    level = quiet + (loud - quiet).clamp(min=0) * (least + (1 - least) * uniform(power, 0, 1))

    white = stft.of_windows(torch.randn(power.shape[1] * 4, config.window_samples, device=power.device))
    white = (white / white.mean())[torch.randint(len(white), beat.shape, device=power.device)]
    return power + white * envelope[..., None] * band.square() * level.exp(), sounding


def shuffle(power: Tensor, chosen: Tensor) -> Tensor:
    """Splice crops from short pieces of themselves: a stethoscope's sounds, without a heart's rhythm."""
    column = torch.arange(power.shape[1], device=power.device)
    piece = (torch.rand_like(power[..., 0]) < uniform(power[..., 0], 0.1, 0.3)).cumsum(dim=1)
    jump = torch.randint(len(column), (len(power), len(column) + 1), device=power.device).gather(1, piece)
    source = (column + jump * chosen[:, None]) % len(column)
    return power.gather(1, source[..., None].expand_as(power))


def mask_bands(power: Tensor, chosen: Tensor) -> Tensor:
    """Flatten a random band, and for some crops everything above a cut, as other stethoscopes do."""
    place = torch.linspace(0, 1, power.shape[2], device=power.device)
    band = (place - uniform(power, 0, 1)).abs() < uniform(power, 0, 0.1)
    masked = band | (place > uniform(power, 0.4, 3))
    return torch.where(masked & chosen[:, None, None], background(power), power)
