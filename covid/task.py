"""What the harness needs to train the cough network: the network, balanced batches, and the loss."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from covid.config import Config
from covid.corpus import Corpus, Sounds
from covid.network import CoughNetwork
from stethos.errors import StethosError
from stethos.harness.devices import send
from stethos.harness.learner import Batch
from stethos.preprocessing import FULL_SCALE
from stethos.types import Array

MOST_WEIGHT = 10  # so that one rare label does not stand for a whole large group
MOST_STRETCH = 1.1
MOST_VALIDATION_CLIPS = 256
NOISE_DB = (-70, -35)  # under the clip's peak


@dataclass(frozen=True)
class CoughTask:
    sounds: Sounds
    positive: Array
    weights: Array  # with which each clip is drawn for training: 0 for those that are held out
    validation_weights: Array  # of each clip in the validation loss: 0 unless it is held out
    config: Config

    @classmethod
    def of(cls, corpus: Corpus, training: Array, validation: Array, config: Config) -> CoughTask:
        """Subsampling and balancing see each side alone."""
        distinct = corpus.distinct
        chosen = subsample(corpus.positive, training & distinct, config.negatives_per_positive, config.seed)
        weights = balancing_weights(corpus, chosen, config)
        if not weights.any():
            raise StethosError(
                "a fold leaves only one class to train on; there are too few people of the other"
            )
        validation_weights = balancing_weights(corpus, validation & distinct, config)
        return cls(corpus.sounds, corpus.positive, weights, validation_weights, config)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.weights))

    def network(self) -> CoughNetwork:
        return CoughNetwork(self.config)

    def batch(self, size: int, device: torch.device) -> Batch:
        """Clips drawn by their weights. Some are shifted in time, stretched and given noise."""
        config, length = self.config, self.config.clip_samples
        clips = torch.multinomial(torch.from_numpy(self.weights), size, replacement=True)
        positive = torch.from_numpy(self.positive)[clips]
        share = torch.where(positive, config.augmented_positives, config.augmented_negatives)
        augmented = torch.rand(size) < share
        shift, stretch, noise = torch.rand(3, size)

        waves = self._waves(clips, shift * augmented, int(length * MOST_STRETCH) + 2, device)
        speed = send(MOST_STRETCH ** ((2 * stretch - 1) * augmented), device)
        positions = speed[:, None] * torch.arange(length, device=device)
        before = positions.long()
        waves = waves.gather(1, before).lerp(waves[:, 1:].gather(1, before), positions - before)
        noise_db = NOISE_DB[0] + (NOISE_DB[1] - NOISE_DB[0]) * noise
        waves += send(10 ** (noise_db / 20) * augmented, device)[:, None] * torch.randn_like(waves)
        return {"waves": waves, "positive": send(positive, device), "weight": torch.ones(size, device=device)}

    def validation_batch(self, device: torch.device) -> Batch | None:
        """The start of each held-out clip, unchanged. Weights balance them as in training."""
        held_out = torch.from_numpy(np.flatnonzero(self.validation_weights))
        if not len(held_out):
            return None
        clips = held_out[torch.randperm(len(held_out))[:MOST_VALIDATION_CLIPS]]
        weights = torch.from_numpy(self.validation_weights)[clips].float()
        return {
            "waves": self._waves(clips, torch.zeros(len(clips)), self.config.clip_samples, device),
            "positive": send(torch.from_numpy(self.positive)[clips], device),
            "weight": send(weights / weights.mean(), device),
        }

    def losses(self, network: CoughNetwork, batch: Batch) -> dict[str, Tensor]:
        losses = focal_loss(network(batch["waves"]), batch["positive"][:, None], self.config.focal_gamma)
        return {"focal": (batch["weight"][:, None] * losses).mean()}

    def _waves(self, clips: Tensor, shifts: Tensor, length: int, device: torch.device) -> Tensor:
        """Each clip, rotated by a share of its length, and then cut or repeated to `length` samples."""
        waves = []
        for clip, shift in zip(clips.tolist(), shifts.tolist(), strict=True):
            sound = self.sounds[clip]
            waves.append(np.resize(np.roll(sound, int(shift * len(sound))), length))
        return send(torch.from_numpy(np.stack(waves)), device) / FULL_SCALE


def focal_loss(logits: Tensor, positive: Tensor, gamma: float) -> Tensor:
    """Each logit's cross-entropy, counting less where it is already right. At a gamma of 0 it is plain."""
    margin = torch.where(positive, logits, -logits)
    return -(gamma * F.logsigmoid(-margin)).exp() * F.logsigmoid(margin)


def subsample(positive: Array, chosen: Array, negatives_per_positive: float, seed: int) -> Array:
    """The chosen clips, with at most so many negatives for each positive. At 0, all stay."""
    kept = chosen.copy()
    if negatives_per_positive:
        negatives = np.random.default_rng(seed).permutation(np.flatnonzero(chosen & ~positive))
        kept[negatives[round(negatives_per_positive * (chosen & positive).sum()) :]] = False
    return kept


def balancing_weights(corpus: Corpus, chosen: Array, config: Config) -> Array:
    """Within each group the classes weigh the same, so that knowing the group is of no help.

    A group with one class can teach only what its channel sounds like, and weighs nothing.
    """
    groups = corpus.groups if config.balance == "groups" else np.zeros(len(chosen))
    group, positive = np.unique(groups, return_inverse=True)[1], corpus.positive.astype(int)
    counts = np.zeros((group.max() + 1, 2))
    np.add.at(counts, (group[chosen], positive[chosen]), 1)
    weights = np.minimum(counts.sum(axis=1), MOST_WEIGHT * counts.min(axis=1))[:, None] / counts.clip(1)
    return np.asarray(weights[group, positive] * chosen)
