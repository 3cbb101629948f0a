"""The multitask transformer: convolutions, a shared transformer, and a head for each task."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stethos.nn.architecture import COLUMNS_PER_FRAME, Architecture
from stethos.nn.layers import Residual, TimeConvolution, transformer_block
from stethos.nn.paper import FirstStepPooling, ImageConvolutions, LearnedPositions
from stethos.nn.spectra import POWER_FLOOR, RHYTHM_BANDS, VOICE_RANGES, Regularity, Voicing
from stethos.types import DEMOGRAPHIC_FEATURES, STATES, TIMINGS, Damage, Murmur

MASKED_BELOW = 1e-3  # of a bin's mean power: what is fainter than this is drowned out, for an ear too
MARK_GAIN = 5  # so that the marks grow from zero within a short training
DILATIONS = (1, 2, 4, 8)


class Logits(NamedTuple):
    frames: Tensor  # (crops, frames, 5): the states, and then whether a murmur sounds
    murmur: Tensor  # (crops, 3), in the order of Murmur
    timing: Tensor  # (crops, 4), in the order of TIMINGS; it helps training, and is too often wrong to report
    grade: Tensor  # (crops,): no logit but the grade itself, with 0 for no murmur
    abnormal: Tensor  # (crops,)
    heart: Tensor  # (crops,): this is a heart at all
    damage: Tensor  # (crops, 11): that there is none, and then each kind of Damage
    targets: Tensor  # (crops, targets)
    embedding: Tensor  # (crops, features): the murmur head's hidden layer, and the mean frame


class HeartNetwork(nn.Module):
    def __init__(self, architecture: Architecture, dropout: float = 0.0):
        super().__init__()
        self.architecture = shape = architecture
        bins = shape.bins if shape.pooling == "attention" else 0
        person = len(DEMOGRAPHIC_FEATURES) if shape.late_demographics else 0
        self.encoder = encoder(shape, dropout)
        self.frames = nn.Linear(shape.width, STATES + 1)
        self.murmur = Head(shape, dropout, STATES * bins + person, len(Murmur) + len(TIMINGS) + 1)
        link = self.murmur.hidden if shape.murmur_link else 0
        self.outcome = Head(shape, dropout, (STATES + 1) * bins + person + link, 1)
        self.regularity = Regularity(shape)
        self.heart = Head(shape, dropout, RHYTHM_BANDS, 1) if shape.heart_head else None
        self.damage = Head(shape, dropout, 4 * shape.bins, 1 + len(Damage)) if shape.damage_head else None
        self.voices = VoiceMarks(shape) if shape.damage_head else nn.Identity()
        self.targets = nn.ModuleList(Head(shape, dropout, STATES * bins + person, 1) for _ in shape.targets)

    def forward(self, power: Tensor, demographics: Tensor, unmasked: Tensor | None = None) -> Logits:
        """Judge crops of a spectrogram, (crops, columns, bins), given their encoded demographics.

        Training masks some bands of `power`, which would hide the noise floor; `unmasked` still has it.
        """
        shape = self.architecture
        level = (power + (MASKED_BELOW * power.mean(dim=1, keepdim=True) + POWER_FLOOR)).log() / 2
        colour = level.mean(
            dim=1
        )  # (crops, bins): mostly the stethoscope's, so the murmur head never sees it
        level = 3 * ((level - colour[:, None]) / 3).tanh()  # a soft limit makes very clean sound familiar

        x = self.encoder(self.voices(level))  # (crops, frames, width)
        frames = self.frames(x).float()

        for_both, for_outcome = [], []
        if shape.pooling == "attention":
            for_both.append(beat_spectra(level, frames[..., :STATES].detach()))
            for_outcome.append((colour - colour.mean(dim=1, keepdim=True)) / 2)
        if shape.late_demographics:
            for_both.append(demographics.nan_to_num())
        findings, hidden = self.murmur(x, *for_both)
        if shape.murmur_link:
            for_outcome.append(hidden)
        abnormal, _ = self.outcome(x, *for_both, *for_outcome)
        heart = self.heart(x, self.regularity(level))[0] if self.heart else torch.ones_like(abnormal)
        unmasked = power if unmasked is None else unmasked
        damage = self.damage(x, noise_floor(unmasked))[0] if self.damage else abnormal[:, :0]
        targets = torch.cat([head(x, *for_both)[0] for head in self.targets] or [abnormal[:, :0]], dim=1)

        murmur, timing, grade = findings.split([len(Murmur), len(TIMINGS), 1], dim=1)
        embedding = torch.cat([hidden, x.mean(dim=1)], dim=1)
        return Logits(
            frames, murmur, timing, grade[:, 0], abnormal[:, 0], heart[:, 0], damage, targets, embedding
        )


def encoder(shape: Architecture, dropout: float) -> nn.Module:
    """What all tasks share, and pre-training trains: (crops, columns, bins) -> (crops, frames, width)."""
    width = shape.width
    if shape.front == "image":
        front = [
            ImageConvolutions(width, COLUMNS_PER_FRAME, dropout),
            LearnedPositions(shape.crop_frames(), width),
        ]
    else:  # these convolutions also tell the transformer what comes before what
        front = [
            TimeConvolution(shape.bins, width, 2 * COLUMNS_PER_FRAME, COLUMNS_PER_FRAME),
            nn.GELU(),
            *(
                Residual(width, TimeConvolution(width, width, 3, dilation=gap), nn.GELU())
                for gap in DILATIONS
            ),
        ]
    blocks = (
        transformer_block(width, shape.attention_heads, shape.feed_forward) for _ in range(shape.blocks)
    )
    return nn.Sequential(*front, *blocks, nn.LayerNorm(width))


class VoiceMarks(nn.Module):
    """Adds a learnt mark to the columns in which a voice sounds, or its syllables would pass for a murmur."""

    def __init__(self, shape: Architecture):
        super().__init__()
        self.voicing = Voicing(shape)
        self.marks = nn.Parameter(torch.zeros(VOICE_RANGES, shape.bins))

    def forward(self, level: Tensor) -> Tensor:
        marked: Tensor = level + MARK_GAIN * self.voicing(level) @ self.marks
        return marked


class Head(nn.Module):
    """Pools the frames, and answers from that and from any late inputs. Also gives its hidden layer."""

    def __init__(self, shape: Architecture, dropout: float, late_inputs: int, outputs: int):
        super().__init__()
        by_attention = shape.pooling == "attention"
        self.pool = (
            AttentionPooling(shape.width)
            if by_attention
            else FirstStepPooling(shape.width, shape.attention_heads)
        )
        self.hidden = self.pool.outputs // 2
        self.mlp = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.pool.outputs + late_inputs, self.hidden), nn.GELU()
        )
        self.output = nn.Linear(self.hidden, outputs)

    def forward(self, x: Tensor, *late_inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.mlp(torch.cat([self.pool(x), *late_inputs], dim=1))
        return self.output(hidden).float(), hidden


class AttentionPooling(nn.Module):
    """The frames that matter most, beside the mean of all: (crops, 2 * width)."""

    def __init__(self, width: int):
        super().__init__()
        self.outputs = 2 * width
        self.score = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        attended = (self.score(x).transpose(1, 2).softmax(dim=2) @ x)[:, 0]
        return torch.cat([attended, x.mean(dim=1)], dim=1)


def beat_spectra(level: Tensor, states: Tensor) -> Tensor:
    """The spectra of S1, systole and S2, each minus diastole's, and each bin's spread: (crops, 4 * bins)."""
    frames = level.unflatten(1, (states.shape[1], COLUMNS_PER_FRAME)).mean(dim=2)
    membership = states.softmax(dim=2).transpose(1, 2)  # (crops, STATES, frames)
    spectra = membership @ frames / (membership.sum(dim=2, keepdim=True) + 1)
    spread = (level * level).mean(dim=1).sqrt() - 1
    return torch.cat([(spectra[:, :-1] - spectra[:, -1:]).flatten(1), spread], dim=1)


def noise_floor(power: Tensor) -> Tensor:
    """Each bin's mean power, usual level, spread and floor, beside the crop's power: (crops, 4 * bins)."""
    power = power / (power.mean(dim=(1, 2), keepdim=True) + POWER_FLOOR) + 1e-5
    # The mean of two frames and three bins, so that a steady floor is steady
    smooth = power[:, ::2] + power[:, 1::2]
    smooth = F.pad(smooth[:, :-1] + smooth[:, 1:], (1, 1))
    smooth = (smooth[..., :-2] + smooth[..., 1:-1] + smooth[..., 2:]) / 12
    level = smooth.log()
    usual = level.mean(dim=1)
    spread = (level - usual[:, None]).abs().mean(dim=1)
    floor = -(1 / (smooth * smooth)).mean(dim=1).log() / 2
    return torch.cat(
        [power.mean(dim=1).log() / 2 + 1, usual / 2 + 2, 3 * spread - 3, 2 * (usual - floor) - 2], dim=1
    )
