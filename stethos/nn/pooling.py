"""From what the network says of each crop to what it says of the whole recording."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stethos.nn.network import Logits
from stethos.nn.spectra import POWER_FLOOR
from stethos.types import STATES, State

FEATURES = (
    "present",
    "unknown",
    "in_systole",
    "in_diastole",
    "grade",
    "abnormal",
    "murmur_frames",
    "heart",
    "pulse",
)
USUAL_CROPS = 8  # some 37 s
CLEAR_LOGIT = 3.0


def pool(logits: Logits, power: Tensor) -> tuple[Tensor, Tensor]:
    """The recording's FEATURES and its embedding. `power` is its spectrogram, (frames, columns, bins)."""
    membership = logits.frames[..., :STATES].softmax(dim=2)
    sounding = (membership * logits.frames[..., STATES:].sigmoid()).sum(dim=1) / (membership.sum(dim=1) + 1)
    by_crop = {
        "present": logits.murmur[:, 0] - logits.murmur[:, 2],
        "unknown": logits.murmur[:, 1] - logits.murmur[:, 2],
        "in_systole": sounding[:, State.SYSTOLE - State.S1],
        "in_diastole": sounding[:, State.DIASTOLE - State.S1],
        "grade": logits.grade,
        "abnormal": logits.abnormal,
    }
    weights = _crop_weights(logits.heart, by_crop["present"])
    features = dict(zip(by_crop, torch.stack(list(by_crop.values())) @ weights, strict=True))
    share = 1e-3 + 0.998 * torch.maximum(features["in_systole"], features["in_diastole"])
    features |= {
        "murmur_frames": (share / (1 - share)).log(),
        "heart": logits.heart.mean(),
        "pulse": _pulse(power),
    }
    return torch.stack([features[name] for name in FEATURES]), weights @ logits.embedding


def _crop_weights(heart: Tensor, present: Tensor) -> Tensor:
    """A crop counts as far as it holds a heart.

    A long recording may have moved over the chest, so a clear murmur in two crops is not averaged away.
    """
    weights, crop = heart.sigmoid() + 1e-3, torch.arange(heart.shape[0], device=heart.device)
    clear = torch.where(heart > 0, present, 0)
    clear = torch.minimum(clear, F.pad(clear, (-1, 1)))
    hidden = (
        (crop[-1] >= USUAL_CROPS)
        & (clear.max() > CLEAR_LOGIT)
        & (present @ weights < CLEAR_LOGIT * weights.sum())
    )
    weights = weights * (~hidden | (crop == clear.argmax()) | (crop == clear.argmax() + 1))
    return weights / weights.sum()


def _pulse(power: Tensor) -> Tensor:
    """The power of the loud frames over that of the quiet ones."""
    ranked, frames = power.sum(dim=(1, 2)).sort().values, power.shape[0]
    return ranked[frames * 19 // 20] / (ranked[frames // 10] + POWER_FLOOR)


def stitch(frames: Tensor, places: Tensor, count: int) -> Tensor:
    """Join the crops' frames. Where two overlap, the one that sees more on both sides counts more."""
    step = torch.arange(1, places.shape[1] + 1, device=frames.device)
    weights = torch.minimum(step, places.shape[1] + 1 - step).float().expand_as(places)[..., None]
    weighted = torch.cat([frames * weights, weights], dim=2).flatten(0, 1)
    rows = places.reshape(-1, 1).expand_as(weighted)
    sums = weighted.new_zeros(count, weighted.shape[1]).scatter_add(0, rows, weighted)
    return sums[:, :-1] / sums[:, -1:]
