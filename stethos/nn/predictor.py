"""Running a network over a whole recording, and summing up what it heard."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from stethos.inference import demographics
from stethos.nn.features import COLUMNS_PER_FRAME, POWER_FLOOR, Sound, crop_columns, spectrogram
from stethos.nn.network import STATES, HeartNetwork, Logits
from stethos.training.config import Config
from stethos.types import TIMINGS, Demographics, State

Evidence = dict[str, float]  # what the network heard, and the encoded demographics
LEAST_OVERLAP = 0.1  # of a crop
CROPS_AT_ONCE = 64
USUAL_CROPS = 8  # some 37 s
CLEAR_LOGIT = 3.0


@dataclass(frozen=True)
class Hearing:
    evidence: Evidence
    frames: NDArray[np.float32]  # (frames, STATES + 1) logits: the states, and whether a murmur sounds


@torch.inference_mode()
def listen(network: HeartNetwork, sound: Sound, person: Demographics) -> Hearing:
    """Crops keep the network to the length that it knows, and its time linear in the recording's."""
    config, device = network.config, network.frames.weight.device
    frames = spectrogram(sound, config).unflatten(0, (-1, COLUMNS_PER_FRAME))
    places = _covering_crops(len(frames), config)
    facts = demographics.encode(person)
    encoded = torch.tensor([*facts.values()], dtype=torch.float32, device=device)
    parts = [
        network(frames[some].flatten(1, 2).to(device), encoded.expand(len(some), -1))
        for some in places.split(CROPS_AT_ONCE)
    ]
    logits = Logits(*(torch.cat(field).cpu() for field in zip(*parts, strict=True)))
    return Hearing(
        _sum_up(logits) | facts | {"pulse": _pulse(frames)}, _stitch(logits.frames, places).float().numpy()
    )


def _pulse(frames: Tensor) -> float:
    """The power of the loud frames over that of the quiet ones."""
    power = np.sort(frames.sum(dim=(1, 2)).numpy())
    return float(power[len(power) * 19 // 20] / (power[len(power) // 10] + POWER_FLOOR))


def _covering_crops(frames: int, config: Config) -> Tensor:
    """The frames in each of some evenly spread crops: (crops, frames)."""
    length = min(frames, crop_columns(config) // COLUMNS_PER_FRAME)
    count = 1 + math.ceil((frames - length) / (length * (1 - LEAST_OVERLAP)))
    starts = torch.linspace(0, frames - length, count, dtype=torch.float64).round().long()
    return starts[:, None] + torch.arange(length)


def _sum_up(logits: Logits) -> Evidence:

    membership = logits.frames[..., :STATES].softmax(dim=2)
    sounding = (membership * logits.frames[..., STATES:].sigmoid()).sum(dim=1) / (membership.sum(dim=1) + 1)
    by_crop = {
        "present": logits.murmur[:, 0] - logits.murmur[:, 2],
        "unknown": logits.murmur[:, 1] - logits.murmur[:, 2],
        "in_systole": sounding[:, State.SYSTOLE - State.S1],
        "in_diastole": sounding[:, State.DIASTOLE - State.S1],
        "grade": logits.grade,
        "abnormal": logits.abnormal,
        **dict(zip(TIMINGS, logits.timing.log_softmax(dim=1).T, strict=True)),
    }
    weights = _crop_weights(logits.heart, by_crop["present"])
    means = torch.stack(list(by_crop.values())) @ weights / weights.sum()
    evidence = dict(zip(by_crop, means.tolist(), strict=True))
    share = 1e-3 + 0.998 * max(evidence["in_systole"], evidence["in_diastole"])
    return evidence | {"murmur_frames": math.log(share / (1 - share)), "heart": logits.heart.mean().item()}


def _crop_weights(heart: Tensor, present: Tensor) -> Tensor:
    """A crop counts as far as it holds a heart.

    A long recording may have moved over the chest, so a clear murmur in two crops is not averaged away.
    """
    weights = heart.sigmoid() + 1e-3
    if len(weights) > USUAL_CROPS:
        clear = torch.where(heart > 0, present, 0).unfold(0, 2, 1).amin(dim=1)
        if clear.max() > CLEAR_LOGIT > present @ weights / weights.sum():
            first = int(clear.argmax())
            return F.pad(weights[first : first + 2], (first, len(weights) - first - 2))
    return weights


def _stitch(frames: Tensor, places: Tensor) -> Tensor:
    """Join the crops' frames. Where two overlap, the one that sees more on both sides counts more."""
    step = torch.arange(1.0, places.shape[1] + 1)
    weights = torch.minimum(step, step.flip(0)).expand_as(places)[..., None]
    weighted = torch.cat([frames * weights, weights], dim=2).flatten(0, 1)
    sums = weighted.new_zeros(int(places[-1, -1]) + 1, weighted.shape[1]).index_add(
        0, places.flatten(), weighted
    )
    return sums[:, :-1] / sums[:, -1:]
