"""What the harness needs to train the cough network: the network, balanced batches, and the loss."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from covid.clips import FULL_SCALE, Sound
from covid.config import Config
from covid.corpus import Corpus
from covid.network import CoughNetwork
from stethos.errors import StethosError
from stethos.harness.devices import send
from stethos.harness.learner import Batch
from stethos.types import Array

MOST_WEIGHT = 10  # so that one rare label does not stand for a whole large group
MOST_STRETCH = 1.1
NOISE_DB = (-70, -35)  # under the clip's peak


@dataclass(frozen=True)
class CoughTask:
    tape: Sound
    spans: Array
    positive: Array
    odds: Array  # of each clip's being drawn: 0 for those that are held out
    config: Config

    @classmethod
    def on(cls, corpus: Corpus, training: Array, config: Config) -> "CoughTask":
        """Subsampling and balancing see the training side alone."""
        chosen = subsample(
            corpus.positive, training & corpus.firsts, config.negatives_per_positive, config.seed
        )
        odds = balancing_weights(corpus, chosen, config)
        if not odds.any():
            raise StethosError(
                "a fold leaves only one class to train on; there are too few people of the other"
            )
        return cls(corpus.tape, corpus.spans, corpus.positive, odds, config)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.odds))

    def network(self) -> CoughNetwork:
        return CoughNetwork(self.config)

    def batch(self, size: int, device: torch.device) -> Batch:
        config, length = self.config, self.config.clip_samples
        clips = torch.multinomial(torch.from_numpy(self.odds), size, replacement=True)
        positive = torch.from_numpy(self.positive)[clips]
        changed = torch.rand(size) < torch.where(
            positive, config.augmented_positives, config.augmented_negatives
        )
        shift, stretch, noise_db = torch.rand(3, size)

        room = int(length * MOST_STRETCH) + 2
        sounds = (self.tape[start:end] for start, end in self.spans[clips.numpy()])
        shifts = (shift * changed).tolist()
        rolled = [
            np.resize(np.roll(its, int(by * len(its))), room) for its, by in zip(sounds, shifts, strict=True)
        ]
        waves = send(torch.from_numpy(np.stack(rolled)), device) / FULL_SCALE

        pace = send(MOST_STRETCH ** ((2 * stretch - 1) * changed), device)
        places = pace[:, None] * torch.arange(length, device=device)
        before = places.long()
        waves = waves.gather(1, before).lerp(waves[:, 1:].gather(1, before), places - before)
        noise = send(10 ** ((NOISE_DB[0] + (NOISE_DB[1] - NOISE_DB[0]) * noise_db) / 20) * changed, device)
        return {"waves": waves + noise[:, None] * torch.randn_like(waves), "positive": send(positive, device)}

    def validation_batch(self, device: torch.device) -> Batch | None:
        return None

    def losses(self, network: CoughNetwork, batch: Batch) -> dict[str, Tensor]:
        return {
            "focal": focal_loss(network(batch["waves"]), batch["positive"][:, None], self.config.focal_gamma)
        }


def focal_loss(logits: Tensor, positive: Tensor, gamma: float) -> Tensor:
    """Cross-entropy that counts less where the answer is already right. At a gamma of 0 it is plain."""
    margin = torch.where(positive, logits, -logits)
    return -((gamma * F.logsigmoid(-margin)).exp() * F.logsigmoid(margin)).mean()


def subsample(positive: Array, chosen: Array, negatives_per_positive: float, seed: int) -> Array:
    """The chosen clips, less any negatives beyond so many to a positive. At 0, all stay."""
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
