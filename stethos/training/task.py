"""What the harness needs to train the heart network: the network, batches of crops, and the losses."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from stethos.harness import weights
from stethos.harness.devices import choose_device, send
from stethos.harness.learner import Batch
from stethos.nn.features import COLUMNS_PER_FRAME, crop_columns, power_spectra, window_samples
from stethos.nn.network import HeartNetwork
from stethos.training.augment import add_murmur, add_noise, chance, mask_bands, shuffle, uniform
from stethos.training.config import Config
from stethos.training.losses import NO_LABEL, distillation_loss, multitask_losses
from stethos.training.sampler import TICK, Tape
from stethos.types import Murmur, State

PRESENT, UNKNOWN, ABSENT = range(len(Murmur))
SHUFFLED_PART = 1 / 3  # of the crops with no heart; the rest are synthetic noises
SYNTHETIC_MURMUR_SHARE = 0.6
HIDDEN_DEMOGRAPHICS_SHARE = 0.3


@dataclass(frozen=True)
class HeartTask:
    tape: Tape
    recordings: NDArray[np.int64]  # the entries of the tape that this task may learn from
    config: Config
    common: bytes | None = None  # the weights of a pre-trained block to start from
    start: bytes | None = None  # or those of a whole network
    kept: tuple[str, ...] = ()  # what that network knows, and this data cannot teach

    def __len__(self) -> int:
        return len(self.recordings)

    def network(self) -> HeartNetwork:
        network = HeartNetwork(self.config)
        if self.common:
            network.common.load_state_dict(safetensors.torch.load(self.common))
        if self.start:
            network.load_state_dict(safetensors.torch.load(self.start))
        for name, head in (
            ("murmur", network.murmur),
            ("outcome", network.outcome),
            ("beats", network.frames),
        ):
            head.requires_grad_(name not in self.kept)
        return network

    def validation_batch(self, device: torch.device) -> Batch | None:
        return None

    def losses(self, network: HeartNetwork, batch: Batch) -> dict[str, Tensor]:
        logits = network(batch["power"], batch["person"])
        losses = multitask_losses(logits, batch, self.config)
        if self.kept:  # freezing a head is not enough, since the frames under it change
            with torch.no_grad():
                before = self._teacher(batch["power"], batch["person"])
            losses["keeping"] = distillation_loss(logits, before, self.kept)
        return losses

    @cached_property
    def _teacher(self) -> HeartNetwork:
        network = weights.restore(lambda: HeartNetwork(self.config), self.start or b"")
        return network.to(choose_device(self.config.device))

    def batch(self, size: int, device: torch.device) -> Batch:
        config, tape = self.config, self.tape
        entries = torch.multinomial(self._odds, size, replacement=True)
        label = {
            name: send(torch.from_numpy(column)[entries], device) for name, column in tape.labels.items()
        }
        columns = crop_columns(config, share=1 - config.crop_jitter * round(4 * torch.rand(()).item()) / 4)
        power, beat = self._crop(entries, columns, device)
        noises = torch.from_numpy(tape.noises)[torch.randint(len(tape.noises), (size,))]
        annotated = (beat > 0).float().mean(dim=1)

        simulated = chance(
            beat, torch.where(label["synthetic"], SYNTHETIC_MURMUR_SHARE, config.simulated_share)
        )
        simulated &= (label["murmur"] == ABSENT) & (annotated > 0.8)
        shuffled = chance(beat, SHUFFLED_PART * config.no_heart_share)
        power, sounding = add_murmur(power, beat, simulated, config)
        power = shuffle(power, shuffled)
        power = add_noise(power, self._crop(noises, columns, device)[0], chance(beat, config.noisy_share))
        power = mask_bands(power, chance(beat, config.masked_share))

        state = beat[:, ::COLUMNS_PER_FRAME].long()
        systolic, absent = (label["timing"] != NO_LABEL)[:, None], (label["murmur"] == ABSENT)[:, None]
        murmur_frames = sounding[:, ::COLUMNS_PER_FRAME] | (systolic & (state == State.SYSTOLE))
        targets = {
            "state": state - State.S1,  # which makes NO_LABEL of what is not annotated
            "murmur_frames": torch.where((state > 0) & (systolic | absent), murmur_frames, NO_LABEL),
            "murmur": torch.where(simulated, PRESENT, label["murmur"]),
            "timing": label["timing"],
            "grade": torch.where(simulated, NO_LABEL, label["grade"]),
            "abnormal": torch.where(simulated, NO_LABEL, label["abnormal"]),
        }
        for target in targets.values():
            target.masked_fill_(shuffled.view(-1, *[1] * (target.ndim - 1)), NO_LABEL)
        # Where the annotators marked no beats, a heart may or may not be audible.
        heart = torch.where(label["segmented"] & (annotated < 0.3), NO_LABEL, label["heart"].long())
        hidden = torch.rand_like(label["person"]) < HIDDEN_DEMOGRAPHICS_SHARE
        return targets | {
            "power": power,
            "person": label["person"].masked_fill(hidden, math.nan),
            "heart": heart.masked_fill(shuffled, 0),
            "murmur_weight": torch.where(label["murmur_elsewhere"], config.elsewhere_weight, 1.0),
        }

    @cached_property
    def _odds(self) -> Tensor:
        """How likely each entry of the tape is to be drawn. A held-out recording never is."""
        config, tape = self.config, self.tape
        rare = np.isin(tape.labels["murmur"][self.recordings], (PRESENT, UNKNOWN))
        noise_share = (1 - SHUFFLED_PART) * config.no_heart_share
        odds = np.zeros(len(tape.starts))
        odds[self.recordings] = np.where(rare, config.rare_class_odds, 1)
        odds *= (1 - noise_share - config.synthetic_share) / odds.sum()
        odds[tape.hearts] = config.synthetic_share / len(tape.hearts)
        odds[tape.noises] = noise_share / len(tape.noises)
        return torch.from_numpy(odds)

    def _crop(self, entries: Tensor, columns: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """A random crop of each entry: its power, (crops, columns, bins), and its beat track.

        Spacing the STFT's windows differently changes the heart rate, and leaves the pitch alone.
        """
        config, tape = self.config, self.tape
        window = window_samples(config)
        start = torch.from_numpy(tape.starts)[entries, None]
        room = torch.from_numpy(tape.lengths)[entries, None] - window
        pace = config.stretch ** uniform(start, -1, 0.5)  # mostly slower: children's hearts are fast
        offsets = (torch.arange(columns) * config.hop_s * config.rate_hz * pace).long()
        offsets += ((room - offsets[:, -1:]).clamp(min=0) * uniform(start, 0, 1)).long()
        starts = start + offsets % room  # a short recording repeats
        windows = torch.from_numpy(tape.sound).unfold(0, window, 1).index_select(0, starts.flatten())
        beat = torch.from_numpy(tape.beat)[(starts + window // 2) // TICK]
        power = power_spectra(send(windows.unflatten(0, starts.shape), device), config)
        return power, send(beat, device).float()
