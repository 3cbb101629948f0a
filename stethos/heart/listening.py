"""Running networks over a whole recording, and summing up what they heard."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stethos.challenge.classes import State
from stethos.challenge.patients import TIMINGS, Demographics
from stethos.harness.devices import one_thread
from stethos.heart import demographics
from stethos.heart.config import Config
from stethos.heart.features import COLUMNS_PER_FRAME, Sound, crop_columns, spectrogram
from stethos.heart.network import STATES, HeartNetwork, Logits

Evidence = dict[str, float]  # what the networks heard, and the encoded demographics
LEAST_OVERLAP = 0.1  # of a crop
CROPS_AT_ONCE = 64


@dataclass(frozen=True)
class Hearing:
    evidence: Evidence
    states: NDArray[np.float32]  # (frames, STATES) logits


@torch.inference_mode()
@one_thread()
def listen(networks: Sequence[HeartNetwork], sound: Sound, person: Demographics) -> Hearing:
    """Crops keep the networks to the length that they know, and their time linear in the recording's."""
    config, device = networks[0].config, networks[0].frames.weight.device
    frames = spectrogram(sound, config).unflatten(0, (-1, COLUMNS_PER_FRAME))
    places = _covering_crops(len(frames), config)
    facts = demographics.encode(person)
    parts = []
    for some in places.split(CROPS_AT_ONCE):
        inputs = (
            frames[some].flatten(1, 2).to(device),
            torch.tensor([[*facts.values()]] * len(some), device=device),
        )
        answers = [network(*inputs) for network in networks]
        parts.append([torch.stack(field).mean(dim=0).cpu() for field in zip(*answers, strict=True)])
    logits = Logits(*map(torch.cat, zip(*parts, strict=True)))
    return Hearing(_sum_up(logits) | facts, _stitch(logits.frames[..., :STATES], places).numpy())


def _covering_crops(frames: int, config: Config) -> Tensor:
    """The frames in each of some evenly spread crops: (crops, frames)."""
    length = min(frames, crop_columns(config) // COLUMNS_PER_FRAME)
    count = 1 + math.ceil((frames - length) / (length * (1 - LEAST_OVERLAP)))
    starts = torch.linspace(0, frames - length, count, dtype=torch.float64).round().long()
    return starts[:, None] + torch.arange(length)


def _sum_up(logits: Logits) -> Evidence:
    """A crop counts as far as it holds a heart."""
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
    weights = logits.heart.sigmoid() + 1e-3
    means = torch.stack(list(by_crop.values())) @ weights / weights.sum()
    evidence = dict(zip(by_crop, means.tolist(), strict=True))
    share = 1e-3 + 0.998 * max(evidence["in_systole"], evidence["in_diastole"])
    return evidence | {"murmur_frames": math.log(share / (1 - share)), "heart": logits.heart.mean().item()}


def _stitch(states: Tensor, places: Tensor) -> Tensor:
    """Join the crops' frames. Where two overlap, the one that sees more on both sides counts more."""
    step = torch.arange(1.0, places.shape[1] + 1)
    weights = torch.minimum(step, step.flip(0)).expand_as(places)[..., None]
    weighted = torch.cat([states * weights, weights], dim=2).flatten(0, 1)
    sums = torch.zeros(int(places[-1, -1]) + 1, STATES + 1).index_add(0, places.flatten(), weighted)
    return sums[:, :STATES] / sums[:, STATES:]
