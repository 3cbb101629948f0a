"""The multitask transformer: convolutions, a shared transformer, and a head for each task."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stethos.inference import demographics
from stethos.nn.features import COLUMNS_PER_FRAME, POWER_FLOOR, bin_count, crop_columns
from stethos.nn.layers import Residual, TimeConvolution, transformer_block
from stethos.nn.paper import AttentionPooling, FirstStepPooling, ImageConvolutions, LearnedPositions
from stethos.training.config import Config
from stethos.types import TIMINGS, Murmur

STATES = 4  # S1, systole, S2, diastole
MASKED_BELOW = 1e-3  # of a bin's mean power: what is fainter than this is drowned out, for an ear too
DILATIONS = (1, 2, 4, 8)
RHYTHM_BANDS = 4
SLOWEST_PER_MINUTE, FASTEST_PER_MINUTE = 40, 220


class Logits(NamedTuple):
    frames: Tensor  # (crops, frames, 5): the states, and then whether a murmur sounds
    murmur: Tensor  # (crops, 3), in the order of Murmur
    timing: Tensor  # (crops, 4), in the order of TIMINGS
    grade: Tensor  # (crops,): no logit but the grade itself, with 0 for no murmur
    abnormal: Tensor  # (crops,)
    heart: Tensor  # (crops,): this is a heart at all


class HeartNetwork(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        self.config = config
        bins = bin_count(config) if config.pooling == "attention" else 0
        person = len(demographics.NAMES) if config.late_demographics else 0
        self.common = common_block(config)
        self.frames = nn.Linear(config.width, STATES + 1)
        self.murmur = Head(config, STATES * bins + person, len(Murmur) + len(TIMINGS) + 1)
        link = self.murmur.hidden if config.murmur_link else 0
        self.outcome = Head(config, (STATES + 1) * bins + person + link, 1)
        self.heart = Head(config, RHYTHM_BANDS, 1) if config.no_heart_share else None

    def forward(self, power: Tensor, person: Tensor) -> Logits:
        """Judge crops of a spectrogram, (crops, columns, bins), given their encoded demographics."""
        config = self.config
        level = (power + MASKED_BELOW * power.mean(dim=1, keepdim=True) + POWER_FLOOR).log() / 2
        colour = level.mean(dim=1)  # (crops, bins): mostly the stethoscope's, so only the outcome sees it
        level = 3 * ((level - colour[:, None]) / 3).tanh()  # a soft limit makes very clean sound familiar

        x = self.common(level)  # (crops, frames, width)
        frames = self.frames(x).float()

        for_both, for_outcome = [], []
        if config.pooling == "attention":
            for_both.append(beat_spectra(level, frames[..., :STATES].detach()))
            for_outcome.append((colour - colour.mean(dim=1, keepdim=True)) / 2)
        if config.late_demographics:
            for_both.append(person.nan_to_num())
        findings, hidden = self.murmur(x, *for_both)
        if config.murmur_link:
            for_outcome.append(hidden)
        abnormal, _ = self.outcome(x, *for_both, *for_outcome)
        heart = self.heart(x, regularity(level, config.hop_s))[0] if self.heart else torch.ones_like(abnormal)

        murmur, timing, grade = findings.split([len(Murmur), len(TIMINGS), 1], dim=1)
        return Logits(frames, murmur, timing, grade[:, 0], abnormal[:, 0], heart[:, 0])


def common_block(config: Config) -> nn.Module:
    """What all tasks share, and pre-training trains: (crops, columns, bins) -> (crops, frames, width)."""
    width = config.width
    if config.front == "image":
        front = [
            ImageConvolutions(width, COLUMNS_PER_FRAME, config.dropout),
            LearnedPositions(crop_columns(config) // COLUMNS_PER_FRAME, width),
        ]
    else:  # these convolutions also tell the transformer what comes before what
        front = [
            TimeConvolution(bin_count(config), width, 2 * COLUMNS_PER_FRAME, COLUMNS_PER_FRAME),
            nn.GELU(),
            *(
                Residual(width, TimeConvolution(width, width, 3, dilation=gap), nn.GELU())
                for gap in DILATIONS
            ),
        ]
    blocks = (
        transformer_block(width, config.attention_heads, config.feed_forward) for _ in range(config.blocks)
    )
    return nn.Sequential(*front, *blocks, nn.LayerNorm(width))


class Head(nn.Module):
    """Pools the frames, and answers from that and from any late inputs. Also gives its hidden layer."""

    def __init__(self, config: Config, late_inputs: int, outputs: int):
        super().__init__()
        by_attention = config.pooling == "attention"
        self.pool = (
            AttentionPooling(config.width)
            if by_attention
            else FirstStepPooling(config.width, config.attention_heads)
        )
        self.hidden = self.pool.outputs // 2
        self.think = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(self.pool.outputs + late_inputs, self.hidden), nn.GELU()
        )
        self.answer = nn.Linear(self.hidden, outputs)

    def forward(self, x: Tensor, *late_inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.think(torch.cat([self.pool(x), *late_inputs], dim=1))
        return self.answer(hidden).float(), hidden


def beat_spectra(level: Tensor, states: Tensor) -> Tensor:
    """The spectra of S1, systole and S2, each less diastole's, and each bin's spread: (crops, 4 * bins)."""
    frames = level.unflatten(1, (-1, COLUMNS_PER_FRAME)).mean(dim=2)
    membership = states.softmax(dim=2).transpose(1, 2)  # (crops, STATES, frames)
    spectra = membership @ frames / (membership.sum(dim=2, keepdim=True) + 1)
    spread = level.square().mean(dim=1).sqrt() - 1
    return torch.cat([(spectra[:, :-1] - spectra[:, -1:]).flatten(1), spread], dim=1)


def regularity(level: Tensor, hop_s: float) -> Tensor:
    """How well each of a few bands repeats itself after one beat, whatever the rate: (crops, bands)."""
    bands = F.adaptive_avg_pool1d(level, RHYTHM_BANDS)
    spectra = torch.fft.rfft(bands - bands.mean(dim=1, keepdim=True), 2 * level.shape[1], dim=1)
    echo: Tensor = torch.fft.irfft(spectra * spectra.conj(), dim=1)
    shortest, longest = (round(60 / rate / hop_s) for rate in (FASTEST_PER_MINUTE, SLOWEST_PER_MINUTE))
    return 4 * echo[:, shortest:longest].amax(dim=1) / (echo[:, 0] + 1e-3) - 1
