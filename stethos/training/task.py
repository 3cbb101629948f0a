"""What the harness needs to train the heart network: the network, batches of crops, and the losses."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from stethos.harness import weights
from stethos.harness.devices import choose_device, send
from stethos.harness.learner import Batch
from stethos.nn.architecture import COLUMNS_PER_FRAME, Architecture
from stethos.nn.network import HeartNetwork
from stethos.nn.spectra import STFT
from stethos.preprocessing import FULL_SCALE
from stethos.training.augment import add_murmur, add_noise, mask_bands, paces, pick, shuffle
from stethos.training.config import Config
from stethos.training.losses import NO_LABEL, distillation_loss, multitask_losses
from stethos.training.sampler import COPY, NO_HEART, REAL, SYNTHETIC_HEART, Sampler
from stethos.types import Array, Murmur, State, target_feature

PRESENT, UNKNOWN, ABSENT = range(len(Murmur))
SHUFFLED_PART = 1 / 3  # of the crops with no heart; the rest are synthetic noises
SYNTHETIC_MURMUR_SHARE = 0.6
HIDDEN_DEMOGRAPHICS_SHARE = 0.3
VALIDATION_CROPS = 128


@dataclass(frozen=True)
class Start:
    """The weights that training starts from, in place of random ones."""

    encoder: bytes | None = None  # of a pre-trained encoder
    network: bytes | None = None  # or of a whole network
    architecture: Architecture | None = None  # that network's
    kept: tuple[str, ...] = ()  # what that network knows, and this data cannot teach
    frozen: bool = False  # only the heads of targets learn, so all else stays exactly as it is

    def next_architecture(self, config: Config, targets: tuple[str, ...]) -> Architecture:
        if self.frozen and self.architecture:
            return replace(self.architecture, targets=targets)
        return config.architecture(targets)


@dataclass(frozen=True)
class HeartTask:
    sampler: Sampler
    weights: Array  # how likely each example's recordings are to be drawn: 0 for those that are held out
    config: Config
    start: Start = Start()
    targets: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(np.count_nonzero(self._clip_weights[self.sampler.labels["kind"] == REAL]))

    def network(self) -> HeartNetwork:
        network = HeartNetwork(self.start.next_architecture(self.config, self.targets), self.config.dropout)
        if self.start.encoder:
            network.encoder.load_state_dict(safetensors.torch.load(self.start.encoder))
        if self.start.network:  # a head that it lacks starts fresh
            network.load_state_dict(safetensors.torch.load(self.start.network), strict=False)
        network.requires_grad_(not self.start.frozen)
        network.targets.requires_grad_(True)
        for layer in network.modules():
            if self.start.frozen and isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0
        heads: dict[str, nn.Module] = {
            "murmur": network.murmur,
            "outcome": network.outcome,
            "beats": network.frames,
        }
        heads |= zip(map(target_feature, self.targets), network.targets, strict=True)
        for name in heads.keys() & self.start.kept:
            heads[name].requires_grad_(False)
        return network

    def losses(self, network: HeartNetwork, batch: Batch) -> dict[str, Tensor]:
        logits = network(batch["power"], batch["demographics"], batch["unmasked"])
        losses = multitask_losses(logits, batch, self.config)
        if self.start.frozen:
            return {"targets": losses["targets"]}
        if self.start.kept:  # freezing a head is not enough, since the frames under it change
            with torch.no_grad():
                before = self._teacher(batch["power"], batch["demographics"])
            losses["distillation"] = distillation_loss(logits, before, self.start.kept, self.targets)
        return losses

    @cached_property
    def _teacher(self) -> HeartNetwork:
        architecture = self.start.architecture
        assert architecture
        assert self.start.network
        teacher = weights.restore(lambda: HeartNetwork(architecture), self.start.network)
        return teacher.to(choose_device(self.config.device))

    def validation_batch(self, device: torch.device) -> Batch | None:
        held_out = replace(self, weights=(self.weights == 0).astype(float), config=self.config.unaugmented())
        return held_out.batch(VALIDATION_CROPS, device) if len(held_out) else None

    def batch(self, size: int, device: torch.device) -> Batch:
        config, stft = self.config, STFT(self.config).to(device)
        clips = torch.multinomial(self._odds, size, replacement=True)
        label = {
            name: send(torch.from_numpy(column)[clips], device)
            for name, column in self.sampler.labels.items()
        }
        share = 1 - config.crop_jitter * round(4 * torch.rand(()).item()) / 4
        columns = config.crop_frames(share) * COLUMNS_PER_FRAME
        power, beat = self._crop(clips, columns, stft)
        noise, _ = self._crop(self._noises[torch.randint(len(self._noises), (size,))], columns, stft)
        annotated = (beat > 0).float().mean(dim=1)

        synthetic = label["example"] < 0
        simulated = pick(beat, torch.where(synthetic, SYNTHETIC_MURMUR_SHARE, config.simulated_share))
        simulated &= (label["murmur"] == ABSENT) & (annotated > 0.8) & ~label["harsh"]
        shuffled = pick(beat, SHUFFLED_PART * config.no_heart_share)
        power, sounding = add_murmur(power, beat, simulated, config, stft)
        power = unmasked = shuffle(power, shuffled)
        power = add_noise(power, noise, pick(beat, config.noisy_share))
        power = mask_bands(power, pick(beat, config.masked_share))

        state = beat[:, ::COLUMNS_PER_FRAME].long()
        systolic, absent = (label["timing"] != NO_LABEL)[:, None], (label["murmur"] == ABSENT)[:, None]
        murmur_frames = sounding[:, ::COLUMNS_PER_FRAME] | (systolic & (state == State.SYSTOLE))
        truth = {
            "state": state - State.S1,  # which makes NO_LABEL of what is not annotated
            "murmur_frames": torch.where((state > 0) & (systolic | absent), murmur_frames, NO_LABEL),
            "murmur": torch.where(simulated, PRESENT, label["murmur"]),
            "damage": label["damage"],
            "targets": torch.where(simulated[:, None], NO_LABEL, label["targets"]),
            "timing": label["timing"],
            "grade": torch.where(simulated, NO_LABEL, label["grade"]),
            "abnormal": torch.where(simulated, NO_LABEL, label["abnormal"]),
        }
        for answer in truth.values():
            answer.masked_fill_(shuffled.view(-1, *[1] * (answer.ndim - 1)), NO_LABEL)
        # Where the annotators marked no beats, a heart may or may not be audible.
        heart = torch.where(label["segmented"] & (annotated < 0.3), NO_LABEL, label["heart"])
        hidden = torch.rand_like(label["demographics"]) < HIDDEN_DEMOGRAPHICS_SHARE
        return truth | {
            "power": power,
            "unmasked": unmasked,
            "demographics": label["demographics"].masked_fill(hidden, math.nan),
            "heart": heart.masked_fill(shuffled, 0),
            "murmur_weight": torch.where(label["murmur_elsewhere"], config.elsewhere_weight, 1.0),
        }

    def _crop(self, clips: Tensor, columns: int, stft: STFT) -> tuple[Tensor, Tensor]:
        """The power of a crop of each clip, (crops, columns, bins), and its beat track."""
        config, device = self.config, stft.basis.device
        steps = config.hop_samples * paces(
            torch.from_numpy(self.sampler.labels["per_minute"])[clips], columns, config
        )
        windows, beat = self.sampler.crop(clips, steps, config.window_samples)
        return stft.of_windows(send(windows, device) / FULL_SCALE), send(beat, device).float()

    @cached_property
    def _clip_weights(self) -> Array:
        return np.asarray(np.append(self.weights, 0)[self.sampler.labels["example"]])

    @cached_property
    def _noises(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(self.sampler.labels["kind"] == NO_HEART))

    @cached_property
    def _odds(self) -> Tensor:
        """How likely each clip is to be drawn. One of a held-out patient never is."""
        config, labels = self.config, self.sampler.labels
        weights = self._clip_weights * np.where(
            np.isin(labels["murmur"], (PRESENT, UNKNOWN)), config.rare_class_odds, 1
        )
        weights[labels["example"] < 0] = self.weights[self.weights > 0].mean() / 2
        shares = {
            SYNTHETIC_HEART: config.synthetic_share,
            NO_HEART: (1 - SHUFFLED_PART) * config.no_heart_share,
            COPY: config.damaged_share,
        }
        shares[REAL] = 1 - sum(shares.values())
        for kind, share in shares.items():
            members = labels["kind"] == kind
            weights[members] *= share / (weights[members].sum() or 1)
        return torch.from_numpy(weights)
